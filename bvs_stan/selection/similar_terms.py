"""Finding terms that carry nearly the same information."""

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.selection.problem import Problem

COPY_CORRELATION = 0.9
COPY_CHANCE, MOST_COPIED = 0.01, 300


def similar_terms(
    problem: Problem, terms: IntArray, least: float, partners: int
) -> list[tuple[int, ...]]:
    """Pairs of one of these terms and its closest partners, if correlated by at least `least`."""
    pairs = set()
    for term, row in zip(terms.tolist(), _correlations(problem, terms), strict=True):
        row[term] = 0
        close = np.flatnonzero(row >= least)
        for other in close[np.argsort(-row[close], kind="stable")[:partners]].tolist():
            pairs.add((min(term, other), max(term, other)))
    return sorted(pairs)


def near_copies(problem: Problem, pip: FloatArray) -> tuple[tuple[int, ...], ...]:
    """Groups of a likely term and the less likely ones that nearly repeat it."""
    order = np.argsort(-pip, kind="stable")[: min(MOST_COPIED, (pip > COPY_CHANCE).sum())]
    groups, ungrouped = [], np.ones(len(pip), dtype=bool)
    for term, row in zip(order, _correlations(problem, order), strict=True):
        members = np.flatnonzero((row >= COPY_CORRELATION) & ungrouped)
        if ungrouped[term] and len(members) > 1:
            groups.append(tuple(members.tolist()))
            ungrouped[members] = False
    return tuple(groups)


def _correlations(problem: Problem, terms: IntArray) -> FloatArray:
    """These terms against all: for several columns, the root mean square canonical correlation."""
    first, widths = problem.starts[0], np.diff(problem.starts)
    columns, weights = problem.columns[first:], problem.weights
    ones = problem.columns[0] if first else np.zeros(len(weights))
    means = columns @ (weights * ones) / np.sqrt(weights @ ones**2 or 1)
    squares = np.einsum("ij,ij,j->i", columns, columns, weights) - means**2
    owners = np.repeat(np.arange(len(widths)), widths)
    chosen = np.flatnonzero(np.isin(owners, terms))
    products = (columns[chosen] * weights) @ columns.T - np.outer(means[chosen], means)
    scale = np.outer(squares[chosen], squares)
    shares = np.divide(products**2, scale, out=np.zeros_like(scale), where=scale > 0)
    by_term = np.zeros((len(terms), len(widths)))
    for row, term in zip(by_term, terms, strict=True):
        row[:] = np.bincount(owners, shares[owners[chosen] == term].sum(axis=0), len(widths))
    return np.sqrt(by_term / np.maximum.outer(widths[terms], widths).clip(1))

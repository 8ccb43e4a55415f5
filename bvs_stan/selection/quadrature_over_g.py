"""Exact evidence and draws for Gaussian models whose slab has a learnt width.

Given the width, the data enters the integral over sigma through one sum of squares. So that
integral is tabulated, and only the sum over widths is left for each model.
"""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.selection.model_stacks import batches
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.quadrature import Spectra, drawn_models
from bvs_stan.selection.slab_width import Width, pick

_TABLE_POINTS = 129


def log_evidence(problem: Problem, models: BoolArray, bar: Any) -> FloatArray:
    """The log evidence of each model, which the progress bar counts."""
    result = np.empty(len(models))
    for batch in batches(problem, models, lambda size: _values(problem, size)):
        heights, _ = _by_width(Spectra.of(problem, batch))
        result[batch.places] = logsumexp(heights, axis=1)
        bar.update(len(batch.places))
    return result + problem.constant


def draw(
    problem: Problem, models: BoolArray, picks: IntArray, rng: np.random.Generator
) -> FloatArray:
    """For each pick among the models, an independent draw of its parameters."""
    drawn, rows = drawn_models(picks)
    values, widths = np.zeros((len(picks), len(problem.columns) + 2)), _width(problem).values
    for batch in batches(problem, models[drawn], lambda size: _values(problem, size)):
        spectra = Spectra.of(problem, batch)
        heights, squares = _by_width(spectra)
        counts = [len(rows[place]) for place in batch.places]
        owners = np.repeat(np.arange(len(counts)), counts)
        chosen = pick(rng, heights[owners])
        grid, mass = Spectra.leaving(problem, squares[owners, chosen]).cumulative()
        log_sigma = np.array(list(map(np.interp, rng.random(len(owners)), mass, grid)))
        for index, place in enumerate(batch.places):
            own, mine = rows[place], owners == index
            beta = spectra.draw(index, log_sigma[mine], rng, widths[chosen[mine], None])
            values[own[:, None], batch.columns[index]], values[own, -1] = beta, log_sigma[mine]
    return values


def _by_width(spectra: Spectra) -> tuple[FloatArray, FloatArray]:
    """By model and width: the log joint density with the data, and the sum of squares left."""
    from scipy.interpolate import CubicSpline

    problem, width = spectra.problem, _width(spectra.problem)
    inflation = 1 + spectra.lengths[:, :, None] ** 2 * width.values
    squares = (
        spectra.residual[:, None] + (spectra.projections[:, None] ** 2 @ (1 / inflation))[:, 0]
    )
    logs = np.log(squares)
    knots = np.linspace(logs.min() - 0.1, logs.max() + 0.1, _TABLE_POINTS)
    over_sigma = CubicSpline(knots, Spectra.leaving(problem, np.exp(knots)).log_integral())
    # The stand-in for a flat intercept was widened with the slopes, which is undone.
    log_prior = width.log_prior(-width.lead)
    return over_sigma(logs) - np.log(inflation).sum(axis=1) / 2 + log_prior, squares


def _width(problem: Problem) -> Width:
    assert problem.width is not None
    return problem.width


def _values(problem: Problem, size: int) -> int:
    # The table costs a batch as much as some hundreds of models, so batches are made larger.
    return (size + 1) * (size + len(_width(problem).logs) + len(problem.response)) // 8

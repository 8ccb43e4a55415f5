"""Powers and products measured apart from the terms that they contain.

The column `year:g[b]` is nearly 2000 times `g[b]`, so a prior on its own slope depends on where the
years start. What is left of it after a regression on `year` and `g` does not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, triangular_factor
from bvs_stan.formula import Design
from bvs_stan.model.observations import Observations

# A column of which less than this share is left is determined by the lower ones.
_NOTHING_LEFT = 1e-11


@dataclass(frozen=True, eq=False)
class Shear:
    """A change of columns: `shares[k]` times column `lower[k]` is added to column `upper[k]`.

    Its determinant is 1, so it changes no density.
    """

    lower: IntArray
    upper: IntArray
    shares: FloatArray

    @classmethod
    def of(cls, observations: Observations) -> tuple[Self | None, FloatArray]:
        """The shear, if any column has lower ones, and each column's size after it."""
        sizes, entries = observations.default_spread.copy(), []
        for columns, lower_ones in _hierarchy(observations.design):
            rows = observations.variation.rows(columns)
            norms = np.linalg.norm(rows, axis=0)
            unit = triangular_factor([rows / np.where(norms > 0, norms, 1)])
            for own, lower in lower_ones.items():
                lower = [k for k in lower if norms[k]]
                overlap = np.linalg.lstsq(unit[:, lower], unit[:, own], rcond=_NOTHING_LEFT)[0]
                left = np.linalg.norm(unit[:, own] - unit[:, lower] @ overlap)
                if left > _NOTHING_LEFT:
                    sizes[columns[own]] = left * norms[own]
                    shares = -overlap * norms[own] / norms[lower]
                    entries += [
                        (columns[k], columns[own], share)
                        for k, share in zip(lower, shares, strict=True)
                    ]
        return cls(*map(np.array, zip(*entries, strict=True))) if entries else None, sizes

    def observations(self, observations: Observations, spread: FloatArray) -> Observations:
        """The observations with the new columns, centred already, whose sizes are `spread`."""
        design, matrix = observations.design, self._matrix(len(spread))
        # Centring first keeps the digits of columns that are far from zero.
        x = np.asfortranarray((design.x - observations.centre) @ matrix)
        return replace(observations, design=replace(design, x=x), centre=0 * spread, spread=spread)

    def to_raw(self, theta: FloatArray, slopes: int) -> FloatArray:
        """Coefficients of the model's own columns, from those of the new ones."""
        raw = theta.reshape(-1, theta.shape[-1]).copy()
        raw[:, -slopes:] = raw[:, -slopes:] @ self._matrix(slopes).T
        return raw.reshape(theta.shape)

    def from_raw(self, theta: FloatArray, slopes: int) -> FloatArray:
        """The reverse of `to_raw`."""
        from scipy.sparse.linalg import splu

        # A triangular matrix, in some order, needs no pivoting.
        solver = splu(self._matrix(slopes), permc_spec="NATURAL", diag_pivot_thresh=0)
        new = theta.reshape(-1, theta.shape[-1]).copy()
        new[:, -slopes:] = solver.solve(new[:, -slopes:].T).T
        return new.reshape(theta.shape)

    def _matrix(self, slopes: int) -> Any:
        from scipy.sparse import csc_array

        every = np.arange(slopes)
        places = (np.append(self.lower, every), np.append(self.upper, every))
        return csc_array((np.append(self.shares, np.ones(slopes)), places), (slopes, slopes))


def _hierarchy(design: Design) -> Iterator[tuple[list[int], dict[int, list[int]]]]:
    """For each term, its parents' columns and its own; and by place there, each one's lower."""
    coding = design.coding
    for term in design.terms:
        above = [j for parent in term.parents for j in design.terms[parent].columns]
        owner = coding.owners[term.columns[0]]
        powers = {i for i in owner if coding.variables[i].expression.root.op == "poly"}
        if not (above or powers):
            continue
        cells = dict(enumerate((coding.cells[j] for j in term.columns), len(above)))
        lower_ones = {place: list(range(len(above))) for place in cells}
        for place, cell in cells.items() if powers else ():
            lower_ones[place] += [k for k, other in cells.items() if _below(other, cell, powers)]
        yield [*above, *term.columns], {k: lower for k, lower in lower_ones.items() if lower}


def _below(cell: Any, other: Any, powers: set[int]) -> bool:
    """Whether a term's cell differs from another only by lower degrees of these variables."""
    parts, others = dict(cell), dict(other)
    return (
        parts != others
        and parts.keys() == others.keys()
        and all(parts[i] <= others[i] if i in powers else parts[i] == others[i] for i in parts)
    )

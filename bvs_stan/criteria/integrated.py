"""A row's likelihood with its own group's effects integrated out, given the group's other rows.

A row of a small group largely decides that group's effects, so reweighting draws of them cannot
leave it out. The other parameters hardly depend on one row, and are safe to reweight.

References
----------
Vehtari, Mononen, Tolvanen, Sivula and Winther (2016), JMLR 17(103), 1-38.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, log_sum_exp
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.model.families import Family
from bvs_stan.model.groups import EFFECTS, ROOT, placed
from bvs_stan.newton import maximise_many
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import all_etas, cases_of

# In a larger group a row has little say, so its Pareto k must have another cause.
MOST_MEMBERS = 500
# Gauss-Hermite points along each axis, by the number of a level's effects.
_POINTS = {1: 15, 2: 7, 3: 5}
_SETTLED = 1e-3


def integrated_row(fit: Fitted, row: int) -> tuple[FloatArray, FloatArray] | None:
    """By draw: the row's linear predictor when it is left out, and its log likelihood.

    The effects are those of the factor in which its group is smallest. None if they are too many.
    """
    observations, parameters = fit.model.observations, fit.posterior.pooled
    group, effects, columns = min(
        placed(observations.groups), key=lambda one: (one[0].level == one[0].level[row]).sum()
    )
    members = np.flatnonzero(group.level == group.level[row])
    rule = _rule(observations.family, group.width)
    if rule is None or len(members) > MOST_MEMBERS:
        return None
    eta = all_etas(cases_of(observations).take(members), parameters)
    slots = effects.start + group.take(slice(row, row + 1)).slots[0]
    root = parameters[ROOT][:, columns, columns].T
    aux = {one.name: parameters[one.name] for one in observations.family.auxiliaries}
    rest, loadings = eta - group.x[members] @ parameters[EFFECTS].T[slots], group.x[members] @ root
    weights, is_row = observations.frequency[members], members == row
    y = observations.rate[members]

    def terms(own: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        kept = own > 0
        level = _Level(observations.family, aux, y[kept], own[kept], rest[kept], loadings[:, kept])
        return level.terms(*rule)

    *_, seen = terms(weights)
    mode, axes, unseen = terms(weights - is_row * weights / observations.copies[row])
    log_total = log_sum_exp(unseen)
    # One node for each draw, chosen by its weight, stands for the effects.
    marks = fit.settings.rng(f"effects without row {row}").random(len(log_total))
    chosen = (np.exp(unseen[:-1] - log_total).cumsum(axis=0) < marks).sum(axis=0)
    b = mode + np.einsum("abd,da->bd", axes, rule[0][chosen])
    left_out = rest[is_row][0] + (loadings[:, is_row][:, 0] * b).sum(axis=0)
    constant = observations.family.log_constant(observations.y[[row]], observations.trials[[row]])
    power = observations.weights[row] / observations.copies[row]
    return left_out, log_sum_exp(seen) - log_total + power * constant


@dataclass(frozen=True, eq=False)
class _Level:
    """One level's rows, whose linear predictor is `rest` plus `loadings` times a standard normal b.

    `rest` is by row and draw, and `loadings` has one such array for each entry of b. The draws are
    the last axis of every array, since NumPy is slow along short ones.
    """

    family: Family
    aux: Blocks
    y: FloatArray
    weights: FloatArray
    rest: FloatArray
    loadings: FloatArray

    def terms(
        self, nodes: FloatArray, log_weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """b's mode, the axes along which the nodes lie from there, and the terms of the integral.

        Those are logs by node and draw, of the likelihood times b's density.
        """
        width, _, size = self.loadings.shape
        axes = np.empty((width, width, size))

        def heights(b: FloatArray, draws: IntArray) -> FloatArray:
            level, b = self._take(draws), b.T.copy()
            return level._heights(b, level._eta(b))

        def steps(b: FloatArray, draws: IntArray) -> tuple[FloatArray, FloatArray]:
            level, b = self._take(draws), b.T.copy()
            score, weight = self.family.score_and_curvature(
                self.y[:, None], self.weights[:, None], level._eta(b), level.aux
            )
            gradient = (level.loadings * score).sum(axis=1) - b
            curvature = np.einsum("aid,bid->abd", level.loadings * weight, level.loadings)
            axes[..., draws] = own = _inverse_root(np.eye(width)[..., None] + curvature)
            along = (own * gradient).sum(axis=1)
            return (own * along[:, None]).sum(axis=0).T, (along**2).sum(axis=0)

        settled = 1e-12 if self.family.linear else _SETTLED
        mode = maximise_many(heights, steps, np.zeros((size, width)), settled)[0].T.copy()
        # b and the linear predictor both move in straight lines with the nodes.
        centre = np.vstack([mode, self._eta(mode)])
        moves = np.hstack([axes, np.einsum("abd,bid->aid", axes, self.loadings)]).reshape(width, -1)
        points = (centre + np.dot(node, moves).reshape(-1, size) for node in nodes)
        with np.errstate(over="ignore"):
            found = np.array([self._heights(one[:width], one[width:]) for one in points])
        found += self.family.summed_rest(self.y, self.weights, self.aux)
        return mode, axes, found + log_weights[:, None] + np.log(axes.diagonal().T).sum(axis=0)

    def _take(self, draws: IntArray) -> Self:
        if len(draws) == self.rest.shape[1]:
            return self
        rest, loadings = (one.take(draws, axis=-1) for one in (self.rest, self.loadings))
        return replace(self, aux=some_draws(self.aux, draws), rest=rest, loadings=loadings)

    def _eta(self, b: FloatArray) -> FloatArray:
        return self.rest + np.einsum("bid,bd->id", self.loadings, b)

    def _heights(self, b: FloatArray, eta: FloatArray) -> FloatArray:
        kernel = self.family.summed_in_eta(self.y, self.weights, eta, self.aux)
        return kernel - np.einsum("bd,bd->d", b, b) / 2


def _inverse_root(matrices: FloatArray) -> FloatArray:
    """The inverse of each draw's Cholesky factor. LAPACK would take them one by one."""
    rest, found = matrices.copy(), np.zeros_like(matrices)
    for a in range(len(rest)):
        pivot = np.sqrt(rest[a, a])
        below = rest[a + 1 :, a, None] / pivot
        found[a, a] = 1
        found[a] /= pivot
        found[a + 1 :] -= below * found[a]
        rest[a + 1 :, a + 1 :] -= below * below[:, 0]
    return found


def _rule(family: Family, width: int) -> tuple[FloatArray, FloatArray] | None:
    """Nodes, in SDs from the mode, and the logs of their weights, up to a constant."""
    if family.linear:
        return np.zeros((1, width)), np.zeros(1)
    if family.log_concave:
        return _gauss_hermite(width) if width in _POINTS else None
    # An outlier can give the effect a second mode far away, which only a long grid finds.
    steps = np.linspace(-5, 5, 161)
    return (np.sinh(steps)[:, None], np.log(np.cosh(steps))) if width == 1 else None


@cache
def _gauss_hermite(width: int) -> tuple[FloatArray, FloatArray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(_POINTS[width])
    places = np.array(list(product(range(len(nodes)), repeat=width)))
    return nodes[places], (np.log(weights) + nodes**2 / 2)[places].sum(axis=1)

"""A row's likelihood with its own group's effects integrated out, given the group's other rows.

A row of a small group largely decides that group's effects, so reweighting draws of them cannot
leave it out. The other parameters hardly depend on one row, and are safe to reweight.

References
----------
Vehtari, Mononen, Tolvanen, Sivula and Winther (2016), JMLR 17(103), 1-38.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import logsumexp

from bvs_stan.arrays import FloatArray, IntArray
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
    level = _Level(
        observations.family,
        {one.name: parameters[one.name] for one in observations.family.auxiliaries},
        observations.rate[members, None],
        eta - group.x[members] @ parameters[EFFECTS].T[slots],
        np.einsum("ia,dab->bid", group.x[members], parameters[ROOT][:, columns, columns]),
    )
    weights, is_row = observations.frequency[members], members == row
    one_copy = is_row * weights / observations.copies[row]
    seen, unseen = (level.terms(own, *rule) for own in (weights, weights - one_copy))
    log_lik = logsumexp(seen[1], axis=0) - logsumexp(unseen[1], axis=0)
    constant = observations.family.log_constant(observations.y[[row]], observations.trials[[row]])
    # One point of the rule for each draw, chosen by its weight, stands for the effects.
    noise = fit.settings.rng(f"effects without row {row}").gumbel(size=unseen[1].shape)
    chosen = unseen[0][(unseen[1] + noise).argmax(axis=0), np.arange(len(log_lik))]
    power = observations.weights[row] / observations.copies[row]
    return level.eta(chosen, slice(None))[is_row][0], log_lik + power * constant


@dataclass(frozen=True, eq=False)
class _Level:
    """One level's rows, whose linear predictor is `rest` plus `loadings` times a standard normal b.

    `rest` is by row and draw, and `loadings` has one such array for each entry of b.
    """

    family: Family
    aux: Blocks
    y: FloatArray
    rest: FloatArray
    loadings: FloatArray

    def eta(self, b: FloatArray, draws: slice | IntArray) -> FloatArray:
        return self.rest[:, draws] + np.einsum("bid,db->id", self.loadings[..., draws], b)

    def terms(
        self, weights: FloatArray, nodes: FloatArray, log_weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """By node and draw: b, and its term of the integral of the likelihood times b's density."""
        width, _, size = self.loadings.shape
        curvature = np.empty((size, width, width))

        def heights(b: FloatArray, draws: slice | IntArray) -> FloatArray:
            kernel = self.family.kernel(self.y, self.eta(b, draws), some_draws(self.aux, draws))
            return weights[weights > 0] @ kernel[weights > 0] - (b**2).sum(axis=1) / 2

        def steps(b: FloatArray, draws: IntArray) -> tuple[FloatArray, FloatArray]:
            own, loadings = some_draws(self.aux, draws), self.loadings[..., draws]
            score, weight = self.family.score_and_curvature(
                self.y, weights[:, None], self.eta(b, draws), own
            )
            gradient = np.einsum("bid,id->db", loadings, score) - b
            curvature[draws] = np.eye(width) + np.einsum(
                "aid,bid->dab", loadings * weight, loadings
            )
            move = _solved(curvature[draws], gradient)
            return move, (move * gradient).sum(axis=1)

        settled = 1e-12 if self.family.linear else _SETTLED
        mode = maximise_many(heights, steps, np.zeros((size, width)), settled)[0]
        root = curvature**-0.5 if width == 1 else np.linalg.inv(np.linalg.cholesky(curvature)).mT
        points = mode + np.einsum("dab,nb->nda", root, nodes)
        with np.errstate(over="ignore"):
            found = np.array([heights(b, slice(None)) for b in points])
        return points, found + log_weights[:, None] + np.log(root.diagonal(0, 1, 2)).sum(axis=1)


def _solved(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    if vectors.shape[1] == 1:
        return vectors / matrices[:, 0]
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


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

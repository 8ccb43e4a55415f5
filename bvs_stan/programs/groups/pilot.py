"""A model with group terms at one value of its scales, and the normal that is nearest to it there.

A small group leaves its effects uncertain and skewed. The joint mode would then be far from the
mean, and shrink the coefficients, so each row's log likelihood is averaged over that uncertainty.

References
----------
Ormerod and Wand (2012), Journal of Computational and Graphical Statistics 21, 2-17.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag, eigh, solve_triangular

from bvs_stan import newton
from bvs_stan.arrays import (
    NORMAL_CHANCES,
    NORMAL_NODES,
    CentredRows,
    FloatArray,
    triangular_factor,
    weighted_factor,
)
from bvs_stan.model import Model
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families import Reduced
from bvs_stan.model.groups import ROOT, placed, standardised
from bvs_stan.model.observations.grouped import reduce_grouped
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.model.priors.shrinkage import Shrinkage
from bvs_stan.model.priors.smooth import SmoothPrior
from bvs_stan.programs.groups.expansion import Expansion, indicators
from bvs_stan.programs.groups.scales import Scales
from bvs_stan.programs.mode_jumps import Guide

# Factors join the coefficients in one normal until they have this many effects together.
MOST_JOINT_EFFECTS = 64
# Those follow the last factor's covariance if that takes at most this many multiplications, or are
# this few. They have most need to when the levels are few, and then may spend more.
FOLLOWING_WORK, FEW_JOINT, FEW_LEVELS, WORK_FOR_FEW_LEVELS = 3e5, 8, 30, 3e6
# Under a shrinkage prior, more slopes than this follow their scales one by one.
MOST_DENSE_SLOPES = 150
# With more than this in a Gaussian model, factoring their precision costs more than it gains.
MOST_EXACT_JOINT = 16
_SETTLED, _SETTLED_SPREAD, _MOST_SPREADS = 1e-2, 0.1, 6


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The rows as glmer.stan takes them, and the parts that its coordinates have."""

    model: Model
    full_precision: bool

    @cached_property
    def centring(self) -> FloatArray:
        """The matrix that takes a level's effects with the variables centred to those as given."""
        assert self.model.priors.groups is not None
        return Scales(self.model).covariances.centring(self.model.priors.groups.centre)

    @cached_property
    def rows(self) -> Reduced:
        """With the variables centred."""
        data = self.model.conditioning_data
        centred = (replace(g, x=g.x @ self.centring[at, at]) for g, _, at in placed(data.groups))
        return replace(data, groups=tuple(centred))

    @cached_property
    def stan_rows(self) -> Reduced:
        """Those, or fewer without the last factor where Stan can do without its rows."""
        rows, family = self.rows, self.model.family
        if not (family.linear and len(rows.y)) or self.joint + 1 == len(rows.groups):
            return rows
        x = CentredRows(rows.x, np.zeros(rows.x.shape[1]), intercept=False)
        fewer = reduce_grouped(family, x, rows.groups[:-1], rows.y, rows.weights, rows.offset, 0)
        return replace(
            fewer,
            constant=rows.constant,
            removed_rows=rows.removed_rows + fewer.removed_rows,
            removed_rss=rows.removed_rss + fewer.removed_rss,
        )

    @cached_property
    def z(self) -> Any:
        return indicators(self.rows.groups)

    @cached_property
    def joint(self) -> int:
        """The number of factors that are taken together with the coefficients."""
        sizes = np.cumsum([one.size for one in self.rows.groups[:-1]])
        return int((sizes <= MOST_JOINT_EFFECTS).sum())

    @property
    def width(self) -> int:
        """The number of joint parameters."""
        return self.rows.x.shape[1] + sum(one.size for one in self.rows.groups[: self.joint])

    @property
    def follows(self) -> bool:
        """Whether the joint parameters follow the last factor's covariance."""
        last, width = self.rows.groups[-1], self.width
        most = WORK_FOR_FEW_LEVELS if last.count <= FEW_LEVELS else FOLLOWING_WORK
        affordable = width <= FEW_JOINT or width**2 * (last.size + width) <= most
        # Columns that nearly span the levels must follow, which is cheap if they do it one by one.
        spanning = last.count <= 2 * width and not self._wants_dense
        return (affordable or spanning) and self.joint + 1 == len(self.rows.groups)

    @property
    def shrinks(self) -> bool:
        return isinstance(self.model.priors.slopes, Shrinkage)

    @property
    def dense(self) -> bool:
        """Whether the joint parameters' precision is factored in every gradient."""
        if self.joint > 0 or self.shrinks:
            return self.joint > 0 or self.width <= MOST_DENSE_SLOPES
        return self.follows and self._wants_dense

    @property
    def _wants_dense(self) -> bool:
        """A single SD does little but stretch fixed axes. A small Gaussian model is kept exact."""
        turns = self.joint > 0 or self.shrinks or self.rows.groups[-1].width > 1
        exact = self.model.family.linear and self.width <= MOST_EXACT_JOINT
        return turns or exact or self.full_precision

    @cached_property
    def prior_basis(self) -> FloatArray:
        """The matrix that takes the intercept and a shrinkage prior's own slopes to `theta`."""
        prior, first = self.model.priors.slopes, np.eye(int(self.model.design.intercept))
        assert isinstance(prior, Shrinkage)
        slopes = np.diag(prior.unit)
        return block_diag(
            first, prior.shear.to_raw(slopes, len(slopes)).T if prior.shear else slopes
        )


@dataclass(frozen=True, eq=False)
class Pilot:
    """The coefficients and the effects at `point`, given one draw of the scales' `blocks`.

    `spread` is the SD that the effects give each row's linear predictor, if that matters.
    `rotation`, if any, is applied to the basis.
    """

    arrangement: Arrangement
    blocks: Blocks
    point: FloatArray
    spread: FloatArray | None = None
    rotation: FloatArray | None = None

    @classmethod
    def at_start(cls, arrangement: Arrangement, blocks: Blocks) -> Self:
        model = arrangement.model
        point = np.zeros(len(model.observations.labels) + arrangement.z.shape[1])
        point[: int(model.design.intercept)] = model.observations.prior_scale[0]
        return cls(arrangement, blocks, point).moved(blocks)

    def moved(self, blocks: Blocks) -> Self:
        """The pilot at other scales."""
        pilot = replace(self, blocks=blocks)
        if self.arrangement.model.family.linear:
            return pilot._climbed()
        spread = pilot.expansion.spread
        for _ in range(_MOST_SPREADS):
            pilot = replace(pilot, spread=spread)._climbed()
            before, spread = spread, pilot.expansion.spread
            if np.abs(spread - before).max(initial=0) < _SETTLED_SPREAD:
                break
        return pilot

    def _climbed(self) -> Self:
        found = newton.maximise(
            lambda point: replace(self, point=point).height,
            lambda point: replace(self, point=point).step(),
            self.point,
            _SETTLED,
        )
        return found.step.details

    @property
    def theta(self) -> FloatArray:
        return self.point[: self.arrangement.rows.x.shape[1]]

    @property
    def effects(self) -> FloatArray:
        return self.point[len(self.theta) :]

    @cached_property
    def b(self) -> FloatArray:
        """The slopes in the units of a shrinkage prior, or else zeros."""
        first = int(self.arrangement.model.design.intercept)
        if not self.arrangement.shrinks:
            return 0 * self.theta[first:]
        return np.linalg.solve(self.arrangement.prior_basis, self.theta)[first:]

    @property
    def height(self) -> float:
        """The log posterior, up to a term that only the scales and the spread change."""
        family, rows = self.arrangement.model.family, self.arrangement.rows
        eta, chances = self._predictors()
        log_lik = family.summed_in_eta(rows.y, rows.weights, eta, self.blocks) @ chances
        squares = self._ridge @ self.b**2 + self._squares(self.effects)
        return float(log_lik + self._penalty[0] - squares / 2)

    def step(self) -> newton.Step:
        expansion, prior = self.expansion, self.prior_information.copy()
        own = len(prior) - len(self.b) + np.arange(len(self.b))
        prior[own, own] += self._ridge
        prior[own, -1] -= self._ridge * self.b
        delta, effects = expansion.solve(prior)
        change = effects - self.effects
        length = expansion.weight @ (expansion.x @ delta + expansion.z @ change) ** 2
        length += delta @ prior[:, :-1] @ delta + self._squares(change)
        return newton.Step(np.append(self.basis @ delta, change), float(length), self)

    def squared_distance(self, move: FloatArray) -> float:
        """That of a move in `theta`, in SDs of this normal, but for any shrinkage prior's part."""
        precision = self.expansion.precision(self.prior_information)
        delta = np.linalg.solve(self.basis, move)
        return float(delta @ precision @ delta)

    @cached_property
    def basis(self) -> FloatArray:
        """Coordinates for `theta` in which its normal equations keep their digits."""
        if self.arrangement.shrinks:
            return self.arrangement.prior_basis
        data = weighted_factor(self.arrangement.rows.x, self._derivatives[1])
        factor = triangular_factor([data, self._penalty[2]])
        axes = np.eye(len(factor)) if self.rotation is None else self.rotation
        return solve_triangular(factor, axes, check_finite=False)

    def diagonalised(self) -> Self:
        """With a basis whose coordinates stay independent as the scales move from these.

        What changes is the last factor's covariance if they follow that, and otherwise sigma.
        """
        expansion = self.expansion
        change = data = expansion.marginal[:, :-1]
        if self.arrangement.follows:
            change = expansion.response[:, :-1].T @ expansion.response[:, :-1]
        return replace(self, rotation=eigh(change, data + self.prior_information[:, :-1])[1])

    @cached_property
    def expansion(self) -> Expansion:
        arrangement, (score, weight) = self.arrangement, self._derivatives
        rows, z = arrangement.rows, arrangement.z
        response = score + weight * (z @ self.effects)
        x = rows.x @ self.basis
        return Expansion(rows, z, arrangement.joint, x, weight, response, self._precisions)

    @property
    def prior_information(self) -> FloatArray:
        """The normal equations of the coefficients' fixed priors, in the basis."""
        _, gradient, root = self._penalty
        root = root @ self.basis
        return np.column_stack([root.T @ root, gradient @ self.basis])

    def guide(self) -> tuple[Guide, FloatArray]:
        """The slopes' likelihood, and how the effects' mean moves with each slope.

        Its rows are the data's, and those of the priors of the intercept and the effects.
        """
        expansion, prior, groups = (
            self.expansion,
            self.prior_information,
            self.arrangement.rows.groups,
        )
        theta, effects = expansion.tilts(prior, len(self.b))
        score, weight = self._derivatives
        held = prior.diagonal() > 0
        scale = np.sqrt(np.append(weight, prior.diagonal()[held]))
        moves = np.vstack([expansion.x @ theta + expansion.z @ effects, theta[held]])
        rows = np.vstack(
            [
                np.column_stack(
                    [scale[:, None] * moves, np.append(score, prior[held, -1]) / scale]
                ),
                standardised(groups, np.vstack([effects.T, -self.effects]), self.blocks[ROOT]).T,
            ]
        )
        # The priors' rows add no rank, and would make wide data look long.
        _, strength, axes = np.linalg.svd(rows, full_matrices=False)
        noise = float(self.blocks.get("sigma", [1])[0])
        rows = noise * (strength[:, None] * axes)[: len(weight) + 1]
        root, misfit = rows[:, :-1], rows[:, -1]
        return Guide(self.b, noise, root, misfit + root @ self.b, theta[0]), effects

    def _squares(self, effects: FloatArray) -> float:
        """The squared length of these effects under their prior."""
        groups = self.arrangement.rows.groups
        return float(np.square(standardised(groups, effects[None], self.blocks[ROOT])).sum())

    def _predictors(self) -> tuple[FloatArray, FloatArray]:
        """The linear predictor by row and node of the spread, and the nodes' chances."""
        rows = self.arrangement.rows
        eta = (rows.offset + rows.x @ self.theta + self.arrangement.z @ self.effects)[:, None]
        if self.spread is None:
            return eta, np.ones(1)
        return eta + self.spread[:, None] * NORMAL_NODES, NORMAL_CHANCES

    @cached_property
    def _derivatives(self) -> tuple[FloatArray, FloatArray]:
        rows, family = self.arrangement.rows, self.arrangement.model.family
        eta, chances = self._predictors()
        by_node = family.score_and_curvature(
            rows.y[:, None], rows.weights[:, None], eta, self.blocks
        )
        score, weight = (one @ chances for one in by_node)
        return score, np.maximum(weight, 1e-12 * weight.max(initial=0))

    @cached_property
    def _penalty(self) -> tuple[float, FloatArray, FloatArray]:
        priors = self.arrangement.model.priors
        fixed = priors.slopes if isinstance(priors.slopes, Independent | Correlated) else None
        penalty = SmoothPrior(priors.intercept, fixed or Independent.of("flat", len(self.b)))
        value, gradient, root = penalty.at(self.theta)
        return value, gradient, np.diag(root) if root.ndim == 1 else root

    @cached_property
    def _ridge(self) -> FloatArray:
        return Scales(self.arrangement.model).ridge(self.blocks)[0]

    @cached_property
    def _precisions(self) -> list[FloatArray]:
        root = np.linalg.inv(self.blocks[ROOT][0])
        return [root[at, at].T @ root[at, at] for *_, at in placed(self.arrangement.rows.groups)]

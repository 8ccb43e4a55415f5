"""From draws of a reference model with group terms to weighted draws of a selection.

The reference has every term, under a normal prior. Given one of its draws of the scales, the
coefficients' likelihood is near a normal, under which models are weighed term by term. Stan's
density then corrects the weights for whatever is not normal.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from bvs_stan.arrays import BoolArray, FloatArray, blocks
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.programs.groups import GroupTarget
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.term_by_term import Drawn, Guide, Normals, draw_models

# What suits one value of a group SD may hardly ever draw the models that suit a larger one.
_PILOT_SCALES = 50


class Weighed(NamedTuple):
    """By draw of the reference and by model drawn for it. `z` is the coefficients' part."""

    models: BoolArray
    theta: FloatArray
    z: FloatArray
    log_widths: FloatArray
    log_weights: FloatArray


@dataclass(frozen=True, eq=False)
class Reweighting:
    """`coordinates` are those of the selection, without its group terms."""

    coordinates: Coordinates
    reference: GroupTarget

    @property
    def place(self) -> slice:
        """The coefficients' part of z. The effects follow them, wherever they are moved."""
        end = len(self.reference.scales.start) + self.reference.arrangement.width
        return slice(end - len(self.reference.model.observations.labels), end)

    @cached_property
    def prior_precision(self) -> FloatArray:
        """That of the problem's coefficients with every term in, at a sigma of 1."""
        problem = self.coordinates.problem
        return problem.coupling * problem.gram + np.diag(problem.ridge)

    @cached_property
    def to_theta(self) -> tuple[FloatArray, FloatArray]:
        """The origin and the matrix that take the problem's coefficients to `theta`."""
        problem, width = self.coordinates.problem, len(self.coordinates.problem.columns)
        points = np.eye(width + 1, width + len(problem.scalars), -1)
        theta = self.coordinates.raw(points[None])["theta"][0]
        return theta[0], (theta[1:] - theta[0]).T

    def noise(self, scales: Blocks) -> FloatArray:
        """What the slab's SD is multiplied by, at each draw."""
        scaled = self.coordinates.problem.scaled
        return scales["sigma"] if scaled else np.ones(len(next(iter(scales.values()))))

    def weigh(
        self, z: FloatArray, scales: Blocks, guide: Guide, copies: int, rng: np.random.Generator
    ) -> Weighed:
        """So many models for each draw, which is given as its z and as its blocks."""
        mean, root = self._normal(scales)
        drawn, log_widths = self._draw(mean, root, scales, guide, copies, rng)
        pilot = self.reference.whitening.pilot
        theta = self.to_theta[0] + drawn.values @ self.to_theta[1].T
        delta = np.linalg.solve(pilot.basis, (theta - pilot.theta).T).T
        moved = np.repeat(z[:, None], copies, axis=1)
        moved[..., self.place] = (delta.reshape(len(z), copies, -1) - mean[:, None]) @ root
        misfit = self._misfit(np.concatenate(moved)) - self._misfit(z).repeat(copies)
        shape = len(z), copies, -1
        log_weights = (drawn.log_weights + misfit).reshape(shape[:2])
        models, own = drawn.models.reshape(shape), moved[..., self.place].copy()
        return Weighed(models, theta.reshape(shape), own, log_widths, log_weights)

    def improved(self, guide: Guide, copies: int, rng: np.random.Generator) -> Guide:
        """The guide, after models drawn as if the scales' logs and the likelihood were normal."""
        location, width = self.reference.data["scale_settings"].T[:2]
        z = np.tile(ndtri((np.arange(_PILOT_SCALES) + 0.5) / _PILOT_SCALES), (len(width), 1))
        scales = self.reference.scales.blocks(location + width * rng.permuted(z, axis=1).T)
        parts = blocks(_PILOT_SCALES, self.reference.whitening.values_a_draw)
        normals = [self._normal(some_draws(scales, part)) for part in parts]
        mean, root = map(np.concatenate, zip(*normals, strict=True))
        drawn, problem = self._draw(mean, root, scales, guide, copies, rng)[0], guide.problem
        guide = guide.improved(drawn, copies)
        if problem.width is None:
            return guide
        values = np.column_stack([drawn.values, np.log(self.noise(scales)).repeat(copies)])
        heights = problem.width.heights(*problem.slope_lengths(drawn.models, values))
        return replace(guide, widths=softmax(drawn.log_weights) @ softmax(heights, axis=1))

    def _normal(self, scales: Blocks) -> tuple[FloatArray, FloatArray]:
        """The coefficients' mean and a root of their precision, in the pilot's coordinates."""
        own = slice(-len(self.reference.model.observations.labels), None)
        mean, root = self.reference.whitening.joint_normal(scales)
        return mean[:, own], root[:, own, own]

    def _draw(
        self,
        mean: FloatArray,
        root: FloatArray,
        scales: Blocks,
        guide: Guide,
        copies: int,
        rng: np.random.Generator,
    ) -> tuple[Drawn, FloatArray]:
        """The models, and for each normal the log of the width that a prior on g gave its slab."""
        problem = self.coordinates.problem
        stretch = self.noise(scales)[:, None].repeat(len(problem.columns), axis=1)
        log_widths: FloatArray = np.zeros(len(mean))
        by_width: FloatArray = np.zeros(len(mean))
        if problem.width:
            log_widths, by_width = problem.width.proposed(rng, guide.widths, len(mean))
            stretch[:, problem.width.lead :] *= np.exp(log_widths / 2)[:, None]
        factors = stretch[:, None] * stretch[..., None]
        spread, slab = factors * np.linalg.inv(self.prior_precision), self.prior_precision / factors
        damping = guide.damping(spread.diagonal(0, 1, 2))
        centre, factor, log_weights = self._under_slab(mean, root, slab, damping)
        start = (
            centre[:, None] + rng.standard_normal((len(mean), copies, centre.shape[1])) @ factor.mT
        )
        centre, damping = centre.repeat(copies, 0), damping.repeat(copies, 0)
        posterior = Normals(centre, (factor @ factor.mT).repeat(copies, 0), np.concatenate(start))
        prior = Normals(0 * centre, spread.repeat(copies, 0), 0 * centre)
        # The models of one draw share out the unit interval, which takes much of the noise away.
        strata = np.indices((len(mean), copies, len(problem.prior.names)))[1]
        uniforms = (rng.permuted(strata, axis=1) + rng.random(strata.shape)) / copies
        drawn = draw_models(
            problem, posterior, damping, prior, guide, np.concatenate(uniforms), rng
        )
        log_weights = drawn.log_weights + (log_weights + by_width).repeat(copies)
        return drawn._replace(log_weights=log_weights), log_widths

    def _under_slab(
        self, mean: FloatArray, root: FloatArray, slab: FloatArray, damping: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Swap the reference's prior for the one with every term in, whose precision is `slab`.

        `damping` is that of a normal likelihood at zero, whose height there is 1.
        Gives the problem's coefficients' means, roots of their covariances, and log Bayes factors.
        """
        pilot, (origin, matrix) = self.reference.whitening.pilot, self.to_theta
        start, turn = (np.linalg.solve(pilot.basis, one) for one in (origin - pilot.theta, matrix))
        old, old_score = pilot.prior_information[:, :-1], pilot.prior_information[:, -1]
        gap, old_gap = mean - start, np.linalg.solve(old, old_score) - start
        precision = root @ root.mT
        pull = np.einsum("dij,dj->di", precision, gap)
        damped = slab + damping[..., None] * np.eye(damping.shape[1])
        lower = np.linalg.cholesky(turn.T @ (precision - old) @ turn + damped)
        factor = np.linalg.inv(lower).mT
        whitened = np.einsum("dij,di->dj", factor, (pull - old @ old_gap) @ turn)
        squares = (whitened**2).sum(axis=1) - (gap * pull).sum(axis=1) + old_gap @ old @ old_gap
        priors = np.linalg.slogdet(slab)[1] - np.linalg.slogdet(old)[1]
        before, after = (np.log(one.diagonal(0, 1, 2)).sum(axis=1) for one in (root, lower))
        centre = np.einsum("dij,dj->di", factor, whitened)
        return centre, factor, (squares + priors) / 2 + before - after

    def _misfit(self, z: FloatArray) -> FloatArray:
        """The log ratio of Stan's density to one whose coefficients' z is standard normal."""
        if self.reference.model.family.linear and self.reference.arrangement.follows:
            return np.zeros(len(z))
        return self.reference.log_densities(z) + (z[:, self.place] ** 2).sum(axis=1) / 2

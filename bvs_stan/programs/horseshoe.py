"""The regularised horseshoe, as horseshoe.stan sees it."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.model import Settings
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors.shrinkage import Horseshoe
from bvs_stan.posterior import Posterior
from bvs_stan.programs.mode_jumps import Guide, across_modes
from bvs_stan.programs.pilot import Pilot
from bvs_stan.programs.shrinkage import MOST_BEND, TURN, ShrinkageTarget, log_gamma_settings

# A Cholesky factor in every gradient always pays up to the first size, and never past the second.
FEW_SLOPES, MOST_DENSE_SLOPES = 20, 150
# Taken one by one, slopes mix badly along a ridge this many times longer than it is wide.
_LONGEST_RIDGE = 15.0
# A slope this many standard errors from zero is half pinned.
_PINNING_T = 5.0
# The SD of the log of a half-Cauchy variable.
_LOG_CAUCHY_SD = math.pi / 2


class HorseshoeTarget(ShrinkageTarget):
    name = "horseshoe"
    extras = ("tau", "slab", "local_scale")
    adapt_delta = 0.9

    @property
    def prior(self) -> Horseshoe:
        assert isinstance(self.model.priors.slopes, Horseshoe)
        return self.model.priors.slopes

    @cached_property
    def dense(self) -> bool:
        """Whether the slopes follow their scales jointly, and not one by one."""
        rows, slopes = self.quadratic.root.shape
        if slopes <= FEW_SLOPES or slopes > min(rows, MOST_DENSE_SLOPES):
            return slopes <= FEW_SLOPES
        # A slope can wander as far as other columns can make up for it, and as its own size.
        reach = np.minimum(self.modes[0].first.sd, np.abs(self.pilot.b))
        ridge = reach * np.linalg.norm(self.quadratic.root, axis=0) / self.pilot.noise
        cheap_beside_likelihood = slopes**2 < 2 * rows and not self.in_step
        return cheap_beside_likelihood or bool(ridge.max() > _LONGEST_RIDGE)

    @property
    def large_slope(self) -> float:
        return self.prior.slab_scale

    def next_variance(self, pilot: Pilot) -> FloatArray:
        # A Cauchy prior stands in for the horseshoe, whose tails it has.
        variance = (pilot.b**2 + (self.prior.global_scale * pilot.noise) ** 2) / (1 + pilot.share)
        return 1 / (1 / variance + 1 / self._slab(pilot) ** 2)

    def scale_settings(self) -> FloatArray:
        pinned, prior = self._pinned, self.prior
        size = np.log(self.pilot.variance) / 2 + 1
        width = _LOG_CAUCHY_SD + (1.2 - _LOG_CAUCHY_SD) * pinned
        local = np.column_stack(
            [pinned * size, width, pinned * MOST_BEND, np.full(len(size), TURN)]
        )
        slab = log_gamma_settings(math.log(self._slab(self.pilot)), prior.slab_df / 2, power=-0.5)
        return np.vstack([local, [0, 1, 0, TURN], slab])

    def own_data(self) -> dict[str, Any]:
        information, score = self._normal
        return {
            "global_prior_scale": self.prior.global_scale,
            "slab_df": self.prior.slab_df,
            "slab_prior_scale": self.prior.slab_scale,
            "dense": int(self.dense),
            "information": information,
            "score": score,
            "pinned": self._pinned,
        }

    def named_scales(self, scales: FloatArray) -> Blocks:
        return {"tau": scales[:, 0], "slab": scales[:, 1], "local_scale": scales[:, 2:]}

    def whiten_slopes(self, b: FloatArray, noise: FloatArray, scales: Blocks) -> FloatArray:
        tau, slab, local = (scales[name] for name in self.extras)
        information, score = self._normal
        from_prior = noise**2 * ((tau * local) ** -2 + slab**-2)
        if self.dense:
            free = np.empty_like(b)
            for rows in blocks(len(b), information.size):
                factor = np.linalg.cholesky(
                    information + from_prior[rows, None] * np.eye(len(score))
                )
                free[rows] = np.einsum("dij,di->dj", factor, b[rows])
                free[rows] -= np.linalg.solve(factor, score[None, :, None])[..., 0]
        else:
            root = np.sqrt(information.T + from_prior)
            free = b * root - score / root
        return free / noise

    def log_scales(self, noise: FloatArray, scales: Blocks) -> FloatArray:
        tau, slab, local = (scales[name] for name in self.extras)
        relative_tau = tau / (self.prior.global_scale * noise)
        return np.log(np.hstack([local * tau**self._pinned, relative_tau, slab]))

    def across_modes(self, posterior: Posterior, settings: Settings) -> Posterior:
        pilot, normal = self.pilot, self.quadratic
        guide = Guide(pilot.b, pilot.noise, normal.root, normal.response, normal.intercept_tilt)
        return across_modes(self.source, [guide], posterior, settings)

    def _slab(self, pilot: Pilot) -> float:
        """The prior's scale for the slab, unless the slopes push it wider."""
        df, scale = self.prior.slab_df, self.prior.slab_scale
        pooled = (df * scale**2 + pilot.b @ pilot.b) / (df + pilot.share.sum())
        return max(scale, math.sqrt(pooled))

    @cached_property
    def _normal(self) -> tuple[FloatArray, FloatArray]:
        """The likelihood's curvature, and its gradient at zero."""
        root, response = self.quadratic.root, self.quadratic.response
        diagonal = np.einsum("ij,ij->j", root, root)
        if self.dense:
            # The ridge keeps rounding from breaking the factor of collinear columns.
            return root.T @ root + np.diag(1e-15 * len(diagonal) * diagonal), response @ root
        # Each slope's likelihood is taken with the others at their pilot values.
        return diagonal[:, None], (response - root @ self.pilot.b) @ root + diagonal * self.pilot.b

    @cached_property
    def _pinned(self) -> FloatArray:
        """Near 1 for a slope that no other can stand in for, and that is clearly not zero."""
        t = self.modes[0].first.b / self.modes[0].first.sd
        return t**4 / (t**4 + _PINNING_T**4)

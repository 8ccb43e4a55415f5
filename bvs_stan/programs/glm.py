"""Models with fixed priors, as glm.stan sees them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.engines import Density
from bvs_stan.model.priors.smooth import SmoothPrior
from bvs_stan.newton import DIFFERENCE
from bvs_stan.posterior import Posterior
from bvs_stan.programs.many_points import ManyPoints
from bvs_stan.programs.modes import find_modes, log_posterior_of
from bvs_stan.programs.rivalry import PRIOR_DISAGREES, ROWS_DISAGREE, Rivalry
from bvs_stan.programs.shared_data import common_data, slope_data
from bvs_stan.programs.target import Target, once_per_model
from bvs_stan.programs.walls import Walls, wall_rows
from bvs_stan.programs.whitening import Whitening


class GlmTarget(Target):
    name = "glm"

    @cached_property
    def modes(self) -> list[Whitening]:
        search = partial(find_modes, self.model)
        return [self.given] if self.given else once_per_model(self.model, search)

    @property
    def walled(self) -> bool:
        data = self.model.conditioning_data
        return len(wall_rows(self.model.family, data, self.modes[0]).sd) > 0

    def for_fixed_paths(self) -> Target:
        """Beside an auxiliary, a wall moves, and a warp that stays put does harm."""
        if not (self._affine and self.walled):
            return self
        data = self.model.conditioning_data
        walls = Walls.of(self.model.family, data, self.modes[0], self.log_densities)
        return _Warped(self.model, walls)

    @cached_property
    def data(self) -> dict[str, Any]:
        slopes = slope_data(self.model.priors.slopes)
        return common_data(self.model) | slopes | self.modes[0].stan_data()

    @property
    def near_normal(self) -> bool:
        return len(self.modes) == 1 and not (self.model.prior_only or self.model.separated)

    @property
    def standard_normal(self) -> bool:
        """Under normal errors and priors, the whitening follows sigma exactly."""
        conjugate = self.model.family.linear and self._prior.normal
        return conjugate and self.near_normal and self.modes[0].basis.dense

    @property
    def suits_fixed_paths(self) -> bool:
        """A t prior's tail, where the data leaves it open, needs the long paths of NUTS."""
        model = self.model
        bounded = model.examinable and not model.separated
        light_tailed = bounded or self._prior.log_concave
        return super().suits_fixed_paths and self.modes[0].basis.dense and light_tailed

    @property
    def intercept_axis(self) -> FloatArray | None:
        basis = self.modes[0].basis
        if not (self.model.design.intercept and basis.dense):
            return None
        return np.linalg.solve(basis.vectors, np.eye(1, len(basis.vectors))[0])

    @property
    def long_tailed(self) -> bool:
        family = self.model.family
        alone = not family.has_sigma and any(one.levels_off for one in family.auxiliaries)
        return alone or self.standard_normal

    def starts(self, rng: np.random.Generator, chains: int) -> FloatArray:
        centres = [self.modes[0].position_of(mode) for mode in self.modes]
        spread = rng.uniform(-2, 2, (chains, len(centres[0])))
        return spread + [centres[chain % len(centres)] for chain in range(chains)]

    def coordinates(self, posterior: Posterior) -> FloatArray:
        pooled = posterior.pooled
        z = self.modes[0].whiten(pooled["theta"], self.log_scale.logs(pooled))
        return z.reshape(*posterior.shape, -1)

    def variables_at(self, z: FloatArray) -> dict[str, FloatArray]:
        if not self.modes[0].basis.dense:
            return super().variables_at(z)
        parts = (self.modes[0].unwhiten(z[rows]) for rows in blocks(*z.shape))
        theta, logs = map(np.vstack, zip(*parts, strict=True))
        return {"theta": theta, "aux": self.log_scale.lower + np.exp(logs)}

    @np.errstate(all="ignore")
    def log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        """Stan takes one point at a time. As matrix products, many are several times faster."""
        if not self.modes[0].basis.dense:
            return super().log_densities(z, cores)
        at = self.modes[0]
        moves, logs = at.moves(z)
        prior = self.log_scale.log_prior(logs) + at.log_jacobian(logs)
        if not self._prior.normal:
            theta = at.coefficients(moves)
            return self._plus_log_lik(prior + self._prior.log_densities(theta), theta, logs, cores)
        # The basis makes a normal prior's curvature diagonal, and that of normal errors too.
        (height, pull), share, squares = self._prior_at_mode, at.basis.data_share, moves**2 / 2
        prior += height + moves @ pull - squares @ (1 - share)
        if not self.model.family.linear:
            return self._plus_log_lik(prior, at.coefficients(moves), logs, cores)
        total = prior + self._linear_log_lik(logs, moves @ at.pull - squares @ share)
        return np.where(np.isfinite(total), total, -np.inf)

    def _linear_log_lik(self, logs: FloatArray, rise: FloatArray) -> FloatArray:
        """At each row's sigma, given its `rise` from the mode if sigma were the mode's."""
        at, data = self.modes[0], self.model.conditioning_data
        sigma, rows = np.exp(logs[:, 0]), len(data.y) + data.removed_rows
        squares = data.rss(at.mode) / 2 - at.noise**2 * rise
        return data.constant - rows * logs[:, 0] - squares / sigma**2

    @np.errstate(all="ignore")
    def stan_log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        """Stan gives the priors and the Jacobian. Only the sum over rows is left to NumPy."""
        if not self.modes[0].basis.dense:
            return super().stan_log_densities(z, cores)
        prior = self._without_data.log_density(z)
        return self._plus_log_lik(prior, *self.modes[0].unwhiten(z), cores)

    def _plus_log_lik(
        self, prior: FloatArray, theta: FloatArray, logs: FloatArray, cores: int
    ) -> FloatArray:
        parameters = {"theta": theta, **self.log_scale.blocks(logs)}
        return self._likelihood.log_posterior(prior, parameters, cores)

    @property
    def engine(self) -> str:
        return "" if self.modes[0].basis.dense else super().engine

    def gradients(self, z: FloatArray) -> FloatArray:
        if not self._affine:
            return super().gradients(z)
        at = self.modes[0]
        from_prior: FloatArray
        if self._prior.normal:
            from_prior = self._prior_at_mode[1] - (1 - at.basis.data_share) * z
        else:
            from_prior = at.basis.along(self._prior.gradients(at.unwhiten(z)[0]))
        return from_prior + self._likelihood.gradients(z)

    def log_densities_and_gradients(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        if not self._affine:
            return super().log_densities_and_gradients(z)
        return self.log_densities(z), self.gradients(z)

    def leading_gradients(self, z: FloatArray, count: int) -> FloatArray:
        at = self.modes[0]
        if self._affine or not at.basis.dense:
            return super().leading_gradients(z, count)
        theta, logs = at.unwhiten(z)
        along = at.basis.along(log_posterior_of(self.model).gradients(theta, logs))
        by_auxiliary = [
            (self.log_densities(z + step) - self.log_densities(z - step)) / (2 * DIFFERENCE)
            for step in DIFFERENCE * np.eye(count, z.shape[1])[len(at.mode) :]
        ]
        return np.column_stack([along * at.given_sigma(logs)[1], *by_auxiliary])

    def given_last(self, last: FloatArray) -> tuple[FloatArray, FloatArray] | None:
        """The whitening follows sigma, but no other auxiliary."""
        at = self.modes[0]
        if at.has_sigma or not at.basis.dense or len(at.auxiliaries.mode) > 1:
            return None
        logs = at.auxiliaries.mode + np.outer(last, at.auxiliaries.root)
        return log_posterior_of(self.model).given_auxiliaries(at, logs)

    @cached_property
    def _affine(self) -> bool:
        """Whether z is no more than the coefficients: the mode plus the basis times z."""
        return self.modes[0].basis.dense and not self.model.family.auxiliaries

    @cached_property
    def _without_data(self) -> Density:
        nothing = common_data(replace(self.model, prior_only=True))
        slopes = slope_data(self.model.priors.slopes)
        return Density(self.program, nothing | slopes | self.modes[0].stan_data())

    @cached_property
    def _prior(self) -> SmoothPrior:
        return log_posterior_of(self.model).prior

    @cached_property
    def _prior_at_mode(self) -> tuple[FloatArray, FloatArray]:
        """Its log, and its gradient along the basis."""
        basis, mode = self.modes[0].basis, self.modes[0].mode[None]
        return self._prior.log_densities(mode), basis.along(self._prior.gradients(mode)[0])

    @cached_property
    def _likelihood(self) -> ManyPoints:
        return ManyPoints(self.model.family, self.model.conditioning_data, self.modes[0])

    @property
    def rivalry(self) -> Rivalry | None:
        if len(self.modes) == 1:
            return None
        by_rows = not self.model.family.log_concave and self._prior.log_concave
        return ROWS_DISAGREE if by_rows else PRIOR_DISAGREES


@dataclass(frozen=True, eq=False)
class _Warped(GlmTarget):
    """For HMC alone, since glm.stan does not know of the `walls`."""

    walls: Walls

    def log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        at = self.walls.unwarp(z)
        return super().log_densities(at.z, cores) + np.log(at.slopes).sum(axis=1)

    def gradients(self, z: FloatArray) -> FloatArray:
        at = self.walls.unwarp(z)
        return self.walls.gradients(at, super().gradients(at.z))

    def variables_at(self, z: FloatArray) -> dict[str, FloatArray]:
        return super().variables_at(self.walls.unwarp(z).z)

"""Models with fixed priors, as glm.stan sees them."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density
from bvs_stan.posterior import Posterior
from bvs_stan.programs.modes import ROWS_DISAGREE, find_modes, log_posterior_of
from bvs_stan.programs.shared_data import common_data, slope_data
from bvs_stan.programs.target import Target, once_per_model
from bvs_stan.programs.whitening import Whitening


class GlmTarget(Target):
    name = "glm"

    @cached_property
    def modes(self) -> list[Whitening]:
        return once_per_model(self.model, lambda: find_modes(self.model))

    @cached_property
    def data(self) -> dict[str, Any]:
        slopes = slope_data(self.model.priors.slopes)
        return common_data(self.model) | slopes | self.modes[0].stan_data()

    @property
    def near_normal(self) -> bool:
        return len(self.modes) == 1 and not (self.model.prior_only or self.model.separated)

    @property
    def suits_fixed_paths(self) -> bool:
        """A t prior's tail, where the data leaves it open, needs the long paths of NUTS."""
        model = self.model
        bounded = model.examinable and not model.separated
        light_tailed = bounded or log_posterior_of(model).prior.log_concave
        return self._affine and len(self.modes) == 1 and light_tailed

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
        theta, logs = self.modes[0].unwhiten(z)
        return {"theta": theta, "aux": self.log_scale.lower + np.exp(logs)}

    def log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        """Stan takes one point at a time. For many, the likelihood is several times faster as
        one matrix product, so Stan gives only the prior and the Jacobian."""
        if self.model.family.linear or not self.modes[0].basis.dense:
            return super().log_densities(z, cores)
        total = self._prior.log_density(z)
        possible = np.isfinite(total)
        parameters = self.blocks(self.variables_at(z[possible]))
        data = self.model.conditioning_data
        total[possible] += self.model.family.total_log_lik(data, parameters, cores)
        return total

    def gradients(self, z: FloatArray) -> FloatArray:
        if not self._affine:
            return super().gradients(z)
        data, theta = self.model.conditioning_data, self.variables_at(z)["theta"]
        from_data = self.model.family.total_score(data, theta)
        from_prior = np.array([self._prior.log_density_gradient(point)[1] for point in z])
        return from_prior + from_data @ self.modes[0].basis.vectors

    @property
    def _affine(self) -> bool:
        """Whether z is no more than the coefficients: the mode plus the basis times z."""
        return self.modes[0].basis.dense and not self.model.family.auxiliaries

    @cached_property
    def _prior(self) -> Density:
        return Density(self.program, self.data | common_data(replace(self.model, prior_only=True)))

    @property
    def cautions(self) -> tuple[str, ...]:
        if len(self.modes) == 1:
            return ()
        if not self.model.family.log_concave and log_posterior_of(self.model).prior.log_concave:
            return (ROWS_DISAGREE,)
        return (
            "The prior contradicts the data, so the posterior has separate modes, which the chains "
            "cannot be trusted to weigh. Check the prior's location and units, or use "
            "autoscale=True.",
        )

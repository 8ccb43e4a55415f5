"""SSVS, as ssvs.stan sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logit

from bvs_stan.arrays import FloatArray
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors.selection.resolved import Ssvs
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.selection import INCLUDED
from bvs_stan.programs.shared_data import common_data
from bvs_stan.programs.target import Target
from bvs_stan.programs.whitening import AuxiliaryWhitening


@dataclass(frozen=True, eq=False)
class SsvsTarget(Target):
    """A mixture's mode says little of it, so it is whitened by `pilot` draws from the search."""

    pilot: Blocks

    name = "ssvs"
    extras = ("inclusion",)
    adapt_delta = 0.9

    @cached_property
    def data(self) -> dict[str, Any]:
        slopes, widths = self.slopes, np.diff(self.slopes.basis.starts)
        prior, (location, root) = slopes.terms.prior, self._whitening
        chance = np.nan_to_num(prior.chance)
        if shared := slopes.basis.starts[0]:  # To Stan, what terms share is a first, forced term.
            widths, chance = np.append(shared, widths), np.append(1.0, chance)
        return {
            **common_data(self.model),
            **self._auxiliaries.stan_data(),
            "T": len(widths),
            "Q": int(widths.sum()),
            "to_slopes": self._to_slopes,
            "membership": np.repeat(np.eye(len(widths)), widths, axis=1),
            "spike": slopes.spike,
            "slab": slopes.slab,
            "chance": chance,
            "has_shared": int(prior.shared.any()),
            "a": prior.a,
            "b": prior.b,
            "location": location,
            "root": root,
        }

    def starts(self, rng: np.random.Generator, chains: int) -> FloatArray:
        return rng.uniform(-2, 2, (chains, len(self._whitening[0]) + len(self._auxiliaries.mode)))

    def coordinates(self, posterior: Posterior) -> FloatArray:
        location, root = self._whitening
        z = solve_triangular(root, (self._points(posterior.pooled) - location).T, lower=True).T
        auxiliaries = self._auxiliaries.whiten(self.log_scale.logs(posterior.pooled))
        return np.hstack([z, auxiliaries]).reshape(*posterior.shape, -1)

    @property
    def slopes(self) -> Ssvs:
        assert isinstance(self.model.priors.slopes, Ssvs)
        return self.model.priors.slopes

    @cached_property
    def _to_slopes(self) -> FloatArray:
        return self.slopes.basis.matrix(len(self.model.design.columns)).toarray()

    @cached_property
    def _whitening(self) -> tuple[FloatArray, FloatArray]:
        return _moments(self._points(self.pilot))

    @cached_property
    def _auxiliaries(self) -> AuxiliaryWhitening:
        return AuxiliaryWhitening(*_moments(self.log_scale.logs(self.pilot)))

    def _points(self, blocks: Blocks) -> FloatArray:
        """Draws before whitening. The shared probability is drawn given the indicators."""
        first, prior = int(self.model.design.intercept), self.slopes.terms.prior
        theta, models = blocks["theta"], blocks[INCLUDED]
        sizes = np.linalg.norm(self._to_slopes, axis=1, keepdims=True).clip(1e-300)
        b = np.linalg.lstsq(self._to_slopes / sizes, theta[:, first:].T / sizes, rcond=None)[0]
        parts = [theta[:, :first], b.T]
        if prior.shared.any():
            ins = models[:, prior.shared].sum(axis=1)
            shared = np.random.default_rng(0).beta(
                prior.a + ins, prior.b + prior.shared.sum() - ins
            )
            parts.append(logit(shared.clip(1e-300, 1 - 1e-16)))
        return np.column_stack(parts)


def _moments(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mean, and the Cholesky factor of a covariance that is shrunk towards its diagonal."""
    mean, share = points.mean(axis=0), points.shape[1] / sum(points.shape)
    covariance = (points - mean).T @ (points - mean) / len(points)
    shrunk = (1 - share) * covariance + share * np.diag(covariance.diagonal())
    return mean, np.linalg.cholesky(shrunk)

"""SSVS as ssvs.stan sees it, for the spikes that Stan alone samples well."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logit

from bvs_stan.arrays import FloatArray
from bvs_stan.errors import UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors.selection.resolved import Ssvs
from bvs_stan.model.priors.selection.scales import noise_sd
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.diagnostics import convergence_problems
from bvs_stan.posterior.selection import INCLUDED
from bvs_stan.programs import Target, common_data
from bvs_stan.sampling.nuts import nuts
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.solver import solve

# Below this share of a coefficient's posterior SD, a spike is a trap that NUTS seldom leaves.
NARROWEST_SPIKE = 0.4


class SsvsTarget(Target):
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
        return rng.uniform(-2, 2, (chains, len(self._whitening[0])))

    def coordinates(self, posterior: Posterior) -> FloatArray:
        location, root = self._whitening
        gaps = self._points(posterior.blocks) - location
        return solve_triangular(root, gaps.T, lower=True).T.reshape(*posterior.shape, -1)

    @property
    def slopes(self) -> Ssvs:
        assert isinstance(self.model.priors.slopes, Ssvs)
        return self.model.priors.slopes

    @cached_property
    def _to_slopes(self) -> FloatArray:
        return self.slopes.basis.matrix(len(self.model.design.columns)).toarray()

    @cached_property
    def _whitening(self) -> tuple[FloatArray, FloatArray]:
        """The posterior's own mean and covariance, since a mixture's mode says little of it."""
        coordinates = Coordinates.of(self.model)
        solution = solve(coordinates, Settings(seed=0, progress=False))
        points = self._points(coordinates.raw(solution.values) | {INCLUDED: solution.models})
        covariance, share = np.atleast_2d(np.cov(points.T)), points.shape[1] / sum(points.shape)
        shrunk = (1 - share) * covariance + share * np.diag(covariance.diagonal())
        return points.mean(axis=0), np.linalg.cholesky(shrunk)

    def _points(self, blocks: Blocks) -> FloatArray:
        """Draws before whitening. The shared probability is drawn given the indicators."""
        first, prior = int(self.model.design.intercept), self.slopes.terms.prior
        theta, sigma, models = (
            np.concatenate(blocks["theta"]),
            blocks.get("sigma"),
            blocks[INCLUDED],
        )
        sizes = np.linalg.norm(self._to_slopes, axis=1, keepdims=True).clip(1e-300)
        b = np.linalg.lstsq(self._to_slopes / sizes, theta[:, first:].T / sizes, rcond=None)[0]
        parts = [theta[:, :first], b.T] + ([] if sigma is None else [np.log(sigma).ravel()])
        if prior.shared.any():
            ins = models[..., prior.shared].sum(axis=-1).ravel()
            shared = np.random.default_rng(0).beta(
                prior.a + ins, prior.b + prior.shared.sum() - ins
            )
            parts.append(logit(shared.clip(1e-300, 1 - 1e-16)))
        return np.column_stack(parts)


def ssvs_target(model: Model) -> SsvsTarget:
    """The Stan program and data of an SSVS model, if Stan alone samples them well."""
    slopes = model.priors.slopes
    if not isinstance(slopes, Ssvs):
        raise UnavailableError(
            "select has no Stan program: Stan cannot sample coefficients that are exactly zero. "
            "Fit with prior=ssvs(), or refit() for the chosen model."
        )
    prior = slopes.terms.prior
    if any(not prior.forced[list(parents)].all() for parents in prior.parents):
        raise UnavailableError(
            "ssvs.stan sums each indicator out on its own, which heredity forbids. "
            "Use ssvs(heredity=False), or force the main effects in with ssvs(always=...)."
        )
    if (shortfall := NARROWEST_SPIKE * _widest_sd(model, slopes) / slopes.spike) > 1:
        raise UnavailableError(
            "Stan alone samples a spike this narrow badly, with no warning, so its program and "
            f"data are withheld. It needs a spike at least {shortfall:.3g} times as wide. The "
            "default algorithm is right for any spike."
        )
    return SsvsTarget(model)


def sample_with_stan(model: Model, settings: Settings) -> Posterior:
    """The textbook method: NUTS, and each indicator's probability given the coefficients."""
    target = ssvs_target(model)
    posterior = nuts(target, settings)
    blocks = dict(posterior.blocks)
    forced = target.slopes.terms.prior.forced
    chances = blocks.pop("inclusion")[..., -len(forced) :]
    return replace(
        posterior,
        blocks=blocks | {INCLUDED: settings.rng("indicators").random(chances.shape) < chances},
        cautions=tuple(convergence_problems(posterior.convergence)),
        selection=BatchMeans.of_draws(chances).selection("nuts", forced),
    )


def _widest_sd(model: Model, slopes: Ssvs) -> float:
    """Roughly the largest posterior SD of a coordinate, when every term is in."""
    data, first = model.conditioning_data, int(model.design.intercept)
    z = data.x[:, first:] @ slopes.basis.matrix(len(model.design.columns))
    if z.shape[1] > 2 * len(z):
        return slopes.slab
    information = (z.T * data.weights) @ z / noise_sd(model.observations) ** 2
    covariance = np.linalg.inv(information + np.eye(z.shape[1]) / slopes.slab**2)
    return float(np.sqrt(covariance.diagonal().max(initial=0)))

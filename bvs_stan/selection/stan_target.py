"""SSVS by NUTS on ssvs.stan, for the spikes that Stan alone samples well."""

from dataclasses import replace

import numpy as np

from bvs_stan.errors import UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors.selection.resolved import Ssvs
from bvs_stan.model.priors.selection.scales import noise_sd
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.diagnostics import convergence_problems
from bvs_stan.posterior.selection import INCLUDED
from bvs_stan.programs.ssvs import SsvsTarget
from bvs_stan.programs.target import once_per_model
from bvs_stan.sampling.nuts import nuts
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.solver import solve

# Below this share of a coefficient's posterior SD, a spike is a trap that NUTS seldom leaves.
NARROWEST_SPIKE = 0.4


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
    return SsvsTarget(model, once_per_model(model, lambda: _searched_draws(model)))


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


def _searched_draws(model: Model) -> Blocks:
    coordinates = Coordinates.of(model)
    solution = solve(coordinates, Settings(seed=0, progress=False))
    blocks = coordinates.raw(solution.values) | {INCLUDED: solution.models}
    return {name: np.concatenate(chains) for name, chains in blocks.items()}


def _widest_sd(model: Model, slopes: Ssvs) -> float:
    """Roughly the largest posterior SD of a coordinate, when every term is in."""
    data, first = model.conditioning_data, int(model.design.intercept)
    z = data.x[:, first:] @ slopes.basis.matrix(len(model.design.columns))
    if z.shape[1] > 2 * len(z):
        return slopes.slab
    information = (z.T * data.weights) @ z / noise_sd(model.observations) ** 2
    covariance = np.linalg.inv(information + np.eye(z.shape[1]) / slopes.slab**2)
    return float(np.sqrt(covariance.diagonal().max(initial=0)))

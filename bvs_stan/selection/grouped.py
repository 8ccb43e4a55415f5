"""Selection among the fixed terms of a model with group terms.

Stan samples a reference model that has every term. Given one of its draws of the scales, the
coefficients' likelihood is near a normal, under which models are weighed term by term. Stan's
density then corrects the weights for whatever is not normal, so the result is exact in the limit.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from bvs_stan.arrays import BLOCK_VALUES, BoolArray, FloatArray, blocks
from bvs_stan.errors import LimitError, UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.model.priors import Independent
from bvs_stan.model.priors.default import default_slopes
from bvs_stan.model.priors.fixed import DEFAULT_SCALE
from bvs_stan.model.settings import SEED_LIMIT
from bvs_stan.posterior import Posterior, Selection
from bvs_stan.posterior.diagnostics import LOWEST_ESS, mcse
from bvs_stan.posterior.selection import INCLUDED
from bvs_stan.programs.groups import GroupTarget
from bvs_stan.sampling.nuts import nuts
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.importance import efficiency
from bvs_stan.selection.limits import tolerance
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.term_by_term import Normals, draw_models

MOST_COLUMNS = 100
# The models drawn for each of Stan's draws, and the most times that Stan is run.
MODELS_A_DRAW, MOST_RUNS = 4, 8
# With fewer of Stan's draws than this carrying the weight, its errors are themselves guesses.
FEWEST_EFFECTIVE = 100


class Run(NamedTuple):
    """Draws of the reference with their z, and by draw: models, their coefficients and weights."""

    reference: Posterior
    z: FloatArray
    models: BoolArray
    z_theta: FloatArray
    theta: FloatArray
    log_weights: FloatArray


def _check_size(model: Model) -> None:
    """Refuse more candidates than can be weighed."""
    if (width := len(model.design.columns)) > MOST_COLUMNS:
        raise LimitError(
            f"A selection with group terms is limited to {MOST_COLUMNS} columns, and this one has "
            f"{width:,}. Use fewer terms, or stan_glm with prior=horseshoe()."
        )


@dataclass(frozen=True, eq=False)
class Reweighting:
    """The way from draws of the reference to weighted draws of the selection."""

    model: Model
    settings: Settings

    @cached_property
    def target(self) -> GroupTarget:
        """The reference, whose coefficients have the default priors."""
        slopes = default_slopes(self.model.observations)[0]
        return GroupTarget(self.model.with_priors(slopes=slopes, intercept=self._normal_intercept))

    @cached_property
    def coordinates(self) -> Coordinates:
        """The selection's prior. Only a normal or flat intercept has a place among its columns."""
        plain = replace(self.model, observations=self.model.observations.without_groups())
        normal = self.model.priors.intercept.kind in ("normal", "flat")
        return Coordinates.of(
            plain if normal else plain.with_priors(intercept=self._normal_intercept)
        )

    def run(self, number: int) -> Run:
        seed = int(self.settings.rng(f"reference {number}").integers(SEED_LIMIT))
        reference = nuts(self.target, settings := replace(self.settings, seed=seed))
        z, pooled = self.target.coordinates(reference).reshape(reference.size, -1), reference.pooled
        rng, order = settings.rng("models"), self._order(pooled["theta"])
        size = self.target.whitening.values_a_draw + MODELS_A_DRAW * len(self._prior_precision) ** 2
        parts = [
            self._weigh(z[draws], self.target.centred(some_draws(pooled, draws)), order, rng)
            for draws in blocks(len(z), size, 4 * BLOCK_VALUES)
        ]
        found = (np.concatenate(part) for part in zip(*parts, strict=True))
        return Run(
            reference, z, *(one.reshape(len(z), MODELS_A_DRAW, *one.shape[1:]) for one in found)
        )

    @property
    def place(self) -> slice:
        """The coefficients' part of z. The effects follow them, wherever they are moved."""
        end = len(self.target.scales.start) + self.target.arrangement.width
        return slice(end - len(self.model.observations.labels), end)

    def _weigh(
        self, z: FloatArray, scales: Blocks, order: list[int], rng: np.random.Generator
    ) -> tuple[BoolArray, FloatArray, FloatArray, FloatArray]:
        problem, pilot = self.coordinates.problem, self.target.whitening.pilot
        own = slice(-len(pilot.theta), None)
        mean, root = self.target.whitening.joint_normal(scales)
        mean, root = mean[:, own], root[:, own, own]
        noise = scales["sigma"] if problem.scaled else np.ones(len(z))
        all_in, log_weights = self._with_every_term(mean, root, noise)

        each = np.repeat(np.arange(len(z)), MODELS_A_DRAW)
        centre, factor = all_in[0][each], all_in[1][each]
        start = centre + np.einsum("dij,dj->di", factor, rng.standard_normal(centre.shape))
        posterior = Normals(centre, (all_in[1] @ all_in[1].mT)[each], start)
        spread = noise[each, None, None] ** 2 * np.linalg.inv(self._prior_precision)
        # The models of one draw share out the unit interval, which takes most of the noise away.
        strata = np.indices((len(z), MODELS_A_DRAW, len(problem.prior.names)))[1]
        uniforms = (rng.permuted(strata, axis=1) + rng.random(strata.shape)) / MODELS_A_DRAW
        prior = Normals(0 * centre, spread, 0 * centre)
        drawn = draw_models(problem, posterior, prior, order, np.concatenate(uniforms), rng)

        origin, matrix = self._to_theta
        theta = origin + drawn.values @ matrix.T
        delta = np.linalg.solve(pilot.basis, (theta - pilot.theta).T).T
        moved = z[each]
        moved[:, self.place] = np.einsum("dij,di->dj", root[each], delta - mean[each])
        log_weights = (
            (log_weights - self._misfit(z))[each] + drawn.log_weights + self._misfit(moved)
        )
        log_weights += self._intercept_ratio(theta[:, 0], noise[each])
        return drawn.models, moved[:, self.place], theta, log_weights

    def _with_every_term(
        self, mean: FloatArray, root: FloatArray, noise: FloatArray
    ) -> tuple[tuple[FloatArray, FloatArray], FloatArray]:
        """Swap the reference's prior for the slab, in normal posteriors of the pilot's coordinates.

        Gives the new means and roots of the covariances, and the logs of the Bayes factors.
        """
        pilot, (origin, matrix) = self.target.whitening.pilot, self._to_theta
        start, turn = (np.linalg.solve(pilot.basis, one) for one in (origin - pilot.theta, matrix))
        old, old_score = pilot.prior_information[:, :-1], pilot.prior_information[:, -1]
        gap, old_gap = mean - start, np.linalg.solve(old, old_score) - start
        reference, slab = root @ root.mT, self._prior_precision / noise[:, None, None] ** 2
        pull = np.einsum("dij,dj->di", reference, gap)
        lower = np.linalg.cholesky(turn.T @ (reference - old) @ turn + slab)
        factor = np.linalg.inv(lower).mT
        whitened = np.einsum("dij,di->dj", factor, (pull - old @ old_gap) @ turn)
        squares = (whitened**2).sum(axis=1) - (gap * pull).sum(axis=1) + old_gap @ old @ old_gap
        volumes = np.linalg.slogdet(slab)[1] - np.linalg.slogdet(old)[1]
        widths = np.log(root.diagonal(0, 1, 2)).sum(axis=1) - np.log(lower.diagonal(0, 1, 2)).sum(
            axis=1
        )
        return (np.einsum("dij,dj->di", factor, whitened), factor), (squares + volumes) / 2 + widths

    def _misfit(self, z: FloatArray) -> FloatArray:
        """The log ratio of Stan's density to one whose coefficients' z is standard normal."""
        if self.model.family.linear and self.target.arrangement.follows:
            return np.zeros(len(z))
        return (
            self.target.log_densities(z, self.settings.cores)
            + (z[:, self.place] ** 2).sum(axis=1) / 2
        )

    def _intercept_ratio(self, intercept: FloatArray, noise: FloatArray) -> FloatArray | float:
        """The log ratio of its prior to the one that the coordinates have."""
        prior = self.model.priors.intercept
        if not self.model.design.intercept or prior.kind == "normal":
            return 0.0
        if prior.kind == "flat":
            return np.log(noise)
        return prior.distribution(0).logpdf(intercept) - self._normal_intercept.distribution(
            0
        ).logpdf(intercept)

    def _order(self, theta: FloatArray) -> list[int]:
        """The candidates, parents first and then the surest, which keeps the weights even."""
        problem, (origin, matrix) = self.coordinates.problem, self._to_theta
        values = (theta - origin) @ np.linalg.pinv(matrix).T
        sureness = np.abs(values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-300)
        starts, parents = problem.starts, problem.prior.parents
        return sorted(
            np.flatnonzero(~problem.prior.forced).tolist(),
            key=lambda t: (len(parents[t]), -sureness[starts[t] : starts[t + 1]].max(initial=0)),
        )

    @cached_property
    def _normal_intercept(self) -> Independent:
        origin, unit = self.model.observations.prior_scale
        return Independent.of(
            "normal", int(self.model.design.intercept), origin, DEFAULT_SCALE * unit
        )

    @cached_property
    def _prior_precision(self) -> FloatArray:
        problem = self.coordinates.problem
        return problem.coupling * problem.gram + np.diag(problem.ridge)

    @cached_property
    def _to_theta(self) -> tuple[FloatArray, FloatArray]:
        """The origin and the matrix that take the problem's coefficients to `theta`."""
        problem, width = self.coordinates.problem, len(self.coordinates.problem.columns)
        points = np.eye(width + 1, width + len(problem.scalars), -1)
        theta = self.coordinates.raw(points[None])["theta"][0]
        return theta[0], (theta[1:] - theta[0]).T


def reweigh(model: Model, settings: Settings) -> tuple[Problem, Posterior]:
    """The posterior, from as many runs of Stan as the error of inclusion needs."""
    _check_size(model)
    method, shape = Reweighting(model, settings), (settings.chains, settings.kept)
    problem, totals = method.coordinates.problem, []
    for number in range(MOST_RUNS if settings.open_ended else 1):
        run = method.run(number)
        totals.append(_by_draw(run))
        selection = _inclusion(totals, settings.chains, problem.prior.forced)
        if selection.mcse.max() < tolerance(problem.prior, settings):
            break
    picks = _resampled(run.log_weights.reshape(shape[0], -1), shape[1], settings.rng("resampling"))
    draws, which = np.divmod(picks, MODELS_A_DRAW)
    z = run.z[draws]
    z[..., method.place] = run.z_theta[draws, which]
    found = method.target.posterior_at(z, algorithm="reweighting", selection=selection)
    chosen = {"theta": run.theta[draws, which], INCLUDED: run.models[draws, which]}
    cautions = (*run.reference.problems, *_uneven(run))
    return problem, replace(
        found, blocks=found.blocks | chosen, engine=run.reference.engine, cautions=cautions
    )


def log_bayes_factor(run: Run) -> tuple[float, float]:
    """Of the selection over the reference, and its Monte Carlo error."""
    by_draw = logsumexp(run.log_weights, axis=1) - np.log(MODELS_A_DRAW)
    error = mcse(len(by_draw) * softmax(by_draw).reshape(run.reference.shape))
    return float(logsumexp(by_draw) - np.log(len(by_draw))), float(np.nan_to_num(error))


def _by_draw(run: Run) -> tuple[FloatArray, FloatArray]:
    """By chain and draw of Stan's: the log weight, and the share of that with each term in."""
    shares = np.einsum("dr,drt->dt", softmax(run.log_weights, axis=1), run.models)
    shape = run.reference.shape
    return logsumexp(run.log_weights, axis=1).reshape(shape), shares.reshape(*shape, -1)


def _inclusion(
    totals: list[tuple[FloatArray, FloatArray]], chains: int, forced: BoolArray
) -> Selection:
    log_weights, shares = (np.concatenate(part, axis=1) for part in zip(*totals, strict=True))
    weights = log_weights.size * softmax(log_weights)[..., None]
    pip = (weights * shares).mean(axis=(0, 1))
    # To first order a ratio of sums is this mean, whose batches then give its error.
    found = BatchMeans.of_draws(pip + weights * (shares - pip)).selection("reweighting", forced)
    return replace(found, pip=np.where(forced, 1, pip.clip(0, 1)))


def _resampled(log_weights: FloatArray, size: int, rng: np.random.Generator) -> np.ndarray:
    """For each chain, places among all the draws, in order and evenly spread over its weight."""
    chains, length = log_weights.shape
    marks = (np.arange(size) + rng.random((chains, 1))) / size
    mass = softmax(log_weights, axis=1).cumsum(axis=1)
    found = [np.searchsorted(*own).clip(max=length - 1) for own in zip(mass, marks, strict=True)]
    return np.array(found) + length * np.arange(chains)[:, None]


def _uneven(run: Run) -> tuple[str, ...]:
    """The caution that the weights call for, if they leave a result at all."""
    effective = len(run.z) * efficiency(logsumexp(run.log_weights, axis=1))
    if effective < min(FEWEST_EFFECTIVE, len(run.z) / 10):
        raise UnavailableError(
            "This selection cannot be computed: the likely models are too unlike the one with "
            "every term, from which they are weighed. Use fewer terms, or stan_glm with "
            "prior=horseshoe()."
        )
    if effective >= LOWEST_ESS:
        return ()
    return (
        f"The effective sample size (ESS) after weighing the models is {effective:.0f}, below "
        f"{LOWEST_ESS}: means and intervals are imprecise. Raise iter.",
    )

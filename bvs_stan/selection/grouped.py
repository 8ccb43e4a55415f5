"""Selection among the fixed terms of a model with group terms, by importance sampling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from bvs_stan.arrays import BLOCK_VALUES, BoolArray, FloatArray, IntArray, blocks, triangular_factor
from bvs_stan.errors import LimitError, UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.model.blocks import some_draws
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.model.priors.default import default_slopes
from bvs_stan.model.priors.fixed import DEFAULT_SCALE
from bvs_stan.model.settings import SEED_LIMIT
from bvs_stan.posterior import Posterior, Selection
from bvs_stan.posterior.diagnostics import LOWEST_ESS, mcse
from bvs_stan.posterior.selection import INCLUDED, RESOLVING_ERRORS
from bvs_stan.programs.groups import GroupTarget
from bvs_stan.programs.modes import SMALLEST_SHARE
from bvs_stan.programs.rivalry import ROWS_DISAGREE
from bvs_stan.sampling.nuts import nuts
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.coordinates import Coordinates
from bvs_stan.selection.importance import efficiency
from bvs_stan.selection.limits import tolerance
from bvs_stan.selection.outliers import LEAST_LOG_RATIO
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.reweighting import Reweighting, Weighed
from bvs_stan.selection.term_by_term import Guide

MOST_COLUMNS = 60
# The models drawn for each of Stan's draws, and the most times that Stan is run.
MODELS_A_DRAW, MOST_RUNS = 4, 8
PILOT_MODELS_A_DRAW, PILOT_ROUNDS = 40, 3
# The reference leaves even the least likely term this share of the slab's variance.
LEAST_SHARE = 0.002
# With fewer of Stan's draws than this carrying the weight, its errors are themselves guesses.
FEWEST_EFFECTIVE = 100
# In standard errors, roughly.
PLAINLY_NEEDED = 6.0


class Run(NamedTuple):
    """Stan's draws of the reference, their z, and the models drawn for each."""

    reference: Posterior
    z: FloatArray
    weighed: Weighed

    @property
    def log_weights(self) -> FloatArray:
        """The mean weight of each draw's models, by chain and draw."""
        total = logsumexp(self.weighed.log_weights, axis=1) - np.log(MODELS_A_DRAW)
        return total.reshape(self.reference.shape)

    @property
    def shares(self) -> FloatArray:
        """The share of that weight which has each term in."""
        found = softmax(self.weighed.log_weights, axis=1)[:, None] @ self.weighed.models
        return found.reshape(*self.reference.shape, -1)

    @property
    def log_bayes_factor(self) -> tuple[float, float]:
        """Of the selection over the reference, and its Monte Carlo error."""
        logs = self.log_weights
        error = np.nan_to_num(mcse(logs.size * softmax(logs)))
        return float(logsumexp(logs) - np.log(logs.size)), float(error)


@dataclass(frozen=True, eq=False)
class Plan:
    """A reference and a guide that a pilot has made like the selection, for even weights."""

    model: Model
    settings: Settings
    method: Reweighting
    guide: Guide
    cautions: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: Model, settings: Settings) -> "Plan":
        observations, (origin, unit) = model.observations, model.observations.prior_scale
        if (width := len(model.design.columns)) > MOST_COLUMNS:
            raise LimitError(
                f"A selection with group terms is limited to {MOST_COLUMNS} columns, and this one "
                f"has {width:,}. Use fewer terms, or stan_glm with prior=horseshoe()."
            )
        normal = Independent.of("normal", int(model.design.intercept), origin, DEFAULT_SCALE * unit)
        plain = replace(model, observations=observations.without_groups())
        if model.priors.intercept.kind not in ("normal", "flat"):
            plain = plain.with_priors(intercept=normal)
        coordinates, rng = Coordinates.of(plain), settings.rng("pilot models")
        default, fresh = default_slopes(observations)[0], Guide.plain(coordinates.problem)

        def method_under(slopes: Correlated | Independent) -> Reweighting:
            reference = model.with_priors(slopes=slopes, intercept=normal)
            return Reweighting(coordinates, GroupTarget(reference, full_precision=True))

        def piloted(method: Reweighting) -> "Plan":
            guide = _improved(fresh, method, rng)
            method = method_under(_narrowed(default, method, guide))
            return cls(model, settings, method, _improved(guide, method, rng))

        plan = piloted(method_under(default))
        if not model.family.has_outliers or model.prior_only:
            return plan
        for terms in _terms_of_the_bulk(coordinates.problem):
            lean = method_under(_narrowed(default, plan.method, replace(plan.guide, pip=terms)))
            if _log_sigma(plan.method) - _log_sigma(lean) > LEAST_LOG_RATIO:
                plan = plan._or_better(piloted(lean))
        return plan

    def run(self, number: int) -> Run:
        seed = int(self.settings.rng(f"reference {number}").integers(SEED_LIMIT))
        target, settings = self.method.reference, replace(self.settings, seed=seed)
        reference, rng, parts = nuts(target, settings), settings.rng("models"), []
        z = target.coordinates(reference).reshape(reference.size, -1)
        size = target.whitening.values_a_draw + MODELS_A_DRAW * self.method.prior_precision.size
        for draws in blocks(len(z), size, 4 * BLOCK_VALUES):
            scales = target.centred(some_draws(reference.pooled, draws))
            part = self.method.weigh(z[draws], scales, self.guide, MODELS_A_DRAW, rng)
            part.log_weights[:] += self._intercept_ratio(part.theta, self.method.noise(scales))
            parts.append(part)
        return Run(reference, z, Weighed(*map(np.concatenate, zip(*parts, strict=True))))

    def resampled(self, run: Run, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """By chain, draws of equal weight: their `z`, and the blocks that z does not give."""
        by_chain = run.weighed.log_weights.reshape(self.settings.chains, -1)
        picks = np.divmod(_resampled(by_chain, self.settings.kept, rng), MODELS_A_DRAW)
        z = run.z[picks[0]]
        z[..., self.method.place] = run.weighed.z[picks]
        found = {"z": z, "theta": run.weighed.theta[picks], INCLUDED: run.weighed.models[picks]}
        if width := self.method.coordinates.problem.width:
            found["log_g"] = np.log(width.rows) + run.weighed.log_widths[picks[0]]
        return found

    def _or_better(self, other: "Plan") -> "Plan":
        """The plan whose mode has more mass, if they have two."""
        if abs(_log_sigma(self.method) - _log_sigma(other.method)) < LEAST_LOG_RATIO:
            rivalry = other.method.reference.rivalry
            return replace(self, cautions=(rivalry.unweighed,)) if rivalry else self
        gain = other._log_mass() - self._log_mass()
        best, tie = other if gain > 0 else self, abs(gain) < -np.log(SMALLEST_SHARE)
        return replace(best, cautions=(ROWS_DISAGREE.unweighed,)) if tie else best

    def _log_mass(self) -> float:
        """Roughly the log evidence plus a constant, as if z were independent and normal."""
        run = self.run(0)
        height = self.method.reference.log_densities(run.z).mean()
        return float(height + np.log(run.z.std(axis=0)).sum() + run.log_bayes_factor[0])

    def _intercept_ratio(self, theta: FloatArray, noise: FloatArray) -> FloatArray | float:
        """The log ratio of the intercept's prior to the normal one that the coordinates have."""
        prior, stand_in = self.model.priors.intercept, self.method.reference.model.priors.intercept
        if not self.model.design.intercept or prior.kind == "normal":
            return 0.0
        if prior.kind == "flat":
            return np.log(noise)[:, None]
        own, other = (one.distribution(0).logpdf(theta[..., 0]) for one in (prior, stand_in))
        return own - other


def reweigh(model: Model, settings: Settings) -> tuple[Problem, Posterior]:
    """The posterior, from as many runs of Stan as the error of inclusion needs."""
    plan, log_weights, shares = Plan.of(model, settings), [], []
    problem, rng = plan.method.coordinates.problem, settings.rng("picks")
    drawn: dict[str, np.ndarray] = {}
    for number in range(MOST_RUNS if settings.open_ended else 1):
        run = plan.run(number)
        log_weights.append(run.log_weights)
        shares.append(run.shares)
        pooled = np.hstack(log_weights)
        cautions = (*plan.cautions, *run.reference.problems, *_uneven(pooled))
        # Each run gives a chain its share of the draws, so that a stray weight counts for less.
        share = np.exp(logsumexp(run.log_weights, axis=1) - logsumexp(pooled, axis=1))
        fresh = rng.random((settings.chains, settings.kept)) < share[:, None]
        for name, values in plan.resampled(run, rng).items():
            drawn.setdefault(name, values)[fresh] = values[fresh]
        selection = _inclusion(pooled, np.hstack(shares), problem.prior.forced)
        if selection.mcse.max() < tolerance(problem.prior, settings):
            break
    z = drawn.pop("z")
    found = plan.method.reference.posterior_at(z, algorithm="reweighting", selection=selection)
    blocks = found.blocks | drawn
    return problem, replace(found, blocks=blocks, engine=run.reference.engine, cautions=cautions)


def _terms_of_the_bulk(problem: Problem) -> Iterator[FloatArray]:
    """For each fit that takes many rows for outliers, 1 for the terms that it plainly needs.

    With only those terms, its mode may be the best.
    """
    for eta, logs in problem.bulk_fits:
        theta = np.linalg.lstsq(problem.columns.T, eta - problem.offset)[0]
        squares = problem.gram.diagonal() * (theta / np.exp(logs[0])) ** 2
        needed = np.add.reduceat(squares, problem.starts[:-1]) > PLAINLY_NEEDED**2
        yield 1.0 * (needed | problem.prior.forced)


def _improved(guide: Guide, method: Reweighting, rng: np.random.Generator) -> Guide:
    for _ in range(PILOT_ROUNDS):
        guide = method.improved(guide, PILOT_MODELS_A_DRAW, rng)
    return guide


def _log_sigma(method: Reweighting) -> float:
    return float(np.log(method.reference.modes[0].blocks["sigma"][0]))


def _narrowed(default: Correlated | Independent, method: Reweighting, guide: Guide) -> Correlated:
    """The slab, with each term's variance times its probability, and a trace of the default."""
    problem, noise = guide.problem, method.noise(method.reference.whitening.pilot.blocks)
    shares = np.repeat([1, *np.maximum(guide.pip, LEAST_SHARE)], np.diff(problem.starts, prepend=0))
    variance = np.linalg.inv(method.prior_precision).diagonal() * (shares + problem.spike**2)
    if problem.width and guide.widths is not None:
        variance *= np.exp(guide.widths @ problem.width.logs)
    trace = default.cholesky if isinstance(default, Correlated) else np.diag(default.scale)
    roots = method.to_theta[1][-len(trace) :] * noise * np.sqrt(variance), 1e-3 * trace
    upper = triangular_factor([np.hstack(roots).T])
    return Correlated(np.zeros(len(trace)), upper.T * np.sign(upper.diagonal()))


def _inclusion(log_weights: FloatArray, shares: FloatArray, forced: BoolArray) -> Selection:
    weights = log_weights.size * softmax(log_weights)[..., None]
    pip = (weights * shares).mean(axis=(0, 1))
    # To first order a ratio of sums is this mean, whose batches then give its error.
    found = BatchMeans.of_draws(pip + weights * (shares - pip)).selection("reweighting", forced)
    log_odds = np.where(pip + RESOLVING_ERRORS * found.mcse < 1, found.log_odds, np.nan)
    return replace(found, pip=np.where(forced, 1, pip.clip(0, 1)), log_odds=log_odds)


def _resampled(log_weights: FloatArray, size: int, rng: np.random.Generator) -> IntArray:
    """For each chain, places among all the draws, in order and evenly spread over its weight."""
    chains, length = log_weights.shape
    marks = (np.arange(size) + rng.random((chains, 1))) / size
    mass = softmax(log_weights, axis=1).cumsum(axis=1)
    found = [np.searchsorted(*own).clip(max=length - 1) for own in zip(mass, marks, strict=True)]
    return np.array(found) + length * np.arange(chains)[:, None]


def _uneven(log_weights: FloatArray) -> tuple[str, ...]:
    """The caution that the weights call for, if they leave a result at all."""
    effective = log_weights.size * efficiency(log_weights.ravel())
    if effective < min(FEWEST_EFFECTIVE, log_weights.size / 10):
        raise UnavailableError(
            "This selection cannot be computed: its models are too unlike each other to be weighed "
            "from one set of draws of the group terms. Use fewer terms, or stan_glm with "
            "prior=horseshoe()."
        )
    if effective >= LOWEST_ESS:
        return ()
    return (
        f"The effective sample size (ESS) after weighing the models is {effective:.0f}, below "
        f"{LOWEST_ESS}: means and intervals are imprecise. Raise iter.",
    )

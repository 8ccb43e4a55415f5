"""Moves between models, with the coefficients integrated out of a Gaussian likelihood."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.cholesky import Factor, append, dot, remove
from bvs_stan.kernels.compiled import inlined, inner
from bvs_stan.kernels.indicators import ORPHANS, Indicators, toggle

# At zero a flip would follow Metropolis' rule, which mixes best but lets a term at even odds
# alternate for ever. At one it would be a Gibbs step.
HESITANCY = 0.2
# Log odds beyond these are discounted if they come from a surrogate, which may overstate them.
TRUSTED_ODDS, DISCOUNT = 4.0, 0.25


@bundle
class Regression(NamedTuple):
    """A weighted regression on the included columns. Precisions are in units of 1 / noise."""

    posterior: Factor
    prior: Factor  # used only if it has weights: else the prior's precision is the ridge alone
    target: FloatArray  # the weighted response
    scores: FloatArray  # Z' target, and NaN where it has not been needed yet
    noise: FloatArray  # one variance


@bundle
class Plan(NamedTuple):
    """The moves of one sweep. It is fixed after warm-up, so that every move is exact."""

    free: IntArray  # the terms that are not forced in, each as often as it has `tries`
    tries: IntArray
    visit: FloatArray  # the chance that a sweep tries a term that is out (column 0), or in
    sets: IntArray  # rows of terms that flip together, padded with -1
    set_visit: FloatArray  # the chance of trying a set that is wholly in or wholly out
    spike_visit: float  # the chance that a sweep draws the spike parts anew
    corrected: bool  # whether the moves are only proposals, made under a surrogate
    believed: FloatArray  # if so, the least and the most log odds for a term that decide its flip
    pip: FloatArray  # and a guess at its inclusion


@inner
def include(fit: Regression, start: int, stop: int) -> float:
    """Include these columns, and return the gain in log evidence."""
    gain = 0.0
    for column in range(start, stop):
        if math.isnan(fit.scores[column]):
            fit.scores[column] = dot(fit.posterior.columns[column], fit.target, len(fit.target))
        precision, score = append(fit.posterior, column, fit.scores[column])
        prior = fit.posterior.ridge[column]
        if len(fit.prior.weights):
            prior = append(fit.prior, column, 0.0)[0]
        gain += (math.log(prior / precision) + score * score / fit.noise[0]) / 2
    return gain


@inlined
def exclude(fit: Regression, start: int, stop: int) -> None:
    """Leave out these columns."""
    for column in range(start, stop):
        remove(fit.posterior, column)
        if len(fit.prior.weights):
            remove(fit.prior, column)


@inner
def factorise(fit: Regression, state: Indicators) -> None:
    """Include the model's columns afresh."""
    fit.posterior.size[0] = fit.prior.size[0] = 0
    for term in range(-1, len(state.on)):
        if term < 0 or state.on[term]:
            include(fit, state.starts[term] if term >= 0 else 0, state.starts[term + 1])


@inner
def move(
    rng: Generator,
    fit: Regression,
    state: Indicators,
    plan: Plan,
    first: int,
    terms: IntArray,
    chances: FloatArray,
) -> tuple[int, int, float]:
    """Make the steps of a sweep from `first` on: single terms, and then sets.

    A single term's step leaves an unbiased estimate of its inclusion in `chances`: its indicator,
    corrected by its probability of flipping given the rest, over the chance of the visit. If the
    flips are only proposals, that correction is given a mean of zero, and the caller adds what
    comes of them. `terms` is working space.

    A proposal ends the call. It returns the next step, how many of `terms` are proposed to flip,
    and by how much their log odds exceed those that they were given.
    """
    singles, steps = len(plan.free), len(plan.free) + len(plan.sets)
    if not first:
        for term in plan.free:
            chances[term] = 0.0
    # One loop with one call, as every call site with this many arrays costs compile time.
    for step in range(first, steps):
        bias, credit, count = 0.0, 0.0, 0
        if step < singles:
            term = terms[0] = plan.free[step]
            on = 1 if state.on[term] else 0
            visit = plan.visit[term, on]
            chances[term] += on / plan.tries[term]
            if visit == 1 or rng.random() < visit:
                bias, count = math.log(plan.visit[term, 1 - on] / visit), 1
                credit = (1 - 2 * on) / visit / plan.tries[term]
        else:
            row, included = plan.sets[step - singles], 0
            while count < len(row) and row[count] >= 0:
                terms[count] = row[count]
                included += state.on[row[count]]
                count += 1
            if included % count == 0 and rng.random() > plan.set_visit[step - singles]:
                count = 0
        if count:
            odds, given, flipped = _flip(rng, fit, state, plan, terms, count, bias)
            chance = logistic(odds)
            # Odds that are not believed at all would only add noise, unless they bar the flip.
            if plan.corrected and plan.believed[terms[0], 0] == 0 and given > -math.inf:
                chance = plan.pip[terms[0]] if credit > 0 else 1 - plan.pip[terms[0]]
            if flipped and plan.corrected:
                chances[terms[0]] += credit * (1 - 1 / _acceptance(given)) * chance
                return step + 1, count, odds + bias - given
            chances[terms[0]] += credit * chance
    return steps, 0, 0.0


@inner
def logistic(log_odds: float) -> float:
    """The probability with these log odds."""
    return 1 / (1 + math.exp(-log_odds))


@inner
def _acceptance(log_odds: float) -> float:
    return math.exp(min(log_odds, 0.0)) / (1 + HESITANCY * math.exp(-abs(log_odds)))


@inlined
def _discounted(log_odds: float) -> float:
    trusted = min(max(log_odds, -TRUSTED_ODDS), TRUSTED_ODDS)
    return trusted + DISCOUNT * (log_odds - trusted)


@inlined
def _flip(
    rng: Generator,
    fit: Regression,
    state: Indicators,
    plan: Plan,
    terms: IntArray,
    count: int,
    bias: float,
) -> tuple[float, float, bool]:
    """Offer to flip the first `count` terms together, with `bias` the log ratio of the proposals.

    Returns the log odds of new to old, those on which the offer was decided, and the decision.
    """
    odds, given = 0.0, -math.inf
    for i in range(count):
        odds += toggle(state, terms[i])
    if state.counts[ORPHANS]:
        odds = -math.inf
    else:
        for i in range(count):
            if not state.on[terms[i]]:
                exclude(fit, state.starts[terms[i]], state.starts[terms[i] + 1])
        common = fit.posterior.size[0]
        # Three passes: the terms that come; those that go; and, if accepted, those that come.
        for side in range(3):
            if side == 2:
                given = _discounted(odds + bias) if plan.corrected else odds + bias
                if plan.corrected and count == 1:
                    sign, believed = 1 if state.on[terms[0]] else -1, plan.believed[terms[0]]
                    given = sign * min(max(sign * given, believed[0]), believed[1])
                if rng.random() >= _acceptance(given):
                    break
            fit.posterior.size[0] = fit.prior.size[0] = common
            for i in range(count):
                if state.on[terms[i]] == (side != 1):
                    gain = include(fit, state.starts[terms[i]], state.starts[terms[i] + 1])
                    odds += gain if side == 0 else -gain if side == 1 else 0.0
            if side == 2:
                return odds, given, True
    for i in range(count):
        toggle(state, terms[i])
    return odds, given, False

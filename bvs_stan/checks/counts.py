"""Notes on a response of counts: that it was taken for measurements, and on its dispersion.

References
----------
Dean and Lawless (1989), Journal of the American Statistical Association 84, 467-472.
Dean (1992), Journal of the American Statistical Association 87, 451-457.
"""

import math

import numpy as np
from scipy.special import chdtrc

from bvs_stan.estimates import Estimate
from bvs_stan.model.blocks import Blocks, mean_draw
from bvs_stan.model.families import Family
from bvs_stan.model.families.poisson import Poisson
from bvs_stan.model.observations import Observations
from bvs_stan.model.observations.response_checks import are_counts
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.long_tails import long_tailed
from bvs_stan.posterior.prediction import all_etas, cases_of

FALSE_ALARMS = 0.001
# Below this ratio of variances, an interval is too narrow by less than a tenth.
HARMLESS_RATIO = 1.2
_LOWEST_SCORE = 2.0


def overdispersion(result: object) -> list[str]:
    """The note, if this is a fit or estimate of counts that vary far more than it allows."""
    if isinstance(result, Estimate) and _has_fixed_variance(result.observations):
        spent = int(np.count_nonzero(result.theta))
        return _overdispersion_at(result.observations, {"theta": result.theta[None]}, spent)
    if not (isinstance(result, Fitted) and _has_fixed_variance(result.model.observations)):
        return []
    model, posterior = result.model, result.posterior
    if model.prior_only or posterior.problems:
        return []
    # A prior that shrinks or selects spends far fewer degrees of freedom than it has columns.
    spent = len(model.observations.labels) if model.structure == "glm" else 0
    return _overdispersion_at(model.observations, mean_draw(posterior.pooled), spent)


def remedy(family: Family) -> str:
    """What to do about overdispersion."""
    if family.wider:
        return f"Use family={family.wider!r}."
    return "Number the rows in a column, and add the group term (1 | row) to stan_glm's formula."


def _has_fixed_variance(observations: Observations) -> bool:
    """A single trial's variance is fixed too, but cannot be wrong."""
    family = observations.family
    return isinstance(family, Poisson) or (family.has_events and observations.trials.max() > 1)


def _overdispersion_at(observations: Observations, point: Blocks, spent: int) -> list[str]:
    """At one value of the parameters, which took `spent` degrees of freedom to fit."""
    family, trials = observations.family, observations.trials
    eta, size = all_etas(cases_of(observations), point)[:, 0], observations.copies @ (trials > 0)
    error = observations.y - trials * family.mean(eta)
    variance = np.maximum(trials * family.variance(eta, {}), 1e-100)
    weights = observations.weights * size / (observations.weights @ (trials > 0))
    pearson, df = weights @ (error**2 / variance), max(size - spent, size / 2)
    # One event at a tiny mean can swell Pearson's statistic, but not Dean's score.
    skew = 1 - 2 * family.mean(eta) if family.has_events else 1
    score = weights @ (error**2 - skew * error - variance * df / size)
    clear = score > _LOWEST_SCORE * math.sqrt(2 * weights @ variance**2)
    if not (clear and pearson > HARMLESS_RATIO * df and chdtrc(df, pearson) < FALSE_ALARMS):
        return []
    return [
        f"The counts are overdispersed: their variance about the fitted means is "
        f"{pearson / df:,.1f} times a {'binomial' if family.has_events else 'Poisson'} model's, so "
        f"the intervals are too narrow. {remedy(family)}"
    ]


def taken_for_measurements(observations: Observations, family: str | None) -> list[str]:
    """The note, if the response may be counts and the call named no `family`."""
    if family is not None or observations.family.discrete or not are_counts(observations.y):
        return []
    return [
        "The response holds only whole numbers from 0 up, and was taken for measurements. If it "
        "counts events, use family='poisson' or family='negative_binomial'."
    ]


def count_notes(fit: Fitted) -> list[str]:
    """All the notes, for a fit. One that does not remember its call is not told of the families."""
    family = fit.model.family.name if fit.options is None else fit.options.get("family")
    tails = [
        f"{label} may be without limit, which makes the counts Poisson. So it has no mean: use "
        "the median."
        for label in long_tailed(fit)
        if fit.model.family.discrete
    ]
    return taken_for_measurements(fit.model.observations, family) + overdispersion(fit) + tails

"""Notes on a response of counts: that it was taken for measurements, and on its dispersion.

References
----------
Dean and Lawless (1989), Journal of the American Statistical Association 84, 467-472.
"""

import math

import numpy as np
from scipy.special import chdtrc

from bvs_stan.estimates import Estimate
from bvs_stan.model.blocks import Blocks, mean_draw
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
    """The note, if this is a Poisson fit or estimate whose counts vary far more than it allows."""
    if isinstance(result, Estimate) and isinstance(result.observations.family, Poisson):
        spent = int(np.count_nonzero(result.theta))
        return _overdispersion_at(result.observations, {"theta": result.theta[None]}, spent)
    if not (isinstance(result, Fitted) and isinstance(result.model.family, Poisson)):
        return []
    model, posterior = result.model, result.posterior
    if model.prior_only or posterior.problems:
        return []
    # A prior that shrinks or selects spends far fewer degrees of freedom than it has columns.
    spent = len(model.observations.labels) if model.structure == "glm" else 0
    return _overdispersion_at(model.observations, mean_draw(posterior.pooled), spent)


def _overdispersion_at(observations: Observations, point: Blocks, spent: int) -> list[str]:
    """At one value of the parameters, which took `spent` degrees of freedom to fit."""
    family, y, size = observations.family, observations.y, observations.copies.sum()
    eta = all_etas(cases_of(observations), point)[:, 0]
    mean = np.maximum(family.mean(eta), 1e-100)
    weights = observations.weights * size / observations.weights.sum()
    pearson, df = weights @ ((y - mean) ** 2 / mean), max(size - spent, size / 2)
    # One event at a tiny mean can swell Pearson's statistic, but not Dean and Lawless's score.
    score = weights @ ((y - mean) ** 2 - y + mean * (1 - df / size))
    clear = score > _LOWEST_SCORE * math.sqrt(2 * weights @ mean**2)
    if not (clear and pearson > HARMLESS_RATIO * df and chdtrc(df, pearson) < FALSE_ALARMS):
        return []
    return [
        f"The counts are overdispersed: their variance about the fitted means is "
        f"{pearson / df:,.1f} times a Poisson model's, so the intervals are too narrow. Use "
        f"family={family.wider!r}."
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

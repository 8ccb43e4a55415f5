"""Each row's prediction, and its interval for the expected response or for a new one."""

import numpy as np
import pandas as pd

from bvs_stan.arguments import rows_named
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataWarning, warn
from bvs_stan.model.blocks import mean_draw
from bvs_stan.posterior.long_tails import HUGE, tamed
from bvs_stan.posterior.narrow_expected import expected_ends
from bvs_stan.posterior.narrow_responses import response_ends
from bvs_stan.posterior.narrow_rows import StandardDraws
from bvs_stan.posterior.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, all_etas, etas, simulated, trials_to_simulate
from bvs_stan.posterior.summaries import central_ends


def mean_response(fit: Fitted, cases: Cases) -> pd.Series:
    """The posterior mean of each row's expected response."""
    means = _Means(fit, cases)
    rest = np.flatnonzero(np.isnan(means.values))
    for rows, eta in etas(cases.take(rest), fit.posterior.pooled):
        means.fill(rest[rows], fit.model.family.mean(eta))
    return pd.Series(means.finished(), cases.index, name=fit.model.design.response.name)


def response_interval(fit: Fitted, cases: Cases, prob: float, predictive: bool) -> pd.DataFrame:
    """The mean response, with a central interval for it or, if `predictive`, for a new response.

    All three are per trial, so a new count is given as its share of the row's trials.
    """
    family, rng = fit.model.family, fit.settings.rng("predict")
    trials = trials_to_simulate(fit, cases) if predictive else np.ones(len(cases))
    ends = (
        response_ends(fit, cases, trials, prob) if predictive else expected_ends(fit, cases, prob)
    )
    means, no_ends = _Means(fit, cases), np.isnan(ends[:, 0])
    rest = np.flatnonzero(np.isnan(means.values) | no_ends)
    for rows, eta in etas(cases.take(rest), fit.posterior.pooled):
        places, expected = rest[rows], family.mean(eta)
        means.fill(places, expected)
        if not (own := no_ends[places]).all():
            places, eta, expected = places[own], eta[own], expected[own]
        drawn = simulated(fit, trials[places], eta, rng) if predictive else expected
        ends[places] = central_ends(drawn, prob, whole=predictive and family.discrete)
    ends /= np.where(trials > 0, trials, np.nan)[:, None]
    table = np.column_stack([means.finished(), ends])
    return pd.DataFrame(table, cases.index, ["mean", "lower", "upper"])


class _Means:
    """Those that need no pass over the draws at once, and the others as they are filled.

    A few huge draws are not left to make a row's mean. Draws that all stay near the data's overall
    rate are not huge, however skewed they are.
    """

    def __init__(self, fit: Fitted, cases: Cases) -> None:
        observations, family = fit.model.observations, fit.model.family
        self.index, self.capped = cases.index, np.zeros(len(cases), bool)
        self.values = _quick_means(fit, cases)
        self.overall = np.full(len(cases), np.inf)
        if family.link == "log":
            self.overall = family.mean(observations.prior_scale[0] + cases.offset)
        elif family.has_events and not fit.model.prior_only:
            self.overall[:] = np.average(observations.rate, weights=observations.frequency)

    def fill(self, places: IntArray, expected: FloatArray) -> None:
        if not (own := np.isnan(self.values[places])).any():
            return
        means, overall = expected.mean(axis=1), self.overall[places]
        if (huge := own & (expected.max(axis=1) > HUGE * np.maximum(means, overall))).any():
            draws, self.capped[places[huge]] = tamed(expected[huge], overall[huge])
            means[huge] = draws.mean(axis=1)
        self.values[places[own]] = means[own]

    def finished(self) -> FloatArray:
        if self.capped.any():
            warn(
                f"A few huge draws would make the mean of {rows_named(self.index[self.capped])}, "
                "so they were capped. Such a mean says little: look at the interval.",
                DataWarning,
            )
        return self.values


def _quick_means(fit: Fitted, cases: Cases) -> FloatArray:
    """NaN for the rows that need every draw."""
    if fit.model.family.link == "identity":
        return all_etas(cases, mean_draw(fit.posterior.pooled))[:, 0]
    mean = np.full(len(cases), np.nan)
    if draws := StandardDraws.of(fit, len(cases)):
        for narrow in draws.narrow(cases, np.arange(len(cases))):
            eta, _ = draws.on_grid(narrow.mean, narrow.loadings)
            mean[narrow.places] = fit.model.family.mean(eta) @ draws.grid[1]
    return mean

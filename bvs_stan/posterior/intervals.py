"""Each row's interval, for its expected response or for a new one."""

import numpy as np
import pandas as pd

from bvs_stan.posterior.narrow_expected import expected_ends
from bvs_stan.posterior.narrow_responses import response_ends
from bvs_stan.posterior.posterior import Fitted
from bvs_stan.posterior.prediction import Cases, etas, narrow_means, simulated, trials_to_simulate
from bvs_stan.posterior.summaries import central_ends


def response_interval(fit: Fitted, cases: Cases, prob: float, predictive: bool) -> pd.DataFrame:
    """The mean response, with a central interval for it or, if `predictive`, for a new response.

    All three are per trial, so a new count is given as its share of the row's trials.
    """
    family, rng = fit.model.family, fit.settings.rng("predict")
    trials = trials_to_simulate(fit, cases) if predictive else np.ones(len(cases))
    ends = (
        response_ends(fit, cases, trials, prob) if predictive else expected_ends(fit, cases, prob)
    )
    mean = narrow_means(fit, cases)
    no_mean, no_ends = np.isnan(mean), np.isnan(ends[:, 0])
    rest = np.flatnonzero(no_mean | no_ends)
    for rows, eta in etas(cases.take(rest), fit.posterior.pooled):
        places, expected = rest[rows], family.mean(eta)
        mean[places] = np.where(no_mean[places], expected.mean(axis=1), mean[places])
        lacking = places[own := no_ends[places]]
        drawn = simulated(fit, trials[lacking], eta[own], rng) if predictive else expected[own]
        ends[lacking] = central_ends(drawn, prob, whole=predictive and family.discrete)
    ends /= np.where(trials > 0, trials, np.nan)[:, None]
    return pd.DataFrame(np.column_stack([mean, ends]), cases.index, ["mean", "lower", "upper"])

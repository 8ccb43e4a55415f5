"""Conflicts of prior and data that show in a scale, such as sigma, or are hidden by one."""

import numpy as np
from scipy.special import stdtrit

from bvs_stan.arrays import FloatArray
from bvs_stan.formula import INTERCEPT
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.model.groups import EFFECTS, ROOT, Covariances, placed
from bvs_stan.posterior import Fitted


def pulls_on_scales(fit: Fitted) -> dict[str, float]:
    """By label, how many posterior SDs each positive parameter is moved by its prior, at least."""
    model, pooled = fit.model, fit.posterior.pooled
    pulls = {
        one.name: _pull(model.priors.auxiliary[one.name], pooled[one.name])
        for one in model.family.auxiliaries
    }
    if model.priors.groups:
        covariances = Covariances(model.design.coding.groups)
        sds = covariances.reported(covariances.centring(-model.priors.groups.centre) @ pooled[ROOT])
        pulls |= {label: _pull(own, sds[label]) for label, own in model.priors.groups.sd.items()}
    return pulls


def absorbed_by_groups(fit: Fitted, false_alarms: float) -> list[str]:
    """The coefficients whose group effects are far from zero on average.

    If a prior holds such a coefficient back, the effects make up for it and their SD grows.
    """
    observations, absorbed = fit.model.observations, []
    groupings = observations.design.coding.groups
    for grouping, (one, at, _) in zip(groupings, placed(observations.groups), strict=True):
        effects = fit.posterior.pooled[EFFECTS][:, at].reshape(-1, one.width, one.count)
        t = effects.mean(axis=2) / effects.std(axis=2, ddof=1) * np.sqrt(one.count)
        far = np.abs(np.median(t, axis=0)) > -stdtrit(one.count - 1, false_alarms / 2)
        absorbed += [INTERCEPT if own == "1" else own for own in np.array(grouping.labels)[far]]
    return [str(label) for label in absorbed if label in observations.labels]


def _pull(prior: AuxiliaryPrior, draws: FloatArray) -> float:
    """The slope of the log prior of the draws' logs, times their SD."""
    logs = np.log(draws)
    return float(abs(np.cov(logs, prior.log_density(draws) + logs)[0, 1]) / logs.std())

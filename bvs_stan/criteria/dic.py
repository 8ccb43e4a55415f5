"""The deviance information criterion.

References
----------
Spiegelhalter, Best, Carlin and van der Linde (2002), JRSS B 64, 583-639.
"""

from dataclasses import dataclass

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.criteria.elpd import KFOLD_CURE
from bvs_stan.criteria.once_per_fit import criterion
from bvs_stan.errors import UnavailableError, with_warnings
from bvs_stan.model import without_mean
from bvs_stan.posterior import Fitted, diagnostics
from bvs_stan.posterior.long_tails import central_draw

# DIC's penalty holds only for parameters that are far fewer than the rows (Plummer 2008).
MOST_PD_A_ROW = 1 / 3
CONDITIONAL = (
    "DIC is conditional on the group effects: it judges predictions for new rows of these same "
    "groups, and not for new groups."
)


@dataclass(frozen=True, repr=False)
class Dic:
    """DIC, from the deviance's posterior mean and its value at the parameters' posterior mean.

    `mcse` is the Monte Carlo error of `dic` that comes from the mean deviance. With group terms the
    deviance is `conditional` on the group effects, which count among the parameters.
    """

    mean_deviance: float
    deviance_at_mean: float
    mcse: float
    problems: tuple[str, ...] = ()
    conditional: bool = False

    @property
    def p_d(self) -> float:
        """The effective number of parameters."""
        return self.mean_deviance - self.deviance_at_mean

    @property
    def dic(self) -> float:
        """Lower is better."""
        return self.deviance_at_mean + 2 * self.p_d

    def __repr__(self) -> str:
        first = f"DIC {self.dic:.1f} (Monte Carlo error {self.mcse:.2g}), pD {self.p_d:.2f}"
        return with_warnings([first, *[CONDITIONAL] * self.conditional], self.problems)


@criterion
def dic(fit: Fitted) -> Dic:
    """DIC, with the mean taken of the coefficients and of any auxiliary that has one, itself."""
    model, parameters = fit.model, fit.posterior.pooled
    if meanless := without_mean(model):
        raise UnavailableError(
            f"DIC needs posterior means, and {listing(meanless)} has none: the data does not "
            "bound it, and its Cauchy prior has no mean."
        )
    data, log_lik = model.observations.reduced, model.family.total_log_lik
    deviance = -2 * log_lik(data, parameters, fit.settings.cores)
    at_mean = -2 * log_lik(data, central_draw(fit))[0]
    mcse = 2 * diagnostics.mcse(deviance.reshape(fit.posterior.shape))
    problems = (_SEPARATED,) * model.separated + (_NEGATIVE,) * bool(deviance.mean() < at_mean)
    crowded = deviance.mean() - at_mean > MOST_PD_A_ROW * model.observations.copies.sum()
    problems += (_SMALL_GROUPS,) * bool(data.groups and crowded)
    result = Dic(float(deviance.mean()), float(at_mean), mcse, problems, bool(data.groups))
    if result.p_d < -2 * np.nan_to_num(mcse):
        raise UnavailableError(
            f"DIC has no meaning here: pD is {result.p_d:.3g}, because the posterior mean "
            f"describes this posterior badly. {KFOLD_CURE}"
        )
    return result


_NEGATIVE = f"pD is negative, so the posterior mean describes this posterior badly. {KFOLD_CURE}"
_SMALL_GROUPS = "Each group's effects rest on too few rows, so DIC is too low. Use loo or kfold."
_SEPARATED = f"DIC assumes a posterior near a normal, which separation rules out. {KFOLD_CURE}"

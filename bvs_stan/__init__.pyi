from . import datasets, errors
from .api.classical import eb_lasso, lr_test, mle, side_by_side
from .api.comparing import Comparison, compare
from .api.criteria import bayes_factor, bridge_sampler, dic, kfold, loo, posterior_odds
from .api.fit import Fit
from .api.fitting import stan_glm, stan_glmer
from .api.loading import load
from .api.projecting import Projection, project
from .api.reporting import report
from .api.selection import select, sensitivity
from .api.user_programs import ProgramFit, from_cmdstanpy, stan_program
from .errors import BvsError, BvsWarning
from .estimates import Estimate
from .model.priors.fixed import (
    cauchy,
    exponential,
    flat,
    gamma,
    inv_gamma,
    laplace,
    multi_normal,
    normal,
    skew_normal,
    student_t,
)
from .model.priors.groups import lkj
from .model.priors.selection.written import beta, chipman, g_prior, ssvs
from .model.priors.shrinkage import horseshoe, lasso
from .studies import study
from .tables import read_table

__version__: str
__all__ = [
    "BvsError",
    "BvsWarning",
    "Comparison",
    "Estimate",
    "Fit",
    "ProgramFit",
    "Projection",
    "bayes_factor",
    "beta",
    "bridge_sampler",
    "cauchy",
    "chipman",
    "compare",
    "datasets",
    "dic",
    "eb_lasso",
    "errors",
    "exponential",
    "flat",
    "from_cmdstanpy",
    "g_prior",
    "gamma",
    "horseshoe",
    "inv_gamma",
    "kfold",
    "laplace",
    "lasso",
    "lkj",
    "load",
    "loo",
    "lr_test",
    "mle",
    "multi_normal",
    "normal",
    "posterior_odds",
    "project",
    "read_table",
    "report",
    "select",
    "sensitivity",
    "side_by_side",
    "skew_normal",
    "ssvs",
    "stan_glm",
    "stan_glmer",
    "stan_program",
    "student_t",
    "study",
]

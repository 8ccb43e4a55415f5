"""`stan_glm`."""

from collections.abc import Mapping
from typing import Never

import pandas as pd

from bvs_stan.api.calls import glm_call
from bvs_stan.api.fit import Fit, fit_model
from bvs_stan.model.priors import Prior


def stan_glm(
    formula: str,
    data: pd.DataFrame,
    *,
    family: str | None = None,
    link: str | None = None,
    prior: Prior | None = None,
    prior_intercept: Prior | None = None,
    prior_aux: Prior | None = None,
    prior_nu: Prior | float | None = None,
    prior_sd: Prior | Mapping[str, Prior] | None = None,
    prior_cor: Prior | None = None,
    chains: int = 4,
    iter: int | None = None,
    warmup: int | None = None,
    thin: int = 1,
    cores: int | None = None,
    seed: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    progress: bool | None = None,
    event: object = None,
    trials: str | None = None,
    offset: str | None = None,
    weights: str | None = None,
    subset: str | None = None,
    missing: str | None = None,
    prior_only: bool = False,
    engine: str = "auto",
    algorithm: str = "auto",
    **unknown: Never,
) -> Fit:
    """Fit a Bayesian regression.

    Parameters
    ----------
    formula
        Such as ``"y ~ x1 + log(x2) + a * b"``, or ``"y ~ ."`` for every other column. Group
        terms such as ``(1 + x | g)`` let coefficients vary by the levels of `g`.
    data
        The columns that the formula names.
    family : {"gaussian", "binomial", "poisson", "negative_binomial", "student_t"}, optional
        By default binomial if the response has two values, else Gaussian.
    link : {"logit", "probit", "cloglog"}, optional
        That of a binomial model, logit by default.
    prior, prior_intercept, prior_aux
        The priors of the slopes, of the intercept with the predictors centred, and of sigma or
        `reciprocal_dispersion`. The defaults are weakly informative about what the model predicts,
        however its columns are coded. `prior` may also be `ssvs`, `lasso` or `horseshoe`.
    prior_nu
        The prior of Student t's degrees of freedom, or a number at which to fix them.
    prior_sd, prior_cor
        Those of the group terms' SDs, as `prior_aux` or as a dict of such by label, and of their
        correlations, as `lkj(eta)`.
    chains, iter, warmup, thin
        `iter` counts each chain's iterations, warm-up included, which is half by default. With
        neither given, each chain keeps 1000 draws and runs as long as its diagnostics need.
    cores
        How many cores to use; by default all. The result does not depend on it.
    seed
        The same seed gives the same fit. By default one is drawn, and printed with the fit.
    adapt_delta, max_treedepth
        NUTS's target acceptance rate and deepest tree. Giving either chooses NUTS.
    progress
        True or False to show or hide the progress bar, which by default shows on long work.
    event
        The response's value that counts as the event: by default 1, true or yes, else the last.
    trials, offset
        The number of trials, if the response is counts, and what is added to the linear predictor:
        a column, or an expression such as ``"log(days)"``.
    weights
        The column that multiplies each row's log likelihood. A zero leaves the row out.
    subset
        A test such as ``"earn > 0"``, in the language of ``I(...)``. Only rows that pass are used.
    missing : {"drop", "indicator"}, optional
        By default incomplete rows are dropped with a warning, up to 10% of the rows or events.
    prior_only
        Sample the prior, ignoring the response. With a `family`, and priors that take no scale from
        it, there need be none: ``"~ x"``.
    engine : {"auto", "cmdstan", "embedded"}
        What runs NUTS. "auto" is CmdStan if it is found. The embedded one needs no compiler.
    algorithm : {"auto", "nuts", "independence", "hmc", "metropolis", "gibbs"}
        "auto" is the first of "independence", "hmc" and "nuts" that suits the posterior.

    Returns
    -------
    Fit
    """
    arguments = dict(locals())
    del arguments["unknown"]
    return fit_model(*glm_call(**arguments, **unknown))


# rstanarm's name for a regression with group terms.
stan_glmer = stan_glm

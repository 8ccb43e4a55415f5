"""The criteria, as users call them: a doubtful result also raises a warning."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from bvs_stan.api.fit import Fit
from bvs_stan.arguments import flag, refusing_other_options
from bvs_stan.comparison import odds
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.criteria import dic as deviance
from bvs_stan.criteria import kfold as cross_validation
from bvs_stan.criteria import loo as psis_loo
from bvs_stan.criteria import user_program as either
from bvs_stan.criteria.bridge import Evidence
from bvs_stan.criteria.named_folds import fold_column
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.criteria.user_program import Bayesian
from bvs_stan.errors import OptionError, SamplingWarning, warn

Result = TypeVar("Result", bound=Any)


@refusing_other_options
def loo(fit: Bayesian, refit: bool = False) -> psis_loo.Loo:
    """Leave-one-out cross-validation, by Pareto-smoothed importance sampling.

    The result has `elpd`, `se`, `mcse`, `p_loo`, `looic`, `pareto_k` and `pointwise`. Distrust it
    when a Pareto k is above 0.7; `refit=True` then fits the model again without each such row,
    and without each that mostly determines its own prediction.
    """
    result = either.loo(fit, flag("refit", refit))
    return _reported(result, cautions_of(fit))


@refusing_other_options
def kfold(
    fit: Fit, k: int | None = None, seed: int = 0, *, folds: str | None = None, data: Any = None
) -> Any:
    """K-fold cross-validation, stratified for logit, with any selection repeated in each fold.

    The result has `elpd`, `se` and `pointwise`. `seed` fixes the folds, which are the same for
    every model of the same rows. There are `k` folds, by default 10.

    `folds` names a column, such as a grouping factor, to leave out one of its values at a time, or
    `k` sets of whole values. A loaded fit that did not use that column needs its `data` again.
    """
    check_posterior_fit(fit, "kfold")
    if folds is None and data is not None:
        raise OptionError("data only supplies the column that folds= names: leave it out.")
    column = None if folds is None else fold_column([fit], folds, data)
    return _reported(cross_validation.kfold(fit, k, seed, column))


def dic(fit: Fit) -> deviance.Dic:
    """The deviance information criterion, `dic`, and the effective number of parameters, `p_d`.

    Lower is better, and a difference over 10 is strong. It assumes a posterior near a normal.
    """
    return _reported(deviance.dic(fit), cautions_of(fit))


def bridge_sampler(fit: Bayesian) -> Evidence:
    """The log marginal likelihood, `log_ml`, with its Monte Carlo error, `mcse`.

    It needs proper priors and, unlike LOO, depends on their scales however much data there is.
    """
    return _reported(either.bridge_sampler(fit), cautions_of(fit))


def bayes_factor(a: Bayesian, b: Bayesian) -> odds.BayesFactor:
    """The Bayes factor of `a` over `b`, as a natural logarithm, `log_bf`, with its `mcse`."""
    return _reported(odds.bayes_factor(a, b))


def posterior_odds(a: Bayesian, b: Bayesian, prior_odds: float = 1) -> odds.PosteriorOdds:
    """The posterior odds of `a` over `b`: `log_odds`, and `a`'s `probability`."""
    return _reported(odds.posterior_odds(a, b, prior_odds))


def _reported(result: Result, cautions: Iterable[str] = ()) -> Result:
    for problem in result.problems:
        warn(problem, SamplingWarning)
    return replace(result, problems=(*result.problems, *cautions)) if cautions else result

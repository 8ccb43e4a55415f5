"""The classical side: `mle`, `eb_lasso`, `lr_test` and `side_by_side`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bvs_stan.api.calls import DATA_OPTIONS
from bvs_stan.api.frames import captioned
from bvs_stan.arguments import flag, number, refusing_other_options, whole_number
from bvs_stan.checks.counts import overdispersion, taken_for_measurements
from bvs_stan.comparison.candidates import Candidate
from bvs_stan.comparison.likelihood_ratio import LikelihoodRatio, likelihood_ratio
from bvs_stan.display.estimate_text import estimate_page
from bvs_stan.display.page import Printed
from bvs_stan.display.rounding import percent
from bvs_stan.display.side_by_side import coefficient_table, named_by_method, table_cautions
from bvs_stan.errors import BvsWarning, DataWarning, OptionError, PriorError, warn
from bvs_stan.estimates import Estimate
from bvs_stan.estimates.lasso import EbLasso, fit_eb_lasso
from bvs_stan.estimates.likelihood import MaximumLikelihood, maximise_likelihood
from bvs_stan.inference import one_blas_thread
from bvs_stan.model.observations import Observations, observe

FRACTIONAL_WEIGHTS = (
    "Some weights are not whole numbers, so this is a pseudo-likelihood: standard errors, tests "
    "and criteria depend on the weights' total, and do not allow for a survey's design."
)


class MleEstimate(Printed, MaximumLikelihood):
    """What `mle` returns."""

    _page = estimate_page

    def odds_ratios(self, prob: float = 0.95) -> pd.DataFrame:
        """Each slope's odds ratio, with Wald's interval."""
        return self._captioned("odds", prob)

    def rate_ratios(self, prob: float = 0.95) -> pd.DataFrame:
        """The same for a model of counts: how many times each slope multiplies the rate."""
        return self._captioned("rate", prob)

    def _captioned(self, ratio: str, prob: float) -> pd.DataFrame:
        table = self.ratios(ratio, prob)
        return captioned(table, f"{ratio.capitalize()} ratios, with {percent(prob)} intervals")


class LassoEstimate(Printed, EbLasso):
    """What `eb_lasso` returns."""

    _page = estimate_page


@refusing_other_options
def mle(
    formula: str,
    data: pd.DataFrame,
    *,
    family: str | None = None,
    link: str | None = None,
    event: object = None,
    trials: str | None = None,
    offset: str | None = None,
    weights: str | None = None,
    subset: str | None = None,
    missing: str | None = None,
) -> MleEstimate:
    """Fit a regression by maximum likelihood.

    The arguments are those of `stan_glm`.

    Returns
    -------
    Estimate
        With Wald's tests and intervals in `summary()`, and `aic` and `bic`.

    Raises
    ------
    DataError
        If no estimate exists: under separation, or when some columns determine another.
    """
    return mle_of(_observed(locals()), family)


def mle_of(observations: Observations, family: str | None) -> MleEstimate:
    """`mle` of observations that were made with this option `family`."""
    with one_blas_thread():
        return MleEstimate(**vars(_with_notes(maximise_likelihood(observations), family)))


def _observed(arguments: Mapping[str, Any]) -> Observations:
    """The observations that a call's arguments describe."""
    options = {name: arguments[name] for name in DATA_OPTIONS}
    return observe(arguments["formula"], arguments["data"], **options)


def _with_notes(estimate: Estimate, family: str | None) -> Estimate:
    """Warn of whatever the reader of the numbers must know, and keep the notes for the print."""
    observations = estimate.observations
    notes = [*observations.design.notes, *[FRACTIONAL_WEIGHTS] * observations.pseudo]
    notes += overdispersion(estimate)
    for note in (*notes, *estimate.problems):
        warn(note, DataWarning)
    return replace(estimate, notes=(*notes, *taken_for_measurements(observations, family)))


@refusing_other_options
def eb_lasso(
    formula: str,
    data: pd.DataFrame,
    *,
    a: float | None = None,
    b: float | None = None,
    center: bool = True,
    seed: int | None = None,
    progress: bool | None = None,
    family: str | None = None,
    link: str | None = None,
    event: object = None,
    trials: str | None = None,
    offset: str | None = None,
    weights: str | None = None,
    subset: str | None = None,
    missing: str | None = None,
) -> LassoEstimate:
    """Select columns by the empirical-Bayes Lasso, BLasso-NEG.

    Parameters
    ----------
    a, b
        The shape, above -1.5, and the positive rate of the prior on each column's penalty. A larger
        `a` or a smaller `b` lets fewer columns in. Cross-validation chooses any that is omitted.
    center
        Whether a column is scaled by its norm about its mean, so that its origin does not matter.
    seed
        Fixes the folds. It is 0 by default, so the same data, in any order, gives the same
        estimate.
    progress, family, link, event, trials, offset, weights, subset, missing
        As in `stan_glm`.

    Returns
    -------
    Estimate
        With exact zeros for the columns that are out, and `selected`, `a` and `b`.

    References
    ----------
    A. Huang, S. Xu and X. Cai (2013). Empirical Bayesian LASSO-logistic regression for multiple
    binary trait locus mapping. BMC Genetics 14:5.
    """
    a = None if a is None else number("a", a, above=-1.5, error=PriorError)
    b = None if b is None else number("b", b, above=0, error=PriorError)
    seed = 0 if seed is None else whole_number("seed", seed, least=0)
    center = flag("center", center)
    progress = None if progress is None else flag("progress", progress)
    observations = _observed(locals())
    with one_blas_thread():
        estimate = fit_eb_lasso(observations, a, b, center, seed, progress)
    return LassoEstimate(**vars(_with_notes(estimate, family)))


def lr_test(small: MaximumLikelihood, large: MaximumLikelihood) -> LikelihoodRatio:
    """The likelihood-ratio test of two results of `mle`: `statistic`, `df` and `p_value`.

    Raises
    ------
    ComparisonError
        If they are not on the same rows, or the large model's columns and offset cannot make every
        linear predictor that the small one's can.
    """
    if not (isinstance(small, MaximumLikelihood) and isinstance(large, MaximumLikelihood)):
        raise OptionError("lr_test takes two results of mle. For other models, use compare.")
    return likelihood_ratio(small, large)


def side_by_side(results: Mapping[str, Candidate] | Sequence[Candidate]) -> pd.DataFrame:
    """One table of coefficients, with a column for each fit or estimate.

    Parameters
    ----------
    results
        In a dict by name, or in a list, whose entries are named by method or prior.

    Returns
    -------
    DataFrame
        Estimates and posterior means, never rounded. A column that a method selected out is 0,
        and one that its formula lacks is NaN. A warning says if the results' data differ.
    """
    entries = list(results.values()) if isinstance(results, Mapping) else results
    listed = isinstance(entries, Sequence) and len(entries) > 0
    if not (listed and all(isinstance(entry, Candidate) for entry in entries)):
        raise OptionError(
            "side_by_side takes a list or a dict of results of stan_glm, select, mle or eb_lasso."
        )
    by_name = results if isinstance(results, Mapping) else named_by_method(results)
    for caution in table_cautions(by_name):
        warn(caution, BvsWarning)
    return coefficient_table(by_name)

"""One table of coefficients across fits and estimates."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bvs_stan.comparison.candidates import Candidate, numbered, observations_of
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.comparison.same_data import align
from bvs_stan.display import tables
from bvs_stan.errors import ComparisonError
from bvs_stan.estimates.lasso import EbLasso
from bvs_stan.formula import INTERCEPT
from bvs_stan.model.observations import Observations
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.long_tails import meanless


def coefficient_table(results: Mapping[str, Candidate]) -> pd.DataFrame:
    """Parameters by results: NaN where a model lacks the parameter, and sigma last."""
    columns = {name: point_estimates(result) for name, result in results.items()}
    labels = [label for one in results.values() for label in observations_of(one).labels]
    labels = sorted(labels, key=lambda label: label != INTERCEPT)
    labels += [label for column in columns.values() for label in column.index]
    return pd.DataFrame(columns, list(dict.fromkeys(labels)))


def named_by_method(results: Sequence[Candidate]) -> dict[str, Candidate]:
    """The results by method or prior, with the formula if those differ, and numbered if alike."""
    formulas = [observations_of(result).design.formula for result in results]
    names = [_method(result) for result in results]
    if len(set(formulas)) > 1:
        names = [f"{name}: {formula}" for name, formula in zip(names, formulas, strict=True)]
    return dict(zip(numbered(names), results, strict=True))


def point_estimates(result: Candidate) -> pd.Series:
    """The estimates, or the posterior means; the median where a posterior has no mean."""
    if isinstance(result, Fitted):
        draws = tables.draws(result.posterior)
        means = draws.mean()
        means.update(draws[meanless(result)].median())
        return means
    values = result.coefficients
    for name, value in result.auxiliary.items():
        values[result.layout.name(name)] = value
    return values


def _alike(a: Observations, b: Observations) -> bool:
    try:
        return align({"a": a, "b": b}).scale is None and a.family.link == b.family.link
    except ComparisonError:
        return False


def table_cautions(results: Mapping[str, Candidate]) -> list[str]:
    """What makes the columns unlike each other, or any one of them doubtful."""
    (first, reference), *others = results.items()
    cautions = []
    for name, result in others:
        if not _alike(observations_of(reference), observations_of(result)):
            cautions.append(
                f"{first!r} and {name!r} differ in their rows, response, link or event, so their "
                "coefficients do not estimate the same thing."
            )
    for name, result in results.items():
        cautions += [f"{name!r}: {caution}" for caution in cautions_of(result)]
        if isinstance(result, Fitted) and meanless(result):
            cautions.append(f"{name!r}: medians stand in for means that do not exist.")
    return cautions


def _method(result: Candidate) -> str:
    if isinstance(result, Fitted):
        return getattr(result.model.priors.slopes, "kind", result.model.structure)
    return "eb_lasso" if isinstance(result, EbLasso) else "mle"

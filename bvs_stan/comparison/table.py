"""The comparison of several models by several criteria."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, number, one_of, one_or_several
from bvs_stan.checks.counts import overdispersion, remedy
from bvs_stan.comparison import rankings
from bvs_stan.comparison.candidates import Contender, observations_of, size_of
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.comparison.program_rows import align_all
from bvs_stan.comparison.rankings import Field, Ranking, Results, Verdict
from bvs_stan.criteria.dic import dic
from bvs_stan.criteria.kfold import kfold
from bvs_stan.criteria.user_program import Bayesian, bridge_sampler, loo
from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.estimates.likelihood import MaximumLikelihood
from bvs_stan.posterior import Fitted
from bvs_stan.user_programs import ProgramDraws


@dataclass(frozen=True)
class Criterion:
    """`measure` takes a candidate of this `kind`, and `rank` gives the criterion's columns.

    The first of those is `column`, and `sign` makes higher better. `title` is for sentences, and
    `heading` for tables and plots.
    """

    title: str
    heading: str
    kind: type | UnionType
    measure: Callable[..., Any]
    rank: Callable[[Results, Field], Ranking]
    column: str
    sign: int


CRITERIA = {
    "loo": Criterion("LOO", "ELPD, by LOO", Bayesian, loo, rankings.by_loo, "elpd_loo", 1),
    "kfold": Criterion(
        "k-fold", "ELPD, by k-fold", Fitted, kfold, rankings.by_kfold, "elpd_kfold", 1
    ),
    "dic": Criterion("DIC", "DIC", Fitted, dic, rankings.by_dic, "dic", -1),
    "evidence": Criterion(
        "the evidence", "Log evidence", Bayesian, bridge_sampler, rankings.by_evidence, "log_ml", 1
    ),
    "aic": Criterion("AIC", "AIC", MaximumLikelihood, lambda fit: fit, rankings.by_aic, "aic", -1),
    "bic": Criterion("BIC", "BIC", MaximumLikelihood, lambda fit: fit, rankings.by_bic, "bic", -1),
}
_SORTED_BY = ("loo", "kfold", "evidence", "dic", "aic", "bic")


@dataclass(frozen=True, eq=False, repr=False)
class Compared:
    """Models, and what the criteria make of them.

    Attributes
    ----------
    table
        One row a model, the best first. A missing value has its reason in `unavailable`.
    models
        The fits and estimates, by name.
    verdicts
        By criterion, what it says of the models; absent where it measured fewer than two.
    unavailable, cautions
        The names of the models to which each reason for a missing number, or each reason to
        distrust one, applies.
    notes
        What was done to make the models comparable.
    """

    table: pd.DataFrame
    models: dict[str, Contender]
    verdicts: dict[str, Verdict]
    unavailable: dict[str, list[str]]
    cautions: dict[str, list[str]]
    notes: tuple[str, ...]


def compare_models(
    models: Mapping[str, Contender],
    criteria: list[str] | None,
    prior_probs: pd.Series,
    options: Mapping[str, dict[str, Any]],
) -> Compared:
    """Apply the criteria, each with any `options`; by default all that suit these but k-fold."""
    alignment = align_all(models)
    sizes = pd.Series({name: size_of(model) for name, model in models.items()})
    field, criteria = Field(sizes, alignment, prior_probs), criteria or _suited(models.values())
    doubts = [(name, doubt) for name, model in models.items() for doubt in cautions_of(model)]
    doubts += [(name, doubt) for name, model in models.items() for doubt in _overdispersed(model)]
    gaps: list[tuple[str, str]] = []
    columns, verdicts = [], {}
    for key in criteria:
        results, reasons = _measure(CRITERIA[key], models, options.get(key, {}))
        doubts += [(name, doubt) for name, one in results.items() for doubt in one.problems]
        gaps += reasons.items()
        part, verdict = CRITERIA[key].rank(results, field)
        columns.append(part.reindex(list(models)))
        if verdict:
            verdicts[key] = verdict
    table = _best_first(pd.concat(columns, axis=1).rename_axis("model"), criteria)
    notes = alignment.notes
    if (column := options.get("kfold", {}).get("column")) is not None:
        notes += (f"Each fold of k-fold leaves out whole values of {column.name}.",)
    return Compared(table, dict(models), verdicts, _by_reason(gaps), _by_reason(doubts), notes)


def checked_criteria(criteria: str | Iterable[str] | None) -> list[str] | None:
    """The criteria that the user asked for, in the table's order."""
    if criteria is None:
        return None
    if chosen := criteria_among(criteria, CRITERIA):
        return chosen
    raise OptionError(f"criteria is empty: choose among {listing(CRITERIA)}.")


def criteria_among(criteria: str | Iterable[str], known: Collection[str]) -> list[str]:
    """One name or several, as a list in the order of those known."""
    chosen = {one_of("criteria", name, known) for name in one_or_several(criteria)}
    return [name for name in known if name in chosen]


def checked_prior_probs(prior_probs: Any, names: list[str]) -> pd.Series:
    """The models' prior probabilities, scaled to sum to 1; equal by default."""
    if prior_probs is None:
        prior_probs = [1.0] * len(names)
    if hasattr(prior_probs, "keys"):
        if set(prior_probs.keys()) != set(names):
            raise OptionError(
                f"prior_probs must name exactly the models {listing(names, 20)}, not "
                f"{listing(prior_probs.keys(), 20)}."
            )
        prior_probs = [prior_probs[name] for name in names]
    if np.ndim(prior_probs) != 1 or len(prior_probs) != len(names):
        raise OptionError(f"prior_probs must hold one number for each of the {len(names)} models.")
    values = pd.Series([number("prior_probs", value, above=0) for value in prior_probs], names)
    return values / values.sum()


def _suited(models: Collection[Contender]) -> list[str]:
    """The default criteria. If none suits any model, they all stay, to say why."""
    quick = [key for key in CRITERIA if key != "kfold"]
    return [key for key in quick if any(isinstance(m, CRITERIA[key].kind) for m in models)] or quick


def _measure(
    criterion: Criterion, models: Mapping[str, Contender], options: dict[str, Any]
) -> tuple[Results, dict[str, str]]:
    """Each model's result, or else the reason why it has none."""
    results, reasons = {}, {}
    for name, model in models.items():
        if not isinstance(model, criterion.kind):
            reasons[name] = _wrong_kind(criterion, model)
            continue
        try:
            results[name] = criterion.measure(model, **options)
        except UnavailableError as reason:
            reasons[name] = str(reason)
    return results, reasons


def _wrong_kind(criterion: Criterion, model: Contender) -> str:
    if criterion.kind is MaximumLikelihood:
        return "AIC and BIC need a maximum-likelihood estimate, from mle."
    if isinstance(model, Bayesian):
        return "A Stan program has LOO and the evidence, but neither DIC nor k-fold."
    return "A point estimate has no draws, which LOO, DIC and the evidence need."


def _best_first(table: pd.DataFrame, criteria: list[str]) -> pd.DataFrame:
    used = [CRITERIA[key] for key in _SORTED_BY if key in criteria]
    return table.sort_values([one.column for one in used], ascending=[one.sign < 0 for one in used])


def _by_reason(notes: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """From pairs of a model's name and a reason, the names to which each reason applies."""
    names: dict[str, list[str]] = {}
    for name, reason in dict.fromkeys(notes):
        names.setdefault(reason, []).append(name)
    return names


def _overdispersed(model: Contender) -> list[str]:
    if isinstance(model, ProgramDraws) or not overdispersion(model):
        return []
    return [
        "The counts are overdispersed, so in this family every criterion favours needless terms. "
        + remedy(observations_of(model).family)
    ]

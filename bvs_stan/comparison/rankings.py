"""Each criterion's columns of a comparison, and what it says of the models."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax, stdtrit

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.comparison.odds import from_log, strength
from bvs_stan.comparison.same_data import Alignment
from bvs_stan.comparison.stacking import stacking_weights
from bvs_stan.criteria.elpd import Elpd, standard_error_of_sum

# Two fits of one model differ by Monte Carlo error alone, and hardly ever by this many.
_MONTE_CARLO_ERRORS = 3
_BY_CHANCE = "within Monte Carlo error"


@dataclass(frozen=True)
class Field:
    """What a criterion needs to know of the models: how many parameters each has, how its rows
    match the others', and its prior probability."""

    size: pd.Series
    alignment: Alignment
    prior_probs: pd.Series

    def log_jacobian(self, names: Iterable[str]) -> FloatArray:
        """What to add to each of these models' log likelihood."""
        return np.array([self.alignment.log_jacobian[name].sum() for name in names])


@dataclass(frozen=True)
class Verdict:
    """What one criterion says of the models.

    Attributes
    ----------
    model
        The one to take: the best or, in a near tie, the simplest of those `tied`.
    tied
        The best model, then those that the criterion cannot separate from it.
    behind
        The other models that it measured, the best first.
    reason
        In words, the best model's lead over the next.
    """

    model: str
    tied: tuple[str, ...]
    behind: tuple[str, ...]
    reason: str

    @property
    def near_tie(self) -> bool:
        return len(self.tied) > 1


Ranking = tuple[pd.DataFrame, Verdict | None]
Results = Mapping[str, Any]


def by_loo(results: Results, field: Field) -> Ranking:
    table, verdict, pointwise = _by_elpd(results, field)
    weight = stacking_weights(pointwise, field.alignment.copies) if verdict else np.nan
    p_loo = [result.p_loo for result in results.values()]
    return table.rename(columns={"elpd": "elpd_loo"}).assign(p_loo=p_loo, weight=weight), verdict


def by_kfold(results: Results, field: Field) -> Ranking:
    table, verdict, _ = _by_elpd(results, field)
    names = ["elpd_kfold", "se_kfold", "elpd_diff_kfold", "se_diff_kfold"]
    return table.set_axis(names, axis=1), verdict


def by_dic(results: Results, field: Field) -> Ranking:
    table = _attributes(results, dic="dic", p_d="p_d")
    return _by_deviance(table, field, _attributes(results, mcse="mcse")["mcse"])


def by_aic(results: Results, field: Field) -> Ranking:
    return _by_deviance(_attributes(results, aic="aic"), field)


def by_bic(results: Results, field: Field) -> Ranking:
    return _by_deviance(_attributes(results, bic="bic"), field)


def by_evidence(results: Results, field: Field) -> Ranking:
    table = _attributes(results, log_ml="log_ml", log_ml_mcse="mcse")
    table["log_ml"] += field.log_jacobian(results)
    if len(table) < 2:
        return table.assign(log_bf=np.nan, post_prob=np.nan), None
    log_ml, mcse, prior = table["log_ml"], table["log_ml_mcse"], field.prior_probs[table.index]
    score = log_ml + np.log(prior)
    table = table.assign(log_bf=log_ml - log_ml.max(), post_prob=softmax(score.to_numpy()))

    def lead(best: str, other: str) -> str:
        gap = log_ml[best] - log_ml[other]
        factor = f"Bayes factor {from_log(abs(gap))}, 2 ln BF {2 * abs(gap):.1f}: {strength(gap)}"
        if prior[best] == prior[other]:
            return factor
        return (
            f"posterior odds {from_log(score[best] - score[other])} with the prior probabilities "
            f"given; the data alone favours {best if gap >= 0 else other!r}, {factor}"
        )

    noise = 2 * np.hypot(mcse, mcse[score.idxmax()])
    return table, _verdict(score, score.max() - score < np.maximum(1, noise), field, lead)


def _attributes(results: Results, **columns: str) -> pd.DataFrame:
    rows = [[getattr(result, name) for name in columns.values()] for result in results.values()]
    return pd.DataFrame(rows, list(results), list(columns), dtype=float)


def _by_elpd(
    results: Mapping[str, Elpd], field: Field
) -> tuple[pd.DataFrame, Verdict | None, FloatArray]:
    rows = field.alignment
    totals = {
        name: result.pointwise.to_numpy()[rows.order[name]] + rows.log_jacobian[name]
        for name, result in results.items()
    }
    table = _attributes(results, elpd="elpd")
    table["elpd"] += field.log_jacobian(results)
    clusters = next(
        (
            one.clusters[rows.order[name]]
            for name, one in results.items()
            if one.clusters is not None
        ),
        None,
    )
    table["se"] = [standard_error_of_sum(one, rows.copies, clusters) for one in totals.values()]
    top = table["elpd"].idxmax() if len(table) else None
    table["elpd_diff"] = table["elpd"] - table["elpd"].max()
    table["se_diff"] = [
        standard_error_of_sum(one - totals[str(top)], rows.copies, clusters)
        for one in totals.values()
    ]
    by_chance = _within_chance(table["elpd"], _attributes(results, mcse="mcse")["mcse"])
    margin, within = _margin(clusters)

    def lead(best: str, other: str) -> str:
        gap, se = -table.loc[other, "elpd_diff"], table.loc[other, "se_diff"]
        if gap <= margin * se:
            words = within
        elif by_chance[other]:
            words = _BY_CHANCE
        else:
            words = "a consistent but small difference" if gap < 4 else "a clear difference"
        return f"ELPD higher by {gap:.1f}, SE {se:.1f}: {words}"

    tied = by_chance | (-table["elpd_diff"] <= margin * table["se_diff"])
    return table, _verdict(table["elpd"], tied, field, lead), np.transpose([*totals.values()])


def _margin(clusters: IntArray | None) -> tuple[float, str]:
    """How many standard errors a lead must pass, and the words for one that does not."""
    if clusters is None:
        return 2, "within two standard errors"
    # An error from few totals is itself rough, which Student's t allows for.
    count = clusters.max() + 1
    margin = float(stdtrit(count - 1, ndtr(2)))
    return margin, f"within {margin:.1f} standard errors, the margin for {count} groups"


def _by_deviance(table: pd.DataFrame, field: Field, mcse: pd.Series | float = 0.0) -> Ranking:
    """The criterion is the first column."""
    table.iloc[:, 0] -= 2 * field.log_jacobian(table.index)
    deviance = table.iloc[:, 0]
    by_chance = _within_chance(-deviance, mcse)

    def lead(best: str, other: str) -> str:
        gap = deviance[other] - deviance[best]
        if gap < 2:
            words = "negligible"
        else:
            words = _BY_CHANCE if by_chance[other] else "strong" if gap > 10 else "moderate"
        return f"{str(deviance.name).upper()} lower by {gap:.1f}: {words}"

    return table, _verdict(-deviance, by_chance | (deviance - deviance.min() < 2), field, lead)


def _within_chance(score: pd.Series, mcse: pd.Series | float) -> pd.Series:
    """Which scores Monte Carlo error alone may have put below the best. Unknown errors are nil."""
    variance = pd.Series(mcse, score.index).fillna(0) ** 2
    noise = np.sqrt(variance + variance[score == score.max()].max())
    return score.max() - score < _MONTE_CARLO_ERRORS * noise


def _verdict(
    score: pd.Series, tied: pd.Series, field: Field, lead: Callable[[str, str], str]
) -> Verdict | None:
    """The simplest of the models tied with the best. `lead` words the best's lead over another."""
    if len(score) < 2:
        return None
    ranked = list(score.sort_values(ascending=False, kind="stable").index)
    best = ranked[0]
    close = (best, *(name for name in ranked[1:] if tied[name]))
    behind = tuple(name for name in ranked if name not in close)
    chosen = simplest(close, field.size)
    rival = chosen if chosen != best else (*close, *behind)[1]
    if len(close) > 1:
        reason = f"for {best!r} against {rival!r}, {lead(best, rival)}"
    else:
        reason = f"ahead of {rival!r} ({lead(best, rival)})"
    return Verdict(chosen, close, behind, reason)


def simplest(names: Iterable[str], size: Mapping[str, float]) -> str:
    """The model with the fewest parameters; of several, the first."""
    return min(names, key=lambda name: round(size[name]))

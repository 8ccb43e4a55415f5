"""What a report says of a fit, beyond what printing it does."""

import warnings
from collections.abc import Collection
from typing import Any

import pandas as pd

from bvs_stan import selection
from bvs_stan.arguments import listing
from bvs_stan.checks.performance import Classification
from bvs_stan.checks.prior_sensitivity import AS_FITTED, usual_sensitivity
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.criteria.dic import dic
from bvs_stan.criteria.evidence import bridge_sampler
from bvs_stan.criteria.loo import loo
from bvs_stan.display import tables
from bvs_stan.display.plots import left_out
from bvs_stan.display.rounding import PROB, number_text, percent, rounded
from bvs_stan.errors import DataWarning, UnavailableError
from bvs_stan.model.observations import Observations
from bvs_stan.posterior import Fitted

MOST_NAMED = 20

# A report takes seconds. Work past these sizes is left to the call that does it.
MOST_DRAWS_BY_ROWS = 100_000_000
MOST_CELLS_BRIDGED = 400_000
MOST_CELLS_REFITTED, MOST_COLUMNS_REFITTED = 50_000, 12
MOST_COLUMNS_SIMULATED = 500


def verdict(fit: Fitted) -> list[str]:
    """What the fit says of the terms, in a sentence or two."""
    model, columns = fit.model, fit.model.design.columns
    if model.prior_only:
        return ["These draws are from the prior alone: they say nothing of the data."]
    if model.selects:
        # Its remarks on near-copies are among the fit's own.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            kept = selection.median_model(model, fit.posterior)
        total = len(selection.inclusion(model, fit.posterior))
        keeps = f"The median model keeps {len(kept)} of the {total:,} terms{_after(': ', kept)}."
        return [keeps, _under_other_priors(fit)]
    if not columns:
        return ["The model has no predictors."]
    ends = tables.intervals(fit, PROB, "central").loc[list(columns)]
    above, below = ends.index[ends["lower"] > 0], ends.index[ends["upper"] < 0]
    signs = _after(". Positive: ", above) + _after(". Negative: ", below)
    return [
        f"The central {percent(PROB)} interval excludes zero for {len(above) + len(below)} "
        f"of the {len(columns):,} slopes{signs}."
    ]


def missing_facts(observations: Observations) -> dict[str, str]:
    """How many rows were dropped, and how many lacked each column."""
    dropped = observations.design.dropped
    counts = ", ".join(f"{name} ({count:,})" for name, count in dropped.by_column.items())
    return {"dropped": f"{dropped.count:,}, missing {counts}" if dropped.count else "no rows"}


def diagnostics(fit: Fitted) -> dict[str, str]:
    """The worst of each diagnostic. A search is judged by its indicators instead."""
    posterior = fit.posterior
    if posterior.selection:
        facts = {"largest error of inclusion": f"{posterior.selection.mcse.max(initial=0):.2g}"}
    else:
        worst = posterior.convergence
        facts = {
            "highest R-hat": f"{worst['r_hat'].max(skipna=False):.3f}",
            "lowest ESS": f"{worst['ess_bulk'].min(skipna=False):.0f} in the bulk, "
            f"{worst['ess_tail'].min(skipna=False):.0f} in the tails",
        }
    if posterior.algorithm in ("nuts", "hmc") and "diverging" in posterior.stats:
        facts["divergences"] = str(int(posterior.stats["diverging"].sum()))
    return facts


def estimates(fit: Fitted, most: int) -> dict[str, pd.DataFrame]:
    """The summary and any ratios, by caption. Of many terms, the likeliest come first."""
    summary = tables.summary(fit, ((1 - PROB) / 2, 0.5, (1 + PROB) / 2))
    source = "Prior" if fit.model.prior_only else "Posterior"
    parts = {f"{source} summary{', averaged over models' * fit.model.selects}": summary}
    if (ratio := fit.model.family.ratio) and fit.model.design.columns:
        caption = f"{ratio.capitalize()} ratios{', given inclusion' * fit.model.selects}: medians "
        parts[f"{caption}and central {percent(PROB)} intervals"] = _ratio_text(fit, ratio)
    if fit.model.selects and len(summary) > most:
        return {caption: tables.likeliest_first(fit, part) for caption, part in parts.items()}
    return parts


def selected(fit: Fitted) -> dict[str, pd.DataFrame]:
    """A selection's tables, by caption."""
    inclusion = selection.inclusion(fit.model, fit.posterior)
    inclusion = inclusion.sort_values("pip", ascending=False, kind="stable")
    models = selection.top_models(fit.model, fit.posterior)
    names = [" + ".join(terms) or "(no terms)" for terms in models["terms"]]
    return {
        # An enumeration has no chains, and so no R-hat.
        "Inclusion probabilities": rounded(inclusion.dropna(axis=1, how="all"), decimals=4),
        "The most probable models": rounded(models.drop(columns="terms").set_axis(names), 4),
    }


def criteria(fit: Fitted) -> tuple[dict[str, str], list[str], dict[str, pd.DataFrame]]:
    """Each criterion or why it is absent, the reasons for doubt, and any confusion table."""
    facts, results = {}, {}
    for name, measure in _MEASURES.items():
        try:
            check_quick(fit, name)
            results[name], facts[name] = measure(fit)
        except UnavailableError as reason:
            facts[name] = f"Not available. {reason}"
    said = cautions_of(fit)
    doubts = [one for result in results.values() for one in result.problems if one not in said]
    scored, confusion = results.get("prediction"), {}
    if isinstance(scored, Classification):
        caption = f"Leave-one-out predictions of the event at a probability of {scored.threshold:g}"
        named = scored.confusion.add_prefix("predicted ")
        confusion[caption] = named.add_prefix("observed ", axis=0)
    return facts, [f"Warning: {doubt}" for doubt in doubts], confusion


def loo_in_doubt(fit: Fitted) -> bool:
    """Whether each row's Pareto k, which is slow to find, adds anything to LOO's own line."""
    try:
        check_quick(fit, "LOO")
        return bool(loo(fit).problems)
    except UnavailableError:
        return True


def check_quick(fit: Fitted, part: str) -> None:
    """Refuse a criterion or kind of plot that would hold up the report, and name its own call."""
    rows, columns = fit.model.design.x.shape
    pointwise = rows * fit.posterior.size > MOST_DRAWS_BY_ROWS
    refits = rows * columns > MOST_CELLS_REFITTED or columns > MOST_COLUMNS_REFITTED
    simulated = fit.model.structure != "glm" and columns > MOST_COLUMNS_SIMULATED
    slow, call = {
        "LOO": (pointwise, "loo(fit)"),
        "pareto_k": (pointwise, "fit.plot('pareto_k')"),
        "DIC": (pointwise and not fit.model.family.linear, "dic(fit)"),
        "evidence": (rows * columns > MOST_CELLS_BRIDGED, "bridge_sampler(fit)"),
        "sensitivity": (refits, "fit.plot('sensitivity')"),
        "prior_posterior": (simulated, "fit.plot('prior_posterior')"),
    }.get(part, (False, ""))
    if slow:
        raise UnavailableError(f"At this size it takes too long for a report: call {call}.")


def _under_other_priors(fit: Fitted) -> str:
    """Whether the report's own sensitivity table bears the median model out."""
    try:
        check_quick(fit, "sensitivity")
    except UnavailableError:
        return "That was not tried under other priors, which takes longer: call sensitivity(fit)."
    checked = usual_sensitivity(fit)
    if not (flips := checked.flips):
        return "No term changes sides of 0.5 under the other priors in the sensitivity table."
    table, changes = checked.table, []
    for prior in table.columns:
        crossing = table[prior][[term for term, priors in flips.items() if prior in priors]]
        rising = crossing > table[AS_FITTED][crossing.index]
        parts = _after("drops ", crossing.index[~rising]), _after("adds ", crossing.index[rising])
        changes += [f"{prior} {' and '.join(filter(None, parts))}"] * any(parts)
    return (
        f"Warning: the sensitivity table overturns that verdict: {'; '.join(changes)}. The data "
        "does not settle those terms."
    )


def _loo(fit: Fitted) -> tuple[Any, str]:
    result = loo(fit)
    words = f"elpd_loo {result.elpd:.1f} (SE {result.se:.1f}), p_loo {result.p_loo:.1f}"
    return result, words + "; Pareto k flags no row" * (not result.problems)


def _dic(fit: Fitted) -> tuple[Any, str]:
    result = dic(fit)
    return result, f"{result.dic:.1f} (Monte Carlo error {result.mcse:.2g}), pD {result.p_d:.1f}"


def _evidence(fit: Fitted) -> tuple[Any, str]:
    result = bridge_sampler(fit)
    error = f"Monte Carlo error {result.mcse:.2g}"
    return result, f"log marginal likelihood {result.log_ml:.2f} ({error})"


def _prediction(fit: Fitted) -> tuple[Any, str]:
    result, note = left_out.scores(fit)
    if isinstance(result, Classification):
        scores = f"AUC {result.auc:.3f}, Brier score {result.brier:.3g}"
    else:
        scores = f"RMSE {result.rmse:.4g}, R² {result.r2:.3f}"
    return result, f"{scores}, leave-one-out. {note}"


_MEASURES = {"LOO": _loo, "DIC": _dic, "evidence": _evidence, "prediction": _prediction}


def _ratio_text(fit: Fitted, ratio: str) -> pd.DataFrame:
    """Ratios to the digits that their intervals warrant, as 1.00003 for a large unit."""
    table = tables.ratios(fit, ratio, PROB, "central")
    spread = ((table["upper"] - table["lower"]) / 4).clip(upper=table["lower"])
    ends = (f"{ratio}_ratio", "lower", "upper")
    return pd.DataFrame(
        {end: list(map(number_text, table[end], spread)) for end in ends}, table.index
    )


def _after(lead: str, names: Collection[str]) -> str:
    return f"{lead}{listing(names, MOST_NAMED)}" if len(names) else ""

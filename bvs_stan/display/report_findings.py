"""What a report says of a fit, beyond what printing it does."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan import selection
from bvs_stan.arguments import listing
from bvs_stan.checks.prior_sensitivity import AS_FITTED, usual_sensitivity
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.criteria.dic import Dic, dic
from bvs_stan.criteria.evidence import bridge_sampler
from bvs_stan.criteria.loo import Loo, loo
from bvs_stan.display import tables
from bvs_stan.display.report_effects import variables_verdict
from bvs_stan.display.rounding import PROB, percent, rounded
from bvs_stan.display.salience import LEAST_INCLUSION, MOST_ROWS, leading_parameters
from bvs_stan.errors import DataWarning, UnavailableError
from bvs_stan.posterior import Fitted

MOST_NAMED = 20
Tables = dict[str, pd.DataFrame]

# A report takes seconds. Work past these sizes is left to the call that does it.
MOST_DRAWS_BY_ROWS = 100_000_000
MOST_CELLS_BRIDGED = 400_000
MOST_CELLS_REFITTED, MOST_COLUMNS_REFITTED = 50_000, 12
MOST_COLUMNS_SIMULATED = 500


def verdict(fit: Fitted, effects: pd.DataFrame) -> list[str]:
    """What the fit says of the variables, given the leading `effects`, in a few sentences."""
    model = fit.model
    if model.prior_only:
        return ["These draws are from the prior alone: they say nothing of the data."]
    if not model.design.columns:
        return ["The model has no predictors."]
    if not model.selects:
        return variables_verdict(fit, effects)
    # Its remarks on near-copies are among the fit's own.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        kept = _as_terms(fit, selection.median_model(model, fit.posterior))
    total = len(model.design.terms)
    keeps = f"The median model keeps {len(kept)} of the {total:,} terms{_after(': ', kept)}."
    return [keeps, _under_other_priors(fit), *variables_verdict(fit, effects)]


def _as_terms(fit: Fitted, names: Collection[str]) -> list[str]:
    """The terms of these names, which after a selection by column are those of columns."""
    design = fit.model.design
    owners = {design.columns[j]: term.name for term in design.terms for j in term.columns}
    return list(dict.fromkeys(owners.get(name, name) for name in names))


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


def estimates(fit: Fitted) -> tuple[Tables, Tables, str]:
    """By caption, the summary and any ratios: of the terms that matter, and in full; and a note."""
    summary = tables.summary(fit, ((1 - PROB) / 2, 0.5, (1 + PROB) / 2))
    source = "Prior" if fit.model.prior_only else "Posterior"
    parts = {f"{source} summary{', averaged over models' * fit.model.selects}": summary}
    if (ratio := fit.model.family.ratio) and fit.model.design.columns:
        caption = f"{ratio.capitalize()} ratios{', given inclusion' * fit.model.selects}: medians "
        table = tables.ratios(fit, ratio, PROB, "central").iloc[:, :3].dropna()
        parts[f"{caption}and central {percent(PROB)} intervals"] = table
    places, note = leading_parameters(fit)
    if not note:
        return parts, {}, ""
    shown = summary.index[places]
    leading = {name: part.loc[shown[shown.isin(part.index)]] for name, part in parts.items()}
    whole = {name: tables.likeliest_first(fit, part) for name, part in parts.items()}
    return leading, whole, note


def selected(fit: Fitted) -> tuple[Tables, Tables]:
    """By caption, a selection's tables; and in full, any of which only the head is shown."""
    inclusion = selection.inclusion(fit.model, fit.posterior)
    inclusion = inclusion.sort_values("pip", ascending=False, kind="stable")
    # An enumeration has no chains, and so no R-hat.
    whole = rounded(inclusion.dropna(axis=1, how="all"), decimals=4)
    likely = int(np.clip((inclusion["pip"] >= LEAST_INCLUSION).sum(), 5, MOST_ROWS))
    long = len(whole) > max(likely, MOST_NAMED)
    models = selection.top_models(fit.model, fit.posterior, 5 if long else 10)
    # What all of these models hold would fill every row, and hide how they differ.
    shared = set.intersection(*map(set, models["terms"])) if long else set()
    names = [" + ".join(t for t in terms if t not in shared) for terms in models["terms"]]
    names = [name or ("(no more)" if shared else "(no terms)") for name in names]
    beyond = f", beyond the {len(shared)} terms that they share" * bool(shared)
    head = f": the likeliest {likely} of {len(whole):,}" * long
    models = rounded(models.drop(columns="terms").set_axis(names), decimals=4)
    shown = {
        f"Inclusion probabilities{head}": whole.head(likely) if long else whole,
        f"The most probable models{beyond}": models,
    }
    return shown, {"Inclusion probabilities": whole} if long else {}


def criteria(fit: Fitted) -> tuple[dict[str, str], list[str]]:
    """Each criterion or why it is absent, and the reasons for doubt."""
    facts, results = {}, []
    for name, measure in {"LOO": loo, "DIC": dic, "evidence": bridge_sampler}.items():
        try:
            check_quick(fit, name)
            results.append(measure(fit))
            facts[name] = _in_words(results[-1])
        except UnavailableError as reason:
            facts[name] = f"Not available. {reason}"
    return facts, doubts(fit, *results)


def doubts(fit: Fitted, *results: Any) -> list[str]:
    """The results' problems, but for those that the verdict gives."""
    said = cautions_of(fit)
    return [f"Warning: {one}" for result in results for one in result.problems if one not in said]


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
        parts = [
            _after(verb, _as_terms(fit, crossing.index[side]))
            for verb, side in (("drops ", ~rising), ("adds ", rising))
        ]
        changes += [f"{prior} {' and '.join(filter(None, parts))}"] * any(parts)
    return (
        f"Warning: the sensitivity table overturns that verdict: {'; '.join(changes)}. The data "
        "does not settle those terms. (The slab is the prior's expected size of an effect.)"
    )


def _in_words(result: Any) -> str:
    if isinstance(result, Loo):
        words = f"elpd_loo {result.elpd:.1f} (SE {result.se:.1f}), p_loo {result.p_loo:.1f}"
        return words + "; Pareto k flags no row" * (not result.problems)
    error = f"(Monte Carlo error {result.mcse:.2g})"
    if isinstance(result, Dic):
        return f"{result.dic:.1f} {error}, pD {result.p_d:.1f}"
    return f"log marginal likelihood {result.log_ml:.2f} {error}"


def _after(lead: str, names: Collection[str]) -> str:
    return f"{lead}{listing(names, MOST_NAMED)}" if len(names) else ""

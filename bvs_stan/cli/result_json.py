"""Results as values that strict JSON can hold. Nothing is rounded."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.checks.counts import count_notes
from bvs_stan.cli.option_spelling import in_options
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.comparison.table import Compared
from bvs_stan.display import comparison_text, fit_text
from bvs_stan.display.projection_text import projection_remarks
from bvs_stan.display.rounding import PROB
from bvs_stan.formula.notes import reference_levels
from bvs_stan.model import model_notes
from bvs_stan.model.observations import Observations
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import mean_ppd


def result_document(result: Any) -> dict[str, Any]:
    """A fit, a selection, an estimate or a comparison."""
    return plain(_comparison(result) if isinstance(result, Compared) else _model(result))


def projection_document(found: Any, submodel: Fitted | None) -> dict[str, Any]:
    """A projection, with its submodel if there is one."""
    parts = {
        "kind": "projection",
        **{name: getattr(found, name) for name in ("seed", "method", "size", "terms")},
        "path": records(found.path, "size"),
        "shares": {term: row.tolist() for term, row in found.shares.iterrows()},
        "problems": list(map(in_options, [*found.problems, *cautions_of(found.reference)])),
        "verdict": list(map(in_options, projection_remarks(found))),
        "submodel": submodel and _model(submodel),
    }
    return plain(describe_data(found.reference.model.observations) | parts)


def describe_data(observations: Observations) -> dict[str, Any]:
    """What a model was fitted to."""
    design = observations.design
    return {
        "formula": design.formula,
        "family": observations.family.name,
        "link": observations.family.link,
        "event": getattr(observations.family, "event", None),
        "trials": design.trials_name,
        "offset": design.offset_name,
        "weights": design.coding.weights,
        "subset": design.subset,
        "reference_levels": reference_levels(design.coding),
        "rows": {
            "used": observations.n,
            "dropped": design.dropped.count,
            "missing": design.dropped.by_column,
        },
    }


def plain(value: Any) -> Any:
    """The value in JSON's types, with null for whatever is missing or infinite."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    return None if pd.isna(value) else str(value)


def records(table: pd.DataFrame, label: str | None = None) -> list[dict[str, Any]]:
    """An object for each row, with its index under that index's own names, or under `label`."""
    return (table if label is None else table.rename_axis(label)).reset_index().to_dict("records")


def _comparison(compared: Compared) -> dict[str, Any]:
    models = [{"model": name, **_model(model)} for name, model in compared.models.items()]
    seeds = {model["seed"] for model in models}
    return {
        "kind": "comparison",
        "seed": seeds.pop() if len(seeds) == 1 else None,
        "table": records(compared.table, "model"),
        "preferred": {
            criterion: {"model": verdict.model, "near_tie": verdict.near_tie}
            for criterion, verdict in compared.verdicts.items()
        },
        "verdict": list(map(in_options, comparison_text.comparison_remarks(compared))),
        "unavailable": _reasons(compared.unavailable),
        "cautions": _reasons(compared.cautions),
        "models": models,
    }


def _model(result: Any) -> dict[str, Any]:
    if isinstance(result, Fitted):
        observations, parts = result.model.observations, _fit(result)
    else:
        observations, parts = result.observations, _estimate(result)
    parts["summary"] = records(result.summary(), "parameter")
    if ratio := observations.family.ratio:
        table = getattr(result, f"{ratio}_ratios")(PROB)
        parts[f"{ratio}_ratios"] = records(table, "parameter")
    return describe_data(observations) | parts


def _fit(fit: Any) -> dict[str, Any]:
    posterior, (chains, draws) = fit.posterior, fit.posterior.shape
    document = {
        "kind": "selection" if fit.model.selects else "fit",
        "seed": fit.settings.seed,
        "sampler": {
            "algorithm": posterior.algorithm,
            "engine": posterior.engine or None,
            "chains": chains,
            "draws": draws,
            "prior_only": fit.model.prior_only,
        },
        "priors": [] if fit.model.projected else records(fit.prior_summary(), "parameter"),
        "mean_ppd": mean_ppd(fit).mean(),
        "notes": list(map(in_options, model_notes(fit.model) + count_notes(fit))),
        "problems": list(map(in_options, cautions_of(fit))),
        "verdict": list(map(in_options, fit_text.fit_remarks(fit))),
    }
    if fit.model.observations.groups:
        document["group_effects"] = records(fit.group_effects(PROB))
    if fit.model.selects:
        document["inclusion"] = records(fit.inclusion(), "term")
        document["top_models"] = records(fit.top_models(), "rank")
        document["median_model"] = fit.median_model()
    return document


def _estimate(estimate: Any) -> dict[str, Any]:
    return {
        "kind": "mle",
        "seed": None,
        **{name: getattr(estimate, name) for name in ("log_likelihood", "aic", "bic", "sigma")},
        "auxiliary": estimate.auxiliary,
        "notes": list(map(in_options, estimate.notes)),
        "problems": list(map(in_options, estimate.problems)),
    }


def _reasons(reasons: Mapping[str, list[str]]) -> list[dict[str, Any]]:
    return [{"reason": in_options(reason), "models": names} for reason, names in reasons.items()]

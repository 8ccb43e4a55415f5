"""Results as text: their own print, and what a Python user would go on to ask for."""

from typing import Any

from bvs_stan.api.fit import Fit
from bvs_stan.cli.option_spelling import in_options
from bvs_stan.comparison.table import Compared
from bvs_stan.posterior import Fitted

TOP_MODELS = 5


def result_text(result: Any, summary: bool = False) -> str:
    """A fit, a selection, an estimate or a comparison, for a terminal."""
    # Only the closing remarks give advice. The facts and tables hold the user's own names.
    shown = result.summary() if summary and isinstance(result, Fit) else result
    *body, remarks = repr(shown).split("\n\n")
    parts = [*body, in_options(remarks)]
    if isinstance(result, Compared):
        parts += _seeds(result)
    if isinstance(result, Fitted) and result.model.selects:
        parts += _best_models(result)
    return "\n\n".join(parts)


def _seeds(compared: Compared) -> list[str]:
    fits = [model for model in compared.models.values() if isinstance(model, Fitted)]
    seeds = dict.fromkeys(str(fit.settings.seed) for fit in fits)
    return [f"Seed: {', '.join(seeds)}"] * bool(seeds)


def _best_models(fit: Any) -> list[str]:
    best = fit.top_models(TOP_MODELS)
    lines = [
        f"  {probability:.3f}  {_sum(terms)}"
        for probability, terms in zip(best["probability"], best["terms"], strict=True)
    ]
    return [
        "\n".join(["The most probable models:", *lines]),
        f"The median model: {_sum(fit.median_model())}",
    ]


def _sum(terms: Any) -> str:
    return " + ".join(terms) or "(no terms)"

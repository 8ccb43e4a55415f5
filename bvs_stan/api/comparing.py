"""`compare`, and the comparison that it returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from bvs_stan.api.calls import build_model, split_options
from bvs_stan.api.fit import fit_model
from bvs_stan.arguments import flag, listing, whole_number
from bvs_stan.comparison.candidates import Contender, numbered, title_of
from bvs_stan.comparison.program_rows import align_all
from bvs_stan.comparison.shared_prior import group_priors_for, prior_for
from bvs_stan.comparison.table import (
    Compared,
    checked_criteria,
    checked_prior_probs,
    compare_models,
)
from bvs_stan.criteria.many_fits import each_fit
from bvs_stan.criteria.named_folds import check_fold_name, fold_column
from bvs_stan.display import plots
from bvs_stan.display.comparison_text import comparison_page
from bvs_stan.display.page import Printed
from bvs_stan.errors import ComparisonError, OptionError
from bvs_stan.formula.columns import as_frame, is_table, snapshot
from bvs_stan.inference import check, infer
from bvs_stan.model.observations import observe_together
from bvs_stan.posterior import Fitted

Entry = Contender | str


class Comparison(Printed, Compared):
    """The `table` of criteria, the `models` by name, and each criterion's choice in `verdicts`."""

    _page = comparison_page

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each criterion's differences between the models, and return the figure."""
        return plots.drawn_on(ax, lambda: plots.plot_comparison(self))


def compare(
    models: Mapping[str, Entry] | Sequence[Entry] | Entry,
    *others: Entry,
    data: pd.DataFrame | None = None,
    criteria: str | Iterable[str] | None = None,
    prior_probs: Mapping[str, float] | Sequence[float] | None = None,
    k: int | None = None,
    folds: str | None = None,
    refit: bool = False,
    **options: Any,
) -> Comparison:
    """Compare models of the same observations.

    Parameters
    ----------
    models, *others
        Fits, Stan programs' fits, maximum-likelihood estimates or formulas: in a dict by name, or
        else in a list or one by one, and named by their formulas or files.
    data
        The data for formulas. They are fitted to the rows that all of them can use.
    criteria
        Any of "loo", "dic", "evidence", "kfold", "aic" and "bic". By default the first three for
        Bayesian fits, and the last two for estimates.
    prior_probs
        The models' prior probabilities, by name or in order; equal by default.
    k, folds
        As in `kfold`: the number of folds, and a column whose values are left out whole. With
        `folds`, the default criterion is "kfold".
    refit
        Whether LOO fits each model again without each of its unreliable rows, as `loo` can.
    **options
        `stan_glm`'s options, for formulas. The prior may name terms that only some of them have.

    Returns
    -------
    Comparison
        Print it for the verdict in words. Its `table` is never rounded.
    """
    entries = _named(models, others)
    chosen = checked_criteria("kfold" if criteria is None and folds is not None else criteria)
    effort: dict[str, Any] = {
        "kfold": {"k": None if k is None else whole_number("k", k, least=2)},
        "loo": {"refit": flag("refit", refit)},
    }
    probabilities = checked_prior_probs(prior_probs, list(entries))
    if folds is not None and "kfold" not in (chosen or ()):
        raise OptionError("folds applies only to k-fold. Add 'kfold' to criteria.")
    if folds is not None and data is not None:
        check_fold_name(folds, as_frame(data))
    # Beside fits alone, the data only supplies the folds' column.
    needs_data = folds is None or any(isinstance(entry, str) for entry in entries.values())
    fitted = _fitted(entries, data if needs_data else None, options)
    if folds is not None and (fits := [one for one in fitted.values() if isinstance(one, Fitted)]):
        effort["kfold"]["column"] = fold_column(fits, folds, data)
    compared = compare_models(fitted, chosen, probabilities, effort)
    return Comparison(**vars(compared))


def _named(models: Any, others: tuple[Any, ...]) -> dict[str, Entry]:
    if any(is_table(one) for one in (models, *others)):
        raise OptionError("compare takes its data by name, as in compare(formulas, data=frame).")
    if others or isinstance(models, str) or not isinstance(models, Iterable):
        models = [models, *others]
    entries = list(models.values() if isinstance(models, Mapping) else models)
    for place, entry in enumerate(entries, 1):
        if not isinstance(entry, Entry):
            raise OptionError(
                f"Model {place} is not a fit, an estimate or a formula. Pass the fits themselves, "
                "as in compare(a, b) or compare({'a': a, 'b': b}), and any option by name."
            )
    if len(entries) < 2:
        raise ComparisonError(f"compare needs at least two models, and got {len(entries)}.")
    if isinstance(models, Mapping):
        names = [str(name) for name in models]
    else:
        names = [e if isinstance(e, str) else title_of(e) for e in entries]
    return dict(zip(numbered(names), entries, strict=True))


def _fitted(
    entries: dict[str, Entry], data: pd.DataFrame | None, options: dict[str, Any]
) -> dict[str, Contender]:
    """The entries, with formulas fitted once all of them are known to be sound and comparable."""
    formulas = {name: entry for name, entry in entries.items() if isinstance(entry, str)}
    ready = {name: entry for name, entry in entries.items() if not isinstance(entry, str)}
    data_options, prior_options, settings = split_options(options)
    if not formulas:
        if unused := [*options, *["data"] * (data is not None)]:
            raise OptionError(
                f"{listing(unused)} can only apply to formulas, and these are all fitted."
            )
        return ready
    if data is None:
        raise OptionError("compare needs data= to fit formulas.")
    frame = snapshot(data)
    observed = observe_together(list(formulas.values()), frame, **data_options)
    observations = dict(zip(formulas, observed, strict=True))
    align_all({**ready, **observations})
    prior, designs = prior_options.pop("prior", None), [one.design for one in observed]
    priors: dict[str, dict[str, Any]] = {
        name: prior_options
        | {"prior": prior_for(one.design, prior, designs)}
        | group_priors_for(one.design, prior_options, designs)
        for name, one in observations.items()
    }
    models = {name: build_model(one, **priors[name]) for name, one in observations.items()}
    for model in models.values():
        check(model, settings)
    posteriors = each_fit(infer, list(models.values()), settings, "Fitting")
    for name, posterior in zip(models, posteriors, strict=True):
        given = data_options | priors[name]
        ready[name] = fit_model(models[name], settings, given, frame, posterior)
    return {name: ready[name] for name in entries}

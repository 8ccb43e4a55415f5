"""The call that fits a model again, with a change of formula, data or options."""

from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from bvs_stan.api.calls import Call, glm_call, select_call
from bvs_stan.errors import FormulaError, OptionError, UnavailableError
from bvs_stan.formula.revision import revised
from bvs_stan.posterior import Fitted

_CHOOSE_ROWS = ("subset", "missing", "weights")
_CHANGE_ROWS = (*_CHOOSE_ROWS, "trials", "offset", "data")


def updated(
    fit: Fitted, frame: pd.DataFrame | None, formula: str | None, changes: dict[str, Any]
) -> Call:
    """The call that made this fit from `frame`, with these changes."""
    fit.model.check_not_projected("update")
    settings = asdict(fit.settings)
    if formula is None and changes.keys() <= settings.keys():
        return Call(fit.model, fit.settings.changed(**changes), fit.options, frame)
    if fit.model.selected_from is not None:
        raise UnavailableError(
            "A refit's model was chosen by a selection, so only its sampler's options can change. "
            "Update the selection and refit that, or give the formula to stan_glm."
        )
    call = select_call if fit.model.structure == "select" else glm_call
    options = (
        (_unrecorded(fit, changes) if fit.options is None else fit.options) | settings | changes
    )
    data, design = options.pop("data", None), fit.model.design
    if data is None and frame is None:
        return _from_saved_rows(fit, call, revised(design, formula or ". ~ ."), options, changes)
    written = design.formula if formula is None else revised(design, formula)
    new = call(written, frame if data is None else data, **options)
    same_rows = formula is None and changes.keys().isdisjoint(_CHANGE_ROWS)
    # `compare` also drops the rows that only its other formulas cannot use.
    if same_rows and len(new.model.design.positions) > len(design.positions):
        new = _from_saved_rows(fit, call, revised(design, ". ~ ."), options, changes)
        return new._replace(frame=frame)
    return new


def _from_saved_rows(
    fit: Fitted, call: Any, formula: str, options: dict[str, Any], changes: dict[str, Any]
) -> Call:
    """On the rows and columns that the fit used, which after `load` are all that is at hand."""
    old = fit.model.design
    chosen = old.subset or old.dropped.count or old.weights is not None
    if chosen and (asked := [name for name in _CHOOSE_ROWS if name in changes]):
        raise OptionError(f"A loaded fit holds only the rows it used, so {asked[0]}= needs data=.")
    try:
        new = call(formula, old.data, **options | ({"subset": None} if old.subset else {}))
    except FormulaError as error:
        raise FormulaError(
            f"{error} A loaded fit holds only the columns it used: for others, give data=."
        ) from None
    design = new.model.design
    design = replace(
        design, subset=options.get("subset"), positions=old.positions[design.positions]
    )
    if design.response.equals(old.response):
        design = replace(design, dropped=old.dropped)
    model = replace(new.model, observations=replace(new.model.observations, design=design))
    return Call(model, new.settings, new.options | {"subset": design.subset}, None)


def _unrecorded(fit: Fitted, changes: dict[str, Any]) -> dict[str, Any]:
    """The options of a fit saved in format 1, which holds its priors only as numbers."""
    if (needed := "slab" if fit.model.structure == "select" else "prior") not in changes:
        raise OptionError(
            f"This fit's file does not say how its priors were written. Give {needed}= again, and "
            "any other prior that was not the default; None asks for the default."
        )
    design, family = fit.model.design, fit.model.family
    return {
        "family": family.name,
        "event": getattr(family, "event", None),
        "trials": design.trials_name,
        "offset": design.offset_name,
        "missing": design.missing,
        "prior_only": fit.model.prior_only,
    }

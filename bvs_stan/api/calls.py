"""What a call of `stan_glm` or `select` asks for: a model, and the settings to fit it with."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from bvs_stan.api.no_response import model_of
from bvs_stan.arguments import flag, refuse_unknown
from bvs_stan.errors import OptionError, PriorError
from bvs_stan.formula.columns import snapshot
from bvs_stan.inference import one_blas_thread
from bvs_stan.model import Model, Settings
from bvs_stan.model.observations import Observations, observe
from bvs_stan.model.priors import resolve_priors
from bvs_stan.model.priors.selection.slabs import Selecting, Slab
from bvs_stan.model.priors.selection.terms import Inclusion
from bvs_stan.model.priors.selection.written import as_slab, candidates
from bvs_stan.programs import check_stan_size

DATA_OPTIONS = ("family", "link", "event", "trials", "offset", "weights", "subset", "missing")
PRIOR_OPTIONS = (
    "prior",
    "prior_intercept",
    "prior_aux",
    "prior_nu",
    "prior_sd",
    "prior_cor",
    "prior_only",
)


class Call(NamedTuple):
    """The arguments of `fit_model`."""

    model: Model
    settings: Settings
    options: dict[str, Any] | None
    frame: pd.DataFrame | None


def glm_call(formula: str, data: pd.DataFrame, **options: Any) -> Call:
    """From the arguments of `stan_glm`."""
    data_options, priors, settings = split_options(options)
    frame = snapshot(data)

    def build(formula: str, frame: pd.DataFrame) -> Model:
        return build_model(observe(formula, frame, **data_options), **priors)

    model = model_of(formula, frame, options, build)
    if settings.target_mcse and not model.selects:
        raise OptionError("target_mcse is the error of inclusion, so it belongs to select or ssvs.")
    return Call(model, settings, data_options | priors, frame)


def select_call(
    formula: str,
    data: pd.DataFrame,
    slab: float | Slab | None = None,
    inclusion: Inclusion | None = None,
    by: str = "term",
    always: str | Iterable[str] | None = None,
    heredity: bool = True,
    **options: Any,
) -> Call:
    """From the arguments of `select`."""
    if options.pop("prior", None) is not None:
        raise OptionError("select takes slab= and inclusion= in place of prior=.")
    prior = Selecting(as_slab(slab), candidates(inclusion, by, always, heredity))
    if prior.slab.has_intercept and options.get("prior_intercept") is not None:
        raise PriorError(f"{slab!r} sets the intercept's prior itself: leave out prior_intercept.")
    call = glm_call(formula, data, prior=prior, **options)
    as_written = {"prior": None, **vars(prior.candidates), "slab": slab}
    return call._replace(options=(call.options or {}) | as_written)


def build_model(observations: Observations, prior_only: bool = False, **priors: Any) -> Model:
    """The model of these observations under the user's priors."""
    # Before the default priors are worked out, which takes a copy of the data.
    by_stan = observations.groups or getattr(priors.get("prior"), "needs_stan", True)
    if not flag("prior_only", prior_only) and by_stan:
        check_stan_size(observations)
    with one_blas_thread():
        return Model(*resolve_priors(observations, **priors), bool(prior_only))


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any], Settings]:
    """`stan_glm`'s options, as those of `observe`, those of `build_model`, and settings."""
    known = (*DATA_OPTIONS, *PRIOR_OPTIONS, *Settings.names())
    refuse_unknown("There is", options, known)
    data, priors, settings = (
        {name: options[name] for name in group if name in options}
        for group in (DATA_OPTIONS, PRIOR_OPTIONS, Settings.names())
    )
    return data, priors, Settings.of(**settings)

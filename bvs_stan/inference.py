"""The one dispatch from a model and its settings to a posterior."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from bvs_stan import selection
from bvs_stan.engines import choose_engine, standalone_copy
from bvs_stan.errors import LimitError, OptionError, UnavailableError
from bvs_stan.model import Model, Settings, check_model
from bvs_stan.posterior import Posterior
from bvs_stan.programs import Target, target_of
from bvs_stan.programs.exact_rows import refuse_exact_rows, refuse_tied_groups
from bvs_stan.sampling.hamiltonian import hamiltonian, hamiltonian_if_it_fits
from bvs_stan.sampling.horseshoe_gibbs import horseshoe_gibbs, horseshoe_gibbs_if_it_fits
from bvs_stan.sampling.independence import independence, independence_if_it_fits
from bvs_stan.sampling.metropolis import metropolis
from bvs_stan.sampling.nuts import nuts
from bvs_stan.sampling.separate_modes import across_separate_modes

# 2 GB of doubles.
MOST_DRAWN_VALUES = 250_000_000


class Method(NamedTuple):
    """A way to a posterior. If `run` returns None, it has found that it does not suit the model.

    `with_nuts_options` says whether it may run when an option is given that belongs to NUTS.
    """

    run: Callable[[Model, Settings], Posterior | None]
    with_nuts_options: bool = False


def on_program(
    sampler: Callable[[Target, Settings], Posterior | None], with_nuts_options: bool = False
) -> Method:
    """The method that runs this sampler on the model's Stan program."""
    return Method(lambda model, settings: sampler(target_of(model), settings), with_nuts_options)


NUTS = on_program(nuts, with_nuts_options=True)
INDEPENDENCE_IF_IT_FITS = on_program(independence_if_it_fits)
SEPARATE_MODES = on_program(across_separate_modes)
QUICKEST = [SEPARATE_MODES, INDEPENDENCE_IF_IT_FITS, on_program(hamiltonian_if_it_fits), NUTS]
ANY_PROGRAM = {
    "nuts": [NUTS],
    "independence": [on_program(independence)],
    "hmc": [on_program(hamiltonian)],
    "metropolis": [on_program(metropolis)],
}
# A search ignores the options of NUTS, also when it has nothing to select.
SEARCH = Method(selection.enumerate_or_search, with_nuts_options=True)
SEARCH_OF_ONE_MODEL = Method(selection.gibbs, with_nuts_options=True)
SELECTING = {
    "auto": [SEARCH],
    "gibbs": [SEARCH],  # which then never enumerates
    "nuts": [Method(selection.ssvs_by_nuts, with_nuts_options=True)],
}

# By the model's kind and the user's `algorithm`: the methods to try, in order.
METHODS: dict[str, dict[str, list[Method]]] = {
    "glm": {"auto": QUICKEST, "gibbs": [SEARCH_OF_ONE_MODEL], **ANY_PROGRAM},
    "lasso": {"auto": QUICKEST, "gibbs": [SEARCH_OF_ONE_MODEL], **ANY_PROGRAM},
    "horseshoe": {
        "auto": [Method(horseshoe_gibbs_if_it_fits), *QUICKEST],
        "gibbs": [Method(horseshoe_gibbs)],
        **ANY_PROGRAM,
    },
    "groups": {
        "auto": [SEPARATE_MODES, INDEPENDENCE_IF_IT_FITS, NUTS],
        **{name: ANY_PROGRAM[name] for name in ("nuts", "independence")},
    },
    "groups_select": {"auto": [Method(selection.with_group_terms, with_nuts_options=True)]},
    "ssvs": SELECTING,
    "select": SELECTING,
}


def infer(model: Model, settings: Settings) -> Posterior:
    """Check the model, and sample its posterior."""
    check(model, settings)
    with one_blas_thread():
        attempts = (method.run(model, settings) for method in methods_for(model, settings))
        return next(posterior for posterior in attempts if posterior is not None)


def methods_for(model: Model, settings: Settings) -> list[Method]:
    """The model's entry in METHODS. An option that only NUTS can honour asks for NUTS."""
    row, algorithm = METHODS[model.kind], settings.algorithm
    if algorithm not in row:
        reason = "move between models" if model.selects else "sample this model"
        raise OptionError(f"algorithm={algorithm!r} cannot {reason}. Leave algorithm out.")
    options = settings.options_of_nuts
    methods = [method for method in row[algorithm] if method.with_nuts_options or not options]
    if not methods:
        raise OptionError(
            f"algorithm={algorithm!r} does not run on Stan's sampler, and {options[0]} "
            "belongs to algorithm='nuts'."
        )
    return methods


def check(model: Model, settings: Settings) -> None:
    """Refuse, before any long work, a job that is too large or has no answer."""
    model.check_not_projected("Sampling")
    width = len(model.observations.labels) + sum(one.size for one in model.observations.groups) + 1
    if settings.chains * settings.kept * width > MOST_DRAWN_VALUES:
        raise LimitError(
            f"{settings.chains * settings.kept:,} draws of {width:,} values each pass the "
            f"limit of {MOST_DRAWN_VALUES:,} values. Lower iter, or raise thin."
        )
    methods_for(model, settings)
    if settings.engine != "auto":
        choose_engine(settings.engine)
    check_model(model)
    if not (model.family.log_concave or model.prior_only):
        refuse_exact_rows(model.log_scale, model.observations.without_groups().reduced)
        refuse_tied_groups(model.log_scale, model.observations.reduced)


def stan_file(model: Model) -> Path:
    """The Stan program that samples this model's posterior on its own."""
    return standalone_copy(_stan_target(model).program)


def stan_data(model: Model) -> dict[str, Any]:
    """The data for `stan_file`, as copies."""
    with one_blas_thread():
        data = _stan_target(model).data
    return {name: np.array(value) if np.ndim(value) else value for name, value in data.items()}


def one_blas_thread() -> Any:
    """A context in which BLAS leaves the cores to the chains, and rounds alike on any number."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _stan_target(model: Model) -> Target:
    model.check_not_projected("A Stan program")
    if model.kind == "groups_select":
        raise UnavailableError(
            "A selection with group terms has no Stan program of its own: it reweighs draws of the "
            "model with every term. Use refit() for the chosen model."
        )
    return selection.ssvs_target(model) if model.selects else target_of(model)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()

"""The one dispatch from a model and its settings to a posterior."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bvs_stan import selection
from bvs_stan.engines import choose_engine, standalone_copy
from bvs_stan.errors import LimitError, OptionError, UnavailableError
from bvs_stan.model import Model, Settings, check_model
from bvs_stan.posterior import Posterior
from bvs_stan.programs import Target, check_stan_size, target_of
from bvs_stan.sampling.hamiltonian import hamiltonian, hamiltonian_if_it_fits
from bvs_stan.sampling.horseshoe_gibbs import horseshoe_gibbs, horseshoe_gibbs_if_it_fits
from bvs_stan.sampling.independence import independence, independence_if_it_fits
from bvs_stan.sampling.metropolis import metropolis
from bvs_stan.sampling.nuts import nuts

# 2 GB of doubles.
MOST_DRAWN_VALUES = 250_000_000

# A method that returns None has found that it does not suit the model.
Method = Callable[[Model, Settings], Posterior | None]


def on_program(sampler: Callable[[Target, Settings], Posterior | None]) -> Method:
    """The method that runs this sampler on the model's Stan program."""
    return lambda model, settings: sampler(target_of(model), settings)


NUTS = on_program(nuts)
ANY_PROGRAM = {
    "nuts": [NUTS],
    "independence": [on_program(independence)],
    "hmc": [on_program(hamiltonian)],
    "metropolis": [on_program(metropolis)],
}
SELECTING: dict[str, list[Method]] = {
    "auto": [selection.enumerate_or_search],
    "gibbs": [selection.enumerate_or_search],  # which then always searches
    "nuts": [selection.ssvs_by_nuts],
}

# By the model's kind and the user's `algorithm`: the methods to try, in order.
METHODS: dict[str, dict[str, list[Method]]] = {
    "glm": {
        "auto": [on_program(independence_if_it_fits), on_program(hamiltonian_if_it_fits), NUTS],
        "gibbs": [selection.gibbs],
        **ANY_PROGRAM,
    },
    "lasso": {
        "auto": [on_program(independence_if_it_fits), NUTS],
        "gibbs": [selection.gibbs],
        **ANY_PROGRAM,
    },
    "horseshoe": {
        "auto": [horseshoe_gibbs_if_it_fits, NUTS],
        "gibbs": [horseshoe_gibbs],
        **ANY_PROGRAM,
    },
    "groups": {"auto": [NUTS], "nuts": [NUTS]},
    "groups_select": {"auto": [selection.with_group_terms]},
    "ssvs": SELECTING,
    "select": SELECTING,
}


def infer(model: Model, settings: Settings) -> Posterior:
    """Check the model, and sample its posterior."""
    check(model, settings)
    with one_blas_thread():
        attempts = (method(model, settings) for method in methods_for(model, settings))
        return next(posterior for posterior in attempts if posterior is not None)


def methods_for(model: Model, settings: Settings) -> list[Method]:
    """The model's entry in METHODS. An option that only NUTS can honour asks for NUTS."""
    row, algorithm = METHODS[model.kind], settings.algorithm
    if algorithm not in row:
        reason = "move between models" if model.selects else "sample this model"
        raise OptionError(f"algorithm={algorithm!r} cannot {reason}. Leave algorithm out.")
    if model.selects or not (options := settings.options_of_nuts):
        return row[algorithm]
    # Gibbs under fixed priors is the search with nothing to select, which ignores these options.
    if algorithm not in ("auto", "nuts") and row[algorithm] != [selection.gibbs]:
        raise OptionError(
            f"algorithm={algorithm!r} does not run on Stan's sampler, and {options[0]} "
            "belongs to algorithm='nuts'."
        )
    return row["nuts" if algorithm == "auto" else algorithm]


def check(model: Model, settings: Settings) -> None:
    """Refuse, before any long work, a job that is too large or has no answer."""
    model.check_not_projected("Sampling")
    width = len(model.observations.labels) + sum(one.size for one in model.observations.groups) + 1
    if settings.chains * settings.kept * width > MOST_DRAWN_VALUES:
        raise LimitError(
            f"{settings.chains * settings.kept:,} draws of {width - 1:,} coefficients pass the "
            f"limit of {MOST_DRAWN_VALUES:,} values. Lower iter, or raise thin."
        )
    if not (model.selects or model.prior_only):
        check_stan_size(model.observations)
    methods_for(model, settings)
    if settings.engine != "auto":
        choose_engine(settings.engine)
    check_model(model)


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

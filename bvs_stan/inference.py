"""The one dispatch from a model and its settings to a posterior."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bvs_stan import sampling, selection
from bvs_stan.engines import choose_engine, standalone_copy
from bvs_stan.errors import LimitError, OptionError
from bvs_stan.model import Model, Settings, check_model
from bvs_stan.posterior import Posterior
from bvs_stan.sampling.horseshoe_gibbs import horseshoe_gibbs, horseshoe_gibbs_if_it_fits

# 2 GB of doubles.
MOST_DRAWN_VALUES = 250_000_000


def infer(model: Model, settings: Settings) -> Posterior:
    """Check the model, and sample its posterior."""
    check(model, settings)
    with one_blas_thread():
        if model.selects:
            return selection.search(model, settings)
        horseshoe = model.structure == "horseshoe"
        if settings.algorithm == "gibbs":
            return (horseshoe_gibbs if horseshoe else selection.gibbs)(model, settings)
        if horseshoe and settings.automatic:
            return horseshoe_gibbs_if_it_fits(model, settings) or sampling.sample(model, settings)
        return sampling.sample(model, settings)


def check(model: Model, settings: Settings) -> None:
    """Refuse, before any long work, a job that is too large or has no answer."""
    width = len(model.observations.labels) + 1
    if settings.chains * settings.kept * width > MOST_DRAWN_VALUES:
        raise LimitError(
            f"{settings.chains * settings.kept:,} draws of {width - 1:,} coefficients pass the "
            f"limit of {MOST_DRAWN_VALUES:,} values. Lower iter, or raise thin."
        )
    if not model.selects:
        sampling.check_stan_size(model)
    elif settings.algorithm in sampling.OWN_SAMPLERS:
        raise OptionError(
            f"algorithm={settings.algorithm!r} cannot move between models. Leave algorithm out."
        )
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


def _stan_target(model: Model) -> sampling.Target:
    return selection.ssvs_target(model) if model.selects else sampling.target_of(model)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()

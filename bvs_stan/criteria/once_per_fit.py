"""Working a criterion out once for each fit."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.inference import one_blas_thread
from bvs_stan.posterior import Fitted
from bvs_stan.user_programs import ProgramDraws

Fit = TypeVar("Fit")
Result = TypeVar("Result")


def criterion(compute: Callable[[Fitted], Result]) -> Callable[[Fitted], Result]:
    """Check that the argument is a posterior fit, and remember the result while the fit lives."""
    once = remembered(compute)

    @wraps(compute)
    def checked(fit: Fitted) -> Result:
        check_posterior_fit(fit, compute.__name__)
        return once(fit)

    return checked


def remembered(compute: Callable[[Fit], Result]) -> Callable[[Fit], Result]:
    """Remember the result while the fit lives."""
    known: WeakKeyDictionary[Fit, Result] = WeakKeyDictionary()

    def once(fit: Fit) -> Result:
        if fit not in known:
            with one_blas_thread():
                known[fit] = compute(fit)
        return known[fit]

    return once


def check_posterior_fit(fit: object, call: str) -> None:
    """Refuse anything but a Bayesian fit that saw its data."""
    if isinstance(fit, ProgramDraws):
        raise UnavailableError(
            f"{call} needs a regression. A Stan program has LOO and the evidence."
        )
    if not isinstance(fit, Fitted):
        raise OptionError(f"{call} needs a fit from stan_glm or select.")
    fit.model.check_not_projected(call)
    if fit.model.prior_only:
        raise UnavailableError(f"{call} needs a posterior, and this fit is prior_only.")

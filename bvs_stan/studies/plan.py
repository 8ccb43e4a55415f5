"""A study's settings, checked: all that a worker needs to run any replication."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.api.classical import eb_lasso, mle
from bvs_stan.api.fitting import stan_glm
from bvs_stan.api.selection import select
from bvs_stan.errors import OptionError
from bvs_stan.formula import INTERCEPT, Design
from bvs_stan.model.families import Family
from bvs_stan.model.priors import Prior
from bvs_stan.studies.truth import FULL_MODEL, RESPONSE, Truth, design_of

Method = Callable[[str, pd.DataFrame, int], Any]

DEFAULT_METHODS = (mle, stan_glm, select)
CRITERIA = ("aic", "bic", "lr_test", "loo", "dic", "evidence")
# A mixture of columns of length 1 that is shorter than this is zero.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Rivals:
    """The formulas among which criteria choose, by name, and which are the true and the full.

    `nested` says that there are two, and that one has all the other's columns.
    """

    formulas: dict[str, str]
    true: str
    full: str | None
    nested: bool


@dataclass(frozen=True, eq=False)
class Plan:
    truth: Truth
    methods: dict[str, Method]
    rivals: Rivals
    criteria: tuple[str, ...]
    prob: float
    interval: str
    seed: int

    def settings(self) -> dict[str, Any]:
        """Plain JSON that differs between plans, except in what their methods do."""
        truth = self.truth
        return {
            "design": truth.digest(),
            "center": truth.center,
            "beta": [list(pair) for pair in truth.beta.items()],
            "family": truth.name,
            **{"sigma": None, **truth.auxiliary},
            "methods": list(self.methods),
            "models": [list(pair) for pair in self.rivals.formulas.items()],
            "criteria": list(self.criteria),
            "prob": self.prob,
            "interval": self.interval,
            "seed": self.seed,
        }


def generator(seed: int, replication: int) -> np.random.Generator:
    """A replication's own stream, which depends on no other replication."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(replication,)))


def checked_methods(
    methods: Mapping[str, Any] | Sequence[Any] | None, family: Family
) -> dict[str, Method]:
    """Each method by name, as a function of a formula, data and a seed."""
    named = _by_name("methods", DEFAULT_METHODS if methods is None else methods, _method_name)
    if not named:
        raise OptionError("methods is empty: give at least one, such as {'ml': mle}.")
    return {name: _as_method(name, _told(method, family)) for name, method in named.items()}


def checked_rivals(models: Mapping[str, str] | Sequence[str] | None, truth: Truth) -> Rivals:
    """The given models and the true one, or by default the true one and the full one."""
    design, slopes = design_of(FULL_MODEL, truth.predictors), truth.beta.to_numpy()[1:]
    needed = [j for term in design.terms if slopes[list(term.columns)].any() for j in term.columns]
    true_design = design.keep_columns(needed)
    formulas = _by_name("models", {"full": FULL_MODEL} if models is None else models, str)
    designs = {name: design_of(one, truth.predictors) for name, one in formulas.items()}
    if any(_same_model(*pair) for pair in combinations(designs.values(), 2)):
        raise OptionError("Two of the models have the same columns, so nothing can choose one.")
    true = next((name for name, one in designs.items() if _same_model(one, true_design)), None)
    if true is None:
        if "true" in formulas:
            raise OptionError(
                f"The model named 'true' is not the one that beta gives, {true_design.formula!r}."
            )
        true, formulas = "true", {"true": true_design.formula, **formulas}
        designs[true] = true_design
    name_of = {_columns(one): name for name, one in designs.items()}
    smallest, *others = sorted(name_of, key=len)
    nested = len(others) == 1 and smallest < others[0]
    return Rivals(formulas, true, name_of.get(_columns(design)), nested)


def _same_model(a: Design, b: Design) -> bool:
    """Whether they have the same columns, or only another coding, as `y ~ 0 + f` is of `y ~ f`."""
    ours, theirs = _columns(a), _columns(b)
    if ours == theirs or not len(ours) == len(theirs) < len(a.x):
        return ours == theirs
    both = np.hstack([np.c_[np.ones((len(d.x), int(d.intercept))), d.x] for d in (a, b)])
    both /= np.linalg.norm(both, axis=0).clip(1e-300)
    parts = both[:, : len(ours)], both[:, len(ours) :], both
    return all(np.linalg.matrix_rank(part, _ROUNDING) == len(ours) for part in parts)


def _columns(design: Design) -> frozenset[str]:
    if design.response.name != RESPONSE or design.offset is not None:
        raise OptionError(f"The model {design.formula!r} must be of {RESPONSE}, with no offset.")
    if design.groups:
        raise OptionError(f"A study does not take group terms, as in {design.formula!r}.")
    return frozenset(design.columns + (INTERCEPT,) * design.intercept)


def _by_name(option: str, entries: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    if isinstance(entries, Mapping):
        pairs = [(str(name), entry) for name, entry in entries.items()]
    else:
        listed = entries if isinstance(entries, list | tuple) else [entries]
        pairs = [(name_of(entry), entry) for entry in listed]
    if len(dict(pairs)) < len(pairs):
        raise OptionError(f"Two of the {option} have the same name: pass a dict that names each.")
    return dict(pairs)


def _method_name(method: Any) -> str:
    return getattr(getattr(method, "func", method), "__name__", None) or repr(method)


def _told(method: Any, family: Family) -> Any:
    """One of the package's own methods with the true family and link, unless it names others."""
    if isinstance(method, Prior):
        method = partial(stan_glm, prior=method)
    own = getattr(method, "keywords", {})
    if getattr(method, "func", method) not in (*DEFAULT_METHODS, eb_lasso) or own.get("family"):
        return method
    return partial(method, family=family.name, link=own.get("link") or family.link)


def _as_method(name: str, method: Any) -> Method:
    if callable(method):
        if _accepts(method, "formula", "data", 0):
            return method
        if _accepts(method, "formula", "data", seed=0):
            return lambda formula, data, seed: method(formula, data, seed=seed)
        if _accepts(method, "formula", "data"):
            return lambda formula, data, _: method(formula, data)
    raise OptionError(
        f"The method {name!r} must be a prior, or a function of (formula, data, seed) that "
        "returns a fit or an estimate."
    )


def _accepts(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True

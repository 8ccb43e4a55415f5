"""One replication: simulate, fit every method, and keep only a few numbers of each fit."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.api.classical import lr_test
from bvs_stan.api.criteria import bridge_sampler, dic, loo
from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray
from bvs_stan.comparison.candidates import Candidate, observations_of
from bvs_stan.display import tables
from bvs_stan.display.side_by_side import point_estimates
from bvs_stan.errors import ComparisonError, OptionError
from bvs_stan.estimates.likelihood import MaximumLikelihood
from bvs_stan.inference import one_blas_thread
from bvs_stan.model.settings import default_settings
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.selection import EVEN_ODDS
from bvs_stan.studies.plan import Plan, generator
from bvs_stan.studies.truth import FULL_MODEL

MEASURES = ("estimate", "lower", "upper", "p_value", "selected")
FIT = "fit"

# What each criterion maximises, and the kind of result that has it.
_SCORES: dict[str, tuple[type, Callable[[Any], float]]] = {
    "aic": (MaximumLikelihood, lambda estimate: -estimate.aic),
    "bic": (MaximumLikelihood, lambda estimate: -estimate.bic),
    "loo": (Fitted, lambda fit: loo(fit).elpd),
    "dic": (Fitted, lambda fit: -dic(fit).dic),
    "evidence": (Fitted, lambda fit: bridge_sampler(fit).log_ml),
}
# Warning filters and BLAS's thread count belong to the process, so its threads take turns.
_TURN = threading.RLock()


@dataclass(frozen=True, eq=False)
class Outcome:
    """`values` is methods by coefficients by MEASURES, and NaN where a method has none.

    Each entry of the lists holds a method, a step (FIT or a criterion), and the model that was
    preferred or the message.
    """

    replication: int
    values: FloatArray
    choices: list[list[str]] = field(default_factory=list)
    failures: list[list[str]] = field(default_factory=list)
    warnings: list[list[str]] = field(default_factory=list)

    @contextmanager
    def step(self, method: str, name: str) -> Iterator[None]:
        """Record a step's error and its first warning, in place of raising them."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", UserWarning)
            # Some libraries' deprecations are both, and come only in a worker that imports them.
            warnings.simplefilter("ignore", DeprecationWarning)
            try:
                yield
            except Exception as error:
                self.failures.append([method, name, f"{type(error).__name__}: {error}"])
        self.warnings.extend([method, name, str(warning.message)] for warning in caught[:1])


def replicate(plan: Plan, replication: int) -> Outcome:
    """The outcome, which the plan and the number fix wherever this runs."""
    rng = generator(plan.seed, replication)
    shape = len(plan.methods), len(plan.truth.beta), len(MEASURES)
    outcome = Outcome(replication, np.full(shape, np.nan))
    seed = int(rng.spawn(1)[0].integers(2**31))
    with _TURN, one_blas_thread(), default_settings(cores=1, progress=False, seed=seed):
        data = None
        with outcome.step("", "simulate"):
            data = plan.truth.simulate(rng)
        if data is not None:
            for place, name in enumerate(plan.methods):
                _try_method(plan, name, data, seed, outcome, outcome.values[place])
    return outcome


def _try_method(
    plan: Plan, method: str, data: pd.DataFrame, seed: int, outcome: Outcome, values: FloatArray
) -> None:
    """Fill in one method's `values`, and add its choices to the outcome."""

    @cache
    def fit(formula: str) -> Candidate:
        # A copy, so that a method which changes its data cannot reach the next.
        result = plan.methods[method](formula, data.copy(), seed)
        if not isinstance(result, Candidate):
            raise OptionError("A method must return a fit or an estimate.")
        return result

    criteria: list[str] = []
    with outcome.step(method, FIT):
        values[:] = _measures(fit(FULL_MODEL), plan)
        criteria = _criteria_for(fit(FULL_MODEL), plan)
    for criterion in criteria:
        with outcome.step(method, criterion):
            results = {
                name: fit(FULL_MODEL if name == plan.rivals.full else formula)
                for name, formula in plan.rivals.formulas.items()
            }
            outcome.choices.append([method, criterion, _choice(criterion, results, plan.prob)])


def _choice(criterion: str, results: dict[str, Any], prob: float) -> str:
    if criterion in _SCORES:
        return max(results, key=lambda name: _SCORES[criterion][1](results[name]))
    small, large = sorted(results, key=lambda name: results[name].parameters)
    return large if lr_test(results[small], results[large]).p_value < 1 - prob else small


def _criteria_for(result: Candidate, plan: Plan) -> list[str]:
    """The criteria that apply. A method that selects has made its own choice among the models."""
    if len(plan.rivals.formulas) < 2:
        return []
    if isinstance(result, Fitted) and (result.model.selects or result.model.selected_from):
        return []
    kinds = {name: kind for name, (kind, _) in _SCORES.items()}
    if plan.rivals.nested:
        kinds["lr_test"] = MaximumLikelihood
    return [name for name in plan.criteria if isinstance(result, kinds.get(name, ()))]


def _measures(result: Candidate, plan: Plan) -> FloatArray:
    """Coefficients by MEASURES. One that the result lacks was selected out, at exactly zero."""
    labels = plan.truth.beta.index
    own = observations_of(result).labels
    if unknown := [label for label in own if label not in labels]:
        raise ComparisonError(f"The method gave {listing(unknown)}, which beta does not have.")
    estimate = point_estimates(result).to_numpy()[: len(own)]
    lower = upper = p_value = np.full(len(own), np.nan)
    if isinstance(result, Fitted):
        lower, upper = tables.intervals(result, plan.prob, plan.interval).to_numpy()[: len(own)].T
    elif isinstance(result, MaximumLikelihood):
        lower, upper, p_value = result.summary(plan.prob)[list(MEASURES[1:4])].to_numpy().T
    has_intervals = not np.isnan(lower).all()
    selected = (lower > 0) | (upper < 0) if has_intervals else estimate != 0
    if isinstance(result, Fitted) and result.model.selects:
        pip = tables.inclusion_by_parameter(result)[: len(own)]
        selected = np.where(np.isnan(pip), selected, pip > EVEN_ODDS)
    absent = 0.0 if has_intervals else np.nan
    measures = np.tile([0.0, absent, absent, np.nan, 0.0], (len(labels), 1))
    measures[labels.get_indexer(own)] = np.column_stack([estimate, lower, upper, p_value, selected])
    return measures

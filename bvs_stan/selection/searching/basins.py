"""Under heavy tails, sets of models that take different rows for the outliers.

Many terms can fit all the rows loosely, while others fit most rows closely and leave out the rest.
Chains seldom cross between two such basins, and the model with every term need not favour the
better one. Sigma tells them apart.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, log_sum_exp
from bvs_stan.programs.modes import SMALLEST_SHARE
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.laplace import mode_of
from bvs_stan.selection.outliers import LEAST_LOG_RATIO, FullFit
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.chain import Chain
from bvs_stan.selection.searching.chain_group import ChainGroup
from bvs_stan.selection.searching.stragglers import HOPELESS, masses_around

# A sigma that is foreign to some draws is beyond all but this share of them.
_TAIL = 0.005
# Chains that keep fewer of their draws in a basin have left it of their own accord.
_LEAST_STAY = 0.05
_WEIGHED_MODELS = 16


class Begun(NamedTuple):
    """Chains that are warmed up, and the estimates from their first draws."""

    group: ChainGroup
    estimates: BatchMeans


@dataclass(frozen=True, eq=False)
class _Basin:
    """Chains, and some of their parameter vectors and indicators, a draw a row."""

    begun: Begun
    values: FloatArray
    models: BoolArray

    @classmethod
    def of(cls, begun: Begun, chains: list[Chain]) -> Self:
        values, models = [one.kept.values for one in chains], [one.kept.models for one in chains]
        return cls(begun, np.concatenate(values), np.concatenate(models))

    @property
    def problem(self) -> Problem:
        return self.begun.group.problem

    @property
    def centre(self) -> FullFit:
        return _fit_at(self.problem, self.values.mean(axis=0))

    @cached_property
    def log_mass(self) -> float:
        """Roughly, by Gelfand and Dey's harmonic mean over some of the models."""
        picks = np.linspace(0, len(self.models) - 1, _WEIGHED_MODELS).astype(int)
        problem = replace(self.problem, basin=self.centre)
        masses = masses_around(problem, self.models[picks], self.models.mean(axis=0))
        return float(np.log(len(picks)) - log_sum_exp(-masses))


def best_basin(
    problem: Problem, begin: Callable[[Problem, BoolArray | None], Begun]
) -> tuple[Begun, list[FloatArray]]:
    """Chains in the basin with the most mass, and the mean parameters of any that rival it.

    `begin` warms chains up, from a model if it is given one.
    """
    if not problem.family.has_outliers or problem.prior.forced.all():
        return begin(problem, None), []
    first = begin(replace(problem, basin=problem.first_fit), None)
    known = [_Basin.of(first, first.group.chains[:1])]

    def unknown(values: FloatArray) -> BoolArray:
        return np.all([foreign(problem, values, one.values) for one in known], axis=0)

    for model, mode in _modes(known[0]):
        if unknown(mode):
            begun = begin(replace(problem, basin=_fit_at(problem, mode)), model)
            new = _Basin.of(begun, begun.group.chains)
            if (stayed := unknown(new.values)).mean() >= _LEAST_STAY:
                known.append(_Basin(begun, new.values[stayed], new.models[stayed]))
    if len(known) == 1:
        return first, []
    best, *others = sorted(known, key=lambda one: -one.log_mass)
    least = best.log_mass + np.log(SMALLEST_SHARE)
    return best.begun, [one.values.mean(axis=0) for one in others if one.log_mass > least]


def foreign(problem: Problem, values: FloatArray, draws: FloatArray) -> BoolArray:
    """For each of these parameter vectors, whether its sigma is out of the draws' reach."""
    log_sigma, drawn = (one[..., -len(problem.auxiliaries)] for one in (values, draws))
    low, middle, high = np.quantile(drawn, [_TAIL, 0.5, 1 - _TAIL])
    beyond = (log_sigma < low) | (log_sigma > high)
    return beyond & (np.abs(log_sigma - middle) > LEAST_LOG_RATIO)


def _modes(first: _Basin) -> Iterator[tuple[BoolArray, FloatArray]]:
    """Some models, each with a mode that owes nothing to the chains."""
    problem, own, centre = first.problem, first.models[-1], first.centre
    empty, full = problem.prior.forced, np.ones_like(own)
    flat, usual = problem.bulk_fits[0], [prior.centre for prior in problem.auxiliaries.values()]
    starts = flat, FullFit(flat.eta, np.array(usual)), *problem.closer_fits(own, centre)
    climbs = [(own, start) for start in starts]
    if problem.full_fits:
        climbs += [(full, start) for start in problem.bulk_fits]
    for model, start in climbs:
        yield model, mode_of(replace(problem, basin=start), model)
    mode = mode_of(replace(problem, basin=flat), empty)
    fit = _fit_at(problem, mode)
    # The empty model's sigma is usually the larger, and that alone is no sign of another basin.
    if fit.logs[0] < centre.logs[0] or (
        _log_mass(problem, empty, fit) > _log_mass(problem, own, centre) - HOPELESS
    ):
        yield empty, mode


def _log_mass(problem: Problem, model: BoolArray, near: FullFit) -> float:
    """That of one model's mode."""
    return float(masses_around(replace(problem, basin=near), model[None], 1.0 * model)[0])


def _fit_at(problem: Problem, values: FloatArray) -> FullFit:
    return FullFit(problem.predictor(values), values[-len(problem.auxiliaries) :])

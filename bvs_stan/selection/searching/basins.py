"""Under heavy tails, sets of models that take different rows for the outliers.

Many terms can fit all the rows loosely, while others fit most rows closely and leave out the rest.
Chains seldom cross between two such basins, and the model with every term need not favour the
better one. Sigma tells them apart.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, log_sum_exp
from bvs_stan.programs.modes import SMALLEST_SHARE
from bvs_stan.selection.batch_means import BatchMeans
from bvs_stan.selection.laplace import flat_fits, mode_of
from bvs_stan.selection.outliers import FullFit
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.chain_group import ChainGroup
from bvs_stan.selection.searching.stragglers import masses_around

# A sigma is foreign to some draws if it is beyond all but this share, and so many times their own.
_TAIL, _LEAST_RATIO = 0.005, 1.5
# Chains that keep fewer of their draws in a basin have left it of their own accord.
_LEAST_STAY = 0.05
_WEIGHED_MODELS = 16


class Begun(NamedTuple):
    """Chains that are warmed up, and the estimates from their first draws."""

    group: ChainGroup
    estimates: BatchMeans


@dataclass(frozen=True)
class Draws:
    """Parameter vectors and indicators, a draw a row."""

    problem: Problem
    values: FloatArray
    models: BoolArray

    @classmethod
    def kept_by(cls, group: ChainGroup) -> Self:
        kept = [chain.kept for chain in group.chains]
        values, models = [own.values for own in kept], [own.models for own in kept]
        return cls(group.problem, np.concatenate(values), np.concatenate(models))

    def among(self, chosen: BoolArray) -> Self:
        return replace(self, values=self.values[chosen], models=self.models[chosen])

    @property
    def centre(self) -> FullFit:
        return _fit_at(self.problem, self.values.mean(axis=0))

    @property
    def log_mass(self) -> float:
        """Roughly that of their basin, by Gelfand and Dey's harmonic mean over some models."""
        picks = np.linspace(0, len(self.models) - 1, _WEIGHED_MODELS).astype(int)
        problem = replace(self.problem, basin=self.centre)
        masses = masses_around(problem, self.models[picks], self.models.mean(axis=0))
        return float(np.log(len(picks)) - log_sum_exp(-masses))


def best_basin(problem: Problem, begin: Callable[[Problem], Begun]) -> tuple[Begun, FullFit | None]:
    """Chains in the basin with the most mass, and the centre of any other that rivals it."""
    if problem.family.log_concave or not problem.family.has_sigma or problem.prior.forced.all():
        return begin(problem), None
    first = begin(replace(problem, basin=problem.first_fit))
    if not (found := _unvisited(first.group)):
        return first, None
    start, old = found
    second = begin(replace(problem, basin=start))
    new = Draws.kept_by(second.group)
    stayed = _foreign(_log_sigmas(problem, new.values), _log_sigmas(problem, old.values))
    if stayed.mean() < _LEAST_STAY:
        return first, None
    new = new.among(stayed)
    gain = new.log_mass - old.log_mass
    best, other = (second, old) if gain > 0 else (first, new)
    return best, other.centre if abs(gain) < -np.log(SMALLEST_SHARE) else None


def misses(problem: Problem, values: FloatArray, rival: FullFit) -> bool:
    """Whether these draws, by chain, leave out the basin with this centre."""
    return bool(_foreign(rival.logs[0], _log_sigmas(problem, values).ravel()))


def _unvisited(group: ChainGroup) -> tuple[FullFit, Draws] | None:
    """A mode that some chains have not come near, and their draws."""
    problem, draws = group.problem, Draws.kept_by(group)
    by_chain = _log_sigmas(problem, draws.values).reshape(len(group.chains), -1)
    own, empty = group.chains[0].state.on, problem.prior.forced
    narrow, wide = flat_fits(problem)
    climbs = [(own, narrow), (empty, narrow), (own, wide)]
    if problem.full_fits:
        climbs.append((np.ones_like(own), narrow))
    for model, start in climbs:
        mode = _fit_at(problem, mode_of(replace(problem, basin=start), model))
        away = _foreign(mode.logs[0], by_chain)
        if model is empty:  # It leaves more unexplained, so a larger sigma is no other basin's.
            away &= mode.logs[0] < by_chain.mean(axis=1)
        if away.any():
            return mode, draws.among(away.repeat(by_chain.shape[1]))
    return None


def _fit_at(problem: Problem, values: FloatArray) -> FullFit:
    return FullFit(problem.predictor(values), values[-len(problem.auxiliaries) :])


def _log_sigmas(problem: Problem, values: FloatArray) -> FloatArray:
    return values[..., -len(problem.auxiliaries)]


def _foreign(log_sigma: FloatArray, drawn: FloatArray) -> BoolArray:
    """Whether it is out of the reach of these draws of log sigma, along their last axis."""
    low, middle, high = np.quantile(drawn, [_TAIL, 0.5, 1 - _TAIL], axis=-1)
    beyond = (log_sigma < low) | (log_sigma > high)
    return beyond & (np.abs(log_sigma - middle) > np.log(_LEAST_RATIO))

"""Sweeps that move under a fixed Gaussian surrogate of the likelihood, corrected by Metropolis.

Under the surrogate, with precision A and scores s, the slab parts b of any model solve that
model's block of A b = s + noise, where the noise is normal with covariance A. A jump between
models keeps the noise. The linear predictor then moves only along the terms that flip, so little
of the surrogate's error comes into the correction. Hamiltonian glides move b within a model.
"""

from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.cholesky import Factor, add_multiple, dot, solve_lower, solve_upper
from bvs_stan.kernels.compiled import entry, inner
from bvs_stan.kernels.hamiltonian import glide
from bvs_stan.kernels.indicators import Indicators, toggle
from bvs_stan.kernels.moves import Plan, Regression, exclude, factorise, include, move
from bvs_stan.kernels.record import Record, keep
from bvs_stan.kernels.surrogate_state import (
    JUMPS,
    Point,
    Space,
    Surrogate,
    copy,
    evaluate,
    metropolis,
    note,
    place,
)


class Pace(NamedTuple):
    """How far a sweep goes between corrections."""

    stretch: int  # the steps of the plan in one jump
    angle: float  # a glide's step, as a turn of the surrogate's Hamiltonian flow
    glide: float  # the chance of a glide in a sweep that is not kept; the others all have one


@entry
def run_corrected(
    rng: Generator,
    surrogate: Surrogate,
    fit: Regression,
    state: Indicators,
    plan: Plan,
    pace: Pace,
    now: Point,
    new: Point,
    space: Space,
    record: Record,
) -> None:
    """Advance one chain by a sweep for each of the record's slots."""
    singles, steps = len(plan.free), len(plan.free) + len(plan.sets) + plan.swaps
    factorise(fit, state)
    evaluate(surrogate, fit.posterior, now, space)
    for slot in record.slots:
        _perturb(rng, surrogate, fit, now, space)
        first = 0
        while first < steps:
            last = min(first + pace.stretch, singles if first < singles else steps)
            # Either order is as likely, which makes the stretch reversible.
            order = (first, last, 1) if rng.random() < 0.5 else (last - 1, first - 1, -1)
            flips, excess = move(rng, fit, state, plan, order, space.terms, space.chances)
            if flips:
                _jump(rng, surrogate, fit, state, now, new, space, excess, first < singles)
            first = last
        if slot >= 0 or rng.random() < pace.glide:
            factorise(fit, state)  # so that rounding does not build up
            glide(rng, surrogate, fit.posterior, pace.angle, now, new, space)
        keep(record, slot, now.values, state.on, space.chances)


@inner
def _perturb(
    rng: Generator, surrogate: Surrogate, fit: Regression, now: Point, space: Space
) -> None:
    """Draw s + noise, given that it leads to the present slab parts."""
    factor, perturbed, spare, width = fit.posterior, space.perturbed, space.spare, len(now.slab)
    for column in range(width):
        spare[column] = rng.standard_normal()
    for column in range(width):
        perturbed[column] = fit.scores[column] + dot(surrogate.root[column], spare, column + 1)
    _solve(factor, perturbed, spare)
    for i in range(factor.size[0]):
        column = factor.order[i]
        gap = now.slab[column] - spare[i]
        add_multiple(perturbed, gap, factor.gram[column])
        perturbed[column] += gap * factor.ridge[column]


@inner
def _jump(
    rng: Generator,
    surrogate: Surrogate,
    fit: Regression,
    state: Indicators,
    now: Point,
    new: Point,
    space: Space,
    excess: float,
    credited: bool,
) -> None:
    """Accept the model that the surrogate has reached, or go back."""
    _solve(fit.posterior, space.perturbed, space.spare)
    place(fit.posterior, space.spare, now.standing, new)
    evaluate(surrogate, fit.posterior, new, space)
    gain = new.log_ratio[0] - now.log_ratio[0]
    chance = metropolis(gain + excess)
    if excess > -1e-9:  # else it was made against the odds, and says little of the surrogate
        note(space, JUMPS, chance)
    accepted = rng.random() < chance
    if accepted:
        copy(new, now)
    for term in range(len(state.on)):
        if state.on[term] != space.model[term]:
            if credited:
                space.chances[term] += chance if state.on[term] else -chance
            if accepted:
                space.model[term] = state.on[term]
            else:
                toggle(state, term)
                if state.on[term]:
                    include(fit, state.starts[term], state.starts[term + 1])
                else:
                    exclude(fit, state.starts[term], state.starts[term + 1])


@inner
def _solve(factor: Factor, scores: FloatArray, solution: FloatArray) -> None:
    for i in range(factor.size[0]):
        solution[i] = scores[factor.order[i]]
    solve_lower(factor, solution)
    solve_upper(factor, solution)

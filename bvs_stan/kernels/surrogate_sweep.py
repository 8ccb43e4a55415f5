"""Sweeps that move under a fixed Gaussian surrogate of the likelihood, corrected by Metropolis.

Under the surrogate, with precision A and scores s, the slab parts b of any model solve that
model's block of A b = s + noise, where the noise is normal with covariance A. A jump between
models keeps the noise. The linear predictor then moves only along the terms that flip, so little
of the surrogate's error comes into the correction. Hamiltonian Monte Carlo moves b in a model.
"""

import numpy as np
from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.auxiliaries import Candidates, move_auxiliaries
from bvs_stan.kernels.cholesky import Factor, add_multiple, dot, solve_lower, solve_upper
from bvs_stan.kernels.compiled import entry, inlined, inner
from bvs_stan.kernels.hamiltonian import hamiltonian_move
from bvs_stan.kernels.indicators import Indicators, toggle
from bvs_stan.kernels.moves import Plan, Regression, exclude, factorise, include, move
from bvs_stan.kernels.record import Record, keep
from bvs_stan.kernels.surrogate_state import (
    JUMPS,
    LONG_SHOTS,
    Point,
    Space,
    Surrogate,
    metropolis,
    place,
    weigh,
)


@entry
def run_corrected(
    rng: Generator,
    surrogate: Surrogate,
    fit: Regression,
    state: Indicators,
    plan: Plan,
    angle: float,
    now: Point,
    new: Point,
    space: Space,
    record: Record,
    candidates: Candidates | None,
) -> None:
    """Advance one chain by a sweep for each of the record's slots."""
    factorise(fit, state)
    stale = True
    for slot in record.slots:
        if stale:
            for i in range(fit.posterior.size[0]):
                space.spare[i] = now.slab[fit.posterior.order[i]]
            place(surrogate, fit.posterior, now.standing, now, space)
            if candidates is not None:
                rows = surrogate.rows
                move_auxiliaries(rng, candidates, rows, rows.curves.scale, space.eta, now.values)
                for i in range(len(now.slab), len(now.values)):
                    new.values[i] = now.values[i]
            weigh(surrogate, now, space.eta)
            stale = candidates is not None
        step, spent = np.int64(0), True
        while step < len(plan.free) + len(plan.sets):
            if spent:
                _perturb(rng, surrogate, fit, now, space)
            step, count, excess = move(rng, fit, state, plan, step, space.terms, space.chances)
            if count:
                change = _jump(rng, surrogate, fit, state, now, new, space, count, excess)
                term, single = space.terms[0], step <= len(plan.free)
                space.chances[term] += single * change / plan.tries[term]
                # With the same noise, a term's next try would repeat this one.
                spent = plan.tries[term] > 1
        factorise(fit, state)  # so that rounding does not build up
        if angle:
            hamiltonian_move(rng, surrogate, fit.posterior, angle, now, new, space)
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


@inlined
def _jump(
    rng: Generator,
    surrogate: Surrogate,
    fit: Regression,
    state: Indicators,
    now: Point,
    new: Point,
    space: Space,
    count: int,
    excess: float,
) -> float:
    """Accept the flips of `count` terms, or undo them. Returns the first one's expected change."""
    _solve(fit.posterior, space.perturbed, space.spare)
    place(surrogate, fit.posterior, now.standing, new, space)
    weigh(surrogate, new, space.eta)
    kind = JUMPS if excess > -1e-9 else LONG_SHOTS
    chance, accepted = metropolis(rng, now, new, excess, space.accepted[kind])
    change = chance if state.on[space.terms[0]] else -chance
    if accepted:
        return change
    for i in range(count):
        term = space.terms[i]
        toggle(state, term)
        if state.on[term]:
            include(fit, state.starts[term], state.starts[term + 1])
        else:
            exclude(fit, state.starts[term], state.starts[term + 1])
    return change


@inner
def _solve(factor: Factor, scores: FloatArray, solution: FloatArray) -> None:
    for i in range(factor.size[0]):
        solution[i] = scores[factor.order[i]]
    solve_lower(factor, solution)
    solve_upper(factor, solution)

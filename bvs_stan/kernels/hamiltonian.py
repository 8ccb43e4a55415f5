"""Hamiltonian Monte Carlo within a model, where the surrogate is standard normal."""

import math

from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.cholesky import Factor, add_multiple, dot, solve_lower, solve_upper
from bvs_stan.kernels.compiled import inner
from bvs_stan.kernels.likelihood import project
from bvs_stan.kernels.slice_sampling import interpolate
from bvs_stan.kernels.surrogate_state import (
    TRAJECTORIES,
    Point,
    Space,
    Surrogate,
    copy,
    evaluate,
    list_used,
    metropolis,
    note,
    place,
)

QUARTER_TURN = math.pi / 2
# A trajectory lasts a quarter turn, doubled up to this many times with a chance of a half each.
# Long ones cross the flat side of a coefficient that nearly separates the response.
MOST_DOUBLINGS = 3


@inner
def hamiltonian_move(
    rng: Generator,
    surrogate: Surrogate,
    factor: Factor,
    angle: float,
    now: Point,
    new: Point,
    space: Space,
) -> None:
    """One trajectory, in steps of up to this angle, which is accepted or not.

    The leapfrog's drift and kick are so sized that it is exact for the surrogate, and also along
    any direction in which the posterior is flat.
    """
    size, position, momentum = factor.size[0], space.position, space.momentum
    count, duration = size + len(now.standing), QUARTER_TURN
    for _ in range(MOST_DOUBLINGS):
        if rng.random() < 0.5:
            break
        duration *= 2
    angle *= 1 - rng.random() / 2
    steps = max(1, int(duration / angle + rng.random()))
    _whiten(factor, now, position)
    for i in range(count):
        momentum[i] = rng.standard_normal()
    gain = (dot(position, position, count) + dot(momentum, momentum, count)) / 2
    copy(now, new)
    for step in range(steps + 1):
        _kick(surrogate, factor, new, space, math.tan(angle / 2) * (2 if 0 < step < steps else 1))
        if step < steps:
            add_multiple(position, math.sin(angle), momentum[:count])
            for i in range(size):
                space.spare[i] = factor.solved[i] + position[i]
            solve_upper(factor, space.spare)
            place(factor, space.spare, position[size:], new)
            evaluate(surrogate, factor, new, space)
    gain -= (dot(position, position, count) + dot(momentum, momentum, count)) / 2
    chance = metropolis(gain + new.log_ratio[0] - now.log_ratio[0])
    note(space, TRAJECTORIES, chance)
    if rng.random() < chance:
        copy(new, now)


@inner
def _whiten(factor: Factor, point: Point, position: FloatArray) -> None:
    size = factor.size[0]
    for i in range(size):
        position[i] = -factor.solved[i]
        add_multiple(position, point.slab[factor.order[i]], factor.lower[i, : i + 1])
    for i in range(len(point.standing)):
        position[size + i] = point.standing[i]


@inner
def _kick(surrogate: Surrogate, factor: Factor, point: Point, space: Space, time: float) -> None:
    size, gradient, force = factor.size[0], space.gradient, space.spare
    project(
        surrogate.rows, point.slopes, space.used[: list_used(surrogate, factor, space)], gradient
    )
    if len(surrogate.shift_prior.points):
        gradient[-1] += interpolate(surrogate.shift_prior, point.values[len(point.slab)])[1]
    for i in range(len(point.standing)):
        force[size + i] = dot(surrogate.spread[i], gradient, len(gradient))
    for i in range(len(point.standing)):
        add_multiple(gradient, -force[size + i], surrogate.pull[i])
    for i in range(size):
        force[i] = gradient[factor.order[i]]
    solve_lower(factor, force)
    for i in range(size + len(point.standing)):
        space.momentum[i] += time * (force[i] - space.position[i])

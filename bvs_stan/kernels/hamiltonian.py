"""Hamiltonian Monte Carlo within a model, where the surrogate is standard normal."""

import math

from numpy.random import Generator

from bvs_stan.kernels.cholesky import Factor, add_multiple, dot, solve_lower, solve_upper
from bvs_stan.kernels.compiled import inlined, inner
from bvs_stan.kernels.likelihood import differentiate, project
from bvs_stan.kernels.slice_sampling import interpolate
from bvs_stan.kernels.surrogate_state import (
    TRAJECTORIES,
    Point,
    Space,
    Surrogate,
    metropolis,
    place,
    weigh,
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
    for i in range(size):
        position[i] = -factor.solved[i]
        add_multiple(position, now.slab[factor.order[i]], factor.lower[i, : i + 1])
    for i in range(size, count):
        position[i] = now.standing[i - size]
    for i in range(count):
        momentum[i] = rng.standard_normal()
    gain = (dot(position, position, count) + dot(momentum, momentum, count)) / 2
    for step in range(steps + 1):
        if step:
            add_multiple(position, math.sin(angle), momentum[:count])
        _kick(surrogate, factor, new, space, math.tan(angle / 2) * (2 if 0 < step < steps else 1))
    gain -= (dot(position, position, count) + dot(momentum, momentum, count)) / 2
    weigh(surrogate, new, space.eta)
    metropolis(rng, now, new, gain, space.accepted[TRAJECTORIES])


@inlined
def _kick(surrogate: Surrogate, factor: Factor, point: Point, space: Space, time: float) -> None:
    """Put the point at `space.position`, and let the force there act on the momentum."""
    size, gradient, force = factor.size[0], space.gradient, space.spare
    for i in range(size):
        space.spare[i] = factor.solved[i] + space.position[i]
    solve_upper(factor, space.spare)
    count = place(surrogate, factor, space.position[size:], point, space)
    differentiate(surrogate.rows, space.eta, space.slopes)
    project(surrogate.design, space.slopes, space.used[:count], gradient)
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

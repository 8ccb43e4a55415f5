"""The modes of the scales of a model with group terms.

A predictor can have one slope within the groups and another between them. With a small group SD the
fit follows the slope between them. With a large one it follows the slope within, and the effects
make up the difference. Each can be a mode that no chain would leave, so both are sought.
Under heavy tails, so is a mode that leaves many rows out as outliers.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.groups import spans
from bvs_stan.programs.bulk import closer_fit, logs_of_the_bulk
from bvs_stan.programs.exact_rows import refuse_exact_rows
from bvs_stan.programs.groups.pilot import Arrangement, Pilot
from bvs_stan.programs.groups.scales import Scales, fitted_settings, plain_settings, settled
from bvs_stan.programs.modes import APART, SMALLEST_SHARE, leading_modes

_MOST_ROUNDS = 6
# How many of its posterior SDs a likely draw of a scale is from the centre, at most.
_LIKELY = 2.0
# Group SDs this many times smaller or larger than usual pool the groups fully, or not at all.
_EXTREME = 20.0
# Two modes need those two fits to differ by a chi-squared of 4 for each level, if sigma is known.
# One that has grown to absorb the conflict hides much of it.
_LEAST_CONFLICT = 0.25
# SDs or sigmas within this ratio are of one mode, which each search finds only roughly. A later
# search replaces it only with far more mass.
_LEAST_RATIO = 2.5
# Rows that are fitted exactly are sought in a model matrix of up to so many values.
_MOST_EXAMINED = 10**6


class Mode(NamedTuple):
    """The pilot's scales, point and spread, and the settings of the scales' whitening."""

    blocks: Blocks
    point: FloatArray
    spread: FloatArray | None
    settings: FloatArray


def find_modes(arrangement: Arrangement, density_at: Callable[[Pilot], Density]) -> list[Mode]:
    """The mode with the most mass, and after it any rivals."""
    scales = Scales(arrangement.model)
    usual = _fresh(arrangement, scales.start)
    only = density_at(usual) if _is_exact(arrangement) else None
    climb = partial(_climb, density_at=lambda pilot: only or density_at(pilot))
    peaks = [climb(usual)]
    telling = np.r_[: int(arrangement.model.family.has_sigma), scales.sds]

    def distance(one: Mode, other: Mode) -> float:
        (place, width), (rival, its_width) = (m.settings[telling, :2].T for m in (one, other))
        gap = np.abs(place - rival)
        return float(np.max((gap > np.log(_LEAST_RATIO)) * 2 * gap / (width + its_width)))

    first = peaks[0][0]
    for start in (*_pooled_and_apart(arrangement, first), *_in_the_bulk(arrangement, first)):
        peak = climb(start)
        alike = [mass for known, mass in peaks if distance(peak[0], known) <= APART]
        if all(mass < peak[1] + np.log(SMALLEST_SHARE) for mass in alike):
            peaks.append(peak)
    return leading_modes(peaks, distance)


def _is_exact(arrangement: Arrangement) -> bool:
    """Whether no pilot could change Stan's density, as in a Gaussian model that it follows."""
    return arrangement.follows and arrangement.model.family.linear


def _fresh(arrangement: Arrangement, free: FloatArray) -> Pilot:
    return Pilot.at_start(arrangement, Scales(arrangement.model).blocks(free[None]))


def _in_the_bulk(arrangement: Arrangement, first: Mode) -> Iterator[Pilot]:
    """With a small sigma and the heaviest tails: from that mode, and from any closer fit."""
    family, rows, scales = arrangement.model.family, arrangement.rows, Scales(arrangement.model)
    if not family.has_outliers or not len(rows.y):
        return
    pilot, free = Pilot(arrangement, *first[:-1]), first.settings[:, 0].copy()
    response = rows.y - rows.offset
    residuals = response - rows.x @ pilot.theta - arrangement.z @ pilot.effects
    starts = [(pilot.point, residuals / 2)]
    # That mode's effects may be real, or may only follow the far rows.
    for effects in (pilot.effects, 0 * pilot.effects):
        rest = response - arrangement.z @ effects
        if (theta := closer_fit(rows.x, rest, rows.weights, residuals)) is not None:
            starts.append((np.append(theta, effects), rest - rows.x @ theta))
    for point, left in starts:
        free[: scales.sds.start] = logs_of_the_bulk(left, rows.weights, scales.sds.start)
        yield Pilot(arrangement, first.blocks, point, first.spread).moved(scales.blocks(free[None]))


def _pooled_and_apart(arrangement: Arrangement, first: Mode) -> Iterator[Pilot]:
    """Small group SDs and large ones, unless those give about the same coefficients.

    A slope with a large SD is so free that it agrees with anything, so that is then no guide.
    """
    scales, groups = Scales(arrangement.model), arrangement.rows.groups
    sds, found = scales.sds, first.settings[:, 0]
    loose = np.append(found[: sds.start], scales.loosened(_EXTREME)[sds.start :])
    small, large = loose.copy(), loose.copy()
    small[sds] -= np.log(_EXTREME)
    large[sds] += np.log(_EXTREME)
    pooled, within = (
        Pilot(arrangement, scales.blocks(free[None]), first.point, first.spread)
        for free in (small, large)
    )
    point = first.point + within.step().move
    gap = (first.point + pooled.step().move - point)[: len(within.theta)]
    agree = within.squared_distance(gap) < _LEAST_CONFLICT * min(one.count for one in groups)
    if agree and all(label == "1" for label, _ in scales.covariances.columns):
        return
    yield _fresh(arrangement, small)
    levels = [one.count for one in groups for _ in range(one.width)]
    effects = point[len(gap) :]
    sizes = np.sqrt([np.mean(effects[at] ** 2) for at in spans(levels)])
    large[sds] = np.log(np.maximum(sizes, np.exp(found[sds])))
    if (large - found)[sds].max() > np.log(_LEAST_RATIO):
        yield _fresh(arrangement, large)


def _climb(pilot: Pilot, density_at: Callable[[Pilot], Density]) -> tuple[Mode, float]:
    """Alternate between the pilot given the scales, and the scales' density. With the log mass."""
    arrangement, model = pilot.arrangement, pilot.arrangement.model
    scales = Scales(model)
    settings = plain_settings(scales.free(pilot.blocks)[0])
    for _ in range(_MOST_ROUNDS):
        log_density = _of_scales(density_at(pilot), len(settings))
        before, settings = settings, fitted_settings(log_density, settings, scales.sds)
        pilot = pilot.moved(scales.blocks(settings[None, :, 0]))
        _refuse_exact_rows(pilot)
        # If the coordinates follow the scales, any likely draw of those is as good a pilot as
        # another.
        likely = (np.abs(before[:, 0] - settings[:, 0]) < _LIKELY * settings[:, 1]).all()
        if _is_exact(arrangement) or (arrangement.follows and likely) or settled(before, settings):
            break
    log_mass = log_density(settings[None, :, 0])[0] + np.log(settings[:, 1]).sum()
    return Mode(pilot.blocks, pilot.point, pilot.spread, settings), float(log_mass)


def _refuse_exact_rows(pilot: Pilot) -> None:
    """With the effects as coefficients, before sigma falls so far that no pilot can be fitted."""
    model, rows = pilot.arrangement.model, pilot.arrangement.rows
    if not model.family.log_concave and 0 < len(rows.y) * len(pilot.point) <= _MOST_EXAMINED:
        x = np.hstack([rows.x, pilot.arrangement.z.toarray()])
        refuse_exact_rows(model.log_scale, replace(rows, x=x, groups=()), pilot.point)


def _of_scales(density: Density, count: int) -> Callable[[FloatArray], FloatArray]:
    """Stan's density, averaged over two opposite points at which the rest of z is 1 or -1.

    At z = 0 it would miss whatever of the others' spread the coordinates do not follow, and
    understate the SDs as maximum likelihood does.
    """
    # Any fixed signs will do, and the whitening must depend on the model alone.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], density.dimension - count)

    def log_density(free: FloatArray) -> FloatArray:
        rest = np.tile(signs, (len(free), 1))
        one, other = (density.log_density(np.hstack([free, side])) for side in (rest, -rest))
        return (one + other) / 2

    return log_density

"""Better normal approximations for models whose posterior is skewed, as near separation.

Laplace's normal sits at the mode, which is then far from the mean. This one maximises a lower
bound on the evidence, in which each row's log likelihood is averaged over the normal's spread.

References
----------
Opper and Archambeau (2009), Neural Computation 21, 786-792.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import NORMAL_CHANCES, NORMAL_NODES, BoolArray, FloatArray, IntArray
from bvs_stan.selection.laplace import Normals
from bvs_stan.selection.model_stacks import covariance_roots, half_log_det, predictors, quadratic
from bvs_stan.selection.problem import Problem

_MOST_STEPS, _LEAST_GAIN = 12, 0.01
# A bound that ends this far below Laplace's estimate is of no better a normal.
_FAILED = 3.0
# A row whose exponential explodes counts for at most this many times the present precision.
_MOST_PULL = 1e6


class _Fit(NamedTuple):
    """By model: a normal, its bound, and the bound's gradient and fixed point of the precision."""

    mean: FloatArray
    precision: FloatArray
    root: FloatArray
    bound: FloatArray
    gradient: FloatArray
    wanted: FloatArray


@np.errstate(all="ignore")  # a step that overflows is refused
def refined(problem: Problem, normals: Normals, chosen: BoolArray) -> Normals:
    """With the chosen models' coefficients refitted, given their auxiliaries.

    No model's mass falls, because a model that is proposed too often does no harm.
    """
    places, size = np.flatnonzero(chosen), normals.batch.columns.shape[1]
    if not (len(places) and size):
        return normals
    first = normals.root[places, :size, :size]
    at = _fit(
        problem, normals, places, normals.mode[places, :size], np.linalg.inv(first @ first.mT)
    )
    rates, going = np.ones(len(places)), np.arange(len(places))
    for _ in range(_MOST_STEPS):
        going = going[np.isfinite(at.wanted[going]).all(axis=(1, 2))]
        if not len(going):
            break
        now, rate = _Fit(*(values[going] for values in at)), rates[going, None, None]
        precision = now.precision + rate * (now.wanted - now.precision)
        mean = now.mean + (rate * np.linalg.solve(precision, now.gradient[..., None]))[..., 0]
        new = _fit(problem, normals, places[going], mean, precision)
        better = (gain := new.bound - now.bound) > 0
        for values, latest in zip(at, new, strict=True):
            values[going[better]] = latest[better]
        rates[going[~better]] /= 2
        going = going[~(np.abs(gain) < _LEAST_GAIN)]
    laplace = normals.log_joint[places] + half_log_det(first)
    kept = at.bound > laplace - _FAILED
    mode, root, log_joint = normals.mode.copy(), normals.root.copy(), normals.log_joint.copy()
    mode[places[kept], :size], root[places[kept], :size, :size] = at.mean[kept], at.root[kept]
    log_joint[places[kept]] = (np.maximum(at.bound, laplace) - half_log_det(at.root))[kept]
    return replace(normals, mode=mode, root=root, log_joint=log_joint)


def _fit(
    problem: Problem, normals: Normals, places: IntArray, mean: FloatArray, precision: FloatArray
) -> _Fit:
    columns, prior = problem.columns[normals.batch.columns[places]], normals.batch.precision[places]
    logs, root = normals.mode[places, mean.shape[1] :], covariance_roots(precision)
    centre = predictors(problem, columns, mean)
    sd = np.sqrt(np.square(root.mT @ columns).sum(axis=1))
    bound = (mean.shape[1] - quadratic(prior, mean) - (prior @ root * root).sum(axis=(1, 2))) / 2
    score, tilt = np.zeros((2, *centre.shape))
    for node, chance in zip(NORMAL_NODES, NORMAL_CHANCES, strict=True):
        eta = centre + node * sd
        own = chance * problem.derivatives(eta, logs)[0]
        score, tilt = score + own, tilt + node * own
        bound += chance * problem.log_joint(eta, logs)
    # By Stein's lemma, which finds the mean curvature even where the nodes straddle its peak.
    weight = np.maximum(-tilt, 0) / np.maximum(sd, 1e-100)
    score, weight = (one / np.maximum(weight * sd**2 / _MOST_PULL, 1) for one in (score, weight))
    gradient = (columns @ score[..., None] - prior @ mean[..., None])[..., 0]
    wanted = (columns * weight[:, None]) @ columns.mT + prior
    return _Fit(mean, precision, root, bound + half_log_det(root), gradient, wanted)

"""Chains that sit in models far less probable than another chain's.

A flip holds sigma where it is, so no move may join a model that leaves much unexplained to one that
leaves little. Their evidence, with sigma integrated out, can still be compared.
"""

from dataclasses import replace

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.selection.importance import mixture_of
from bvs_stan.selection.model_stacks import sizes
from bvs_stan.selection.problem import Problem

# In log odds. It is wide, as they are judged from a few sweeps and by Laplace's approximation.
HOPELESS = 15.0
LEAST_CHANCE = 1e-3
# Larger models take too long to weigh. Under a spike, every model has all the columns.
MOST_COLUMNS = 1000


def stragglers(problem: Problem, models: BoolArray, pip: FloatArray) -> tuple[int, IntArray]:
    """From each chain's model and inclusion: the chain that leads, and those hopelessly behind."""
    # Under heavy tails a model has several modes, of which only one would be weighed.
    if not problem.family.log_concave or sizes(problem, models).max() > MOST_COLUMNS:
        return 0, np.zeros(0, dtype=np.int64)
    masses = masses_around(problem, models, pip)
    return int(masses.argmax()), np.flatnonzero(masses < masses.max() - HOPELESS)


def masses_around(problem: Problem, models: BoolArray, pip: FloatArray) -> FloatArray:
    """The log probability of each model's neighbourhood: its own, over its share by `pip`."""
    shares = np.log(np.where(models, pip, 1 - pip).clip(LEAST_CHANCE, 1)).sum(axis=1)
    return mixture_of(_with_normal_intercept(problem), models, False).log_joint - shares


def _with_normal_intercept(problem: Problem) -> Problem:
    """Only such models can be weighed, and the intercept's prior is much the same to them all."""
    if not problem.shift:
        return problem
    return replace(
        problem,
        columns=np.vstack([problem.ones, problem.columns]),
        ridge=np.append(1 / (problem.shift.centre**2 + problem.shift.scale**2), problem.ridge),
        starts=problem.starts + 1,
        shift=None,
    )

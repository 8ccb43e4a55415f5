"""Models whose mode lies against a wall, which one wild value of a predictor can make.

A row without events forbids one direction, and says nothing of the other. At the wall it gives
Laplace's normal a curvature that is gone a step away. That normal is then far too narrow, and as
it understates the model's mass too, no importance weight shows the fault.
"""

from dataclasses import replace

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.selection.laplace import Normals
from bvs_stan.selection.model_stacks import predictors
from bvs_stan.selection.problem import Problem

# A normal that is too narrow by the first factor needs refining. By the second, no normal fits, and
# it is made wide enough to hold the posterior.
SOFT_WALL, SHARP_WALL = 2.0, 3.5


def widened(problem: Problem, normals: Normals) -> tuple[Normals, FloatArray]:
    """With any sharp wall's curvature left out; and by model, how many times too narrow it was."""
    count, size = normals.batch.columns.shape
    narrowness, one_sided = np.ones(count), problem.family.open_side(problem.response) != 0
    if not (size and one_sided.any()):
        return normals, narrowness
    sd = _loadings(problem, normals, slice(None))[1] * one_sided
    if not len(places := np.flatnonzero(sd.max(axis=1) > SOFT_WALL)):
        return normals, narrowness
    normals = normals.polished(problem, places)
    (loadings, sd), mode = _loadings(problem, normals, places), normals.mode[places]
    eta = predictors(problem, problem.columns[normals.batch.columns[places]], mode[:, :size])
    sd = sd * one_sided
    fleeting = problem.derivatives(eta, mode)[1] * (sd > SOFT_WALL)
    shares, axes = np.linalg.eigh((loadings * fleeting[:, None]) @ loadings.mT)
    # The other rows' pull towards the wall bounds the width too, at about the rows' own SD.
    stretch = np.minimum(np.maximum(1 - shares, 1e-12) ** -0.5, 2 * sd.max(axis=1)[:, None])
    narrowness[places], sharp = stretch.max(axis=1), stretch > SHARP_WALL
    covariance = (axes * np.where(sharp, stretch**2, 1)[:, None]) @ axes.mT
    root, log_joint = normals.root.copy(), normals.log_joint.copy()
    upper = np.linalg.cholesky(covariance[:, ::-1, ::-1])[:, ::-1, ::-1]
    root[places, :size, :size] = root[places, :size, :size] @ upper
    log_joint[places] -= np.log(2) * sharp.sum(axis=1)  # half of such a normal is beyond the wall
    return replace(normals, root=root, log_joint=log_joint), narrowness


def _loadings(
    problem: Problem, normals: Normals, places: IntArray | slice
) -> tuple[FloatArray, FloatArray]:
    """How each row's linear predictor moves with the normal's standard coordinates, and its SD."""
    columns = problem.columns[normals.batch.columns[places]]
    loadings = normals.root[places, : columns.shape[1], : columns.shape[1]].mT @ columns
    return loadings, np.sqrt(np.einsum("mji,mji->mi", loadings, loadings))

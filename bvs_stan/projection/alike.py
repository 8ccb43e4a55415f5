"""Fitting the same columns to many draws, whose curvatures are alike.

Newton's method spends most of its time on each draw's own curvature. Here the draws share a
typical one, and each corrects it from its own gradients, as BFGS does. Arrays have the draws on
their first axis.

References
----------
Nocedal (1980), Mathematics of Computation 35, 773-782.
"""

import numpy as np

from bvs_stan.arrays import BLOCK_VALUES, BoolArray, FloatArray, blocks
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.projection.closest import SETTLED, Objective, Solution, information_of, typical

# A draw that needs more steps than this is left to Newton's method.
MOST_STEPS = 8
# These steps are less sure than Newton's, so the last must be shorter to leave as small an error.
_SETTLED = SETTLED / 30
# Nor may it move any row's linear predictor by more than this, as it can that of a saturated row.
_LONGEST_SHIFT = 0.03


def fit_alike(
    objective: Objective,
    x: FloatArray,
    targets: FloatArray,
    aux: Blocks,
    starts: FloatArray,
    usual: Solution,
) -> FloatArray:
    """Each draw's coefficients, given the `usual` fit, which is that to a typical draw."""
    points, settled = _approach(objective, x, targets, aux, starts, usual.information[0])
    if len(rest := np.flatnonzero(~settled)):
        targets, aux = targets[rest], some_draws(aux, rest)
        offers = np.stack(np.broadcast_arrays(points[rest], starts[rest], usual.coefficients))
        with np.errstate(all="ignore"):
            heights = [objective.heights(targets, objective.eta(x, one), aux) for one in offers]
        best = np.where(np.isfinite(heights), heights, -np.inf).argmax(axis=0)
        starts = offers[best, np.arange(len(rest))]
        points[rest] = objective.maximise(x, targets, aux, starts, _SETTLED).coefficients
    return points


@np.errstate(all="ignore")  # a draw whose steps overflow is never settled
def _approach(
    objective: Objective,
    x: FloatArray,
    targets: FloatArray,
    aux: Blocks,
    starts: FloatArray,
    information: FloatArray,
) -> tuple[FloatArray, BoolArray]:
    """Where the steps lead, and whether that is the maximum."""
    family, weights = objective.family, objective.weights
    points, settled = starts.copy(), np.zeros(len(starts), bool)
    inverse, widest = np.linalg.inv([information, _least_information(objective, x, starts, aux)])
    moves, gradients = np.zeros((2, MOST_STEPS, *starts.shape))
    for step in range(MOST_STEPS):
        which = np.flatnonzero(~settled)
        for part in blocks(len(which), len(x), 2 * BLOCK_VALUES):
            own = which[part]
            eta = objective.eta(x, points[own])
            gradients[step, own] = (
                family.score(targets[own], weights, eta, some_draws(aux, own)) @ x
            )
        move = _move(inverse, moves[:step, which], gradients[: step + 1, which])
        moves[step, which], gradient = move, gradients[step, which]
        points[which] += move
        short = np.abs(np.vecdot(move, gradient)) <= _SETTLED
        short &= np.vecdot(gradient @ widest, gradient) <= SETTLED
        settled[which[short]] = np.abs(move[short] @ x.T).max(axis=1) <= _LONGEST_SHIFT
        if settled.all():
            break
    return points, settled


def _least_information(
    objective: Objective, x: FloatArray, points: FloatArray, aux: Blocks
) -> FloatArray:
    """That of each row where it is flattest, among these points.

    A wild row can be steep in the typical draw and saturated in others, whose steps it would then
    keep short, however far off their maxima were.
    """
    family, eta = objective.family, objective.eta(x, points)
    ends = np.stack([eta.min(axis=0), eta.max(axis=0)])
    _, bends = family.score_and_curvature(family.mean(ends), objective.weights, ends, typical(aux))
    return information_of(x, bends.min(axis=0, keepdims=True))[0]


def _move(inverse: FloatArray, moves: FloatArray, gradients: FloatArray) -> FloatArray:
    """The step from each draw's last gradient. The `moves` led from each gradient to the next."""
    falls = gradients[:-1] - gradients[1:]
    shares = moves / np.vecdot(moves, falls)[..., None]
    move, parts = gradients[-1], np.empty((*moves.shape[:2], 1))
    for step in reversed(range(len(moves))):
        parts[step] = np.vecdot(shares[step], move)[:, None]
        move = move - parts[step] * falls[step]
    move = move @ inverse
    for step in range(len(moves)):
        move += parts[step] * moves[step] - np.vecdot(falls[step], move)[:, None] * shares[step]
    return move

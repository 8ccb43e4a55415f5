"""Normal approximations to the posteriors of models that are not Gaussian."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.newton import LONGEST_STEP, cautious_step, differences, maximise_many
from bvs_stan.programs.modes import APART
from bvs_stan.selection.model_stacks import (
    Batch,
    batches,
    covariance_roots,
    half_log_det,
    predictors,
    quadratic,
)
from bvs_stan.selection.outliers import FullFit
from bvs_stan.selection.problem import Problem

# A step is too short to take if its squared length, in posterior SDs, is under this.
SETTLED, POLISHED = 1e-2, 1e-11
MOST_ALTERNATIONS = 20
# However flat the posterior is at its mode, an auxiliary's log is given no larger SD than this.
WIDEST_SD = 3.0


@dataclass(frozen=True)
class Normals:
    """A batch of models' modes, and triangular roots R of their covariances R R'.

    The coefficients come first and then the auxiliaries' logs, which are taken to be independent of
    them. `log_joint` is the height of the mode, less the constant of the coefficients' prior.
    `rival` is the mass of the best other mode that was found, over that of this one.
    """

    batch: Batch
    mode: FloatArray
    root: FloatArray
    log_joint: FloatArray
    rival: FloatArray

    @classmethod
    def of(cls, problem: Problem, batch: Batch) -> Self:
        """Under heavy tails a small model can do better by leaving many rows out as outliers."""
        best = cls._climbed(problem, batch, problem.first_fit)
        if problem.basin or not (problem.full_fits and problem.family.has_outliers):
            return best
        for start in problem.bulk_fits:
            other = cls._climbed(problem, batch, start)
            gaps = np.linalg.solve(best.root, (other.mode - best.mode)[..., None])
            gain = other.log_mass - best.log_mass
            apart = np.linalg.norm(gaps, axis=(1, 2)) > APART
            better = apart & (gain > 0)
            for name in ("mode", "root", "log_joint"):
                getattr(best, name)[better] = getattr(other, name)[better]
            best.rival[:] = np.maximum(best.rival * ~better, apart * np.exp(-np.abs(gain)))
        return best

    @property
    def log_mass(self) -> FloatArray:
        """Less the same constant, and that of a normal."""
        return self.log_joint + half_log_det(self.root)

    def polished(self, problem: Problem, places: IntArray) -> Self:
        """With these models' coefficients at their very mode.

        While a wild row is being fitted, its curvature makes every step look short.
        """
        size = self.batch.columns.shape[1]
        columns, precision = (
            problem.columns[self.batch.columns[places]],
            self.batch.precision[places],
        )
        mode, root, log_joint = self.mode.copy(), self.root.copy(), self.log_joint.copy()
        mode[places, :size], log_joint[places], hessian = _fit_coefficients(
            problem, columns, precision, mode[places, :size], mode[places, size:], POLISHED
        )
        root[places, :size, :size] = covariance_roots(hessian)
        return replace(self, mode=mode, root=root, log_joint=log_joint)

    @classmethod
    def _climbed(cls, problem: Problem, batch: Batch, start: FullFit | None) -> Self:
        """Fit the coefficients and the auxiliaries in turn."""
        columns, (count, size) = problem.columns[batch.columns], batch.columns.shape
        beta, logs = _starts(problem, columns, batch.precision, start)
        root = np.zeros((count, *[size + logs.shape[1]] * 2))
        beta, height, hessian = _fit_coefficients(problem, columns, batch.precision, beta, logs)
        for _ in range(MOST_ALTERNATIONS if problem.auxiliaries else 0):
            spent = size - np.linalg.solve(hessian, batch.precision).trace(axis1=1, axis2=2)
            before, eta = logs, predictors(problem, columns, beta)
            logs, root[:, size:, size:] = fit_auxiliaries(problem, eta, logs, spent)
            if (logs == before).all():
                break
            beta, height, hessian = _fit_coefficients(problem, columns, batch.precision, beta, logs)
        root[:, :size, :size] = covariance_roots(hessian)
        return cls(batch, np.hstack([beta, logs]), root, height, np.zeros(count))


def mode_of(problem: Problem, model: BoolArray) -> FloatArray:
    """One model's mode as a parameter vector, leaving out any spike and the shift's prior."""
    (batch,) = batches(replace(problem, spike=0.0), model[None], lambda _: 1)
    shift = np.arange(len(problem.columns), len(problem.design))
    used = np.append(batch.columns, shift)
    precision = np.pad(batch.precision[0], (0, len(shift)))
    batch = Batch(batch.places, used[None], precision[None])
    mode = Normals.of(replace(problem, columns=problem.design), batch).mode[0]
    values = np.append(np.zeros(len(problem.columns) + 1), mode[len(used) :])
    values[used] = mode[: len(used)]
    return values


def fit_auxiliaries(
    problem: Problem, eta: FloatArray, logs: FloatArray, spent: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """For each row of linear predictors, the auxiliaries' logs and a root of their covariance.

    A predictor that was fitted has `spent` some degrees of freedom. Allowing for them, as REML
    does, keeps a scale from shrinking to nothing in a model that can fit most rows exactly.
    """
    family, roots = problem.family, np.empty((*logs.shape, logs.shape[1]))
    typical = np.average(eta, axis=1, weights=problem.weights)

    def heights_at(points: FloatArray, which: IntArray) -> FloatArray:
        information = family.information(typical[which], problem.aux(points))
        return problem.log_joint(eta[which], points) - spent[which] * np.log(information) / 2

    def steps_at(points: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
        slope, curve = differences(
            lambda stacks: np.array([heights_at(stack, which) for stack in stacks]), points
        )
        curve = np.nan_to_num(curve, posinf=0, neginf=0) + np.eye(logs.shape[1]) / WIDEST_SD**2
        step = cautious_step(np.nan_to_num(slope, posinf=0, neginf=0), curve, LONGEST_STEP)
        roots[which] = np.linalg.cholesky(step.details @ step.details.mT)
        return step.move, np.asarray(step.length)

    return maximise_many(heights_at, steps_at, logs, SETTLED)[0], roots


def _starts(
    problem: Problem, columns: FloatArray, precision: FloatArray, fit: FullFit | None
) -> tuple[FloatArray, FloatArray]:
    """Coefficients and logs to climb from: the nearest to this fit, if there is one."""
    count = len(columns)
    if fit is None:
        centres = [prior.centre for prior in problem.auxiliaries.values()]
        return np.zeros(columns.shape[:2]), np.tile(centres, (count, 1))
    eta, logs = fit
    weighted = columns * problem.derivatives(eta, logs)[1]
    scores = weighted @ (eta - problem.offset)[:, None]
    beta = np.linalg.solve(weighted @ columns.mT + precision, scores)[:, :, 0]
    nearest = predictors(problem, columns, beta)
    return beta, fit_auxiliaries(problem, nearest, np.tile(logs, (count, 1)), np.zeros(count))[0]


def _fit_coefficients(
    problem: Problem,
    columns: FloatArray,
    precision: FloatArray,
    beta: FloatArray,
    logs: FloatArray,
    settled: float = SETTLED,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """From `beta` on: each model's mode given its auxiliaries, the height, and the curvature."""
    hessian = np.empty_like(precision)

    def own_columns(which: IntArray) -> FloatArray:
        return columns if len(which) == len(columns) else columns[which]

    def heights_at(points: FloatArray, which: IntArray) -> FloatArray:
        eta = predictors(problem, own_columns(which), points)
        return problem.log_joint(eta, logs[which]) - quadratic(precision[which], points) / 2

    def steps_at(points: FloatArray, which: IntArray) -> tuple[FloatArray, FloatArray]:
        z = own_columns(which)
        score, weight = problem.derivatives(predictors(problem, z, points), logs[which])
        slope = z @ score[:, :, None] - precision[which] @ points[:, :, None]
        hessian[which] = (z * weight[:, None]) @ z.mT + precision[which]
        step = np.asarray(np.linalg.solve(hessian[which], slope), float)
        return step[:, :, 0], (step * slope).sum(axis=(1, 2))

    return *maximise_many(heights_at, steps_at, beta, settled), hessian

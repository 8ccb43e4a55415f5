"""Finding the maximum of a likelihood, and the curvature there."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.families import Family, LogScale, Reduced
from bvs_stan.model.observations import Observations
from bvs_stan.model.observations.separation import BOUNDED_MOVE, unbounded_step
from bvs_stan.model.priors.resolve import resolve_priors
from bvs_stan.newton import DIFFERENCE, Step, cautious_step, differences, maximise
from bvs_stan.programs.modes import find_modes

# The squared distance that may remain to the maximum, in standard errors. Differences reach less.
_SETTLED, _SETTLED_BY_DIFFERENCES = 1e-8, 1e-4
# Below this share of the largest curvature, or of the rows, a short Newton step may be rounding.
_WELL_CURVED = 1e-6
# With auxiliaries the likelihood need not be concave, so a step is at most this many SDs.
_LONGEST_STEP = 3.0
# An auxiliary has no maximum if its log can move this far at less than this cost.
_FAR, _NO_COST = 5.0, 1e-3


@dataclass(frozen=True, eq=False)
class Maximum:
    """`root @ root.T` is the covariance of `theta`, with a Gaussian's sigma at 1.

    `errors` lacks any auxiliary that ran to the end of its range. `rules_out_separation` is the
    test of `separating_columns`, made where it costs nothing more.
    """

    theta: FloatArray
    root: FloatArray
    auxiliary: dict[str, float]
    errors: dict[str, float]
    rules_out_separation: bool
    has_rival: bool = False


def find_maximum(observations: Observations, back: FloatArray) -> Maximum | None:
    """None if there is none to find. `back` gives `theta` from orthonormal columns' coefficients.

    On those columns, neither units nor collinearity cost digits.
    """
    family, data = observations.family, observations.reduced
    if family.auxiliaries and not family.linear:
        return _with_auxiliaries(observations)
    data = replace(data, x=data.x @ back)

    def height(point: FloatArray) -> float:
        eta = data.offset + data.x @ point
        return float(family.log_kernel(data.y, data.weights, eta, family.nominal).sum())

    step_at = partial(_step, family, data)
    top = maximise(height, step_at, np.zeros(len(back)), _SETTLED)
    point = top.point + top.step.move
    last = step_at(point)
    if not (family.linear or last.length < _SETTLED):
        return None
    point, root = point + last.move, last.details
    still = np.abs(data.x @ last.move).max() < BOUNDED_MOVE
    bends = np.linalg.norm(root, axis=0) ** -2
    curved = bends.min() > _WELL_CURVED * max(bends.max(), data.weights.sum())
    sure = family.linear or bool(still and curved)
    if family.has_events and family.link != "logit":
        # As in R's glm, the errors are those of the expected information.
        root = step_at(point, expected=True).details
    return Maximum(back @ point, back @ root, {}, {}, sure)


def _step(family: Family, data: Reduced, point: FloatArray, expected: bool = False) -> Step:
    eta = data.offset + data.x @ point
    y = family.mean(eta) if expected else data.y
    return unbounded_step(data.x, *family.score_and_curvature(y, data.weights, eta, family.nominal))


@np.errstate(over="ignore", invalid="ignore")  # an auxiliary with no maximum runs off
def _with_auxiliaries(observations: Observations) -> Maximum | None:
    """From the highest posterior mode under the default priors, in that mode's whitening."""
    model = Model(*resolve_priors(observations))
    (mode, *rivals), scale = find_modes(model), model.log_scale
    width, likelihood = len(mode.mode), _Likelihood(observations.reduced, scale)
    point = np.append(mode.mode, mode.auxiliaries.mode)
    basis = block_diag(mode.basis.vectors, mode.auxiliaries.root)
    if model.design.intercept:  # The default priors may have centred the predictors elsewhere.
        shift = observations.centre - model.observations.centre
        point[0] += shift @ point[1:width]
        basis[0] += shift @ basis[1:width]
    free = np.ones(len(point), bool)
    while True:
        step_at = partial(likelihood.step, basis=(basis * free[:, None])[:, free])
        point, _, last = maximise(likelihood.height, step_at, point, _SETTLED)
        if not (drift := likelihood.drift(point) * free).any():
            break
        point, free = point + drift, free & (drift == 0)
    if last.length > _SETTLED_BY_DIFFERENCES or (model.family.has_sigma and not free[width]):
        return None
    theta, logs = np.split(point + last.move, [width])
    values = {name: value.item() for name, value in scale.blocks(logs).items()}
    errors = np.exp(logs) * np.linalg.norm(last.details[width:], axis=1)
    known = {name: float(error) for name, error in zip(values, errors, strict=True) if error}
    root = last.details[:width]
    return Maximum(theta, root, values, known, rules_out_separation=False, has_rival=bool(rivals))


@dataclass(frozen=True, eq=False)
class _Likelihood:
    """A point is the coefficients, and then the auxiliaries' logs."""

    data: Reduced
    scale: LogScale

    def height(self, point: FloatArray) -> float:
        theta, logs = np.split(point, [self.data.x.shape[1]])
        return float(self.scale.log_lik(self.data, theta, logs[None])[0])

    def step(self, point: FloatArray, basis: FloatArray) -> Step:
        """Within the span of `basis`, by the observed information. Its details are a root."""
        data, x = self.data, self.data.x
        theta, logs = np.split(point, [x.shape[1]])
        eta = data.offset + x @ theta

        def score(eta: FloatArray, logs: FloatArray) -> FloatArray:
            return self.scale.family.score(data.y, data.weights, eta, self.scale.blocks(logs))

        # A family's own curvature may be a stand-in, so the true one is taken by differences.
        above, below = (eta + side * 1e-4 * self.scale.noise(logs) for side in (1, -1))
        weight = (score(below, logs) - score(above, logs)) / (above - below)
        shifts = DIFFERENCE * np.eye(len(logs))
        mixed = np.array([score(eta, logs - by) - score(eta, logs + by) for by in shifts])
        slopes, bends = differences(partial(self.scale.log_lik, data, theta), logs)
        of_theta, of_logs = x @ basis[: len(theta)], basis[len(theta) :]
        across = of_logs.T @ (mixed @ of_theta) / (2 * DIFFERENCE)
        curvature = (of_theta.T * weight) @ of_theta + of_logs.T @ bends @ of_logs
        gradient = score(eta, logs) @ of_theta + slopes @ of_logs
        move, length, root = cautious_step(gradient, curvature + across + across.T, _LONGEST_STEP)
        return Step(basis @ move, length, basis @ root)

    def drift(self, point: FloatArray) -> FloatArray:
        """A long move of each auxiliary's log that costs nothing, where there is one."""
        drift, lowest = np.zeros(len(point)), self.height(point) - _NO_COST
        for axis in np.eye(len(point))[self.data.x.shape[1] :]:
            move = max(_FAR * axis, -_FAR * axis, key=lambda move: self.height(point + move))
            drift += move * (self.height(point + move) > lowest)
        return drift

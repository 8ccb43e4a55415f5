"""The scales of the data against which a spike and a slab are measured."""

import math

import numpy as np

from bvs_stan.model.observations import Observations

FEWEST_RESIDUAL_DF = 10
MOST_FORWARD_STEPS = 200
# Where a family allows for outliers, they are pulled in to this many of the response's units.
FARTHEST = 3.0


def noise_sd(observations: Observations) -> float:
    """The noise of one observation, on the scale of the linear predictor.

    For measurements it is a residual SD: the full model's if Gaussian, unless that leaves too few
    degrees of freedom, and otherwise that after the columns that stand out.
    """
    data, family = observations.reduced, observations.family
    if family.discrete:
        return null_noise_sd(observations)
    if data.removed_rss and data.removed_rows >= min(FEWEST_RESIDUAL_DF, observations.count / 2):
        return math.sqrt(data.removed_rss / data.removed_rows)
    return _noise_after_forward_selection(observations)


def null_noise_sd(observations: Observations) -> float:
    """The same in the model without predictors, with any auxiliaries at their nominal values."""
    family, eta = observations.family, np.array([null_predictor(observations)])
    if not family.discrete:
        return observations.prior_scale[1]
    return 1 / math.sqrt(family.information(eta, family.nominal)[0])


def null_predictor(observations: Observations) -> float:
    """The linear predictor at which the expected response is the response's own mean."""
    mean = float(observations.weights @ observations.y) / observations.count
    return observations.family.predictor_of(mean)


def standard_error(observations: Observations) -> float:
    """That of a coefficient per SD, were its column unrelated to the others."""
    return noise_sd(observations) / math.sqrt(observations.count)


def _noise_after_forward_selection(observations: Observations) -> float:
    """The residual SD of the point on a forward selection's path that an extended BIC prefers.

    The response's own SD would make the default spike as wide as real effects whenever one column
    explains most of it.
    """
    n, root = observations.count, np.sqrt(observations.frequency)
    residual = observations.y - observations.offset
    if not observations.family.linear:
        origin, unit = observations.prior_scale
        residual = residual.clip(origin - FARTHEST * unit, origin + FARTHEST * unit)
    middle = np.average(residual, weights=root**2) * observations.design.intercept
    x, residual = observations.x[:] * root[:, None], (residual - middle) * root
    sizes, free = np.einsum("ij,ij->j", x, x), max(n - observations.design.intercept, n / 2)
    left, path = sizes.copy(), [float(residual @ residual)]
    basis = np.zeros((len(x), 0))
    for _ in range(min(int(n / 4), MOST_FORWARD_STEPS)):
        gain = (residual @ x) ** 2 / np.where(left > 1e-9 * sizes, left, np.inf)
        if not 0 < gain.max() < path[-1] * (1 - 1e-12):
            break
        column = x[:, gain.argmax()]
        direction = column - basis @ (column @ basis)
        direction /= np.linalg.norm(direction)
        basis, left = np.column_stack([basis, direction]), left - (direction @ x) ** 2
        residual = residual - direction * (direction @ residual)
        path.append(float(residual @ residual))
    steps = np.arange(len(path))
    best = int(np.argmin(n * np.log(path) + steps * math.log(n * x.shape[1] ** 2)))
    return math.sqrt(path[best] / (free - best))

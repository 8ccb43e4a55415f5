"""The default prior of the slopes, which is on what the model predicts.

The slopes are normal with covariance (2.5 s)² times the inverse of the columns' covariance, where s
is the linear predictor's unit. So every pattern of predictions with an SD of 1 over the rows has
the same prior, however the columns that make it are coded.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bvs_stan.arrays import FloatArray, distinct_rows, triangular_factor
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.fixed import DEFAULT_SCALE
from bvs_stan.model.priors.resolved import Correlated, Independent
from bvs_stan.model.priors.shear import Shear

# Beyond this many columns, and more than there are distinct rows, a dense prior costs too much.
MOST_DENSE_COLUMNS = 1000
# The relative errors that rounding may leave in a value of the data, and in a QR factor.
_ROUNDING, _FACTOR_ROUNDING = 1e-14, 1e-12


@dataclass(frozen=True, eq=False)
class OnPredictions(Correlated):
    """The default prior, whose SD is `scale` for each SD of a combination of the columns."""

    scale: float

    def describe(self) -> str:
        return f"default: normal, with scale {self.scale:.4g} per SD of any combination of columns"

    def table(self) -> dict[str, Any]:
        return super().table() | ({"distribution": "normal"} if len(self.mean) == 1 else {})


def default_slopes(observations: Observations) -> tuple[Correlated | Independent, FloatArray]:
    """The prior, and the predictors' values at which the intercept's default prior applies."""
    observations = observations.without_groups()
    design, unit = observations.design, observations.slope_unit
    if not design.columns:
        return Independent.of("normal", 0), observations.centre
    if _wide(observations):
        return _column_by_column(observations), observations.default_centre
    root, centre = _precision_root(observations), observations.centre
    mean: FloatArray = np.zeros(len(centre))
    if design.intercept:
        # Completing the square leaves an intercept that is independent of the slopes.
        root = triangular_factor([root])
        centre, root = centre + root[0, 1:] / root[0, 0], root[1:, 1:]
    # With the columns reversed, the factor's inverse is the covariance's lower Cholesky factor.
    lower = triangular_factor([root[:, ::-1]])[::-1, ::-1]
    lower = lower * np.sign(np.diag(lower))[:, None]
    cholesky = solve_triangular(lower, np.eye(len(lower)), lower=True, check_finite=False)
    if not design.intercept and (constant := _constant(observations, cholesky)) is not None:
        unit = observations.prior_scale[1]
        mean = observations.default_origin * constant
    return OnPredictions(mean, DEFAULT_SCALE * unit * cholesky, DEFAULT_SCALE * unit), centre


def _wide(observations: Observations) -> bool:
    """Whether the rows are too few to say how the columns vary together."""
    width, x = len(observations.labels), observations.design.x
    if width > observations.count:
        return True
    return width > MOST_DENSE_COLUMNS and width > len(distinct_rows(x)[0])


def _column_by_column(observations: Observations) -> Correlated | Independent:
    """Independent slopes per SD, with each power or product measured apart from its lower terms."""
    scale, sizes = DEFAULT_SCALE * observations.slope_unit, observations.default_spread
    shear = None
    if len(sizes) <= MOST_DENSE_COLUMNS:
        shear, sizes = Shear.of(observations)
    if shear is None:
        return Independent.of("normal", len(sizes), 0, scale / sizes)
    cholesky = triangular_factor([shear.to_raw(np.diag(scale / sizes), len(sizes))]).T
    return Correlated(np.zeros(len(sizes)), cholesky * np.sign(np.diag(cholesky)))


def _precision_root(observations: Observations) -> FloatArray:
    """A matrix R for which R'R is the precision of `theta`, at a scale of 1."""
    variation, centre = observations.variation, observations.centre
    first = int(observations.design.intercept)
    if variation.copy is None:
        data = observations.reduced
        raw = clipped = data.x * np.sqrt(data.weights / variation.degrees)[:, None]
    else:
        raw = clipped = variation.factor(observations.x)
        tamed = variation.tamed()
        if tamed is not variation or variation.x is not observations.design.x:
            clipped = tamed.factor(replace(observations.x, raw=variation.x))
    size = np.linalg.norm(raw, axis=0)
    # Centring does not remove the rounding of values that were far from zero.
    noise = np.divide(np.abs(centre), size[first:], out=0 * centre, where=size[first:] > 0)
    size[size == 0] = 1
    _, lengths, axes = np.linalg.svd(raw / size)
    lengths = np.pad(lengths, (0, len(axes) - len(lengths)))
    seen = lengths > _FACTOR_ROUNDING + _ROUNDING * np.abs(axes[:, first:]) @ noise
    root = lengths[seen, None] * axes[seen] * size
    if clipped is not raw:
        # Clipping may only widen the prior. It would narrow it where far values cancel, as those
        # of a code of 999 do with the indicator of that code.
        whitened = (clipped / size) @ axes[seen].T / lengths[seen]
        _, ratios, rotation = np.linalg.svd(whitened, full_matrices=False)
        root = np.clip(ratios, _FACTOR_ROUNDING, 1)[:, None] * rotation @ root
    if seen.all():
        return root
    # What moves no prediction, such as the difference of twins, is measured column by column.
    spread = np.append(np.ones(first), observations.default_spread)
    unseen = np.linalg.qr((axes[~seen] / size * spread).T)[0]
    return np.vstack([root, unseen.T * spread])


def _constant(observations: Observations, cholesky: FloatArray) -> FloatArray | None:
    """The slopes that predict 1 in every row, if a model without an intercept has such."""
    x, frequency = observations.design.x, observations.frequency
    whitened = x @ cholesky
    root = np.sqrt(frequency)
    slopes = cholesky @ np.linalg.lstsq(whitened * root[:, None], root, rcond=1e-8)[0]
    return slopes if np.abs(x @ slopes - 1)[frequency > 0].max() < 1e-6 else None

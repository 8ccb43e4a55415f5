"""Intervals for the expected response of narrow rows.

A fit of many rows has a posterior that is all but normal, and then four moments of a row's draws
give its quantiles with less error than their order does. The fit and the row alone decide whether
they are used, so the rows that are predicted beside it cannot change its interval.

Draws are taken in SDs from the mean, so single precision moves an end by a millionth of one.

References
----------
Cornish and Fisher (1938), Revue de l'Institut International de Statistique 5, 307-320.
"""

import numpy as np
from scipy.special import ndtri

from bvs_stan.arrays import BLOCK_VALUES, FloatArray, blocks, in_threads
from bvs_stan.model.priors import Independent
from bvs_stan.posterior.narrow_rows import StandardDraws, is_large
from bvs_stan.posterior.posterior import Fitted
from bvs_stan.posterior.prediction import Cases
from bvs_stan.posterior.summaries import central_ends

# The fourth moments of more coefficients take longer than the draws.
MOST_COEFFICIENTS = 25
# Skewness and kurtosis must be within so many standard errors of a normal's. What four moments
# then miss shrinks with more draws, as the Monte Carlo error does.
MOST_ERRORS = 4
# Moments say too little of a tail that holds fewer draws than this.
FEWEST_TAIL_DRAWS = 10
# A prior's spike moves quantiles more than moments. It is felt within so many SDs of zero, and the
# other coefficients smooth it away if it makes no more than this share of a row's variance.
NEAR_ZERO, MOST_SPIKY = 5, 0.5
_SMOOTH = ("glm", "lasso")


def expected_ends(fit: Fitted, cases: Cases, prob: float) -> FloatArray:
    """The ends of each row's central interval; NaN unless the row is narrow."""
    ends = np.full((len(cases), 2), np.nan)
    draws = StandardDraws.of(fit, max(len(cases), fit.model.observations.n))
    if draws is None:
        return ends
    size, width = draws.z.shape
    suited = width <= MOST_COEFFICIENTS and size * (1 - prob) / 2 >= FEWEST_TAIL_DRAWS
    moments = _Moments(draws.z, _spiky_axes(fit, draws)) if suited and is_large(fit) else None
    for narrow in draws.narrow(cases, np.arange(len(cases))):
        sd = narrow.sd[:, None]
        directions = narrow.loadings / sd
        found = moments.ends(directions, prob) if moments else np.full((len(sd), 2), np.nan)
        rest = np.isnan(found[:, 0])
        found[rest] = _ordered_ends(directions[rest], draws.z, prob, fit.settings.cores)
        # A link keeps the linear predictor's quantiles in order.
        ends[narrow.places] = fit.model.family.mean(narrow.mean[:, None] + sd * found)
    return ends


def _spiky_axes(fit: Fitted, draws: StandardDraws) -> FloatArray:
    """Orthonormal columns that span, in z, the slopes in which the prior may have left a spike."""
    prior, slopes = fit.model.priors.slopes, slice(int(fit.model.design.intercept), None)
    root = draws.root[:, slopes]
    sd = np.linalg.norm(root, axis=0)
    if isinstance(prior, Independent) and prior.kind == "student_t":
        spiky = prior.scale < sd
    else:
        spiky = (np.abs(draws.mean[slopes]) < NEAR_ZERO * sd) & (fit.model.kind not in _SMOOTH)
    return np.linalg.qr(root[:, spiky])[0]


class _Moments:
    """The third and fourth moments of standard draws, as those of the products of their pairs."""

    def __init__(self, z: FloatArray, spiky_axes: FloatArray) -> None:
        self.size, self.spiky_axes = len(z), spiky_axes
        self.first, self.second = np.triu_indices(z.shape[1])
        pairs = self._pairs(z)
        pairs[self.first != self.second] *= 2
        self.third = z.T.astype(np.float32) @ pairs.T / len(z)
        self.fourth = pairs @ pairs.T / len(z)

    def ends(self, directions: FloatArray, prob: float) -> FloatArray:
        """In SDs along each direction; NaN where the draws can be told from a normal's."""
        skew, kurtosis = np.empty((2, len(directions), 1))
        for rows in blocks(len(directions), len(self.first), 2 * BLOCK_VALUES):
            pairs = self._pairs(directions[rows])
            skew[rows, 0] = np.einsum("ij,ji->j", self.third @ pairs, directions[rows])
            kurtosis[rows, 0] = np.einsum("ij,ij->j", self.fourth @ pairs, pairs) - 3
        q = ndtri((1 - prob) / 2) * np.array([1, -1])
        ends = q + skew * (q**2 - 1) / 6 + kurtosis * (q**3 - 3 * q) / 24
        ends -= skew**2 * (2 * q**3 - 5 * q) / 36
        normal = np.maximum(skew**2 / 6, kurtosis**2 / 24) * self.size < MOST_ERRORS**2
        smooth = np.square(directions @ self.spiky_axes).sum(axis=1, keepdims=True) < MOST_SPIKY
        return np.where(normal & smooth, ends, np.nan)

    def _pairs(self, points: FloatArray) -> FloatArray:
        columns = np.asarray(points.T, np.float32, "C")
        return columns[self.first] * columns[self.second]


def _ordered_ends(directions: FloatArray, z: FloatArray, prob: float, cores: int) -> FloatArray:
    """The same from the draws' order."""
    singles, draws = (np.asarray(part, np.float32, "C") for part in (directions, z.T))
    parts = [singles[rows] for rows in blocks(len(singles), len(z), 2 * BLOCK_VALUES)]
    ends = in_threads(lambda part: central_ends(part @ draws, prob), parts, cores)
    return np.vstack([np.zeros((0, 2)), *ends])

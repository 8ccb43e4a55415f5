"""The empirical-Bayes Lasso under the normal-exponential-gamma prior, at given `a` and `b`.

Each slope is N(0, v), per unit of its column's Euclidean norm and, if there is one, of sigma. The
variances maximise the marginal likelihood times their prior, (1 + v/b) ** -(a + 1), by making the
single best change at each step (Huang, Xu and Cai 2013).
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.model.families import Family, LogScale, Reduced
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.resolve import auxiliary_prior
from bvs_stan.newton import Step, maximise, maximise_by_differences

# A change that gains less log posterior than this is not made.
SETTLED = 1e-8
_TIED = 1e-7
# The auxiliaries take no Newton step of this squared length in SDs, or less.
_AUXILIARIES_SETTLED = 1e-4
_STEPS_PER_COLUMN = 200
# Rounding is all that is left of a column that keeps this share of its precision beside others.
_DETERMINED = 1e-12
# Pairs of more columns take too long, and some would gain by chance.
MOST_PAIRED = 100


@dataclass(frozen=True, eq=False)
class Peak:
    """The coefficients' mode at given variances, and the normal approximation there.

    `active` lists the intercept, whose variance is infinite, and the columns that are in. `root`
    times its transpose is their covariance. It and the variances are in units of `noise`, which is
    sigma squared, or 1. `logs` are the auxiliaries', with a Gaussian's sigma held at 1.
    """

    variances: FloatArray
    theta: FloatArray
    active: IntArray
    root: FloatArray
    score: FloatArray
    weight: FloatArray
    noise: float
    logs: FloatArray
    log_evidence: float


@dataclass(frozen=True, eq=False)
class ScaledRegression:
    """`data` is the reduced data, with each column divided by its entry in `norms`.

    `origin` and `unit` are the linear predictor's, from which the search starts.
    """

    scale: LogScale
    data: Reduced
    norms: FloatArray
    intercept: bool
    rows: float
    origin: float
    unit: float

    @classmethod
    def of(cls, observations: Observations, center: bool) -> Self:
        design, data = observations.design, observations.reduced
        # The intercept is free, so centring a column changes nothing but its norm.
        squares = np.einsum("i,ij,ij->j", data.weights, data.x, data.x)
        if design.intercept:
            squares[1:] += (not center) * observations.count * observations.centre**2
        norms = np.sqrt(np.where(squares > 0, squares, 1.0))
        scaled = replace(data, x=np.divide(data.x, norms, order="F"))
        family, count = observations.family, observations.count
        searched = () if family.linear else family.auxiliaries
        scale = LogScale(family, {a.name: auxiliary_prior(observations, a) for a in searched})
        start = observations.prior_scale if searched else (0.0, 1.0)
        return cls(scale, scaled, norms, design.intercept, count, *start)

    @property
    def family(self) -> Family:
        return self.scale.family

    @cached_property
    def empty(self) -> Peak:
        """The peak with every slope out."""
        variances, theta = np.zeros((2, len(self.norms)))
        if self.intercept:
            variances[0], theta[0] = np.inf, self.origin * self.norms[0]
        return self.with_best_auxiliaries(self.peak(variances, theta, self.scale.start(self.unit)))

    def peak(
        self, variances: FloatArray, start: FloatArray, logs: FloatArray, settled: float = SETTLED
    ) -> Peak:
        """The mode at these variances and auxiliaries, sought from `start`."""
        data, active, family = self.data, np.flatnonzero(variances), self.family
        x, precision = data.x[:, active], 1 / variances[active]
        aux, noise = self.scale.blocks(logs), self.scale.noise(logs) ** 2

        def height(at: FloatArray) -> float:
            kernel = family.log_kernel(data.y, data.weights, data.offset + x @ at, aux)
            return kernel.sum() - precision @ at**2 / (2 * noise)

        def step_at(at: FloatArray) -> Step:
            eta = data.offset + x @ at
            score, weight = family.score_and_curvature(data.y, data.weights, eta, aux)
            score, weight = noise * score, np.maximum(noise * weight, 1e-12 * data.weights)
            root = np.linalg.inv(np.linalg.cholesky((x.T * weight) @ x + np.diag(precision))).T
            whitened = (score @ x - precision * at) @ root
            return Step(root @ whitened, float(whitened @ whitened) / noise, (root, score, weight))

        mode: FloatArray
        if family.linear:  # One step is exact, and sigma has a closed form.
            move, _, (root, score, weight) = step_at(start[active])
            mode, score = start[active] + move, score - weight * (x @ move)
            free_rows = self.rows - self.intercept
            noise = max((data.removed_rss - 2 * height(mode)) / free_rows, 1e-300)
            fit = -free_rows * math.log(noise) / 2
        else:
            mode, fit, step = maximise(height, step_at, start[active], settled / 100)
            root, score, weight = step.details
        volume = np.log(np.diag(root)).sum() + np.log(precision[int(self.intercept) :]).sum() / 2
        theta = np.zeros(len(variances))
        theta[active] = mode
        return Peak(variances, theta, active, root, score, weight, noise, logs, fit + volume)

    def with_best_auxiliaries(self, peak: Peak, settled: float = SETTLED) -> Peak:
        """With the auxiliaries at their mode under the default priors; `peak`, if they were."""
        if not self.scale.priors:
            return peak
        data, theta = replace(self.data, x=self.data.x[:, peak.active]), peak.theta[peak.active]
        penalty = np.sum(theta**2 / peak.variances[peak.active]) / 2

        def heights(logs: FloatArray) -> FloatArray:
            total = self.scale.log_lik(data, theta, logs) + self.scale.log_prior(logs)
            return total - penalty * np.exp(-2 * logs[:, 0] * self.family.has_sigma)

        logs = maximise_by_differences(heights, peak.logs, max(settled, _AUXILIARIES_SETTLED)).point
        unmoved = (logs == peak.logs).all()
        return peak if unmoved else self.peak(peak.variances, peak.theta, logs, settled)

    def given_the_rest(self, peak: Peak) -> tuple[FloatArray, FloatArray]:
        """Each column's precision s and squared score q², with the other columns integrated out."""
        x, active = self.data.x, peak.active
        alone = np.einsum("i,ij,ij->j", peak.weight, x, x)
        shared = x.T @ (peak.weight[:, None] * (x[:, active] @ peak.root))
        s, q = alone - np.einsum("ij,ij->i", shared, shared), peak.score @ x
        spread = np.einsum("ij,ij->i", peak.root, peak.root)
        s[active], q[active] = 1 / spread - 1 / peak.variances[active], peak.theta[active] / spread
        known = s > _DETERMINED * alone
        return np.where(known, s, 1.0), np.where(known, q**2 / peak.noise, 0.0)


def climb(
    regression: ScaledRegression, a: float, b: float, settled: float = SETTLED
) -> tuple[Peak, bool]:
    """The peak at which no single change or new pair gains, and whether it was reached."""

    def objective(at: Peak) -> float:
        slopes = at.variances[int(regression.intercept) :]
        return at.log_evidence - (a + 1) * np.log1p(slopes / b).sum()

    peak, held = regression.empty, np.zeros(len(regression.norms), bool)
    for _ in range(_STEPS_PER_COLUMN * min(len(held), math.ceil(regression.rows))):
        proposed, gains = _changes(regression, peak, held, a, b)
        # The first of equal columns, whichever of them rounding favours.
        best = int((gains >= gains.max() * (1 - _TIED)).argmax())
        if gains[best] < settled:
            before, peak = peak, regression.with_best_auxiliaries(peak, settled)
            if peak is before:
                peak = _with_best_pair(regression, peak, a, b, settled)
                if not objective(peak) > objective(before) + settled:
                    return before, True
            held[:] = False
            continue
        variances = peak.variances.copy()
        variances[best] = proposed[best]
        # A loose prior can lead on to an exact fit, where no peak is left to find.
        if np.count_nonzero(variances) >= regression.rows:
            break
        try:
            moved = regression.peak(variances, peak.theta, peak.logs, settled)
        except np.linalg.LinAlgError:
            break
        if len(moved.active) != len(peak.active):
            # Near separation the normal approximation calls a decisive column useless once it
            # is in, and would take it in and out for ever. So the move itself has to gain.
            if objective(moved) <= objective(peak):
                held[best] = True
                continue
            held[:] = False
        peak = moved
    return peak, False


def _with_best_pair(
    regression: ScaledRegression, peak: Peak, a: float, b: float, settled: float
) -> Peak:
    """With the two columns let in that gain most together, such as two whose difference matters.

    Each gets the variance that suits it when the other is free. `peak`, if no pair is worth it.
    """
    x, out = regression.data.x, np.flatnonzero(peak.variances == 0)
    if not 1 < len(out) <= MOST_PAIRED or len(peak.active) + 2 >= regression.rows:
        return peak
    weighted = x[:, out].T * peak.weight
    shared, alone = weighted @ (x[:, peak.active] @ peak.root), weighted @ x[:, out]
    gram, q = alone - shared @ shared.T, peak.score @ x[:, out]
    own = gram.diagonal()[:, None]
    with np.errstate(all="ignore"):
        # By column and partner.
        s, q2 = own - gram**2 / own.T, (q[:, None] - gram * q / own.T) ** 2 / peak.noise
        variances = best_variance(s, q2, a, b)
        gains = gain(variances, s, q2, a, b)
    usable = (np.minimum(s, own) > _DETERMINED * alone.diagonal()[:, None]) & (gains > 0)
    if not (usable := usable & usable.T).any():
        return peak
    first, second = np.unravel_index(np.where(usable, gains + gains.T, 0).argmax(), s.shape)
    proposed = peak.variances.copy()
    proposed[out[[first, second]]] = variances[first, second], variances[second, first]
    with suppress(np.linalg.LinAlgError):
        return regression.peak(proposed, peak.theta, peak.logs, settled)
    return peak


def best_variance(s: FloatArray, q2: FloatArray, a: float, b: float) -> FloatArray:
    """Where `gain` has its maximum among positive variances; zero if it only falls."""
    # The derivative has the sign of a downward parabola in u = v s.
    square, z2 = 2 * a + 3, q2 / s
    linear = z2 - 1 - b * s - 4 * (a + 1)
    discriminant = linear**2 + 4 * square * (b * s * (z2 - 1) - 2 * (a + 1))
    root = (linear + np.sqrt(np.maximum(discriminant, 0))) / (2 * square)
    return np.where((discriminant > 0) & (root > 0), root / s, 0.0)


def gain(v: FloatArray, s: FloatArray, q2: FloatArray, a: float, b: float) -> FloatArray:
    """How much higher the log posterior is with a column at variance `v` than with it out."""
    return (q2 * v / (1 + v * s) - np.log1p(v * s)) / 2 - (a + 1) * np.log1p(v / b)


def _changes(
    regression: ScaledRegression, peak: Peak, held: BoolArray, a: float, b: float
) -> tuple[FloatArray, FloatArray]:
    """Each column's best variance and what moving to it gains. A held one stays in, or out."""
    s, q2 = regression.given_the_rest(peak)
    now = np.where(np.isinf(peak.variances), 0.0, peak.variances)
    proposed = best_variance(s, q2, a, b)
    height = gain(proposed, s, q2, a, b)
    out = ((height <= 0) & ~held) | (q2 == 0)
    proposed[out] = height[out] = 0.0
    gains = height - gain(now, s, q2, a, b)
    gains[held & ((proposed > 0) != (now > 0))] = 0.0
    gains[: int(regression.intercept)] = 0.0
    return proposed, gains

"""One chain of the horseshoe's collapsed Gibbs sampler.

Given its variances, and Polya-Gamma weights for a logit, the response is normal with the
coefficients integrated out. The scales move in that normal, whose size is the number of rows, so a
column can take another's place in two steps. The coefficients are drawn last.

References
----------
Bhattacharya, Chakraborty and Mallick (2016), Biometrika 103, 985-991.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpotrf, dtrtrs

from bvs_stan.arrays import FloatArray, accepts, log_sum_exp
from bvs_stan.errors import UnavailableError
from bvs_stan.kernels.local_scales import CHANCE_BELOW_CUT, draw_weights, update_scales
from bvs_stan.model import Model
from bvs_stan.model.priors.shrinkage import Horseshoe
from bvs_stan.sampling.horseshoe_scales import Scales

# Beyond this condition number, the updates of the precision matrix lose too many digits.
WORST_CONDITION = 1e9
# The share of sweeps that offer a swap, which is costly.
SWAP_SHARE = 0.4
# Up to this many columns, skipping some would save little of a sweep.
FEW_COLUMNS = 200
# Offers: the powers of one factor that multiply the scales, and a typical step in its log. The
# noise's is over the root of the rows.
TAU, SLAB, BOTH, NOISE_STEP = (
    ({"tau": 1}, 1.0),
    ({"slab": 1}, 0.9),
    ({"tau": 1, "slab": 1}, 0.5),
    2.5,
)
# More slopes that are each smaller explain as much, so this one leaves a large tau the quickest.
TRADE = {"tau": 1, "slab": -1}, 0.5


@dataclass(frozen=True, eq=False)
class HorseshoeRegression:
    """The regression of `offset + ones * a + columns' b`, where `a` is a standard normal."""

    model: Model
    prior: Horseshoe
    columns: FloatArray
    ones: FloatArray
    offset: FloatArray
    y: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, model: Model) -> Self:
        prior, intercept, data = (
            model.priors.slopes,
            model.priors.intercept,
            model.conditioning_data,
        )
        assert isinstance(prior, Horseshoe)
        rows = data.weights > 0
        first, slopes = np.hsplit(data.x[rows], [len(intercept.scale)])
        offset = data.offset[rows] + first @ intercept.location
        columns = np.ascontiguousarray((slopes * prior.unit).T)
        ones = first @ intercept.scale
        return cls(model, prior, columns, ones, offset, data.y[rows], data.weights[rows])

    @cached_property
    def norms(self) -> FloatArray:
        return np.linalg.norm(self.columns, axis=1)

    def log_prior(self, at: Scales) -> float:
        """The density of the shared scales' logs, times the likelihood of rows reduced away."""
        data, sigma = self.model.conditioning_data, self.model.priors.auxiliary.get("sigma")
        total = self.prior.log_prior_of_logs(at.tau, at.slab, at.noise)
        if sigma is None:
            return total
        total -= data.removed_rows * math.log(at.noise) + data.removed_rss / (2 * at.noise**2)
        return total + float(sigma.log_density(np.array(at.noise))) + math.log(at.noise)


class _Marginal(NamedTuple):
    """The response's covariance without the noise, its factor with it, and the log posterior."""

    signal: FloatArray
    factor: FloatArray
    condition: float
    log_density: float


class Chain:
    """Given any Polya-Gamma `weights`, `response` is normal with the noise over their roots."""

    def __init__(self, problem: HorseshoeRegression, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        prior, model = problem.prior, problem.model
        data, noise = model.conditioning_data, model.observations.prior_scale[1]
        if data.removed_rss:
            noise = math.sqrt(data.removed_rss / data.removed_rows)
        noise *= rng.uniform(0.5, 1) if model.family.linear else 1
        tau, slab = np.exp(rng.uniform(-1, 1, 2)) * [prior.global_scale * noise, prior.slab_scale]
        self.at = Scales(tau, slab, noise, np.abs(rng.standard_cauchy(len(problem.columns))))
        self.a = 0.0
        self.b: FloatArray = self.at.sd * rng.standard_normal(len(problem.columns))
        self.weights, self.response = np.ones_like(problem.ones), problem.y - problem.offset

    def sweep(self) -> None:
        """Update everything once."""
        problem, rng = self.problem, self.rng
        if len(self.b) > 1 and rng.random() < SWAP_SHARE:
            self._swap()
        if not problem.model.family.linear:
            self.weights = draw_weights(rng, problem.weights, self._stretch())
            self.response = problem.weights * (problem.y - 0.5) / self.weights - problem.offset
        factor = _usable(self._move_globals()).factor
        precision = np.ascontiguousarray(cho_solve((factor, True), np.eye(len(factor))))
        self._move_locals(precision)
        self._draw_coefficients(precision)

    def draw(self) -> dict[str, Any]:
        """The state, as horseshoe.stan names it."""
        priors = self.problem.model.priors
        intercept = priors.intercept.location + priors.intercept.scale * self.a
        theta = np.append(intercept, self.b * self.problem.prior.unit)
        tau, slab, noise, local = self.at
        scales = {"tau": tau, "slab": slab, "local_scale": local.copy()}
        return {"theta": theta, "aux": [noise], **scales}

    def _swap(self) -> None:
        """Offer a large slope, with its local scale, to the columns that fit best with it.

        The prior treats all columns and both signs alike, so only the likelihood decides.
        """
        giver = _pick(self.rng, self.b**2)
        signs, forward = self._swaps(self.b, giver)
        taker = _pick(self.rng, np.exp(forward - forward.max()))
        pair, b = [giver, taker], self.b.copy()
        b[pair] = signs[taker] * b[pair[::-1]]
        backward = self._swaps(b, taker)[1]
        if accepts(self.rng, log_sum_exp(forward) - log_sum_exp(backward)):
            self.b, self.at.local[pair] = b, self.at.local[pair[::-1]]

    def _swaps(self, b: FloatArray, giver: int) -> tuple[FloatArray, FloatArray]:
        """For each other column, the sign that aligns it, and the log likelihood after a swap."""
        problem, own = self.problem, self.problem.columns[giver]
        # The way back must get the same sign, so rounding may not decide it for orthogonal columns.
        opposed = problem.columns @ own < -1e-8 * problem.norms * problem.norms[giver]
        signs = np.where(opposed, -1.0, 1.0)
        moved = b[giver] - signs * b
        eta = problem.columns.T * (signs * moved)
        eta -= np.outer(own, moved)
        eta += self._predictor(self.a, b)[:, None]
        noise = {"sigma": np.array(self.at.noise)}
        log_lik = problem.model.family.summed_kernel(problem.y, problem.weights, eta, noise)
        log_lik[giver] = -np.inf
        return signs, log_lik

    def _stretch(self) -> FloatArray:
        """Move the scales, and the coefficients with them. Near separation, weights hinder that.

        Returns the linear predictor.
        """
        problem, family, sd = self.problem, self.problem.model.family, self.at.sd
        standard_a, standard_b = self.a / np.linalg.norm(sd), self.b / sd

        def state(at: Scales) -> tuple[float, float, FloatArray]:
            """The log density, a and b. The intercept grows with the slopes' joint size."""
            size = float(np.linalg.norm(sd := at.sd))
            a, b = standard_a * size, standard_b * sd
            eta = self._predictor(a, b)
            log_lik = family.log_kernel(problem.y, problem.weights, eta, family.nominal).sum()
            return log_lik + problem.log_prior(at) + math.log(size) - a * a / 2, a, b

        now = state(self.at)
        for move in [BOTH, TAU] * 4:
            offer, log_ratio = self.at.offer(self.rng, *move)
            if accepts(self.rng, (offered := state(offer))[0] + log_ratio - now[0]):
                self.at, now = offer, offered
        _, self.a, self.b = now
        return self._predictor(self.a, self.b)

    def _move_globals(self) -> _Marginal:
        """Random-walk Metropolis on the shared scales, with the coefficients integrated out."""
        now, model = _usable(self._marginal(self.at)), self.problem.model
        noise = {"noise": 1}, NOISE_STEP / math.sqrt(model.observations.count)
        # A logit makes its other moves far more cheaply in `_stretch`.
        for powers, size in [SLAB] + [TAU] * 4 + [noise] * 3 if model.family.linear else [TRADE]:
            offer, log_ratio = self.at.offer(self.rng, powers, size)
            offered = self._marginal(offer, now.signal if "noise" in powers else None)
            if accepts(self.rng, offered.log_density + log_ratio - now.log_density):
                self.at, now = offer, offered
        return now

    def _move_locals(self, precision: FloatArray) -> None:
        """Among many columns, most have a scale far under their standard error, and keep it.

        A logit visits only some of those. Sigma would mix the slower for that.
        """
        problem, (tau, slab, _, local) = self.problem, self.at
        information = self.weights.mean() * np.mean(problem.norms**2)
        visits_all = problem.model.family.linear or len(local) <= FEW_COLUMNS
        cut = 0.0 if visits_all else 1 / math.sqrt(information + slab**-2)
        chosen = (tau * local > cut) | (self.rng.random(len(local)) < CHANCE_BELOW_CUT)
        columns, scales = problem.columns[chosen], tau * local[chosen]
        update_scales(self.rng, columns, self.response, precision, scales, tau, slab, cut)
        local[chosen] = scales / tau

    def _marginal(self, at: Scales, signal: FloatArray | None = None) -> _Marginal:
        if signal is None:
            scaled = self.problem.columns * at.sd[:, None]
            signal = scaled.T @ scaled + np.outer(self.problem.ones, self.problem.ones)
        covariance = signal + np.diag(at.noise**2 / self.weights)
        factor, failed = dpotrf(covariance, lower=True, clean=True)
        variances, pivots = self.weights * [covariance.diagonal(), factor.diagonal() ** 2]
        condition = math.inf if failed else variances.max() / pivots.min()
        # An offer far past the limit is only rejected: a chain that came near it would stop.
        if condition > 1000 * WORST_CONDITION:
            return _Marginal(signal, factor, condition, -math.inf)
        white = dtrtrs(factor, self.response, lower=True)[0]
        log_lik = -np.log(factor.diagonal()).sum() - white @ white / 2
        return _Marginal(signal, factor, condition, log_lik + self.problem.log_prior(at))

    def _draw_coefficients(self, precision: FloatArray) -> None:
        """A draw from the prior, corrected by how far its response misses the real one."""
        rng, sd, ones, columns = self.rng, self.at.sd, self.problem.ones, self.problem.columns
        a, b = rng.standard_normal(), sd * rng.standard_normal(len(sd))
        made = rng.normal(a * ones + b @ columns, self.at.noise / np.sqrt(self.weights))
        pull = precision @ (self.response - made)
        self.a, self.b = a + float(ones @ pull), b + sd**2 * (columns @ pull)

    def _predictor(self, a: float, b: FloatArray) -> FloatArray:
        return self.problem.offset + a * self.problem.ones + b @ self.problem.columns


def _usable(marginal: _Marginal) -> _Marginal:
    if marginal.condition > WORST_CONDITION:
        raise UnavailableError("The noise is too small beside the coefficients' prior.")
    return marginal


def _pick(rng: np.random.Generator, weights: FloatArray) -> int:
    cumulative = weights.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))

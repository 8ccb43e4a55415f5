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
from scipy.linalg import cho_solve, solve_triangular
from scipy.linalg.lapack import dpotrf

from bvs_stan.arrays import FloatArray, log_sum_exp
from bvs_stan.errors import UnavailableError
from bvs_stan.kernels.local_scales import draw_weights, update_scales
from bvs_stan.model import Model
from bvs_stan.model.priors.shrinkage import Horseshoe
from bvs_stan.sampling.metropolis import accepts

# Beyond this condition number, the updates of the precision matrix lose too many digits.
WORST_CONDITION = 1e9
# The share of sweeps that offer a swap, which costs as much as the rest of one.
SWAP_SHARE = 0.4
# Typical steps in the log of each scale; the noise's is over the root of the rows.
TAU_STEP, SLAB_STEP, NOISE_STEP, STRETCH_STEP = 1.3, 0.9, 2.5, 0.5


class Globals(NamedTuple):
    """The scales that all slopes share. `noise` is sigma, or 1 in a logit."""

    tau: float
    slab: float
    noise: float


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

    def log_prior(self, at: Globals) -> float:
        """The density of the scales' logs, times the likelihood of rows that were reduced away."""
        prior, data, sigma = (
            self.prior,
            self.model.conditioning_data,
            self.model.priors.auxiliary.get("sigma"),
        )
        ratio = at.tau / (prior.global_scale * at.noise)
        total = -math.log(ratio + 1 / ratio)
        total -= prior.slab_df * (math.log(at.slab) + (prior.slab_scale / at.slab) ** 2 / 2)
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
    """`columns`, `ones` and `response` are the problem's, times the roots of any weights."""

    def __init__(self, problem: HorseshoeRegression, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        prior, model = problem.prior, problem.model
        data, noise = model.conditioning_data, model.observations.prior_scale[1]
        if data.removed_rss:
            noise = math.sqrt(data.removed_rss / data.removed_rows)
        noise *= rng.uniform(0.5, 1) if model.family.linear else 1
        tau, slab = np.exp(rng.uniform(-1, 1, 2)) * [prior.global_scale * noise, prior.slab_scale]
        self.at = Globals(tau, slab, noise)
        self.local = np.abs(rng.standard_cauchy(len(problem.columns)))
        self.a, self.b = 0.0, self._sd(self.at) * rng.standard_normal(len(self.local))
        self.columns, self.ones = problem.columns, problem.ones
        self.response = problem.y - problem.offset

    def sweep(self) -> None:
        """Update everything once."""
        if len(self.b) > 1 and self.rng.random() < SWAP_SHARE:
            self._swap()
        if not self.problem.model.family.linear:
            for names in [("tau", "slab"), ("tau",)] * 2:
                self._stretch(names)
            self._reweigh()
        factor = _usable(self._move_globals()).factor
        precision = np.ascontiguousarray(cho_solve((factor, True), np.eye(len(factor))))
        tau, slab, _ = self.at
        scales = tau * self.local
        update_scales(self.rng, self.columns, self.response, precision, scales, tau, slab)
        self.local = scales / tau
        self._draw_coefficients(precision)

    def draw(self) -> dict[str, Any]:
        """The state, as horseshoe.stan names it."""
        priors = self.problem.model.priors
        intercept = priors.intercept.location + priors.intercept.scale * self.a
        theta = np.append(intercept, self.b * self.problem.prior.unit)
        tau, slab, noise = self.at
        scales = {"tau": tau, "slab": slab, "local_scale": self.local.copy()}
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
            self.b, self.local[pair] = b, self.local[pair[::-1]]

    def _swaps(self, b: FloatArray, giver: int) -> tuple[FloatArray, FloatArray]:
        """For each other column, the sign that aligns it, and the log likelihood after a swap."""
        problem, own = self.problem, self.problem.columns[giver]
        # The way back must get the same sign, so rounding may not decide it for orthogonal columns.
        opposed = problem.columns @ own < -1e-8 * problem.norms * problem.norms[giver]
        signs = np.where(opposed, -1.0, 1.0)
        moved = b[giver] - signs * b
        eta = problem.columns.T * (signs * moved)
        eta -= np.outer(own, moved)
        eta += (problem.offset + self._predictor(b))[:, None]
        noise = {"sigma": np.array(self.at.noise)}
        log_lik = problem.model.family.summed_kernel(problem.y, problem.weights, eta, noise)
        log_lik[giver] = -np.inf
        return signs, log_lik

    def _stretch(self, names: tuple[str, ...]) -> None:
        """Move these scales, and the slopes with them. Near separation, the weights hinder that."""
        problem = self.problem
        offer = self._offer(names, STRETCH_STEP)
        b = self.b * self._sd(offer) / self._sd(self.at)
        eta = problem.offset + np.array([self._predictor(self.b), self._predictor(b)])
        old, new = problem.model.family.log_kernel(
            problem.y, problem.weights, eta, problem.model.family.nominal
        ).sum(axis=1)
        if accepts(self.rng, new + problem.log_prior(offer) - old - problem.log_prior(self.at)):
            self.at, self.b = offer, b

    def _reweigh(self) -> None:
        problem = self.problem
        root = np.sqrt(
            draw_weights(self.rng, problem.weights, problem.offset + self._predictor(self.b))
        )
        self.columns, self.ones = problem.columns * root, problem.ones * root
        self.response = problem.weights * (problem.y - 0.5) / root - problem.offset * root

    def _move_globals(self) -> _Marginal:
        """Random-walk Metropolis on each log scale in turn."""
        now = _usable(self._marginal(self.at))
        moves = [("tau", TAU_STEP)] * 4 + [("slab", SLAB_STEP)]
        if self.problem.model.family.linear:
            moves += [("noise", NOISE_STEP / math.sqrt(self.problem.model.observations.count))] * 3
        for name, size in moves:
            offer = self._offer((name,), size)
            offered = self._marginal(offer, now.signal if name == "noise" else None)
            if accepts(self.rng, offered.log_density - now.log_density):
                self.at, now = offer, offered
        return now

    def _marginal(self, at: Globals, signal: FloatArray | None = None) -> _Marginal:
        if signal is None:
            scaled = self.columns * self._sd(at)[:, None]
            signal = scaled.T @ scaled + np.outer(self.ones, self.ones)
        covariance = signal + at.noise**2 * np.eye(len(signal))
        factor, failed = dpotrf(covariance, lower=True, clean=True)
        condition = (
            math.inf if failed else covariance.diagonal().max() / factor.diagonal().min() ** 2
        )
        # An offer far past the limit is only rejected: a chain that came near it would stop.
        if condition > 1000 * WORST_CONDITION:
            return _Marginal(signal, factor, condition, -math.inf)
        white = solve_triangular(factor, self.response, lower=True, check_finite=False)
        log_lik = -np.log(factor.diagonal()).sum() - white @ white / 2
        return _Marginal(signal, factor, condition, log_lik + self.problem.log_prior(at))

    def _draw_coefficients(self, precision: FloatArray) -> None:
        """A draw from the prior, corrected by how far its response misses the real one."""
        rng, sd = self.rng, self._sd(self.at)
        a, b = rng.standard_normal(), sd * rng.standard_normal(len(sd))
        made = a * self.ones + b @ self.columns + rng.normal(0, self.at.noise, len(self.ones))
        pull = precision @ (self.response - made)
        self.a, self.b = a + float(self.ones @ pull), b + sd**2 * (self.columns @ pull)

    def _predictor(self, b: FloatArray) -> FloatArray:
        return self.a * self.problem.ones + b @ self.problem.columns

    def _sd(self, at: Globals) -> FloatArray:
        return ((at.tau * self.local) ** -2 + at.slab**-2) ** -0.5

    def _offer(self, names: tuple[str, ...], size: float) -> Globals:
        """These scales times one random factor. Steps come in many sizes, so none needs tuning."""
        gain = math.exp(size * self.rng.standard_normal() * 2 ** self.rng.uniform(-1.5, 1))
        return self.at._replace(**{name: gain * getattr(self.at, name) for name in names})


def _usable(marginal: _Marginal) -> _Marginal:
    if marginal.condition > WORST_CONDITION:
        raise UnavailableError("The noise is too small beside the coefficients' prior.")
    return marginal


def _pick(rng: np.random.Generator, weights: FloatArray) -> int:
    cumulative = weights.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))

"""The Student t family: measurements with outliers. The smaller `nu`, the heavier the tails."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from bvs_stan.arrays import FloatArray
from bvs_stan.errors import DataError
from bvs_stan.formula.clipping import clip
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families.auxiliary import SIGMA, Auxiliary, AuxiliaryPrior
from bvs_stan.model.families.base import Family
from bvs_stan.model.families.gamma_shape import expectation_grid, log_gap, shape_with
from bvs_stan.model.families.gaussian import Gaussian
from bvs_stan.model.families.reduced import Reduced

NU = Auxiliary(
    "nu",
    AuxiliaryPrior("gamma", shape=2.0, scale=10.0, lower=1.0),
    option="prior_nu",
    levels_off=True,
    nominal=7.0,
)


@dataclass(frozen=True)
class StudentT(Family):
    """`nu` is the degrees of freedom if they are fixed, and None if they are learnt."""

    nu: float | None = None

    name = "student_t"
    link = "identity"
    stan_code = 7
    log_concave = False

    @property
    def auxiliaries(self) -> tuple[Auxiliary, ...]:  # type: ignore[override]
        return (SIGMA, NU) if self.nu is None else (SIGMA,)

    def fixing(self, option: str, value: float) -> Self:
        return replace(self, nu=value) if option == NU.option else super().fixing(option, value)

    def describe(self) -> str:
        return super().describe() + ("" if self.nu is None else f", nu fixed at {self.nu:g}")

    def check_variation(self, name: str, y: FloatArray, frequency: FloatArray) -> None:
        super().check_variation(name, y, frequency)
        values, which = np.unique(y, return_inverse=True)
        shares = np.bincount(which, frequency) / frequency.sum()
        if shares.max() > 0.5 and frequency.sum() > 3:
            raise DataError(
                f"The response {name!r} is {values[shares.argmax()]:g} in {shares.max():.0%} of "
                "the rows. Student's t would take all the others for outliers, and sigma for 0. "
                "Use another family."
            )

    def prior_scale(
        self, y: FloatArray, weights: FloatArray, offset: FloatArray
    ) -> tuple[float, float]:
        """The mean and SD once outliers are pulled in, so that they do not widen the priors."""
        return Gaussian().prior_scale(clip((y - offset)[:, None], weights)[:, 0], weights, 0 * y)

    def kernel(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        value = self._log_distance(y - eta, aux)
        value *= -(self._parameters(aux)[1] + 1) / 2
        value += self._log_height(aux)
        return value

    def summed_in_eta(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        value = self._log_distance(np.subtract(y[:, None], eta, out=eta), aux, out=eta)
        return weights @ value * -(self._parameters(aux)[1] + 1) / 2

    def summed_rest(self, y: FloatArray, weights: FloatArray, aux: Blocks) -> FloatArray | float:
        return weights.sum() * self._log_height(aux)

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return np.zeros_like(y)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, aux: Blocks
    ) -> tuple[FloatArray, FloatArray]:
        """The true curvature is negative at an outlier. This one is positive, with its mean."""
        sigma, nu = self._parameters(aux)
        weight = (nu + 1) / (nu * sigma**2 + (y - eta) ** 2)
        return weight * (y - eta), weight * (nu + 1) / (nu + 3)

    def variance(self, eta: FloatArray, aux: Blocks) -> FloatArray:
        sigma, nu = self._parameters(aux)
        with np.errstate(divide="ignore"):
            return np.ones_like(eta) * sigma**2 * nu / np.maximum(nu - 2, 0)

    def widened(self, aux: Blocks, discrepancy: FloatArray) -> Blocks:
        """An error is normal with a gamma precision. This finds the gamma closest to the precision
        once the discrepancy is added to the variance."""
        sigma, nu = self._parameters(aux)
        share = discrepancy / sigma**2
        # The precision's new mean, and the fall in the mean of its log.
        factor, log_fall = np.zeros((2, *share.shape))
        for precision, chance in expectation_grid(nu / 2):
            growth = 1 + precision * share
            factor += chance * precision / growth
            log_fall += chance * np.log(growth)
        lighter = 2 * shape_with(np.maximum(log_gap(nu / 2) + np.log(factor) + log_fall, 1e-9))
        # That forgets that the far tails stay as they were. The best fit to the errors is about
        # half way back, on the log scale, and has about the same 80% point.
        kept = np.sqrt(nu * lighter) if self.nu is None else nu
        inverses = np.linspace(1e-6, 1 / nu.min(), 65)
        points = stdtrit(1 / inverses, 0.8)
        ratio = np.interp(1 / lighter, inverses, points) / np.interp(1 / kept, inverses, points)
        return {"sigma": sigma * ratio / np.sqrt(factor)} | ({} if self.nu else {"nu": kept})

    def cdf(self, y: FloatArray, trials: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        sigma, nu = self._parameters(aux)
        return stdtr(nu, (y - eta) / sigma)

    def simulate(
        self, rng: np.random.Generator, trials: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        sigma, nu = self._parameters(aux)
        return eta + sigma * rng.standard_t(nu, eta.shape)

    def stan_summaries(self, data: Reduced) -> FloatArray:
        """`nu`, if it is fixed."""
        return np.array([] if self.nu is None else [self.nu])

    def _log_distance(
        self, residual: FloatArray, aux: Blocks, out: FloatArray | None = None
    ) -> FloatArray:
        sigma, nu = self._parameters(aux)
        value = np.multiply(residual, 1 / (sigma * np.sqrt(nu)), out=out)
        return np.log1p(np.square(value, out=value), out=value)

    def _log_height(self, aux: Blocks) -> FloatArray:
        sigma, nu = self._parameters(aux)
        return -np.log(sigma * np.sqrt(nu)) - betaln(nu / 2, 0.5)

    def _parameters(self, aux: Blocks) -> tuple[FloatArray, FloatArray]:
        return aux["sigma"], aux["nu"] if self.nu is None else np.array(self.nu)

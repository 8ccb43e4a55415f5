"""A family's parameters other than the coefficients, and their priors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bvs_stan.arrays import FloatArray


@dataclass(frozen=True)
class AuxiliaryPrior:
    """The prior of a positive parameter, such as sigma, cut off below at `lower`.

    `kind` is flat, jeffreys (1/x), normal, student_t, exponential (with mean `scale`), gamma (with
    rate 1/`scale`), inv_gamma (on the square) or frechet ((`scale`/x)^`shape` is Exponential(1)).
    """

    kind: str
    location: float = 0.0
    scale: float = 1.0
    df: float = 1.0
    shape: float = 1.0
    lower: float = 0.0

    @property
    def proper(self) -> bool:
        return self.kind not in ("flat", "jeffreys")

    def log_density(self, x: FloatArray) -> FloatArray:
        """At values above `lower`, with every constant."""
        if not self.proper:
            return -np.log(x) if self.kind == "jeffreys" else np.zeros_like(x)
        return self._uncut_log_density(x) - self.log_mass

    @property
    def log_mass(self) -> float:
        """The log of the uncut distribution's probability above `lower`."""
        u = (self.lower - self.location) / self.scale
        match self.kind:
            case "normal":
                return float(special.log_ndtr(-u))
            case "student_t":
                return math.log(special.stdtr(self.df, -u))
            case "exponential":
                return -u
            case "gamma":
                return math.log(special.gammaincc(self.shape, u))
            case "inv_gamma" if self.lower:
                return math.log(special.gammainc(self.shape, self.scale / self.lower**2))
            case "frechet" if self.lower:
                return math.log(-math.expm1(-(u**-self.shape)))
        return 0.0

    def quantile(self, probs: FloatArray) -> FloatArray:
        """Of a proper prior."""
        above = math.exp(self.log_mass) * (1 - np.asarray(probs))
        match self.kind:
            case "normal":
                u = -special.ndtri(above)
            case "student_t":
                u = -special.stdtrit(self.df, above)
            case "exponential":
                u = -np.log(above)
            case "gamma":
                u = special.gammainccinv(self.shape, above)
            case "frechet":
                u = (-np.log1p(-above)) ** (-1 / self.shape)
            case _:
                return np.sqrt(self.scale / special.gammaincinv(self.shape, above))
        return self.location + self.scale * u

    def describe(self) -> str:
        if self.kind == "frechet":
            return f"exponential(rate {self.scale**self.shape:.4g}) on its power {-self.shape:g}"
        arguments = ", ".join(f"{name} {value:.4g}" for name, value in self._arguments().items())
        cut = self.lower or self.kind in ("normal", "student_t")
        remark = " on sigma squared" if self.kind == "inv_gamma" else ""
        remark += f" above {self.lower:g}" if cut else ""
        return f"{self.kind}({arguments}){remark}" if arguments else self.kind

    def table(self) -> dict[str, Any]:
        return {"distribution": self.kind, **self._arguments()}

    def _uncut_log_density(self, x: FloatArray) -> FloatArray:
        u, df, shape = (x - self.location) / self.scale, self.df, self.shape
        match self.kind:
            case "normal":
                standard = -(u**2 + math.log(2 * math.pi)) / 2
            case "student_t":
                whole = math.log(df) / 2 + special.betaln(df / 2, 0.5)
                standard = -(df + 1) / 2 * np.log1p(u**2 / df) - whole
            case "exponential":
                standard = -u
            case "gamma":
                standard = (shape - 1) * np.log(u) - u - special.gammaln(shape)
            case "frechet":
                standard = math.log(shape) - (shape + 1) * np.log(u) - u**-shape
            case _:
                ratio = self.scale / x**2
                return np.log(2 / x) + shape * np.log(ratio) - ratio - special.gammaln(shape)
        return standard - math.log(self.scale)

    def _arguments(self) -> dict[str, float]:
        return {
            "exponential": {"rate": 1 / self.scale},
            "gamma": {"shape": self.shape, "rate": 1 / self.scale},
            "inv_gamma": {"shape": self.shape, "scale": self.scale},
            "frechet": {"shape": self.shape, "scale": self.scale},
            "normal": {"location": self.location, "scale": self.scale},
            "student_t": {"df": self.df, "location": self.location, "scale": self.scale},
        }.get(self.kind, {})


@dataclass(frozen=True)
class Auxiliary:
    """One positive parameter that a family declares.

    Attributes
    ----------
    name
        Its label, and the name of its block.
    default
        Its prior, unless the user gives another as `option`. Either is cut at this one's `lower`.
    scales_with_response
        Whether it is in the response's units. Its default prior is then per SD of the response.
    levels_off
        Whether the likelihood levels off as it grows, so that a flat prior gives no posterior.
    nominal
        A value that serves where one is needed and none has been estimated.
    """

    name: str
    default: AuxiliaryPrior
    option: str = "prior_aux"
    scales_with_response: bool = False
    levels_off: bool = False
    nominal: float = 1.0


SIGMA = Auxiliary("sigma", AuxiliaryPrior("exponential"), scales_with_response=True)

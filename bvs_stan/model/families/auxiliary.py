"""A family's parameters other than the coefficients, and their priors."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AuxiliaryPrior:
    """The prior of a positive parameter, such as sigma.

    `kind` is flat, jeffreys (1/sigma), exponential (with mean `scale`), inv_gamma (on sigma
    squared), or normal or student_t, which are cut off at zero.
    """

    kind: str
    location: float = 0.0
    scale: float = 1.0
    df: float = 1.0
    shape: float = 1.0

    @property
    def proper(self) -> bool:
        return self.kind not in ("flat", "jeffreys")

    def describe(self) -> str:
        arguments = ", ".join(f"{name} {value:.4g}" for name, value in self._arguments().items())
        remark = {"inv_gamma": " on sigma squared", "normal": " above 0", "student_t": " above 0"}
        return f"{self.kind}({arguments}){remark.get(self.kind, '')}" if arguments else self.kind

    def table(self) -> dict[str, Any]:
        return {"distribution": self.kind, **self._arguments()}

    def _arguments(self) -> dict[str, float]:
        return {
            "exponential": {"rate": 1 / self.scale},
            "inv_gamma": {"shape": self.shape, "scale": self.scale},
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
        Its prior, unless the user gives another as `option`.
    scales_with_response
        Whether it is in the response's units. Its default prior is then per SD of the response.
    nominal
        A value that serves where one is needed and none has been estimated.
    """

    name: str
    default: AuxiliaryPrior
    option: str = "prior_aux"
    scales_with_response: bool = False
    nominal: float = 1.0


SIGMA = Auxiliary("sigma", AuxiliaryPrior("exponential"), scales_with_response=True)

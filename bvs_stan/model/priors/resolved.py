"""Priors with every scale settled, in the data's raw units."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import PriorError
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.model.observations import Observations


class Prior:
    """A prior as the user wrote it, which knows nothing of the data yet."""

    # Whether a model with it on the slopes is subject to the limit on Stan's data.
    needs_stan: ClassVar[bool] = True

    @property
    def default_scales(self) -> bool:
        """Whether the user has left its scales to the default, which wild values do not sway."""
        return False

    def resolve(self, observations: Observations) -> "CoefficientPrior":
        """This prior on the slopes of these observations."""
        raise PriorError(f"{self!r} cannot be the prior of the slopes.")


class CoefficientPrior(ABC):
    """A resolved prior on the slopes. `structure` names the method that samples it."""

    structure: ClassVar[str]

    @property
    def proper(self) -> bool:
        return True

    @abstractmethod
    def describe(self) -> str:
        """The prior in one line, with its resolved values."""

    @abstractmethod
    def table(self) -> dict[str, Any]:
        """Its columns of `prior_summary`, each a scalar or one value a slope."""


@dataclass(frozen=True, eq=False)
class Independent(CoefficientPrior):
    """One distribution, with values of its own for each coefficient.

    `kind` is flat, normal, student_t, laplace or skew_normal. Only student_t reads `df`, and only
    skew_normal reads `shape`.
    """

    kind: str
    location: FloatArray
    scale: FloatArray
    df: FloatArray
    shape: FloatArray

    structure = "glm"

    @classmethod
    def of(
        cls, kind: str, size: int, location: Any = 0, scale: Any = 1, df: Any = 1, shape: Any = 0
    ) -> Self:
        """The prior of `size` coefficients, from scalars or arrays."""
        return cls(kind, *(np.full(size, value, float) for value in (location, scale, df, shape)))

    @property
    def proper(self) -> bool:
        return self.kind != "flat" or not len(self.scale)

    def same_as(self, other: Self) -> bool:
        """Whether the two are one distribution."""
        return all(np.array_equal(mine, vars(other)[name]) for name, mine in vars(self).items())

    def distribution(self, j: int) -> Any:
        """The proper prior of coefficient j, as a frozen SciPy distribution."""
        from scipy import stats

        distribution, *shape = {
            "normal": (stats.norm,),
            "student_t": (stats.t, self.df[j]),
            "laplace": (stats.laplace,),
            "skew_normal": (stats.skewnorm, self.shape[j]),
        }[self.kind]
        return distribution(*shape, self.location[j], self.scale[j])

    def keep(self, which: IntArray) -> Self:
        """The prior of these coefficients alone."""
        names = ("location", "scale", "df", "shape")
        return replace(self, **{name: getattr(self, name)[which] for name in names})

    def describe(self) -> str:
        arguments = (f"{name} {_range(values)}" for name, values in self._arguments().items())
        return f"{self.kind}({', '.join(arguments)})" if self.kind != "flat" else "flat"

    def table(self) -> dict[str, Any]:
        return {"distribution": self.kind, **self._arguments()}

    def _arguments(self) -> dict[str, FloatArray]:
        if self.kind == "flat":
            return {}
        first = {"student_t": {"df": self.df}, "skew_normal": {"shape": self.shape}}
        return {**first.get(self.kind, {}), "location": self.location, "scale": self.scale}


@dataclass(frozen=True, eq=False)
class Correlated(CoefficientPrior):
    """A multivariate normal prior, held as its mean and its covariance's lower Cholesky factor."""

    mean: FloatArray
    cholesky: FloatArray

    structure = "glm"

    @property
    def sd(self) -> FloatArray:
        return np.linalg.norm(self.cholesky, axis=1)

    def distribution(self, j: int) -> Any:
        """The marginal prior of slope j, as a frozen SciPy distribution."""
        return Independent.of("normal", 1, self.mean[j], self.sd[j]).distribution(0)

    def describe(self) -> str:
        return f"multi_normal(mean {_range(self.mean)}, SD {_range(self.sd)})"

    def table(self) -> dict[str, Any]:
        return {"distribution": "multi_normal", "location": self.mean, "scale": self.sd}


@dataclass(frozen=True, eq=False)
class Projected(CoefficientPrior):
    """In place of a prior: the draws were projected from a fit with the formula `reference`."""

    reference: str

    structure = "projected"

    def describe(self) -> str:
        return f"none of its own: projected from {self.reference}"

    def table(self) -> dict[str, Any]:
        return {"distribution": "projected"}


@dataclass(frozen=True, eq=False)
class GroupPriors:
    """The prior of each group SD, by its label, and the shape of the correlations' LKJ prior.

    They apply with each varying column less its `centre`.
    """

    sd: dict[str, AuxiliaryPrior]
    eta: float
    centre: FloatArray


@dataclass(frozen=True, eq=False)
class Priors:
    """A model's priors. `intercept` applies with the predictors centred, and may have size 0.

    `auxiliary` has those of the family's own parameters, by name.
    """

    intercept: Independent
    slopes: CoefficientPrior
    auxiliary: dict[str, AuxiliaryPrior]
    groups: GroupPriors | None = None

    @property
    def positive(self) -> dict[str, AuxiliaryPrior]:
        """The priors of the group SDs and of the family's own parameters."""
        return (self.groups.sd if self.groups else {}) | self.auxiliary


def _range(values: FloatArray) -> str:
    ends = dict.fromkeys(f"{end:.4g}" for end in (values.min(), values.max()))
    return " to ".join(ends)

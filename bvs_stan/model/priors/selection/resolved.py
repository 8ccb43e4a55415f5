"""The priors that select terms, with every scale settled."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model.priors.resolved import CoefficientPrior
from bvs_stan.model.priors.selection.basis import Basis
from bvs_stan.model.priors.selection.terms import Terms


@dataclass(frozen=True, eq=False)
class ExactZero(CoefficientPrior):
    """A term that is out has coefficients of zero.

    With Z the predictors in the coordinates of `basis`, those that are in have as precision their
    block of `(shrinkage I + (1 - shrinkage) Z'Z / rows) / slab**2`.

    Attributes
    ----------
    label : str
        The name of a conjugate slab, or else the units of `slab`, for printing.
    conjugate : bool
        Whether the slab brings the intercept's prior, and is scaled by sigma where there is one.
    centred : bool
        If False, the slab is over the intercept and the predictors at their own origins.
    g_prior : str or None
        The name of a prior on g. The covariance is then times g / rows.
    """

    terms: Terms
    basis: Basis
    slab: float
    label: str
    shrinkage: float = field(default=1.0, kw_only=True)
    rows: float = field(default=1.0, kw_only=True)
    conjugate: bool = field(default=False, kw_only=True)
    centred: bool = field(default=True, kw_only=True)
    spike: float = field(default=0.0, kw_only=True)
    g_prior: str | None = field(default=None, kw_only=True)

    structure = "select"

    def describe(self) -> str:
        slab = self.label if self.conjugate else f"normal with SD {self.slab:.4g} {self.label}"
        return f"zero, or {slab}; inclusion {self.terms.prior.describe()}"

    @property
    def slope_sds(self) -> FloatArray:
        """Each slope's SD in the model with every term; only roughly, if the slab is conjugate."""
        count = len(self.terms.owners)
        return self.slab * np.sqrt(np.bincount(self.basis.slopes, self.basis.values**2, count))

    def table(self) -> dict[str, Any]:
        inclusion = self.terms.prior.inclusion()[self.terms.owners]
        if self.conjugate:
            return {"distribution": f"zero or {self.label}", "inclusion": inclusion}
        spike = {"spike": self.spike / self.slab * self.slope_sds} if self.spike else {}
        name = "ssvs" if self.spike else "zero or normal"
        slab = {"distribution": name, "location": 0.0, "scale": self.slope_sds}
        return slab | spike | {"inclusion": inclusion}


@dataclass(frozen=True, eq=False)
class Ssvs(ExactZero):
    """A term that is out has the SD `spike`, which is `wide` if that exceeds a standard error."""

    wide: bool = field(default=False, kw_only=True)

    structure = "ssvs"

    def describe(self) -> str:
        return (
            f"ssvs(spike {self.spike:.4g}, slab {self.slab:.4g}) {self.label}; "
            f"inclusion {self.terms.prior.describe()}"
        )

"""A model as its Stan program sees it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density, program_path
from bvs_stan.model import Model
from bvs_stan.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """A program whose one parameter is the unconstrained vector `z`, with its data.

    The program derives `theta`, `sigma` and its `extras` from `z`.
    """

    model: Model

    name: ClassVar[str]
    extras: ClassVar[tuple[str, ...]] = ()
    adapt_delta: ClassVar[float] = 0.8

    @classmethod
    def of(cls, model: Model) -> Self:
        """The target of a model."""
        return cls(model)

    @property
    def program(self) -> Path:
        return program_path(self.name)

    @property
    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The program's data block."""

    @property
    def near_normal(self) -> bool:
        """Whether z is expected to be so near a standard normal that it needs no metric."""
        return False

    @property
    def suits_fixed_paths(self) -> bool:
        """Whether gradients are cheaper in batches, and one length of path suits all of z."""
        return False

    @abstractmethod
    def starts(self, rng: np.random.Generator, chains: int) -> FloatArray:
        """A dispersed z for each chain."""

    @abstractmethod
    def coordinates(self, posterior: Posterior) -> FloatArray:
        """The z of each draw, shaped (chain, draw, coordinate)."""

    @property
    def cautions(self) -> tuple[str, ...]:
        """What is known to be wrong with any draws of this target, whatever their diagnostics."""
        return ()

    @cached_property
    def density(self) -> Density:
        """The log density of z, set up for values more than for gradients."""
        return Density(self.program, self.data | {"M_int": 0, "y_int": np.zeros(0, int)})

    def log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        """The log density at each of many rows of z."""
        return self.density.log_density(z, cores)

    def gradients(self, z: FloatArray) -> FloatArray:
        """Its gradient at each."""
        return np.array([self.density.log_density_gradient(point)[1] for point in z])

    @property
    def variables(self) -> tuple[str, ...]:
        return ("theta", "sigma", *self.extras)

    def posterior(self, variables: Mapping[str, FloatArray], **details: Any) -> Posterior:
        """The posterior, from draws of the program's `variables`."""
        blocks = {name: variables[name] for name in ("theta", *self.extras)}
        if self.model.family.linear:
            blocks["sigma"] = variables["sigma"][..., 0]
        details["cautions"] = (*self.cautions, *details.get("cautions", ()))
        return Posterior(self.model.layout, blocks, **details)

    def variables_at(self, z: FloatArray) -> dict[str, FloatArray]:
        """The program's `variables` at each row of z."""
        return self.density.constrain(z, self.variables)

    def posterior_at(self, z: FloatArray, **details: Any) -> Posterior:
        """The posterior, from draws of z shaped (chain, draw, coordinate)."""
        pooled = self.variables_at(z.reshape(-1, z.shape[2]))
        shaped = {name: part.reshape(z.shape[:2] + part.shape[1:]) for name, part in pooled.items()}
        return self.posterior(shaped, engine="embedded", **details)

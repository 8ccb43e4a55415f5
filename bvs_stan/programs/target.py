"""A model as its Stan program sees it."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines import Density, program_path
from bvs_stan.model import Model, Settings
from bvs_stan.model.families import LogScale
from bvs_stan.posterior import Posterior
from bvs_stan.programs.rivalry import Rivalry

Found = TypeVar("Found")
_FOUND: WeakKeyDictionary[Model, Any] = WeakKeyDictionary()


def once_per_model(model: Model, search: Callable[[], Found]) -> Found:
    """The result of a target's search for its whitening, kept for as long as the model lives.

    Sampling, `stan_data` and bridge sampling each make a target. The targets themselves are not
    kept, because each holds Stan's copy of the data.
    """
    if model not in _FOUND:
        _FOUND[model] = search()
    return _FOUND[model]


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """A program whose one parameter is the unconstrained vector `z`, with its data.

    The program derives `theta`, the family's auxiliaries `aux`, and its `extras` from `z`.
    `in_step` asks for the z that suits chains which share each pass over the rows. The
    coordinates suit the highest mode, unless one is `given`, which is then taken to have no rival.
    """

    model: Model
    in_step: bool = field(default=False, kw_only=True)
    given: Any = field(default=None, kw_only=True)

    name: ClassVar[str]
    extras: ClassVar[tuple[str, ...]] = ()
    adapt_delta: ClassVar[float] = 0.8
    # A proposal need not follow a tail once that holds less than this much of the posterior.
    spent_tail: ClassVar[float] = 2e-5

    @classmethod
    def of(cls, model: Model) -> Self:
        """The target of a model."""
        return cls(model)

    def for_fixed_paths(self) -> "Target":
        """The same model, in the coordinates that suit HMC."""
        return replace(self, in_step=True)

    @property
    def program(self) -> Path:
        return program_path(self.name)

    @property
    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The program's data block."""

    @property
    def width(self) -> int:
        """How many coefficients and group effects z holds."""
        return len(self.model.observations.labels)

    @property
    def near_normal(self) -> bool:
        """Whether z is expected to be so near a standard normal that it needs no metric."""
        return False

    @property
    def suits_independent_draws(self) -> bool:
        """Whether z may be near enough to a normal that a proposal is worth fitting to it."""
        return self.near_normal

    @property
    def standard_normal(self) -> bool:
        """Whether the coefficients' part of z is known to be exactly that."""
        return False

    @property
    def long_tailed(self) -> bool:
        """Whether the last coordinate may be far from a normal, but the others given it are not."""
        return False

    @property
    def intercept_axis(self) -> FloatArray | None:
        """The leading coordinates of a move in z that changes the intercept and nothing else."""
        return None

    @property
    def suits_fixed_paths(self) -> bool:
        """Whether one length of path suits all of z, so that HMC needs fewer gradients than NUTS.

        A Gaussian model has too few rows left for that to outweigh NUTS's use of several cores.
        """
        return not (self.model.family.linear or self.rivalry)

    @property
    def walled(self) -> bool:
        """Whether the posterior ends at walls, along which NUTS would crawl."""
        return False

    @property
    def sheer(self) -> bool:
        """Whether its walls steepen without limit along a tail, so that no step traces them."""
        return False

    @property
    def shouldered(self) -> bool:
        """Whether a small share of it lies aside, where a usual run goes too seldom to show it."""
        return False

    @property
    def independent_coordinates(self) -> int:
        """How many of the last coordinates of z are known to be all but independent."""
        return 0

    @abstractmethod
    def starts(self, rng: np.random.Generator, chains: int) -> FloatArray:
        """A dispersed z for each chain."""

    @abstractmethod
    def coordinates(self, posterior: Posterior) -> FloatArray:
        """The z of each draw, shaped (chain, draw, coordinate)."""

    @cached_property
    def modes(self) -> list[Any]:
        """The one that z is fitted to, and after it any rivals."""
        return []

    @cached_property
    def by_mode(self) -> list[Self]:
        """The same model, in the coordinates of each of those."""
        return [replace(self, given=mode) for mode in self.modes]

    @property
    def rivalry(self) -> Rivalry | None:
        """Why the posterior has separate modes, if it does."""
        return None

    @cached_property
    def density(self) -> Density:
        """The log density of z, set up for values more than for gradients."""
        return Density(self.program, self.data | {"M_int": 0, "y_int": np.zeros(0, int)})

    def stan_log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        """The log density at each of many rows of z, through BridgeStan."""
        return self.density.log_density(z, cores)

    def log_densities(self, z: FloatArray, cores: int = 1) -> FloatArray:
        """The same for a sampler, by the quickest way."""
        return self.stan_log_densities(z, cores)

    @property
    def engine(self) -> str:
        """The engine that `log_densities` runs on; empty if it needs no Stan."""
        return "embedded"

    def gradients(self, z: FloatArray) -> FloatArray:
        """Its gradient at each."""
        return self.density.log_density_gradients(z)[1]

    def log_densities_and_gradients(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.density.log_density_gradients(z)

    def leading_gradients(self, z: FloatArray, count: int) -> FloatArray:
        """Only so many of its first coordinates, by the quickest way for dozens of points."""
        return self.gradients(z)[:, :count]

    def given_last(self, last: FloatArray) -> tuple[FloatArray, FloatArray] | None:
        """About the other coordinates' means and SDs at each value of the last, if they vary."""
        return None

    @property
    def log_scale(self) -> LogScale:
        return self.model.log_scale

    @property
    def variables(self) -> tuple[str, ...]:
        return ("theta", "aux", *self.extras)

    def blocks(self, variables: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        """The program's `variables`, with each auxiliary under its own name."""
        blocks = {name: variables[name] for name in ("theta", *self.extras)}
        for place, auxiliary in enumerate(self.model.family.auxiliaries):
            blocks[auxiliary.name] = variables["aux"][..., place]
        return blocks

    def posterior(self, variables: Mapping[str, FloatArray], **details: Any) -> Posterior:
        """The posterior, from draws of the program's `variables`."""
        if self.rivalry:
            details["cautions"] = (self.rivalry.unweighed, *details.get("cautions", ()))
        return Posterior(self.model.layout, self.blocks(variables), **details)

    def across_modes(self, posterior: Posterior, settings: Settings) -> Posterior:
        """The draws, after any exact move between modes that a sampler's paths rarely join."""
        return posterior

    def variables_at(self, z: FloatArray) -> dict[str, FloatArray]:
        """The program's `variables` at each row of z. Those that it draws are seeded by z."""
        return self.density.constrain(z, self.variables, seed=zlib.crc32(z.tobytes()))

    def watched(self, z: FloatArray) -> FloatArray:
        """At each row of z, the parameters whose tails a proposal could miss."""
        values = self.variables_at(z)
        # Coefficients that are exactly normal, given sigma, have no tail to miss.
        return values["aux"] if self.standard_normal else np.column_stack([*values.values()])

    def posterior_at(self, z: FloatArray, **details: Any) -> Posterior:
        """The posterior, from draws of z shaped (chain, draw, coordinate)."""
        pooled = self.variables_at(z.reshape(-1, z.shape[2]))
        shaped = {name: part.reshape(z.shape[:2] + part.shape[1:]) for name, part in pooled.items()}
        return self.posterior(shaped, **{"engine": self.engine} | details)

"""How a model is sampled."""

import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from bvs_stan.arguments import flag, number, one_of, whole_number
from bvs_stan.errors import OptionError

ENGINES = ("auto", "cmdstan", "embedded")
ALGORITHMS = ("auto", "nuts", "independence", "hmc", "metropolis", "gibbs")
DEFAULT_ITER = 2000
FEWEST_DRAWS = 4
# CmdStan takes no less.
LOWEST_ADAPT_DELTA = 0.1
# Stan counts a tree's steps in 32 bits.
DEEPEST_TREE = 30
SEED_LIMIT = 2**32
# A smaller error of inclusion would take some billions of sweeps.
LEAST_TARGET_MCSE = 1e-5

_DEFAULTS: ContextVar[dict[str, Any]] = ContextVar("defaults")


@contextmanager
def default_settings(**settings: Any) -> Iterator[None]:
    """Within the block, a fit takes these settings unless its own call gives others."""
    token = _DEFAULTS.set(settings)
    try:
        yield
    finally:
        _DEFAULTS.reset(token)


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    """The sampler's options. One that is None is left to the sampler, which may then tune it."""

    chains: int = 4
    iter: int | None = None
    warmup: int | None = None
    thin: int = 1
    cores: int = field(default_factory=_available_cores)
    seed: int = field(default_factory=lambda: secrets.randbelow(2**31))
    adapt_delta: float | None = None
    max_treedepth: int | None = None
    progress: bool | None = None
    engine: str = "auto"
    algorithm: str = "auto"
    target_mcse: float | None = None

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Settings from a user's options, in which None asks for the default."""
        given = {name: value for name, value in options.items() if value is not None}
        return cls(**_DEFAULTS.get({}) | given)

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(option.name for option in fields(cls))

    def changed(self, **options: Any) -> Self:
        """With these of a user's options in place of its own."""
        return self.of(**vars(self) | options)

    def __post_init__(self) -> None:
        least = {"chains": 1, "iter": 1, "warmup": 0, "thin": 1, "cores": 1, "seed": 0}
        for name, bound in (least | {"max_treedepth": 1}).items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, bound))
        if self.seed >= SEED_LIMIT:
            raise OptionError(f"seed must be below 2**32, not {self.seed}.")
        if (self.max_treedepth or 0) > DEEPEST_TREE:
            raise OptionError(
                f"max_treedepth must be at most {DEEPEST_TREE}, not {self.max_treedepth}."
            )
        if self.adapt_delta is not None:
            object.__setattr__(self, "adapt_delta", number("adapt_delta", self.adapt_delta, 0, 1))
            if self.adapt_delta < LOWEST_ADAPT_DELTA:
                raise OptionError(
                    f"adapt_delta must be at least {LOWEST_ADAPT_DELTA}, not {self.adapt_delta}."
                )
        if self.target_mcse is not None:
            target = number("target_mcse", self.target_mcse, LEAST_TARGET_MCSE, 0.5)
            object.__setattr__(self, "target_mcse", target)
        if self.progress is not None:
            object.__setattr__(self, "progress", flag("progress", self.progress))
        one_of("engine", self.engine, ENGINES)
        one_of("algorithm", self.algorithm, ALGORITHMS)
        if self.kept < FEWEST_DRAWS:
            raise OptionError(
                f"iter={self.iter or DEFAULT_ITER}, which includes warmup={self.stated_warmup}, "
                f"with thin={self.thin} leaves fewer than {FEWEST_DRAWS} draws a chain."
            )

    @property
    def options_of_nuts(self) -> list[str]:
        """The options given that only Stan's NUTS can honour."""
        given = {
            "engine='cmdstan'": self.engine == "cmdstan",
            "adapt_delta": self.adapt_delta and self.algorithm != "hmc",
            "max_treedepth": self.max_treedepth,
        }
        return [option for option, is_given in given.items() if is_given]

    @property
    def automatic(self) -> bool:
        """Whether the choice of sampler was left to us."""
        return self.algorithm == "auto" and not self.options_of_nuts

    @property
    def open_ended(self) -> bool:
        """Whether the length of the run was left to the sampler."""
        return self.iter is None and self.warmup is None

    @property
    def stated_warmup(self) -> int:
        """The warm-up as given, or else half the iterations."""
        return (self.iter or DEFAULT_ITER) // 2 if self.warmup is None else self.warmup

    @property
    def draws(self) -> int:
        """The iterations of a chain after warm-up, before thinning."""
        return (self.iter or DEFAULT_ITER) - self.stated_warmup

    @property
    def kept(self) -> int:
        """The draws of a chain that are kept."""
        return -(-self.draws // self.thin)

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator that the seed fixes, independent of those for other purposes."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

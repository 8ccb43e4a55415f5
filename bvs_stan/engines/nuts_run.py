"""What a run of NUTS takes and gives, on either engine."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bvs_stan.arrays import FloatArray
from bvs_stan.engines.data_formats import gather
from bvs_stan.progress import progress_bar

if TYPE_CHECKING:  # `doctor` imports the engines, and needs no model
    from bvs_stan.model import Settings

# ArviZ's name for each of the sampler's columns, with Stan's name and the type.
STATS = {
    "lp": ("lp__", np.float64),
    "acceptance_rate": ("accept_stat__", np.float64),
    "step_size": ("stepsize__", np.float64),
    "tree_depth": ("treedepth__", np.int64),
    "n_steps": ("n_leapfrog__", np.int64),
    "diverging": ("divergent__", np.bool_),
    "energy": ("energy__", np.float64),
}
BRACKETS_TO_DOTS = str.maketrans("[,", "..", "]")
ITERATION = re.compile(r"Iteration: +(\d+) /")
REPORTS_PER_CHAIN = 25


@dataclass(frozen=True)
class NutsRun:
    """The settings of a run, by default Stan's with a fixed seed.

    `draws` counts each chain's iterations after warm-up, unthinned. `label` is the progress bar's.
    """

    chains: int = 4
    warmup: int = 1000
    draws: int = 1000
    thin: int = 1
    cores: int = 1
    seed: int = 1
    adapt_delta: float = 0.8
    max_treedepth: int = 10
    metric: Literal["unit", "diag", "dense"] = "diag"
    step_size: float = 1.0
    progress: bool | None = None
    label: str = field(default="Sampling", compare=False)

    @classmethod
    def of(cls, settings: "Settings") -> Self:
        """The run that these settings state, with Stan's defaults for what they leave open."""
        return cls(
            chains=settings.chains,
            warmup=settings.stated_warmup,
            draws=settings.draws,
            thin=settings.thin,
            cores=settings.cores,
            seed=settings.seed,
            adapt_delta=settings.adapt_delta or cls.adapt_delta,
            max_treedepth=settings.max_treedepth or cls.max_treedepth,
            progress=settings.progress,
        )

    @property
    def refresh(self) -> int:
        """Iterations between Stan's reports of progress, or zero for none."""
        if self.progress is False:
            return 0
        return max(1, (self.warmup + self.draws) // REPORTS_PER_CHAIN)

    @property
    def stan_seed(self) -> int:
        """The seed, within the 32 bits that Stan takes."""
        return int(self.seed) % 2**32


@dataclass(frozen=True)
class StanDraws:
    """Variables as (chain, draw, *shape), and the sampler's statistics as (chain, draw)."""

    variables: dict[str, FloatArray]
    stats: dict[str, NDArray[Any]]

    @classmethod
    def from_columns(
        cls, columns: Sequence[str], values: FloatArray, variables: Sequence[str]
    ) -> Self:
        """From Stan's output as (chain, draw, column), with columns as `m.2.1` or `m[2,1]`."""
        columns = [name.translate(BRACKETS_TO_DOTS) for name in columns]
        stats: dict[str, NDArray[Any]] = {
            name: values[..., columns.index(column)].astype(kind)
            for name, (column, kind) in STATS.items()
        }
        return cls(gather(columns, values, variables), stats)


@contextmanager
def sampling_progress(run: NutsRun) -> Iterator[Callable[[str], None]]:
    """A function that moves one bar for all chains, given a line of Stan's output."""
    # A line need not name its chain, but every chain reports at the same iterations.
    since_last_report = {0: 0}
    with progress_bar(run.chains * (run.warmup + run.draws), run.label, run.progress) as bar:

        def hear(line: str) -> None:
            if match := ITERATION.search(line):
                reached = int(match[1])
                bar.update(since_last_report.setdefault(reached, reached - max(since_last_report)))

        yield hear

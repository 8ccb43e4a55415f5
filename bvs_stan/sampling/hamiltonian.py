"""Hamiltonian Monte Carlo with every chain in step.

Stan's NUTS reads the whole model matrix for each gradient of each chain. Paths of one length let
the chains share a matrix product, and none of a path is thrown away. On large data that is several
times faster. A path's end is accepted on the density itself, so the chains are exact.

A chain is as likely backwards as forwards. So each runs both ways from the end of its warm-up, and
its two halves share the products too.

References
----------
Neal (2011), Handbook of Markov Chain Monte Carlo, chapter 5.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bvs_stan.arrays import FloatArray, accepts
from bvs_stan.engines import NutsRun
from bvs_stan.errors import OptionError
from bvs_stan.model import Settings
from bvs_stan.posterior import Posterior
from bvs_stan.programs.target import Target
from bvs_stan.progress import progress_bar
from bvs_stan.sampling.metric import Metric
from bvs_stan.sampling.metropolis import tuned_step
from bvs_stan.sampling.runs import planned_run, until_sound


class _Manner(NamedTuple):
    """How paths are run. `force` multiplies the cap on forces."""

    adapt_delta: float
    path_lengths: tuple[float, float]
    force: float
    divergence: float


# A standard normal forgets its start after a path of length pi / 2, and mirrors it after pi. A
# divergence is an error in energy above Stan's threshold.
_USUAL = _Manner(0.88, (1.4, 2.8), force=1.0, divergence=1000.0)
# Some paths end inside a sheer wall however short their steps are, and are simply refused.
_SHEER = _Manner(0.75, (2.1, 4.2), force=2.0, divergence=math.inf)
WARMUP = 200
# Below this many values in the model matrix, NUTS with its chains on several cores is as quick.
# A row's kernel costs about as much as 16 of them.
FEWEST_VALUES, _VALUES_A_KERNEL = 25_000, 16
# With fewer rows, classes can all but be separated, and NUTS is the quicker.
FEWEST_ROWS_A_COLUMN = 5
# Varied steps keep paths from repeating, and the short ones reach where the density is steep.
STEP_FACTORS = (0.6, 1.4)
# The warm-up's windows end at these shares of it. Those in the middle renew the metric.
_WINDOWS = (0.15, 0.35, 0.7, 1)
_FEWEST_WINDOW_DRAWS = 40
_MOST_STEPS, _MOST_WARMUP_STEPS = 256, 32
# A step is an angle, and must stay well short of half a turn.
_LONGEST_STEP = 1.2
# A path that diverges at a shorter step than this has met a wall, which no step would mend.
_WALL_STEP = 0.1


class _WallError(Exception):
    """Ends a run that "auto" would discard, before it spends long on its short steps."""


def hamiltonian(target: Target, settings: Settings) -> Posterior:
    """Sample. Options that the user left open are tightened until the diagnostics pass."""
    if not target.suits_fixed_paths:
        raise OptionError(
            "algorithm='hmc' is for a model that is not Gaussian. Its posterior must have one mode "
            "and no heavy tail, and its columns must not be many times its rows. Use "
            "algorithm='nuts'."
        )
    run = replace(planned_run(settings, WARMUP, _manner(target).adapt_delta), metric="dense")
    return until_sound(partial(_sample, target.for_fixed_paths(), settings), run, settings)


def hamiltonian_if_it_fits(target: Target, settings: Settings) -> Posterior | None:
    """Draws that NUTS would not better, or None."""
    rows, columns = target.model.conditioning_data.x.shape
    # Rows that repeat each other make a sheer wall the steeper.
    counted = target.model.observations.count if target.sheer else rows
    if not (counted >= FEWEST_ROWS_A_COLUMN * columns and target.suits_fixed_paths):
        return None
    if not (rows * (columns + _VALUES_A_KERNEL) >= FEWEST_VALUES or target.walled or target.sheer):
        return None
    try:
        posterior = hamiltonian(target, settings)
    except _WallError:
        return None
    # A short run that the user asked for would fail under NUTS too.
    failed = posterior.problems if settings.open_ended else posterior.stats["diverging"].any()
    return None if failed else posterior


def _manner(target: Target) -> _Manner:
    return _SHEER if target.sheer else _USUAL


class _State(NamedTuple):
    """A row for each chain."""

    z: FloatArray
    log_density: FloatArray
    gradient: FloatArray

    @classmethod
    def at(cls, target: Target, z: FloatArray) -> Self:
        return cls(z, *target.log_densities_and_gradients(z))


@dataclass(frozen=True, eq=False)
class _Kernel:
    target: Target
    metric: Metric
    step_size: float
    most_force: float
    most_steps: int

    def move(self, state: _State, rng: np.random.Generator) -> tuple[_State, dict[str, np.ndarray]]:
        """One iteration of every chain, and its record under ArviZ's names."""
        chains, manner = len(state.z), _manner(self.target)
        count = min(math.ceil(rng.uniform(*manner.path_lengths) / self.step_size), self.most_steps)
        step = self.step_size * rng.uniform(*STEP_FACTORS, (chains, 1))
        momentum = rng.standard_normal(state.z.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            end, last_momentum = self._leapfrog(state, momentum, step, count)
            before, after = _energy(state, momentum), _energy(end, last_momentum)
        error = np.where(np.isfinite(after), after - before, np.inf)
        accept = accepts(rng, -error)
        state = _State(
            *(np.where(accept, new.T, old.T).T for new, old in zip(end, state, strict=True))
        )
        return state, {
            "lp": state.log_density,
            "acceptance_rate": np.exp(-np.maximum(error, 0)),
            "step_size": step[:, 0],
            "n_steps": np.full(chains, count),
            "diverging": error > manner.divergence,
            "energy": np.where(accept, after, before),
        }

    def _leapfrog(
        self, state: _State, momentum: FloatArray, step: FloatArray, count: int
    ) -> tuple[_State, FloatArray]:
        """With these in place of the step, a standard normal's path is followed with no error."""
        drift, push = np.sin(step), 2 * np.tan(step / 2)
        z = state.z
        momentum = momentum + push / 2 * self._force(state.gradient)
        for _ in range(count - 1):
            z = z + drift * self.metric.stretch(momentum)
            momentum += push * self._force(self.target.gradients(z))
        end = _State.at(self.target, z + drift * self.metric.stretch(momentum))
        return end, momentum + push / 2 * self._force(end.gradient)

    def _force(self, gradient: FloatArray) -> FloatArray:
        """Capped, so that a path bounces off a steep wall and is not flung away by it.

        Any force that depends on z alone leaves the chain exact (Roberts and Tweedie 1996).
        """
        force = self.metric.stretch(gradient)
        size = np.sqrt(np.vecdot(force, force))
        return force / np.maximum(size / self.most_force, 1)[:, None]


def _energy(state: _State, momentum: FloatArray) -> FloatArray:
    return np.vecdot(momentum, momentum) / 2 - state.log_density


def _sample(target: Target, settings: Settings, run: NutsRun) -> Posterior:
    rng = settings.rng("hamiltonian")
    z = target.starts(rng, run.chains)
    state = _State.at(target, z)
    cap = _cap(target, math.sqrt(z.shape[1]))
    kernel = _Kernel(target, Metric.unit(z.shape[1]), run.step_size, cap, _MOST_WARMUP_STEPS)
    kept, records = [], []
    length = math.ceil(run.draws / run.thin)
    half = math.ceil(length / 2) * run.thin
    with progress_bar(run.warmup + half, run.label, run.progress) as bar:
        kernel, state = _warm_up(kernel, state, run, rng, bar.update)
        wary = settings.automatic and kernel.step_size < _WALL_STEP
        state = _State(*(np.concatenate([part, part]) for part in state))
        for iteration in range(half):
            state, record = kernel.move(state, rng)
            if iteration % run.thin == 0:
                if wary and record["diverging"].any():
                    raise _WallError
                kept.append(state.z)
                records.append(record)
            bar.update()
    posterior = target.posterior_at(
        _joined(kept, length),
        algorithm="hmc",
        stats={name: _joined([record[name] for record in records], length) for name in records[0]},
        tuning={"warmup": run.warmup, "thin": run.thin, "adapt_delta": run.adapt_delta},
    )
    return target.across_modes(posterior, settings)


def _joined(iterations: list[np.ndarray], length: int) -> np.ndarray:
    """Each chain as its first half reversed and then its second, by chain and draw."""
    backward, forward = np.split(np.stack(iterations, axis=1), 2)
    return np.concatenate([backward[:, ::-1], forward], axis=1)[:, :length]


def _warm_up(
    kernel: _Kernel, state: _State, run: NutsRun, rng: np.random.Generator, tick: Callable[[], Any]
) -> tuple[_Kernel, _State]:
    """Tune the step size within each window, by shrinking corrections, and the metric between."""
    ends = np.unique([round(share * run.warmup) for share in (0, *_WINDOWS)])
    for number, length in enumerate(np.diff(ends), 1):
        window, sizes = [], [kernel.step_size]
        for iteration in range(length):
            state, record = kernel.move(state, rng)
            rate = record["acceptance_rate"].mean()
            step_size = tuned_step(kernel.step_size, rate, run.adapt_delta, iteration)
            kernel = replace(kernel, step_size=min(step_size, _LONGEST_STEP))
            window.append(state)
            sizes.append(kernel.step_size)
            tick()
        kernel = replace(kernel, step_size=float(np.median(sizes[length // 4 :])))
        if number < len(ends) - 1:
            draws, _, gradients = map(np.concatenate, zip(*window, strict=True))
            renew = number > 1 and len(draws) >= _FEWEST_WINDOW_DRAWS
            metric = Metric.of(draws, gradients) if renew else kernel.metric
            usual = float(np.median(np.linalg.norm(metric.stretch(gradients), axis=1)))
            kernel = replace(kernel, metric=metric, most_force=_cap(kernel.target, usual))
    return replace(kernel, most_steps=_MOST_STEPS), state


def _cap(target: Target, usual_force: float) -> float:
    """A size that few forces reach. A standard normal's usual one is the dimension's root."""
    return _manner(target).force * (1.25 * usual_force + 3)

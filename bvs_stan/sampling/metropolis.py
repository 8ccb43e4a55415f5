"""Random-walk Metropolis-Hastings, written to be read, and the steps that all samplers share."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray, accepts
from bvs_stan.model import Settings
from bvs_stan.posterior import Posterior
from bvs_stan.programs.target import Target
from bvs_stan.progress import progress_bar

# The best step, times the root of the dimension, and its acceptance rate, for a standard normal
# (Roberts, Gelman and Gilks 1997).
BEST_STEP, BEST_ACCEPTANCE = 2.38, 0.234


def metropolis(target: Target, settings: Settings) -> Posterior:
    """Sample. A walk needs about as many steps as dimensions to forget where it was, so a run of
    unstated length takes that many, twice over, for each draw that it keeps."""
    rng = settings.rng("metropolis")
    starts = target.starts(rng, settings.chains)
    thin = settings.thin * (2 * starts.shape[1] if settings.open_ended else 1)
    warmup, steps = settings.stated_warmup, (settings.kept - 1) * thin + 1

    walk = random_walk(target.density.log_density, starts, warmup, rng)
    kept, accepted = [], 0
    with progress_bar(warmup + steps, "Sampling", settings.progress) as bar:
        for step, (points, log_density, moved) in enumerate(islice(walk, warmup + steps), -warmup):
            bar.update()
            if step >= 0:
                accepted += moved.sum()
                if step % thin == 0:
                    kept.append((points, log_density))
    z, lp = (np.stack(column, axis=1) for column in zip(*kept, strict=True))
    rate = float(accepted / (steps * settings.chains))
    tuning = {"warmup": warmup, "thin": thin, "acceptance_rate": rate}
    return target.posterior_at(
        z, algorithm="metropolis", engine="embedded", stats={"lp": lp}, tuning=tuning
    )


def random_walk(
    log_density: Callable[[FloatArray], FloatArray],
    points: FloatArray,
    warmup: int,
    rng: np.random.Generator,
) -> Iterator[tuple[FloatArray, FloatArray, BoolArray]]:
    """Walk for ever, one chain a row: yield the points, their log density, and which moved."""
    chains, dimension = points.shape
    step_size = BEST_STEP / math.sqrt(dimension)
    current = log_density(points)
    iteration = 0
    while True:
        proposals = points + step_size * rng.standard_normal((chains, dimension))
        proposed = log_density(proposals)
        # The proposal is symmetric, so the acceptance probability is the ratio of densities.
        accept = accepts(rng, proposed - current)
        points = np.where(accept[:, None], proposals, points)
        current = np.where(accept, proposed, current)
        iteration += 1
        if iteration <= warmup:
            # Tuning stops with the warm-up: a step size that kept changing would bias the chain.
            step_size = tuned_step(step_size, accept.mean(), BEST_ACCEPTANCE, iteration)
        yield points, current, accept


def tuned_step(step_size: float, acceptance: float, goal: float, iteration: int) -> float:
    """A longer step if more was accepted than the goal, or a shorter, by less and less."""
    # The nearer the goal is to 1, the less room there is to exceed it.
    gain = 0.6 / math.sqrt((1 - goal) * (iteration + 5))
    return step_size * math.exp(gain * (acceptance - goal))


def independence_chain(
    log_weights: FloatArray, start: int, offers: IntArray, rng: np.random.Generator
) -> list[int]:
    """The point that a chain holds after each offer, when the offers ignore where it is.

    The ratio is then that of the importance weights: the target's density over the proposal's.
    """
    path, current, held = [], start, log_weights[start]
    weights = log_weights[offers]
    bars = weights + rng.standard_exponential(len(offers))
    for offer, weight, bar in zip(offers.tolist(), weights.tolist(), bars.tolist(), strict=True):
        if bar > held:
            current, held = offer, weight
        path.append(current)
    return path

"""Random-walk Metropolis-Hastings on Stan's density, written to be read."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray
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
    return target.posterior_at(z, algorithm="metropolis", stats={"lp": lp}, tuning=tuning)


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
        accept = np.log(rng.random(chains)) < proposed - current
        points = np.where(accept[:, None], proposals, points)
        current = np.where(accept, proposed, current)
        iteration += 1
        if iteration <= warmup:
            # Tuning stops with the warm-up: a step size that kept changing would bias the chain.
            step_size *= math.exp((accept.mean() - BEST_ACCEPTANCE) / math.sqrt(iteration + 10))
        yield points, current, accept

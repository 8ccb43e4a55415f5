"""Planning a run of a Hamiltonian sampler, and a more careful one if its diagnostics fail."""

import math
from collections.abc import Callable
from dataclasses import replace

from bvs_stan.engines import NutsRun
from bvs_stan.model import Settings
from bvs_stan.posterior import Posterior
from bvs_stan.posterior.diagnostics import LOWEST_ESS, convergence_problems, least_ess

FEWEST_METRIC_WARMUP, CAREFUL_WARMUP = 150, 1000
CAREFUL_ADAPT_DELTAS = (0.95, 0.99)
# How many iterations a second or third run may make for each draw that it keeps.
MOST_STRETCH = 8
COMFORTABLE_ESS = 1000
_MANY_DIVERGED = 0.02


def planned_run(settings: Settings, warmup: int, adapt_delta: float) -> NutsRun:
    """The first run, with this warm-up and `adapt_delta` unless the user gave others."""
    return replace(
        NutsRun.of(settings),
        warmup=warmup if settings.open_ended else settings.stated_warmup,
        adapt_delta=settings.adapt_delta or adapt_delta,
        metric="unit",
        step_size=0.5,
    )


def with_metric(run: NutsRun) -> NutsRun:
    """The run with a metric to learn, if it has none and its warm-up is long enough."""
    learn = run.metric == "unit" and run.warmup >= FEWEST_METRIC_WARMUP
    return replace(run, metric="diag") if learn else run


def until_sound(
    sample: Callable[[NutsRun], Posterior], run: NutsRun, settings: Settings
) -> Posterior:
    """Sample, and tighten the options that the user left open until the diagnostics pass."""
    posterior = sample(run)
    for adapt_delta in CAREFUL_ADAPT_DELTAS:
        # No care in sampling cures what the target itself cautions against.
        if not posterior.problems or posterior.cautions:
            break
        careful = _careful_run(run, settings, posterior, adapt_delta)
        if careful is None or careful == run:
            break
        run = replace(careful, label=f"Sampling again, as {_failure(posterior)}")
        before, posterior = _diverged(posterior), sample(run)
        # Many divergences that shorter steps did not halve are at a wall too steep for any step.
        if before > _MANY_DIVERGED and _diverged(posterior) > before / 2:
            break
    return posterior


def _diverged(posterior: Posterior) -> float:
    return float(posterior.stats["diverging"].mean())


def _failure(posterior: Posterior) -> str:
    if diverged := int(posterior.stats["diverging"].sum()):
        return f"{diverged} draws diverged"
    return "the chains mixed slowly"


def _careful_run(
    run: NutsRun, settings: Settings, last: Posterior, adapt_delta: float
) -> NutsRun | None:
    """The next run to try, if any could help."""
    if settings.adapt_delta is None and last.stats["diverging"].any():
        run = replace(run, adapt_delta=max(adapt_delta, 1 - (1 - run.adapt_delta) / 4))
    ess = max(least_ess(last.convergence), 1)
    stretch = run.thin // settings.thin
    # A new metric may cure much, but with the old one no run that we would wait for could pass.
    if run.metric != "unit" and ess * MOST_STRETCH / stretch < LOWEST_ESS / 4:
        return None
    if settings.open_ended and convergence_problems(last.convergence):
        # Running longer and thinning keeps the number of draws that the user expects.
        stretch = min(max(2, math.ceil(COMFORTABLE_ESS / ess)) * stretch, MOST_STRETCH)
        draws, thin = settings.draws * stretch, settings.thin * stretch
        run = replace(run, warmup=CAREFUL_WARMUP, draws=draws, thin=thin)
    return with_metric(run)

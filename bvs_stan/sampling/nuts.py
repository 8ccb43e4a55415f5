"""Stan's NUTS on a whitened target."""

from dataclasses import replace
from functools import partial

import numpy as np

from bvs_stan import engines
from bvs_stan.arrays import FloatArray
from bvs_stan.engines import NutsRun
from bvs_stan.model import Settings
from bvs_stan.posterior import Posterior
from bvs_stan.programs.target import Target
from bvs_stan.sampling.runs import CAREFUL_ADAPT_DELTAS, planned_run, until_sound, with_metric

# A whitened posterior needs only its step size tuned; any other needs a metric too.
SHORT_WARMUP, LONG_WARMUP = 100, 500
# A run is this many times as long if it must visit a shoulder.
_STRETCH = 4
# A start whose log density is this far below the mode's lies beyond a wall.
_DEEPEST_START, _MOST_HALVINGS = 1e6, 60


def nuts(target: Target, settings: Settings) -> Posterior:
    """Sample. A posterior that the quicker samplers passed over is skewed, and gets short steps."""
    skewed = settings.automatic and not target.model.family.linear
    skewed &= not target.model.observations.groups
    adapt_delta = max(target.adapt_delta, CAREFUL_ADAPT_DELTAS[0] * skewed)
    if target.near_normal:
        run = planned_run(settings, SHORT_WARMUP, adapt_delta)
    else:
        run = with_metric(planned_run(settings, LONG_WARMUP, adapt_delta))
    if target.shouldered and settings.open_ended:
        run = replace(run, draws=run.draws * _STRETCH, thin=run.thin * _STRETCH)
    if skewed:
        run = replace(run, label="Sampling by NUTS, as no quicker sampler suits")
    return until_sound(partial(run_nuts, target, settings), run, settings)


def run_nuts(target: Target, settings: Settings, run: NutsRun) -> Posterior:
    """One run, whatever its diagnostics."""
    engine = engines.choose_engine(settings.engine, target.program)
    inits = [{"z": z} for z in _starts(target, settings, run.chains)]
    draws = engines.sample(engine, target.program, target.data, inits, run, target.variables)
    tuning = {
        name: getattr(run, name) for name in ("warmup", "thin", "adapt_delta", "max_treedepth")
    }
    posterior = target.posterior(
        draws.variables, algorithm="nuts", engine=engine, stats=draws.stats, tuning=tuning
    )
    return target.across_modes(posterior, settings)


def _starts(target: Target, settings: Settings, chains: int) -> FloatArray:
    """Drawn in towards the mode, where the exponential of a wild row's predictor would overflow."""
    starts, model = target.starts(settings.rng("starts"), chains), target.model
    if model.family.link not in ("log", "cloglog") or model.observations.groups:
        return starts
    lowest = target.log_densities(np.zeros_like(starts[:1])) - _DEEPEST_START
    for _ in range(_MOST_HALVINGS):
        if not (beyond := target.log_densities(starts) < lowest).any():
            break
        starts[beyond] /= 2
    return starts

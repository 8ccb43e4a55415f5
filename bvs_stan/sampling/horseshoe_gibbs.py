"""The horseshoe by collapsed Gibbs, for wide data.

Among many columns that can stand in for one another, NUTS stays with those that it found first.
A sweep of this sampler costs rows squared times columns, and it passes between them.
"""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bvs_stan.arrays import blocks, in_threads
from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.model import Model, Settings
from bvs_stan.posterior import Posterior
from bvs_stan.programs import target_of
from bvs_stan.progress import progress_bar
from bvs_stan.sampling.runs import MOST_STRETCH

if TYPE_CHECKING:
    from bvs_stan.sampling.horseshoe_chain import Chain

MOST_ROWS, FEWEST_COLUMNS = 400, 300
WARMUP = 250
# Ctrl-C is heard between calls, so each is kept to about this many multiplications.
_CALL_WORK = 10**8

Draws = list[dict[str, Any]]


def horseshoe_gibbs(model: Model, settings: Settings) -> Posterior:
    """Sample, or say why this sampler cannot."""
    try:
        return _sample(model, settings)
    except UnavailableError as reason:
        raise OptionError(f"algorithm='gibbs' cannot be used. {reason} Use 'nuts'.") from None


def horseshoe_gibbs_if_it_fits(model: Model, settings: Settings) -> Posterior | None:
    """Draws, if the data is wide enough that NUTS would do worse."""
    rows, columns = model.conditioning_data.x.shape
    if columns > max(rows, FEWEST_COLUMNS):
        with suppress(UnavailableError):
            return _sample(model, settings)
    return None


def _sample(model: Model, settings: Settings) -> Posterior:
    """A run of open length grows, and keeps its draws further apart, until its diagnostics pass."""
    _check(model)
    from bvs_stan.kernels.compiled import announcing_compilation
    from bvs_stan.sampling.horseshoe_chain import Chain, HorseshoeRegression

    target = target_of(model)
    problem = HorseshoeRegression.of(target.model)
    chains = [Chain(problem, rng) for rng in settings.rng("horseshoe").spawn(settings.chains)]
    warmup, thin = WARMUP if settings.open_ended else settings.stated_warmup, settings.thin
    with progress_bar(warmup + settings.kept * thin, "Sampling", settings.progress) as bar:
        with announcing_compilation(bar):
            chains[0].sweep()
        advance = partial(_advance, chains, settings.cores, bar)
        advance(1, warmup)
        draws = advance(settings.kept, thin)
        while True:
            variables = {name: _stack(draws, name) for name in target.variables}
            tuning = {"warmup": warmup, "thin": thin}
            posterior = target.posterior(variables, algorithm="gibbs", tuning=tuning)
            posterior = target.across_modes(posterior, settings)
            longest = thin >= MOST_STRETCH * settings.thin
            if longest or not (settings.open_ended and posterior.problems):
                return posterior
            bar.set_description("Sampling for longer, as the chains mix slowly", refresh=False)
            longer = thin + min(thin, 2 * settings.thin)
            # Counted back from the last draw, so that the later ones follow at the new spacing.
            back = np.arange(settings.kept * thin // longer)[::-1] * longer // thin
            earlier, thin = [[own[-1 - steps] for steps in back] for own in draws], longer
            bar.total += (settings.kept - len(back)) * thin
            later = advance(settings.kept - len(back), thin)
            draws = [first + second for first, second in zip(earlier, later, strict=True)]


def _check(model: Model) -> None:
    family, intercept = model.family, model.priors.intercept
    if not (family.linear or family.link == "logit"):
        raise UnavailableError(f"No weights make the {family.name} likelihood normal.")
    if intercept.kind != "normal":
        raise UnavailableError("With the horseshoe, it needs a normal prior on the intercept.")
    if not 0 < len(model.conditioning_data.y) <= MOST_ROWS:
        raise UnavailableError(f"With the horseshoe, it takes from 1 to {MOST_ROWS} distinct rows.")


def _advance(chains: list["Chain"], cores: int, bar: Any, count: int, thin: int) -> list[Draws]:
    """This many more draws of each chain, `thin` sweeps apart."""

    def run(sweeps: range, chain: "Chain") -> Draws:
        kept = []
        for sweep in sweeps:
            chain.sweep()
            if (sweep + 1) % thin == 0:
                kept.append(chain.draw())
        return kept

    draws: list[Draws] = [[] for _ in chains]
    columns, rows = chains[0].problem.columns.shape
    # However small the data, Python's own share of a sweep is worth a million multiplications.
    for part in blocks(count * thin, columns * rows**2 + 10**6, _CALL_WORK):
        sweeps = range(count * thin)[part]
        for own, more in zip(draws, in_threads(partial(run, sweeps), chains, cores), strict=True):
            own += more
        bar.update(len(sweeps))
    return draws


def _stack(draws: list[Draws], name: str) -> np.ndarray:
    return np.array([[draw[name] for draw in own] for own in draws])

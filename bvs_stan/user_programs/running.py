"""Getting a program's draws: by sampling it, or from a fit that cmdstanpy made."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bvs_stan import engines
from bvs_stan.arguments import listing
from bvs_stan.arrays import BoolArray
from bvs_stan.engines import NutsRun, StanDraws
from bvs_stan.errors import DataError, OptionError
from bvs_stan.model import Settings
from bvs_stan.user_programs.log_lik_doubts import doubts_of_log_lik
from bvs_stan.user_programs.normalising import is_density_of_draws
from bvs_stan.user_programs.program import Program
from bvs_stan.user_programs.program_draws import ProgramDraws

_MOST_REPEATS = 8


def sample_program(program: Program, settings: Settings) -> ProgramDraws:
    """Run NUTS with Stan's defaults, from random starts."""
    run = NutsRun.of(settings)
    with program.as_file() as path:
        engine = engines.choose_engine(settings.engine, path)
        draws = engines.sample(engine, path, program.data, [], run, list(program.outputs))
        # A chain that strays far in its warm-up can meet an overflow, and never leaves it.
        for attempt in range(1, _MOST_REPEATS + 1):
            if not 0 < len(stuck := np.flatnonzero(~_is_finite(draws))) < run.chains:
                break
            again = replace(run, chains=len(stuck), seed=run.seed + attempt)
            new = engines.sample(engine, path, program.data, [], again, list(program.outputs))
            for old, others in ((draws.variables, new.variables), (draws.stats, new.stats)):
                for name, values in old.items():
                    values[stuck] = others[name]
    return _result(program, settings, engine, draws)


def adopt_draws(program: Program, fit: Any) -> ProgramDraws:
    """The draws of a `CmdStanMCMC`, if this program and data gave them."""
    columns = list(getattr(fit, "column_names", ()))
    if "treedepth__" not in columns:
        raise OptionError("fit must be the result of cmdstanpy's `sample`, with NUTS.")
    found = {name.partition("[")[0] for name in columns if not name.endswith("__")}
    if unknown := sorted(found - program.outputs.keys()):
        raise OptionError(f"The fit has {listing(unknown)}, so it is not of {program.name}.")
    values, run = fit.draws(inc_warmup=False).swapaxes(0, 1), fit.config.method_config
    settings = Settings.of(
        chains=fit.chains,
        iter=run.num_warmup + run.num_samples,
        warmup=run.num_warmup,
        thin=run.thin,
        seed=getattr(fit.config, "random", {}).get("seed"),
        adapt_delta=getattr(run, "adapt", {}).get("delta"),
        max_treedepth=run.max_depth,
    )
    draws = StanDraws.from_columns(columns, values, list(program.outputs))
    result = _result(program, settings, "cmdstan", draws)
    # The density is lost in a unit vector's draws, and differs with each seed of transformed data.
    tokens = program.blocks["parameters"].tokens, program.blocks["transformed data"].tokens
    if "unit_vector" in tokens[0] or any(token.endswith("_rng") for token in tokens[1]):
        return result
    agrees = True
    # What only CmdStan can run is taken on trust, and has no evidence.
    with suppress(RuntimeError):
        agrees = is_density_of_draws(result)
    if not agrees:
        raise DataError(
            f"{program.name} with this data does not give the fit's lp__. Pass the program and "
            "the data that were sampled; if these are they, sample with sig_figs=17."
        )
    return result


def _result(program: Program, settings: Settings, engine: str, draws: StanDraws) -> ProgramDraws:
    tuning = {
        "adapt_delta": settings.adapt_delta or NutsRun.adapt_delta,
        "max_treedepth": settings.max_treedepth or NutsRun.max_treedepth,
    }
    fit = ProgramDraws(program, settings, draws.variables, engine, draws.stats, tuning)
    return replace(fit, cautions=_infinite_density(draws) or doubts_of_log_lik(fit))


def _is_finite(draws: StanDraws) -> BoolArray:
    """By chain, whether every draw's log density is."""
    return np.isfinite(draws.stats["lp"]).all(axis=1)


def _infinite_density(draws: StanDraws) -> tuple[str, ...]:
    if _is_finite(draws).all():
        return ()
    return (
        "Some draws have an infinite log density, so they are not from the posterior. The mass "
        "within a truncation may have been rounded to 0: give the parameters bounds, or tighter "
        "priors, that keep it from vanishing.",
    )

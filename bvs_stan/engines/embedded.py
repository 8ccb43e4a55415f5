"""The embedded engine: Stan programs run in this process by stanli, with no compiler."""

import io
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import stanli

from bvs_stan.engines.data_formats import stan_json
from bvs_stan.engines.nuts_run import NutsRun, StanDraws, sampling_progress
from bvs_stan.engines.stan_files import program_text, stan_errors

BRACKETS_TO_DOTS = str.maketrans("[,", "..", "]")


def sample(
    program: Path,
    data: Mapping[str, Any],
    inits: Sequence[Mapping[str, Any]],
    run: NutsRun,
    variables: Sequence[str],
) -> StanDraws:
    """Run NUTS, with a thread for each of `run.cores` chains at a time."""
    # Standard output belongs to the whole process, so only the main thread may borrow it.
    refresh = run.refresh if threading.current_thread() is threading.main_thread() else 0
    with stan_errors(program), sampling_progress(run) as hear:
        mir = _translate(program_text(program))
        model = stanli.Model(mir=mir, data=stan_json(data).decode(), seed=run.stan_seed)
        starts = np.array([model.unconstrain(stan_json(init).decode()) for init in inits])
        with redirect_stdout(_Listener(hear)) if refresh else nullcontext():
            fit = model.sample(
                chains=run.chains,
                seed=run.stan_seed,
                warmup=run.warmup,
                samples=run.draws,
                thin=run.thin,
                delta=run.adapt_delta,
                max_depth=run.max_treedepth,
                metric=f"{run.metric}_e",
                step_size=run.step_size,
                adapt_engaged=run.warmup > 0,
                inits=starts,
                parallel_chains=min(run.cores, run.chains),
                refresh=refresh,
            )
    columns = [*stanli.SAMPLER_COLUMNS, *(name.translate(BRACKETS_TO_DOTS) for name in fit.names)]
    values = np.concatenate([fit.sampler_stats, fit.draws()], axis=-1)
    return StanDraws.from_columns(columns, values, variables)


def bridgestan_arguments(program: Path, data: Mapping[str, Any]) -> tuple[Path, bytes]:
    """The library and the JSON from which BridgeStan builds this program's model.

    `stanli.bridgestan_model` does the same by way of Python lists, which on large data takes
    several times the time and memory.
    """
    mir = _translate(program_text(program))
    manifest = {"build_id": stanli.build_id(), "mir": mir, "name": program.stem}
    return stanli._runtime_lib_path(), stan_json({**data, "__stanli": manifest})


@lru_cache(maxsize=32)
def _translate(text: str) -> str:
    return stanli.stan_to_mir(text)


class _Listener(io.StringIO):
    """Takes the progress that stanli can only print, and lets other threads' text through."""

    def __init__(self, hear: Callable[[str], None]) -> None:
        super().__init__()
        self._hear, self._stdout, self._thread = hear, sys.stdout, threading.get_ident()

    def write(self, text: str) -> int:
        if threading.get_ident() != self._thread:
            return self._stdout.write(text)
        self._hear(text)
        return len(text)

"""The embedded engine: Stan programs run in this process by stanli, with no compiler."""

import io
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import stanli

from bvs_stan.engines.data_formats import stan_json
from bvs_stan.engines.nuts_run import NutsRun, StanDraws, sampling_progress
from bvs_stan.engines.stan_files import program_text, stan_errors
from bvs_stan.errors import EngineError

JACOBIAN_STATEMENT = re.compile(r"\bjacobian\s*\+=")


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
        document = stan_json(data).decode()
        model = stanli.Model(mir=translate(program), data=document, seed=run.stan_seed)
        starts = [model.unconstrain(stan_json(init).decode()) for init in inits]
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
                inits=starts or None,
                parallel_chains=min(run.cores, run.chains),
                refresh=refresh,
            )
    columns = [*stanli.SAMPLER_COLUMNS, *fit.names]
    values = np.concatenate([fit.sampler_stats, fit.draws()], axis=-1)
    return StanDraws.from_columns(columns, values, variables)


def bridgestan_model(program: Path, data: Mapping[str, Any]) -> Any:
    """The program with its data, as a `bridgestan.StanModel`.

    `stanli.bridgestan_model` passes the data through Python lists, which takes over three times
    as long. So the key that it documents is added here, and it is asked only for its library.
    """
    import bridgestan

    # Else, on Windows, BridgeStan downloads its own sources for libraries that stanli never needs.
    bridgestan.compile.WINDOWS_PATH_SET = True
    with stan_errors(program):
        manifest = {"build_id": stanli.build_id(), "mir": translate(program), "name": program.stem}
        document = stan_json({**data, "__stanli": manifest}).decode()
        return bridgestan.StanModel(_library(), document, warn=False)


def translate(program: Path) -> str:
    """The program in the form that stanli runs. A mistake is shown in its own file and line."""
    try:
        return _translate(program_text(program))
    except EngineError:
        raise
    except RuntimeError as error:
        reason = str(error)
    try:
        # With the includes left to the compiler, its line numbers are those of the files.
        stanli.stan_to_mir(program.read_text("utf-8-sig", "replace"), program.parent)
    except RuntimeError as error:
        reason = str(error).replace("'string'", f"'{program}'")
    raise EngineError(f"Stan could not compile {program.name}. {reason.strip()}")


@cache
def _library() -> str:
    return stanli.bridgestan_model(stan_code="model {}").lib_path


@lru_cache(maxsize=32)
def _translate(text: str) -> str:
    return stanli.stan_to_mir(_jacobians_as_target(text))


def _jacobians_as_target(text: str) -> str:
    """The program with its `_jacobian` functions as `_lp` functions that add to `target`.

    stanli lacks `jacobian +=`, and CmdStan is dropping the older form. As stanli always counts
    Jacobians, they mean the same. A program that has a variable called `jacobian` is left alone.
    """
    if re.search(r"\bjacobian\s*[;=,)\[]", text) or not JACOBIAN_STATEMENT.search(text):
        return text
    for name in set(re.findall(r"\b(\w+_jacobian)\s*\([^()]*\)\s*\{", text)):
        text = re.sub(rf"\b{name}\b", f"{name}_lp", text)
    return JACOBIAN_STATEMENT.sub("target +=", text)


class _Listener(io.StringIO):
    """Takes the progress that stanli can only print, and lets other threads' text through."""

    def __init__(self, hear: Callable[[str], None]) -> None:
        super().__init__()
        self._hear, self._thread = hear, threading.get_ident()
        self._stdout = sys.stdout or io.StringIO()

    def write(self, text: str) -> int:
        if threading.get_ident() != self._thread:
            return self._stdout.write(text)
        self._hear(text)
        return len(text)

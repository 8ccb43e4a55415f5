"""The CmdStan engine: compiled programs, run as child processes.

They are started here and not by cmdstanpy's `sample`, which starts two more processes a fit,
alters the environment, reports progress only to bars of its own, and cannot be told to stop.
"""

import os
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.engines.compiling import compiled
from bvs_stan.engines.data_formats import stan_json
from bvs_stan.engines.nuts_run import ITERATION, NutsRun, StanDraws, sampling_progress
from bvs_stan.engines.stan_files import stan_errors

SHOWN_LINES = 8


def sample(
    program: Path,
    data: Mapping[str, Any],
    inits: Sequence[Mapping[str, Any]],
    run: NutsRun,
    variables: Sequence[str],
) -> StanDraws:
    """Run NUTS, with the chains shared among `run.cores` processes that each read the data once."""
    executable = compiled(program)
    chains = np.arange(1, run.chains + 1)
    shares = np.array_split(chains, min(run.cores, run.chains))
    commands = [[str(executable), *_arguments(run, share.tolist())] for share in shares]
    with stan_errors(program), TemporaryDirectory(prefix="bvs_stan-") as name:
        folder = Path(name)
        (folder / "data.json").write_bytes(stan_json(data))
        for chain, init in zip(chains, inits or [{}] * run.chains, strict=True):
            (folder / f"init_{chain}.json").write_bytes(stan_json(init))
        _run_together(commands, folder, run)
        tables = [_read_draws(folder / f"draws_{chain}.csv") for chain in chains]
    return StanDraws.from_columns(tables[0][0], np.stack([rows for _, rows in tables]), variables)


def _arguments(run: NutsRun, chains: list[int]) -> list[str]:
    # Given several chains, CmdStan adds each one's number to the names of its files.
    number = f"_{chains[0]}" if len(chains) == 1 else ""
    return (
        f"id={chains[0]} random seed={run.stan_seed} data file=data.json init=init{number}.json "
        f"output file=draws{number}.csv refresh={run.refresh} sig_figs=17 num_threads=1 "
        f"method=sample num_chains={len(chains)} num_warmup={run.warmup} num_samples={run.draws} "
        f"thin={run.thin} adapt engaged={int(run.warmup > 0)} delta={run.adapt_delta} "
        f"algorithm=hmc metric={run.metric}_e stepsize={run.step_size} "
        f"engine=nuts max_depth={run.max_treedepth}"
    ).split()


def _run_together(commands: list[list[str]], folder: Path, run: NutsRun) -> None:
    """Run the commands to their end, reading their output from one pipe. None outlives us."""
    said: deque[str] = deque(maxlen=SHOWN_LINES)
    # CmdStan refuses to start if this variable disagrees with its arguments.
    environment = {name: os.environ[name] for name in os.environ.keys() - {"STAN_NUM_THREADS"}}
    read_end, write_end = os.pipe()
    with ExitStack() as stack:
        lines = stack.enter_context(os.fdopen(read_end, encoding="utf-8", errors="replace"))
        hear = stack.enter_context(sampling_progress(run))
        processes = []
        with os.fdopen(write_end, "wb") as output:
            for command in commands:
                process = subprocess.Popen(
                    command, cwd=folder, env=environment, stdout=output, stderr=output
                )
                stack.callback(process.wait)
                stack.callback(process.kill)
                processes.append(process)
        for line in lines:
            hear(line)
            if line.strip() and not ITERATION.search(line):
                said.append(line)
        if status := next(filter(None, [process.wait() for process in processes]), 0):
            raise RuntimeError(f"it ended with status {status}.\n{''.join(said)}")


def _read_draws(path: Path) -> tuple[list[str], FloatArray]:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    # CmdStan ignores a failed write, so only its closing comment shows that the file is whole.
    if not any(line.endswith("(Total)") for line in lines[-4:]):
        raise OSError(f"its output in {path.parent.parent} was cut short. Is that disk full?")
    header, *rows = (line for line in lines if line and not line.startswith("#"))
    return header.split(","), np.loadtxt(rows, delimiter=",", comments=None, ndmin=2)

"""Choosing an engine, and sampling on it."""

import os
import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from bvs_stan.arguments import listing, one_of
from bvs_stan.engines.compiling import compiled
from bvs_stan.engines.nuts_run import NutsRun, StanDraws
from bvs_stan.engines.stan_files import program_text
from bvs_stan.engines.toolchain import required_toolchain, usable_toolchain
from bvs_stan.errors import BvsWarning, EngineError, warn

ENGINES = ("auto", "cmdstan", "embedded")


def choose_engine(name: str, program: Path | None = None) -> str:
    """The engine that `name` stands for on this machine: "cmdstan" or "embedded".

    "auto" is the engine named in `BVS_STAN_ENGINE`; else CmdStan, if a usable one is found; else
    the embedded engine. Asking for a CmdStan that is not there raises `EngineError`. Given the
    `program`, "auto" also passes over a CmdStan that fails to compile it, with a warning.
    """
    if one_of("engine", name, ENGINES) == "auto":
        name = one_of("BVS_STAN_ENGINE", os.environ.get("BVS_STAN_ENGINE") or "auto", ENGINES)
    if name == "auto":
        usable = usable_toolchain() and (program is None or _compiles(program))
        return "cmdstan" if usable else "embedded"
    if name == "cmdstan":
        required_toolchain()
    return name


def sample(
    engine: str,
    program: Path,
    data: Mapping[str, Any],
    inits: Sequence[Mapping[str, Any]],
    run: NutsRun,
    variables: Sequence[str],
) -> StanDraws:
    """Draw from a Stan program with NUTS.

    Parameters
    ----------
    engine : {"auto", "cmdstan", "embedded"}
        See `choose_engine`.
    program : Path
        The Stan file. Files that it includes are looked for beside it.
    data : mapping
        Scalars and NumPy arrays.
    inits : sequence of mappings
        Each chain's starting value for every parameter, on the constrained scale. If it is empty,
        Stan starts at random.
    run : NutsRun
        The sampler's settings. The draws depend on the seed, but not on the cores.
    variables : sequence of str
        The parameters, transformed parameters and generated quantities to return.

    Returns
    -------
    StanDraws
    """
    if len(inits) not in (0, run.chains):
        raise EngineError(f"{run.chains} chains need as many starting points, not {len(inits)}.")
    # Afterwards, a misspelt variable could not be told from one of size zero.
    words = set(re.findall(r"\w+", program_text(program)))
    if unknown := [name for name in variables if name not in words]:
        raise EngineError(f"{program.name} has no variable {listing(unknown)}. Check the spelling.")
    runner = import_module(f"{__package__}.{choose_engine(engine, program)}")
    return runner.sample(program, data, inits, run, variables)


def _compiles(program: Path) -> bool:
    try:
        compiled(program)
    except EngineError as error:
        cause = str(error).partition("\n")[0]
        warn(f"Using the embedded engine; `bvs-stan doctor` says more. {cause}", BvsWarning)
        return False
    return True

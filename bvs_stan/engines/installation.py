"""Getting CmdStan, and reporting what this machine has."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from bvs_stan.engines.cache_lock import turn_to_write
from bvs_stan.engines.compiling import build_environment, executable_path, try_toolchains
from bvs_stan.engines.engine_choice import choose_engine
from bvs_stan.engines.stan_files import shipped_programs
from bvs_stan.engines.toolchain import (
    INSTALLED_MARK,
    cache_folder,
    find_toolchains,
    install_folders,
    required_toolchain,
    usable_toolchain,
)
from bvs_stan.errors import BvsError, EngineError

# make splits a path at a space, and gives most punctuation a meaning.
PATH_THAT_MAKE_TAKES = re.compile(r"[\w/.+@-]+")
TOOLCHAIN_FACTS = ("source", "version", "compiler", "problem")


def install_cmdstan(progress: bool | None = None) -> Path:
    """Install conda-forge's CmdStan with its compiler, unless a usable CmdStan is already here.

    Parameters
    ----------
    progress : bool, optional
        Whether to show a progress bar; by default, once the work proves long.

    Returns
    -------
    Path
        The CmdStan folder.
    """
    if not try_toolchains():
        prefix = _install_folder()
        with turn_to_write(prefix):
            # Another process may have installed it while we waited.
            if not usable_toolchain():
                _install(prefix, progress)
    return required_toolchain().path


@contextmanager
def cmdstan_environment() -> Iterator[Path]:
    """Let plain cmdstanpy find CmdStan and its compiler, within a `with` block.

    The block gets the CmdStan folder. The environment variables that were set for it are put
    back on leaving.
    """
    toolchain = required_toolchain()
    needed = build_environment(toolchain)
    before = {name: os.environ.get(name) for name in needed if os.environ.get(name) != needed[name]}
    os.environ.update(needed)
    try:
        yield toolchain.path
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def doctor() -> dict[str, Any]:
    """What the engines find on this machine, in values that JSON can hold.

    Returns
    -------
    dict
        `engine`, the choice of "auto" (None, with a `problem`, if it has none); `cmdstan`, the
        folder in use or None; `found`, every CmdStan with its version, compiler and problem;
        `compiled`, by program; `cache`; `versions`; and `advice`.
    """
    try:
        # Only a build shows that a CmdStan works. It is cached, so the first fit is spared it.
        if os.environ.get("BVS_STAN_ENGINE") != "embedded":
            try_toolchains()
        engine, problem = choose_engine("auto"), None
    except BvsError as error:
        engine, problem = None, str(error)
    toolchain = usable_toolchain()
    libraries = ("bvs_stan", "stanli", "bridgestan", "cmdstanpy")
    return {
        "engine": engine,
        "problem": problem,
        "BVS_STAN_ENGINE": os.environ.get("BVS_STAN_ENGINE"),
        "cmdstan": str(toolchain.path) if toolchain else None,
        "found": [
            {"path": str(found.path)} | {name: getattr(found, name) for name in TOOLCHAIN_FACTS}
            for found in find_toolchains()
        ],
        "compiled": {
            name: bool(toolchain and os.access(executable_path(program, toolchain), os.X_OK))
            for name, program in shipped_programs().items()
        },
        "cache": str(cache_folder()),
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in libraries},
        "advice": "To use this CmdStan from plain cmdstanpy, compile inside "
        "`with bvs_stan.engines.cmdstan_environment():`."
        if toolchain
        else "The embedded engine needs nothing more. For CmdStan, run `bvs-stan install-cmdstan`.",
    }


def _install_folder() -> Path:
    if os.name != "posix":
        raise EngineError("The CmdStan engine needs Linux, macOS or WSL. Use the embedded engine.")
    for folder in install_folders():
        if PATH_THAT_MAKE_TAKES.fullmatch(str(folder.resolve())):
            return folder.resolve()
    raise EngineError(
        f"CmdStan cannot work in {cache_folder()}, because make fails on spaces and punctuation "
        "in a path. Set BVS_STAN_CACHE to a folder without them."
    )


def _install(prefix: Path, progress: bool | None) -> None:
    from bvs_stan.engines.conda import create_environment

    # The packages record where they are, so they cannot be installed elsewhere and then moved.
    (prefix / INSTALLED_MARK).unlink(missing_ok=True)
    if prefix.exists():
        shutil.rmtree(prefix)
    try:
        create_environment(prefix, progress)
        (prefix / INSTALLED_MARK).touch()
    except BaseException:
        shutil.rmtree(prefix, ignore_errors=True)
        raise

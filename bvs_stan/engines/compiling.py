"""The cache of programs that CmdStan has compiled."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bvs_stan.engines.cache_lock import turn_to_write
from bvs_stan.engines.stan_files import program_path, program_text, shipped_programs
from bvs_stan.engines.toolchain import (
    BUILD_FLAGS,
    Toolchain,
    cache_folder,
    find_toolchains,
    required_toolchain,
    usable_toolchain,
)
from bvs_stan.errors import EngineError

BUILD_SCRIPT = Path(__file__).with_name("build_script.py")
SHOWN_CHARACTERS = 3000


def compile_programs() -> dict[str, Path]:
    """Compile every shipped program that the cache lacks, and give the executables by name."""
    return {name: compiled(program) for name, program in shipped_programs().items()}


def compiled(program: Path) -> Path:
    """The executable of `program`, which is built first if the cache lacks it."""
    toolchain = required_toolchain()
    executable = executable_path(program, toolchain)
    if not os.access(executable, os.X_OK):
        # One lock for all programs, because make may also write into CmdStan's own folder.
        with turn_to_write(executable.parent):
            if not os.access(executable, os.X_OK):
                _build(program, toolchain, executable)
    return executable


def try_toolchains() -> Toolchain | None:
    """The first CmdStan that does compile a program of ours. Earlier failures are tried again."""
    for found in find_toolchains():
        with suppress(OSError):
            found.failure_log.unlink()
    while toolchain := usable_toolchain():
        try:
            compiled(program_path("glm"))
            return toolchain
        except EngineError:
            if not toolchain.problem:
                raise
    return None


def standalone_copy(program: Path) -> Path:
    """The program as one file in the cache, where plain cmdstanpy may build beside it."""
    text = program_text(program)
    copy = (
        cache_folder() / "sources" / hashlib.sha256(text.encode()).hexdigest()[:20] / program.name
    )
    if not copy.exists():
        with turn_to_write(copy.parent):
            copy.parent.mkdir(exist_ok=True)
            partial = copy.with_name("partial")
            partial.write_text(text, encoding="utf-8")
            partial.replace(copy)
    return copy


def executable_path(program: Path, toolchain: Toolchain) -> Path:
    """Where the cache keeps this text of the program, as built by this toolchain."""
    identity = "\0".join([program_text(program), toolchain.fingerprint(), platform.machine()])
    key = hashlib.sha256(identity.encode()).hexdigest()[:20]
    return cache_folder() / "programs" / f"{program.stem}-{key}"


def build_environment(toolchain: Toolchain) -> dict[str, str]:
    """The environment variables under which cmdstanpy compiles with this toolchain."""
    environment = dict(os.environ)
    if toolchain.conda_prefix:
        from bvs_stan.engines.conda import activated

        unflagged = {name: environment[name] for name in environment.keys() - BUILD_FLAGS}
        environment = activated(toolchain.conda_prefix, unflagged)
    return environment | {"CMDSTAN": str(toolchain.path)}


def _build(program: Path, toolchain: Toolchain, executable: Path) -> None:
    print(f"Compiling {program.name} with CmdStan. This happens once ...", file=sys.stderr)
    executable.parent.mkdir(exist_ok=True)
    # Not in the cache, whose path may have a space, which make cannot take.
    with TemporaryDirectory(prefix="bvs_stan-", ignore_cleanup_errors=True) as folder:
        source = Path(folder) / "program.stan"
        source.write_text(program_text(program), encoding="utf-8")
        output = _run_build_script(source, build_environment(toolchain) | {"TMPDIR": folder})
        if output is not None:
            # A user's program may be at fault itself, and ours are not.
            if program in shipped_programs().values():
                toolchain.failure_log.write_text(output, encoding="utf-8")
            raise EngineError(
                f"The CmdStan in {toolchain.path} could not compile {program.name}. "
                f'The engine "embedded" needs no compiler.\n{output[-SHOWN_CHARACTERS:]}'
            )
        _publish(source.with_suffix(""), executable)


def _run_build_script(source: Path, environment: dict[str, str]) -> str | None:
    """What a failed build printed, or None after a good one."""
    log = source.with_suffix(".log")
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-P", BUILD_SCRIPT, source],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as build,
    ):
        try:
            status = build.wait()
        finally:
            # Closes the script's input, on which it stops make and the compiler.
            build.communicate()
    return log.read_text(encoding="utf-8", errors="replace").strip() if status else None


def _publish(built: Path, executable: Path) -> None:
    partial = executable.with_name("partial")
    try:
        shutil.copy(built, partial)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(executable)
    finally:
        partial.unlink(missing_ok=True)

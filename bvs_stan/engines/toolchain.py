"""Finding a CmdStan and its compiler, by looking at files alone."""

import hashlib
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from bvs_stan.errors import EngineError

# The oldest CmdStan that cmdstanpy takes.
OLDEST_VERSION = "2.37"
# Written last by our installer: without it, the folder holds an interrupted install.
INSTALLED_MARK = "installed"
BUILD_FLAGS = ("CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "STANCFLAGS", "STAN_THREADS")


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder, and the place in which it was found."""

    path: Path
    source: str

    @property
    def version(self) -> str | None:
        """CmdStan's version, or None if the folder holds no CmdStan."""
        match = re.search(r"^CMDSTAN_VERSION *:= *(\S+)", self._read("makefile"), re.MULTILINE)
        return match[1] if match else None

    @property
    def conda_prefix(self) -> Path | None:
        """The conda environment that holds this CmdStan and its compiler, if one does."""
        prefix = self.path.parent.parent
        in_conda = self.path == _cmdstan_in(prefix) and _exists(prefix / "conda-meta")
        return prefix if in_conda else None

    @property
    def compiler(self) -> str | None:
        """The C++ compiler that CmdStan will call, if it is there."""
        if self.conda_prefix and (own := sorted(self.conda_prefix.glob("bin/*-*-*++"))):
            return str(own[0])
        chosen = re.findall(r"^CXX *:?= *(\S+)", self._read("make/local"), re.MULTILINE)[-1:]
        names = chosen or os.environ.get("CXX", "").split()[:1] or ["g++", "clang++"]
        return next(filter(None, map(self._which, names)), None)

    @property
    def problem(self) -> str | None:
        """Why this CmdStan cannot build our programs, or None if it can."""
        version = self.version
        if os.name != "posix":
            return "the CmdStan engine runs only on Linux, macOS and WSL"
        if version is None:
            return "it is not a CmdStan folder"
        if _numbers(version) < _numbers(OLDEST_VERSION):
            return f"version {version} is older than {OLDEST_VERSION}"
        if not os.access(self.path / "bin" / "stanc", os.X_OK):
            return "it has not been built (bin/stanc is missing)"
        if not self.compiler:
            return "no C++ compiler was found"
        if not self._which(os.environ.get("MAKE", "make")):
            return "make was not found"
        if _exists(self.failure_log):
            return (
                f"it failed to compile, as {self.failure_log} shows; `bvs-stan doctor` tries again"
            )
        return None

    @property
    def failure_log(self) -> Path:
        """Where the compiler's words are kept, once it has failed on a program of ours."""
        key = hashlib.sha256(ascii(self.path).encode()).hexdigest()[:20]
        return cache_folder() / f"failed-build-{key}.log"

    def fingerprint(self) -> str:
        """Everything besides a program's text that decides what its build gives."""
        tools = [Path(self.compiler or "").resolve(), self.path / "bin" / "stanc"]
        stamps = [(str(tool), tool.stat().st_size, tool.stat().st_mtime_ns) for tool in tools]
        # A conda environment sets its own flags, whatever ours are.
        flags = [] if self.conda_prefix else [os.environ.get(name) for name in BUILD_FLAGS]
        return ascii((self.version, stamps, self._read("make/local"), flags))

    def _read(self, name: str) -> str:
        try:
            return (self.path / name).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""

    def _which(self, name: str) -> str | None:
        own = self.conda_prefix and shutil.which(name, path=self.conda_prefix / "bin")
        return own or shutil.which(name)


def cache_folder() -> Path:
    """The only folder that the engines keep files in; `BVS_STAN_CACHE` moves it."""
    chosen = os.environ.get("BVS_STAN_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else _default_cache()


def install_folders() -> list[Path]:
    """Where our own install of CmdStan may be, in order of preference."""
    return [cache / "cmdstan" for cache in (cache_folder(), _default_cache())]


def find_toolchains() -> list[Toolchain]:
    """Every CmdStan on this machine, usable or not, in order of preference."""
    ours = [_cmdstan_in(own) for own in install_folders() if _exists(own / INSTALLED_MARK)]
    conda = [_cmdstan_in(Path(p)) for p in (sys.prefix, os.environ.get("CONDA_PREFIX")) if p]
    downloaded = Path.home().glob(".cmdstan/cmdstan-*")
    places = {
        # cmdstanpy.set_cmdstan_path keeps its setting in this variable too.
        "CMDSTAN": [Path(path).expanduser() for path in [os.environ.get("CMDSTAN")] if path],
        "bvs-stan install-cmdstan": ours,
        "conda environment": [path for path in conda if _exists(path)],
        "~/.cmdstan": sorted(downloaded, key=lambda path: _numbers(path.name), reverse=True),
    }
    sources: dict[Path, str] = {}
    for source, paths in places.items():
        for path in paths:
            sources.setdefault(path.resolve(), source)
    return [Toolchain(path, source) for path, source in sources.items()]


def usable_toolchain() -> Toolchain | None:
    """The first CmdStan that can build our programs."""
    return next((found for found in find_toolchains() if not found.problem), None)


def required_toolchain() -> Toolchain:
    """The first usable CmdStan, or an error that says what was found and how to get one."""
    if toolchain := usable_toolchain():
        return toolchain
    refusals = "".join(f" {t.path} cannot be used: {t.problem}." for t in find_toolchains())
    raise EngineError(
        f"No usable CmdStan was found.{refusals} Run `bvs-stan install-cmdstan`, "
        'or choose the engine "embedded", which needs no compiler.'
    )


def _default_cache() -> Path:
    return platformdirs.user_cache_path("bvs_stan", appauthor=False)


def _cmdstan_in(prefix: Path) -> Path:
    return prefix / "bin" / "cmdstan"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def _exists(path: Path) -> bool:
    # Path.exists raises inside a folder that we may not enter.
    return os.access(path, os.F_OK)

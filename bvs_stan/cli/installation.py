"""`doctor` and `install-cmdstan`."""

from argparse import Namespace
from typing import Any

from bvs_stan import engines
from bvs_stan.cli.outcome import Outcome


def doctor(_: Namespace) -> Outcome:
    found = engines.doctor()
    return Outcome(lambda: _findings(found), lambda: found)


def install(args: Namespace) -> Outcome:
    folder = engines.install_cmdstan(args.progress)
    programs = {name: str(path) for name, path in engines.compile_programs().items()}
    return Outcome(
        lambda: f"CmdStan is in {folder}\nCompiled programs: {', '.join(programs)}",
        lambda: {"cmdstan": str(folder), "programs": programs},
    )


def _findings(found: dict[str, Any]) -> str:
    chosen = " (from BVS_STAN_ENGINE)" * bool(found["BVS_STAN_ENGINE"])
    facts = [
        ("engine", f"{found['engine']}{chosen}" if found["engine"] else found["problem"]),
        ("CmdStan", found["cmdstan"] or "none that is usable"),
        *(("found", _toolchain(one)) for one in found["found"]),
        ("compiled", ", ".join(name for name, done in found["compiled"].items() if done) or "none"),
        ("cache", found["cache"]),
        ("versions", ", ".join(" ".join(pair) for pair in found["versions"].items())),
    ]
    return "\n".join([*(f"{name + ':':<10}{fact}" for name, fact in facts), "", found["advice"]])


def _toolchain(one: dict[str, Any]) -> str:
    state = one["problem"] or f"version {one['version']}, compiler {one['compiler']}"
    return f"{one['path']} ({one['source']}): {state}"

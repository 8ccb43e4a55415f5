"""A wheel, and an install from git, each run the main job away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's sources, committed to a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("bvs_stan", "stan"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Sources"]):
        run(*git, *command)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_is_whole_and_runs_the_main_job_with_no_compiler(source, repository, tmp_path):
    requirement, target = f"git+{repository.as_uri()}", tmp_path / "site"
    if source == "wheel":
        run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (requirement,) = tmp_path.glob("*.whl")
    run(*PIP, "install", "--no-deps", "--no-compile", "--target", target, requirement)

    for path in run("git", "-C", repository, "ls-files", "bvs_stan", "stan").splitlines():
        assert (target / "bvs_stan" / path.removeprefix("bvs_stan/")).exists()
    environment = os.environ | {"PYTHONPATH": str(target), "PATH": "", "HOME": str(tmp_path)}
    options = {"cwd": tmp_path, "env": environment}
    where = "from bvs_stan.engines import program_path; print(program_path('glm'))"
    assert run(sys.executable, "-c", where, **options).startswith(str(target))
    assert "Verdict:" in run(sys.executable, target / "bin" / "bvs-stan", "demo", **options)


@pytest.mark.parametrize(("machine", "newer_allowed"), [("x86_64", False), ("arm64", True)])
def test_an_intel_mac_gets_the_last_numba_with_a_wheel_for_it(machine, newer_allowed):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    ranges = [
        one.specifier
        for one in map(Requirement, project["dependencies"])
        if one.name == "numba" and (one.marker is None or one.marker.evaluate(mac))
    ]
    assert all("0.62.1" in one for one in ranges)
    assert all("0.63.0" in one for one in ranges) == newer_allowed


def test_the_readme_installs_on_windows_without_activating_which_powershell_blocks():
    blocks = (ROOT / "README.md").read_text("utf-8").split("```")[1::2]
    (commands,) = (block.splitlines()[1:] for block in blocks if "py -m venv .venv" in block)
    assert [line.split()[0] for line in commands[1:]] == [
        r".venv\Scripts\python",
        r".venv\Scripts\bvs-stan",
    ]

"""A wheel, and an install from git, each run the main job away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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

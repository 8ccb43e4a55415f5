import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import run

import bvs_stan as bvs
from bvs_stan.cli import main
from bvs_stan.cli.parser import parse
from bvs_stan.errors import StorageError

COMMANDS = ["demo", "fit", "select", "compare", "predict", "report", "reproduce", "doctor"]
FIT = ["fit", "loans.csv", "y ~ x + city", "--seed", "1"]


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


@pytest.mark.parametrize("words", [["--help"], ["--version"], ["fit", "--help"], ["fit"]])
def test_help_loads_no_numerical_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "bvs_stan", *words]
    imported = subprocess.run(command, capture_output=True, text=True).stderr
    assert "bvs_stan.cli.parser" in imported
    assert not re.search("numpy|pandas|scipy|numba|matplotlib", imported)


def test_version():
    assert run("--version").out == f"bvs-stan {bvs.__version__}\n"


@pytest.mark.parametrize("command", [*COMMANDS, "install-cmdstan"])
def test_the_examples_in_the_help_parse(command):
    examples = run(command, "--help").out.partition("examples:\n")[2].splitlines()
    assert {parse(shlex.split(line)[1:]).command for line in examples} == {command}


def test_the_manual_has_valid_commands_and_every_option():
    page = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    lines = re.findall(r"^bvs-stan (.*)", page, re.MULTILINE)
    assert {parse(shlex.split(line)).command for line in lines} >= set(COMMANDS)
    helps = " ".join(run(command, "--help").out for command in COMMANDS)
    assert set(re.findall(r"--\w[\w-]*", helps)) <= set(re.findall(r"--\w[\w-]*", page))


def test_doctor_reports_a_bad_setting(monkeypatch):
    monkeypatch.setenv("BVS_STAN_ENGINE", "embedded")
    assert run("doctor", "--json").document["engine"] == "embedded"
    monkeypatch.setenv("BVS_STAN_ENGINE", "steam")
    assert "not 'steam'" in run("doctor").out


def test_install_compiles_the_programs(monkeypatch):
    monkeypatch.setattr("bvs_stan.engines.install_cmdstan", lambda progress: Path("cmdstan"))
    monkeypatch.setattr("bvs_stan.engines.compile_programs", lambda: {"glm": Path("glm-1")})
    assert run("install-cmdstan").out == "CmdStan is in cmdstan\nCompiled programs: glm\n"


@pytest.mark.usefixtures("loans")
class TestMishaps:
    def test_an_interrupt_is_quiet_and_leaves_no_file(self, monkeypatch):
        monkeypatch.setattr("bvs_stan.inference.infer", raising(KeyboardInterrupt))
        ran = run(*FIT, "--save", "fit.nc")
        assert (ran.status, ran.out, ran.err) == (130, "", "")
        assert [path.name for path in Path().iterdir()] == ["loans.csv"]

    def test_a_closed_pipe_is_quiet_and_the_fit_is_kept(self):
        with closed_pipe() as pipe:
            command = [sys.executable, "-m", "bvs_stan", *FIT, "--save", "fit.nc"]
            ran = subprocess.run([*command, "--no-progress"], stdout=pipe, stderr=subprocess.PIPE)
        assert (ran.returncode, ran.stderr) == (141, b"")
        assert bvs.load("fit.nc").settings.seed == 1

    def test_a_closed_standard_error_does_not_end_the_work(self, monkeypatch):
        with closed_pipe() as pipe, monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", pipe)
            assert main([*FIT, "--iter", "40", "--progress", "--save", "fit.nc"]) == 0
        assert Path("fit.nc").exists()

    def test_a_fault_in_printing_has_no_traceback_and_keeps_the_fit(self, monkeypatch):
        monkeypatch.setattr(bvs.Fit, "__repr__", raising(KeyError("oops")))
        ran = run(*FIT, "--save", "fit.nc")
        assert ran.status == 1 and Path("fit.nc").exists()
        assert ran.err.startswith("error: Unexpected KeyError") and ran.err.count("\n") == 1

    def test_the_result_is_printed_when_saving_fails(self, monkeypatch):
        monkeypatch.setattr(bvs.Fit, "save", raising(StorageError("The disk is full.")))
        ran = run(*FIT, "--save", "fit.nc")
        assert (ran.status, ran.err) == (1, "error: The disk is full.\n") and "sigma" in ran.out

    def test_an_ascii_terminal_gets_escapes_and_piped_data_stays_utf8(self, monkeypatch):
        def printed(*words):
            monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
            assert main(words) == 0
            return sys.stdout.buffer.getvalue()

        assert rb"city[\u6771\u4eac]" in printed(*FIT, "--save", "fit.nc")
        assert "東京".encode() in printed("predict", "fit.nc", "loans.csv", "--keep", "city")

    def test_control_codes_in_a_level_are_shown_as_text(self, loans):
        loans.replace("東京", "z\x1b[2J").to_csv("loans.csv", index=False)
        assert r"city[z\x1b[2J]" in run("fit", "loans.csv", "y ~ city", "--mle").out


@pytest.mark.slow
def test_output_that_is_cut_short_fails_without_a_buffer_too(loans):
    resource = pytest.importorskip("resource")
    run(*FIT, "--save", "fit.nc")
    with Path("out.csv").open("wb") as out:
        ran = subprocess.run(
            [sys.executable, "-m", "bvs_stan", "predict", "fit.nc", "loans.csv"],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        )
    assert ran.returncode == 1 and b"Could not print the result" in ran.stderr

"""Finding, installing and caching, on a stand-in CmdStan whose makefile only copies the program."""

import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from stan_processes import running, start_python, wait_until

import bvs_stan as bvs
from bvs_stan import engines
from bvs_stan.engines import compiling, conda
from bvs_stan.engines.toolchain import required_toolchain
from bvs_stan.errors import BvsWarning, EngineError, OptionError

pytestmark = pytest.mark.skipif(
    os.name != "posix" or not shutil.which("make"), reason="CmdStan's build needs make"
)

MAKEFILE = """CMDSTAN_VERSION := {version}
%: %.stan
\techo half > $@; echo $@ >> builds
\twhile [ -e hold ]; do sleep 0.05; done; : $@
\t! grep mistake $<
\tcp $< $@; chmod +x $@
"""
COMPILE = "from bvs_stan.engines.compiling import compiled; print(compiled(Path(sys.argv[1])))"


def stand_in(folder, version="2.39.0"):
    (folder / "bin").mkdir(parents=True)
    (folder / "make").mkdir()
    (folder / "bin" / "stanc").touch(0o755)
    (folder / "make" / "local").write_text("CXX = sh\n")
    (folder / "makefile").write_text(MAKEFILE.format(version=version))
    return folder


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("CMDSTAN", "CONDA_PREFIX", "BVS_STAN_ENGINE", "BVS_STAN_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "python"))


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "tree"))
    monkeypatch.setenv("BVS_STAN_CACHE", str(tmp_path / "my caché"))
    return stand_in(tmp_path / "tree")


@pytest.fixture
def program(tmp_path):
    (tmp_path / "part.stanfunctions").write_text("one")
    (tmp_path / "toy.stan").write_text("#include part.stanfunctions")
    return tmp_path / "toy.stan"


@pytest.fixture
def installs(monkeypatch):
    """The folders installed into, with the download replaced by the stand-in."""
    prefixes = []

    def create(prefix, progress):
        prefixes.append(prefix)
        stand_in(prefix / "bin" / "cmdstan")

    monkeypatch.setattr(conda, "create_environment", create)
    return prefixes


def test_choosing_loads_no_slow_library():
    code = (
        "from bvs_stan import engines; engines.choose_engine('auto')\n"
        "print({'cmdstanpy', 'rattler', 'pandas', 'stanli'} & set(sys.modules))"
    )
    assert start_python(code).communicate() == ("set()\n", "")


def test_without_cmdstan():
    assert engines.choose_engine("auto") == "embedded"
    with pytest.raises(EngineError, match="bvs-stan install-cmdstan"):
        engines.choose_engine("cmdstan")
    with pytest.raises(OptionError, match="engine must be one of"):
        engines.choose_engine("pystan")
    report = engines.doctor()
    assert (report["engine"], report["cmdstan"], report["found"]) == ("embedded", None, [])
    assert not engines.cache_folder().exists()


@pytest.mark.slow
def test_the_variable_overrides_auto_alone(tree, monkeypatch):
    assert engines.choose_engine("auto") == "cmdstan"
    monkeypatch.setenv("BVS_STAN_ENGINE", "embedded")
    assert engines.choose_engine("auto") == "embedded"
    assert engines.choose_engine("cmdstan") == "cmdstan"
    monkeypatch.setenv("BVS_STAN_ENGINE", "fast")
    assert "BVS_STAN_ENGINE must be one of" in engines.doctor()["problem"]


@pytest.mark.slow
def test_order_of_preference(tmp_path, monkeypatch):
    stand_in(tmp_path / ".cmdstan" / "cmdstan-2.99.0", "2.99.0")
    newest = stand_in(tmp_path / ".cmdstan" / "cmdstan-2.100.0", "2.100.0")
    assert required_toolchain().path == newest
    in_conda = stand_in(tmp_path / "python" / "bin" / "cmdstan")
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "gone"))
    assert required_toolchain().path == in_conda
    monkeypatch.setenv("CMDSTAN", str(newest))
    report = json.loads(json.dumps(engines.doctor()))
    assert report["cmdstan"] == str(newest)
    assert [found["version"] for found in report["found"]] == ["2.100.0", "2.39.0", "2.99.0"]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("make/local", "CXX = absent++", "no C.. compiler"),
        ("makefile", "CMDSTAN_VERSION := 2.9.0", "older than"),
        ("makefile", "", "not a CmdStan"),
    ],
)
def test_auto_passes_over_an_unusable_cmdstan(tree, name, text, reason):
    (tree / name).write_text(text)
    assert engines.choose_engine("auto") == "embedded"
    with pytest.raises(EngineError, match=reason):
        engines.choose_engine("cmdstan")


@pytest.fixture
def broken(tree):
    (tree / "makefile").write_text(MAKEFILE.format(version="2.39.0") + "\techo no tbb; false\n")
    return tree


@pytest.mark.slow
def test_a_cmdstan_that_cannot_build_is_passed_over_and_tried_once(broken):
    def engine_of_a_fit():
        data = bvs.datasets.german_credit()
        return bvs.stan_glm("months ~ amount", data, algorithm="nuts").posterior.engine

    with pytest.warns(BvsWarning, match="Using the embedded engine"):
        assert engine_of_a_fit() == "embedded"
    assert engine_of_a_fit() == "embedded"
    assert len((broken / "builds").read_text().splitlines()) == 1
    with pytest.raises(EngineError, match="failed to compile"):
        engines.choose_engine("cmdstan")


@pytest.mark.slow
def test_doctor_sees_a_cmdstan_that_cannot_build_and_then_its_repair(broken):
    report = engines.doctor()
    assert (report["engine"], report["cmdstan"]) == ("embedded", None)
    (log,) = engines.cache_folder().glob("*.log")
    assert str(log) in report["found"][0]["problem"] and "no tbb" in log.read_text()
    (broken / "makefile").write_text(MAKEFILE.format(version="2.39.0"))
    assert engines.doctor()["engine"] == "cmdstan"


@pytest.mark.slow
def test_an_existing_cmdstan_is_used_as_it_is(tree, installs):
    assert engines.install_cmdstan() == tree
    assert not installs


@pytest.mark.slow
def test_simultaneous_installs_download_once(installs):
    with ThreadPoolExecutor(4) as threads:
        paths = set(threads.map(engines.install_cmdstan, [False] * 4))
    assert installs == [engines.cache_folder() / "cmdstan"]
    assert paths == {installs[0] / "bin" / "cmdstan"}


def test_a_killed_install_is_not_taken_for_a_whole_one(installs):
    stand_in(engines.cache_folder() / "cmdstan" / "bin" / "cmdstan")
    assert engines.choose_engine("auto") == "embedded"
    engines.install_cmdstan()
    assert len(installs) == 1
    assert engines.choose_engine("auto") == "cmdstan"


def test_a_failed_install_leaves_nothing(monkeypatch):
    async def fail(*_, **__):
        (engines.cache_folder() / "cmdstan" / "downloads").mkdir(parents=True, exist_ok=True)
        raise ConnectionError("no route")

    monkeypatch.setattr("rattler.solve", fail)
    with pytest.raises(EngineError, match="conda-forge: no route"):
        engines.install_cmdstan()
    assert not (engines.cache_folder() / "cmdstan").exists()


def test_the_install_avoids_a_path_with_a_space(installs, tmp_path, monkeypatch):
    monkeypatch.setenv("BVS_STAN_CACHE", str(tmp_path / "my caché"))
    assert " " not in str(engines.install_cmdstan())
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    with pytest.raises(EngineError, match="Set BVS_STAN_CACHE"):
        engines.install_cmdstan()


def test_a_conda_compiler_is_activated_for_the_block_alone(tmp_path):
    prefix = tmp_path / "python"
    stand_in(prefix / "bin" / "cmdstan")
    (prefix / "conda-meta").mkdir()
    (prefix / "etc/conda/activate.d").mkdir(parents=True)
    (prefix / "etc/conda/activate.d/compiler.sh").write_text("echo hello; export CXX=conda++")
    before = dict(os.environ)
    with pytest.raises(ZeroDivisionError), engines.cmdstan_environment() as folder:
        assert (os.environ["CXX"], os.environ["CMDSTAN"]) == ("conda++", str(folder))
        assert os.environ["PATH"].startswith(str(prefix / "bin"))
        raise ZeroDivisionError
    assert dict(os.environ) == before


def test_the_key_covers_includes_toolchain_and_options(tree, program, monkeypatch):
    def key():
        return compiling.executable_path(program, required_toolchain())

    keys = [key(), key()]
    for path in (program.with_name("part.stanfunctions"), tree / "make/local", tree / "bin/stanc"):
        path.write_text("CXX = sh\nO = 1")
        keys.append(key())
    monkeypatch.setenv("CXXFLAGS", "-O1")
    assert keys[0] == keys[1]
    assert len({*keys, key()}) == 5


@pytest.mark.slow
def test_programs_compile_once_and_say_so(tree, program, monkeypatch, capfd):
    monkeypatch.setattr(compiling, "shipped_programs", lambda: {"toy": program})
    assert engines.compile_programs()["toy"].read_text() == "one"
    assert capfd.readouterr() == ("", "Compiling toy.stan with CmdStan. This happens once ...\n")
    assert engines.compile_programs()["toy"].is_relative_to(engines.cache_folder())
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_a_failed_build_shows_why_and_publishes_nothing(tree, program):
    program.write_text("a mistake in line 1")
    with pytest.raises(EngineError, match="a mistake in line 1"):
        compiling.compiled(program)
    assert not list((engines.cache_folder() / "programs").iterdir())


def test_an_unwritable_cache_names_the_cure(tree, program, monkeypatch):
    monkeypatch.setenv("BVS_STAN_CACHE", str(program / "cache"))
    with pytest.raises(EngineError, match="Set BVS_STAN_CACHE"):
        compiling.compiled(program)


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_four_processes_on_an_empty_cache_with_one_stopped_mid_build(tree, program, tmp_path, blow):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    (tree / "hold").touch()
    try:
        victim = start_python(COMPILE, program, TMPDIR=temporary)
        wait_until((tree / "builds").exists)
        others = [start_python(COMPILE, program, TMPDIR=temporary) for _ in range(3)]
        assert all("Waiting" in other.stderr.readline() for other in others)
        abandoned = (tree / "builds").read_text().strip()
        assert running(abandoned)
        victim.send_signal(blow)
        victim.communicate()
        wait_until(lambda: not running(abandoned))
    finally:
        (tree / "hold").unlink()
    (executable,) = (paths := {other.communicate()[0].strip() for other in others})
    assert {str(path) for path in (engines.cache_folder() / "programs").iterdir()} == paths
    assert (tmp_path / executable).read_text() == "one"
    assert len((tree / "builds").read_text().splitlines()) == 2
    assert not list(temporary.iterdir())

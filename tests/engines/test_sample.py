import logging
import os
import pickle
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from engine_fixtures import cmdstan, engine  # noqa: F401
from scipy import stats
from stan_processes import running, start_python, wait_until
from tqdm import tqdm

from bvs_stan.engines import Density, NutsRun, cmdstan_environment, sample
from bvs_stan.engines import nuts_run as nuts
from bvs_stan.engines.cmdstan import sample as sample_by_cmdstan
from bvs_stan.engines.compiling import compiled
from bvs_stan.errors import EngineError

# ruff: noqa: F811

PROGRAM = """
functions {
  #include centre.stanfunctions
}
data {
  int<lower=0> N;
  int<lower=0> K;
  matrix[N, K] X;
  matrix[K, N] Xt;
  array[N] int flags;
  vector[K] mu;
  matrix[2, 3] M;
  real anything;
}
parameters {
  vector[K] b;
  real<lower=0> s;
}
model {
  if (s > 1e6) reject("s is absurd");
  target += normal_lpdf(centre(b, mu) | 0, 1) + gamma_lpdf(s | 5, 2);
}
generated quantities {
  matrix[2, 3] M_back = M;
  real anything_back = anything;
  real total = sum(X) + sum(Xt) + sum(to_vector(flags));
}
"""
RUN = NutsRun(warmup=200, cores=2, seed=7, progress=False)
SHORT = replace(RUN, warmup=30, draws=20)
M = np.random.default_rng(0).normal(size=(2, 3)) * [1e-300, 1 / 3, 1e300]


def data(rows=3, columns=2, **changes):
    return {
        "N": np.int32(rows),
        "K": columns,
        "X": np.ones((rows, 2 * columns), np.float32)[:, ::2],
        "Xt": np.ones((rows, columns)).T,
        "flags": np.ones(rows, bool),
        "mu": np.array([3.0, -1.0])[:columns],
        "M": np.asfortranarray(M),
        "anything": 0.1,
    } | changes


def inits(columns=2, chains=4):
    return [{"b": np.full(columns, float(chain)), "s": 1.0 + chain} for chain in range(chains)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The one program that these tests compile, under paths that make cannot take."""
    folder = tmp_path_factory.mktemp("read only é")
    (folder / "centre.stanfunctions").write_text("vector centre(vector b, vector m) {return b-m;}")
    (folder / "toy.stan").write_text(PROGRAM)
    folder.chmod(0o555)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BVS_STAN_CACHE", str(tmp_path_factory.mktemp("cache") / "my caché"))
        yield folder / "toy.stan"
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize("metric", ["unit", "diag", "dense"])
def test_draws_follow_the_known_posterior(engine, program, metric):
    draws = sample(engine, program, data(), inits(), replace(RUN, metric=metric), ["b", "s"])
    b, s = draws.variables["b"], draws.variables["s"]
    assert b.shape == (4, 1000, 2)
    # Five standard errors at an effective size of 1000.
    np.testing.assert_allclose(b.mean(axis=(0, 1)), [3, -1], atol=0.16)
    np.testing.assert_allclose(b.std(axis=(0, 1)), 1, atol=0.12)
    assert s.mean() == pytest.approx(2.5, abs=0.18)
    expected = stats.norm.logpdf(b, [3, -1]).sum(-1) + stats.gamma.logpdf(s, 5, scale=0.5)
    np.testing.assert_allclose(draws.stats["lp"], expected + np.log(s), rtol=1e-12)


def test_lp_equals_the_density(engine, program):
    draws = sample(engine, program, data(), inits(), SHORT, ["b", "s"])
    points = np.column_stack([draws.variables["b"][0], np.log(draws.variables["s"][0])])
    density = Density(program, data()).log_density(points)
    np.testing.assert_allclose(density, draws.stats["lp"][0], rtol=1e-12)


def test_settings_reach_the_sampler(engine, program):
    run = replace(RUN, warmup=0, draws=10, thin=3, step_size=1e-9, max_treedepth=2)
    draws = sample(engine, program, data(), inits(), run, ["s"])
    np.testing.assert_allclose(draws.variables["s"], [[s] * 4 for s in (1, 2, 3, 4)], rtol=1e-6)
    expected = {"step_size": 1e-9, "tree_depth": 2, "n_steps": 3, "acceptance_rate": 1}
    for name, value in expected.items():
        np.testing.assert_allclose(draws.stats[name], np.full((4, 4), value))
    assert (draws.stats["energy"] > -draws.stats["lp"]).all()
    wild = sample(engine, program, data(), inits(), replace(run, step_size=1e4), [])
    assert wild.stats["diverging"].dtype == bool
    assert wild.stats["diverging"].all()
    assert not draws.stats["diverging"].any()


def test_a_higher_adapt_delta_takes_smaller_steps(engine, program):
    bold, careful = (
        sample(engine, program, data(), inits(), replace(RUN, draws=1, adapt_delta=delta), [])
        for delta in (0.6, 0.99)
    )
    assert careful.stats["step_size"].max() < bold.stats["step_size"].min()


def test_draws_depend_on_the_seed_and_not_on_cores_or_progress(engine, program):
    def draw(**changes):
        run = replace(SHORT, **changes)
        return sample(engine, program, data(), inits(), run, ["b"]).variables["b"]

    first = draw(cores=1)
    for cores in (2, 3, 9):
        np.testing.assert_array_equal(draw(cores=cores, progress=None), first)
    assert len(np.unique(first[:, -1, 0])) == 4
    assert not np.array_equal(draw(seed=2**32 - 1), first)
    with ThreadPoolExecutor(3) as threads:
        for again in threads.map(lambda _: draw(progress=None), range(3)):
            np.testing.assert_array_equal(again, first)


@pytest.mark.parametrize("anything", [0.1 + 0.2, 3, np.inf, -np.inf, np.nan])
def test_numbers_make_the_round_trip_exactly(engine, program, anything):
    names = ["M_back", "anything_back"]
    back = sample(engine, program, data(anything=anything), inits(), SHORT, names).variables
    np.testing.assert_array_equal(back["M_back"][3, 5], M)
    np.testing.assert_array_equal(back["anything_back"], np.full((4, 20), anything))


@pytest.mark.parametrize(("rows", "columns"), [(0, 2), (3, 0), (0, 0), (1, 1)])
def test_empty_data_and_parameters(engine, program, rows, columns):
    run = replace(SHORT, chains=1, draws=1)
    draws = sample(engine, program, data(rows, columns), inits(columns, 1), run, ["b", "total"])
    assert draws.variables["b"].shape == (1, 1, columns)
    assert draws.variables["total"] == 2 * rows * columns + rows


def test_sampling_is_silent_and_leaves_nothing(
    engine, program, capfd, caplog, monkeypatch, tmp_path
):
    sample(engine, program, data(), inits(), SHORT, [])
    capfd.readouterr()
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("STAN_NUM_THREADS", "3")
    before = dict(os.environ)
    sample(engine, program, data(), inits(), replace(SHORT, step_size=1e3), [])
    assert capfd.readouterr() == ("", "")
    assert not caplog.records
    assert not list(tmp_path.iterdir())
    assert dict(os.environ) == before


@pytest.mark.parametrize("cores", [1, 3])
def test_the_bar_counts_every_iteration(engine, program, cores, monkeypatch, capfd):
    bar = tqdm()
    monkeypatch.setattr(nuts, "progress_bar", lambda *_: bar)
    run = replace(RUN, warmup=103, draws=211, cores=cores, progress=True)
    sample(engine, program, data(), inits(), run, [])
    assert bar.n == 4 * 314
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("cores", [1, 4])
def test_failures_are_engine_errors(engine, program, cores, capfd):
    run = replace(SHORT, cores=cores)
    with pytest.raises(EngineError, match=r"(?s)toy\.stan.*mu"):
        sample(engine, program, data(mu=np.ones(5)), inits(), run, [])
    for s in (-1.0, 1e7):
        with pytest.raises(EngineError, match=r"toy\.stan"):
            sample(engine, program, data(), [*inits(chains=3), {"b": [0, 0], "s": s}], run, [])
    with pytest.raises(EngineError, match="4 chains"):
        sample(engine, program, data(), inits(chains=3), run, [])
    with pytest.raises(EngineError, match="no variable 'sigma'"):
        sample(engine, program, data(), inits(), run, ["b", "sigma"])
    assert capfd.readouterr().out == ""


def test_ctrl_c_leaves_no_process_or_file(engine, program, tmp_path):
    sample(engine, program, data(), inits(), SHORT, [])
    endless = replace(RUN, warmup=10**9, progress=True, seed=os.getpid())
    job, temporary = tmp_path / "job", tmp_path / "temporary"
    job.write_bytes(pickle.dumps((engine, program, data(), inits(), endless, [])))
    temporary.mkdir()
    code = (
        "import pickle, bvs_stan.engines as engines\n"
        "engines.sample(*pickle.loads(Path(sys.argv[1]).read_bytes()))"
    )
    mark = f"seed={endless.seed} "
    with start_python(code, job, TMPDIR=temporary) as child:
        try:
            assert child.stderr.read(9) == "\nSampling"
            if engine == "cmdstan":
                wait_until(lambda: len(running(mark)) == 2)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert not running(mark)
    assert not list(temporary.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="The stand-in for CmdStan is a shell script.")
def test_output_cut_short_by_a_full_disk_is_refused(program, tmp_path, monkeypatch):
    stand_in = tmp_path / "stand_in"
    stand_in.write_text("#!/bin/sh\nprintf 'lp__,b\\n-1.5,0.25\\n-1.25,0.1' > draws_1.csv\n")
    stand_in.chmod(0o755)
    monkeypatch.setattr("bvs_stan.engines.cmdstan.compiled", lambda _: stand_in)
    with pytest.raises(EngineError, match="cut short"):
        sample_by_cmdstan(program, data(), inits()[:1], replace(SHORT, chains=1), ["b"])


@pytest.mark.slow
def test_plain_cmdstanpy_draws_the_same(cmdstan, program, tmp_path, monkeypatch):
    monkeypatch.setenv("STAN_NUM_THREADS", "1")
    ours = sample(cmdstan, program, data(), inits(), SHORT, ["b"]).variables["b"]
    before = dict(os.environ)
    with cmdstan_environment() as folder:
        import cmdstanpy

        assert cmdstanpy.cmdstan_path() == str(folder)
        fit = cmdstanpy.CmdStanModel(exe_file=compiled(program)).sample(
            data(flags=[1, 1, 1]),
            inits=inits(),
            seed=SHORT.seed,
            iter_warmup=SHORT.warmup,
            iter_sampling=SHORT.draws,
            sig_figs=17,
            output_dir=tmp_path,
            show_progress=False,
        )
    assert dict(os.environ) == before
    np.testing.assert_array_equal(fit.stan_variable("b").reshape(ours.shape), ours)

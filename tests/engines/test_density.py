import time
from threading import get_ident

import bridgestan
import numpy as np
import pytest
from scipy import special, stats

from bvs_stan.engines import Density, density, program_path
from bvs_stan.errors import EngineError

PROGRAM = """
data {
  int N;
  matrix[N, 2] X;
  array[N] int y;
}
parameters {
  vector[2] b;
  real<lower=0> s;
  vector[0] nothing;
}
transformed parameters {
  vector<upper=1000>[2] scaled = s * b;
}
model {
  if (b[1] > 50) reject("too large");
  target += normal_lpdf(b | 0, s) + exponential_lpdf(s | 2);
  target += bernoulli_logit_glm_lpmf(y | X, 0, b);
}
generated quantities {
  matrix[2, 3] outer = b * [1, 2, 3];
}
"""
RNG = np.random.default_rng(1)
X, Y = RNG.normal(size=(2000, 2)), RNG.integers(0, 2, 2000)
DATA = {"N": 2000, "X": X, "y": Y}
POINTS = RNG.normal(size=(500, 3))


def truth(points):
    b, s = points[:, :2], np.exp(points[:, 2])
    likelihood = special.log_expit((b @ X.T) * (2 * Y - 1)).sum(1)
    prior = stats.norm.logpdf(b, 0, s[:, None]).sum(1) + stats.expon.logpdf(s, scale=0.5)
    return likelihood + prior + np.log(s)


@pytest.fixture
def program(tmp_path):
    (tmp_path / "logit.stan").write_text(PROGRAM)
    return tmp_path / "logit.stan"


def test_density_equals_scipy_whatever_the_layout(program):
    model = Density(program, DATA)
    assert model.dimension == 3
    for points in (POINTS, np.asfortranarray(POINTS), POINTS[::-7], POINTS[:1], POINTS[:0]):
        np.testing.assert_allclose(model.log_density(points), truth(points), rtol=1e-10)


def test_gradient_equals_finite_differences(program):
    point, steps = POINTS[0], 1e-5 * np.eye(3)
    value, gradient = Density(program, DATA).log_density_gradient(point)
    assert value == pytest.approx(truth(POINTS[:1])[0], rel=1e-12)
    slopes = (truth(point + steps) - truth(point - steps)) / 2e-5
    np.testing.assert_allclose(gradient, slopes, rtol=1e-6)


def test_rejected_points_have_no_density(program):
    model = Density(program, DATA)
    bad = np.array([[51, 0, 0], [np.nan, 0, 0], [0, 0, -np.inf], [0, 2000, 0]])
    values = model.log_density(np.vstack([bad, POINTS[:1]]))
    np.testing.assert_allclose(values, [*[-np.inf] * 4, *truth(POINTS[:1])])
    value, gradient = model.log_density_gradient(bad[0])
    assert value == -np.inf
    assert np.isnan(gradient).all()


def test_threads_change_nothing(program, monkeypatch):
    monkeypatch.setattr(density, "THREADED_POINT_SECONDS", 0)
    monkeypatch.setattr(density, "BATCH_SECONDS", 1e-4)
    model, points = Density(program, DATA), POINTS.copy()
    points[::9, 0] = 60
    for cores in (2, 5):
        np.testing.assert_array_equal(model.log_density(points, cores), model.log_density(points))


def test_a_coarse_clock_does_not_keep_the_work_from_threads(program, monkeypatch):
    # On Windows these two advance only every 16 ms, and would time every point at zero.
    for clock in ("thread_time", "process_time"):
        monkeypatch.setattr(time, clock, lambda: 0.0)
    monkeypatch.setattr(density, "THREADED_POINT_SECONDS", 0)
    monkeypatch.setattr(density, "BATCH_SECONDS", 1e-9)
    model, threads = Density(program, DATA), set()
    monkeypatch.setattr(model.model, "log_density", lambda _: threads.add(get_ident()) or 0.0)
    model.log_density(POINTS, cores=2)
    assert threads - {get_ident()}


def test_constrain_gives_each_block_in_its_shape(program):
    values = Density(program, DATA).constrain(POINTS, ["s", "scaled", "outer", "nothing"])
    b, s = POINTS[:, :2], np.exp(POINTS[:, 2])
    np.testing.assert_allclose(values["s"], s)
    np.testing.assert_allclose(values["scaled"], s[:, None] * b)
    np.testing.assert_allclose(values["outer"], b[:, :, None] * [1, 2, 3])
    assert values["nothing"].shape == (500, 0)


def test_bridgestan_fetches_nothing_on_windows(program, monkeypatch, tmp_path):
    fetches = []
    monkeypatch.setattr(bridgestan.compile, "IS_WINDOWS", True)
    monkeypatch.setattr(bridgestan.compile, "WINDOWS_PATH_SET", False)
    monkeypatch.setattr(bridgestan.compile, "get_bridgestan_path", lambda: fetches.append(1) or "")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Density(program, DATA).dimension == 3
    assert not fetches


def test_an_edited_include_is_noticed(tmp_path):
    (tmp_path / "a.stan").write_text("parameters {real x;} model {\n#include term.txt\n}")
    for constant in (1, 2):
        (tmp_path / "term.txt").write_text(f"target += {constant} - x^2;")
        assert Density(tmp_path / "a.stan", {}).log_density([[3]]) == constant - 9


def test_bad_input_is_an_engine_error(program):
    with pytest.raises(EngineError, match=r"\(any, 3\)"):
        Density(program, DATA).log_density(np.zeros((4, 2)))
    with pytest.raises(EngineError, match="rejects"):
        Density(program, DATA).constrain([[0, 2000, 0]], ["scaled"])
    with pytest.raises(EngineError, match=r"logit\.stan"):
        Density(program, DATA | {"N": 3})
    with pytest.raises(EngineError, match="cannot be read"):
        Density(program.with_name("absent.stan"), DATA)
    with pytest.raises(EngineError, match="no Stan program 'absent'"):
        program_path("absent")
    program.write_text("model { target += unknown; }")
    with pytest.raises(EngineError, match="unknown"):
        Density(program, {})

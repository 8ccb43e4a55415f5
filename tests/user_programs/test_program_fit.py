"""A program's fit does what one of ours does, and agrees with ours on the same model."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray
from user_programs.exact import AS_WRITTEN, COUNTS, DATA, EITHER_WAY, NORMAL, PRIORS, SCALE, X, Y

import bvs_stan as bvs
from bvs_stan import engines
from bvs_stan.errors import (
    ComparisonError,
    DataError,
    EngineError,
    OptionError,
    SamplingWarning,
    UnavailableError,
)

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
FRAME = pd.DataFrame({"y": Y, "x": X, "k": COUNTS}, index=list("abcdefgh"))
SHORT = {"chains": 2, "warmup": 150, "iter": 400}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def fit(folder):
    return SCALE.fit(folder)


@pytest.fixture(scope="module")
def ours():
    priors = {"prior_intercept": bvs.normal(0, 3), "prior_aux": bvs.cauchy(0, 1)}
    return bvs.stan_glm("y ~ 1", FRAME, seed=1, **priors)


def test_it_agrees_with_our_own_fit_of_the_same_model(fit, ours, tmp_path):
    np.testing.assert_allclose(fit.summary()["50%"], ours.summary()["50%"], atol=0.05)
    assert bvs.bayes_factor(fit, ours).log_bf == pytest.approx(0, abs=0.05)
    compared = bvs.compare(fit, ours, "y ~ x", data=FRAME, seed=1)
    own, same = compared.table.loc["own.stan"], compared.table.loc["y ~ 1"]
    assert own["elpd_loo"] == pytest.approx(same["elpd_loo"], abs=0.25)
    assert np.isnan(own["dic"]) and "neither DIC nor k-fold" in " ".join(repr(compared).split())
    assert "family:" not in repr(compared) and "y ~ 1, gaussian" in repr(compared)
    assert "Model: own.stan" in bvs.report(compared, tmp_path / "a.html").read_text("utf-8")


def test_loo_is_arvizs(fit):
    from arviz_stats import loo

    theirs, found = loo(fit.to_arviz(), pointwise=True), bvs.loo(fit)
    np.testing.assert_allclose(found.pointwise, theirs.elpd_i, atol=0.01)
    np.testing.assert_allclose(found.pareto_k, theirs.pareto_k, atol=0.1)


def test_compare_refuses_another_response(fit, folder):
    counts = EITHER_WAY["two bounds"].fit(folder, **SHORT)
    for other, reason in [
        (bvs.stan_glm("y ~ 1", FRAME[::-1]), "their values or their order differ"),
        (bvs.stan_glm("y ~ 1", FRAME[1:]), "8 and 7 values"),
        (counts, "different responses"),
        (AS_WRITTEN["censored"].fit(folder, **SHORT), "with censoring"),
    ]:
        for call in (bvs.compare, bvs.bayes_factor):
            with pytest.raises(ComparisonError, match=reason):
                call(fit, other)
    with pytest.raises(ComparisonError, match=r"a probability and .* a density"):
        bvs.compare(counts, bvs.stan_glm("k ~ 1", FRAME, family="gaussian"))
    assert list(bvs.compare(counts, counts).table.index) == ["own.stan", "own.stan (2)"]


@pytest.mark.slow
def test_a_log_lik_of_another_quantity_is_flagged(folder):
    model, pointwise = PRIORS + "x ~ normal(mu, s);", "normal_lpdf(2 * y[n] | mu, s)"
    with pytest.warns(SamplingWarning, match=r"not known to be a log density of 'y'.*0.5, not 1"):
        replace(SCALE, model=model, pointwise=pointwise).fit(folder, **SHORT)


@pytest.mark.slow
@pytest.mark.parametrize(
    "otherwise",
    [
        "y[n] == 0.2 ? normal_lcdf(0.2 | mu, s)",
        "y[n] == 1.3 ? bernoulli_lpmf(1 | 0.1)",
        "late[n] ? normal_lccdf(2 | mu, s)",
    ],
)
def test_probabilities_of_some_rows_are_not_compared_with_densities(folder, ours, otherwise):
    pointwise = f"{otherwise} : normal_lpdf(y[n] | mu, s)"
    model = f"{PRIORS}for (n in 1:N) target += {pointwise};"
    mixed = replace(SCALE, model=model, pointwise=pointwise).fit(folder, **SHORT)
    with pytest.raises(ComparisonError, match="a point mass"):
        bvs.compare(mixed, ours)
    assert len(bvs.compare(mixed, mixed, criteria="loo").table) == 2


@pytest.mark.slow
def test_a_log_lik_of_another_model_is_flagged_unless_it_integrates_a_rows_own_parameter(folder):
    def doubts(parameter, prior, mean, sd):
        case = replace(
            SCALE,
            parameters=SCALE.parameters + parameter,
            model=f"{PRIORS}{prior} y ~ normal({mean}, s);",
            pointwise=f"normal_lpdf(y[n] | mu, {sd})",
        )
        return [one for one in bvs.loo(case.fit(folder, **SHORT)).problems if "not sum" in one]

    assert doubts("real b;", "b ~ normal(0, 1);", "mu + b * x", "s")
    assert doubts("", "", "mu", "2 * s")
    assert not doubts("", "", "mu", "s")
    assert not doubts("vector[N] e;", "e ~ normal(0, 1);", "mu + e", "hypot(s, 1)")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("likelihood", "pointwise", "flagged"),
    [
        ("for (n in 1:N) y[n] ~ normal(mu, s) T[0, ];", NORMAL, True),
        (
            "for (n in 1:N) y[n] ~ normal(mu, s) T[0, ];",
            NORMAL + "- normal_lccdf(0 | mu, s)",
            False,
        ),
        (
            "y ~ multi_normal(rep_vector(mu, N), add_diag(rep_matrix(1, N, N), s^2));",
            "normal_lpdf(y[n] | mu + (sum(y) - y[n] - 7 * mu) / (7 + s^2), "
            "s * sqrt(1 + 1 / (7 + s^2)))",
            False,
        ),
    ],
)
def test_log_lik_must_have_a_truncation_but_may_be_given_the_other_rows(
    folder, likelihood, pointwise, flagged
):
    fit = replace(SCALE, model=PRIORS + likelihood, pointwise=pointwise).fit(folder, **SHORT)
    assert sum("not sum" in one for one in bvs.loo(fit).problems) == flagged


@pytest.mark.slow
def test_a_density_of_very_skewed_values_has_no_point_mass(folder):
    (path := folder / "skewed.stan").write_text(
        "data { vector[41] y; } parameters { real m; } model { y ~ lognormal(m, 6); }"
        "generated quantities { vector[41] log_lik;"
        "for (n in 1:41) log_lik[n] = lognormal_lpdf(y[n] | m, 6); }"
    )
    data = pd.DataFrame({"y": np.exp(np.linspace(-15, 15, 41))})
    fit = bvs.stan_program(path, dict(data), observed="y", seed=1, engine="embedded", **SHORT)
    assert len(bvs.compare(fit, bvs.stan_glm("y ~ 1", data, seed=1), criteria="loo").table) == 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_truncated_regression_is_not_lost_to_an_overflow(folder, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=100)
    y = rng.normal(0.5 + x)
    x, y = x[y > 0], y[y > 0]
    (path := folder / "cut.stan").write_text(
        "data { int N; vector[N] x; vector[N] y; } parameters { real b; real a; real<lower=0> s; }"
        "model { a ~ normal(0, 5); b ~ normal(0, 2); s ~ exponential(1);"
        "for (n in 1:N) y[n] ~ normal(a + b * x[n], s) T[0, ]; }"
    )
    data = {"N": len(y), "x": x, "y": y}
    fit = bvs.stan_program(path, data, observed="y", seed=1, engine="embedded")
    assert np.isfinite(fit.stats["lp"]).all() and fit.summary()["r_hat"].max() < 1.05
    assert fit.variables["b"].mean() == pytest.approx(1, abs=3 * fit.variables["b"].std())


def test_matrices_keep_their_elements_and_fixed_ones_pass_the_diagnostics(folder):
    fit = EITHER_WAY["Cholesky factor"].fit(folder)
    draws = fit.draws()
    assert (draws["L[1,2]"] == 0).all() and draws["L[2,1]"].std() > 0.1 and not fit.problems
    with pytest.raises(UnavailableError, match="stan has none"):
        bvs.loo(fit)


@pytest.mark.parametrize("kind", ["intervals", "densities", "trace", "acf", "pareto_k"])
def test_plots(fit, kind):
    assert any(axes.lines for axes in fit.plot(kind).axes)


def test_plots_take_a_variable_by_name_and_what_needs_a_regression_says_so(folder):
    fit = EITHER_WAY["hierarchical"].fit(folder, **SHORT)
    assert [
        axes.get_title("left") or axes.get_title() for axes in fit.plot("densities", "theta").axes
    ][:2] == ["theta[1]", "theta[2]"]
    for call in (lambda: fit.plot("roc"), lambda: bvs.dic(fit), lambda: bvs.loo(fit, True)):
        with pytest.raises(UnavailableError, match="needs a regression"):
            call()


def test_a_saved_fit_needs_no_other_file_and_loading_runs_nothing(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit.nc")
    with monkeypatch.context() as without_stan:
        without_stan.delattr("stanli.Model")
        without_stan.delattr("bridgestan.StanModel")
        loaded = bvs.load(tmp_path / "fit.nc")
        assert repr(loaded) == repr(fit) and bvs.loo(loaded).elpd == bvs.loo(fit).elpd
    for copy in (loaded, pickle.loads(pickle.dumps(fit))):
        assert bvs.bridge_sampler(copy) == bvs.bridge_sampler(fit)
    with xarray.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        for group in ("posterior", "log_likelihood", "observed_data"):
            xarray.testing.assert_equal(tree[group].dataset, fit.to_arviz()[group].dataset)


@pytest.mark.slow
def test_mistakes_are_named_in_their_own_file_and_line(tmp_path):
    program, part = tmp_path / "a.stan", tmp_path / "part.stan"
    program.write_text("data {real y;}\n#include part.stan\nmodel {\ny ~ normal(mu, 1);\n}")
    part.write_text("parameters {\n\n  real mu;\n}")
    with pytest.raises(UnavailableError, match=r"part\.stan, line 3"):
        bvs.bridge_sampler(bvs.stan_program(program, {"y": 1}, observed="y", **SHORT))
    part.write_text("parameters {\n\n  real nu;\n}")
    with pytest.raises(EngineError, match=r"a\.stan', line 4"):
        bvs.stan_program(program, {"y": 1}, observed="y")
    part.write_text("parameters {\n  real mu nu;\n}")
    with pytest.raises(EngineError, match=r"part\.stan', line 2"):
        bvs.stan_program(program, {"y": 1}, observed="y")


@pytest.mark.slow
def test_data_may_be_pandas_or_json_and_is_checked(tmp_path):
    (program := tmp_path / "a.stan").write_text(SCALE.text())

    def draws(data, observed="y", **options):
        return bvs.stan_program(
            program, data, observed=observed, seed=1, **SHORT, **options
        ).draws()

    (tmp_path / "d.json").write_text(json.dumps(DATA, default=np.ndarray.tolist))
    framed = DATA | {"y": FRAME.y, "k": FRAME.k * 1.0, "w": pd.DataFrame(DATA["w"]), "note": "a"}
    assert draws(tmp_path / "d.json").equals(draws(framed))
    for data, options, error, words in [
        ({"N": 8}, {}, DataError, "declares 'y'"),
        (DATA | {"k": Y}, {}, DataError, "'k' is declared int"),
        (DATA | {"k": np.ma.masked_equal(COUNTS, COUNTS[0])}, {}, DataError, "missing values"),
        (DATA | {"x": list("abcdefgh")}, {}, DataError, "'x' must be"),
        (DATA, {"observed": "Y"}, OptionError, "Did you mean 'y'"),
        (DATA, {"log_lik": "loglik"}, OptionError, "Did you mean 'log_lik'"),
        (DATA, {"prior": None}, OptionError, "no option 'prior'"),
    ]:
        with pytest.raises(error, match=words):
            draws(data, **options)


@pytest.mark.slow
def test_a_fit_from_cmdstanpy_has_the_exact_evidence(cmdstan, tmp_path):
    import cmdstanpy

    case = EITHER_WAY["simplex"]
    (program := tmp_path / "own.stan").write_text(case.text())
    data, executable = DATA | {"late": DATA["late"] * 1}, engines.compiling.compiled(program)
    with engines.cmdstan_environment():
        model = cmdstanpy.CmdStanModel(exe_file=executable)
        sampled = model.sample(
            data, seed=7, adapt_delta=0.9, thin=2, iter_sampling=2001, show_progress=False
        )
    adopted = bvs.from_cmdstanpy(sampled, program, data, observed="c")
    assert (adopted.settings.seed, adopted.tuning["adapt_delta"]) == (7, 0.9)
    np.testing.assert_array_equal(adopted.draws(), sampled.stan_variable("p"))
    for fit in (adopted, case.fit(tmp_path, engine="cmdstan")):
        assert bvs.bridge_sampler(fit).log_ml == pytest.approx(case.log_ml(), abs=0.02)
    with pytest.raises(DataError, match="does not give the fit's lp__"):
        bvs.from_cmdstanpy(sampled, program, data | {"c": np.ones(8)}, observed="c")

import io
import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from command_line import run
from scipy import special, stats

import bvs_stan as bvs

pytestmark = pytest.mark.usefixtures("loans")


def table(rows, label):
    return pd.DataFrame(rows).set_index(label).astype(float)


def credit_log_evidence():
    """That of the full credit model under the default priors, by importance sampling."""
    credit = bvs.datasets.german_credit()
    model = bvs.stan_glm("default ~ .", credit, seed=1, prior_only=True).model
    x, root = model.observations.x[:], model.priors.slopes.cholesky
    estimate = sm.Logit(credit["default"].to_numpy(), x).fit(disp=False)
    units = estimate.bse
    proposal = stats.multivariate_t(
        estimate.params / units, estimate.cov_params() / np.outer(units, units), 30
    )
    points = proposal.rvs(5000, np.random.default_rng(0))
    theta = points * units
    log_joint = special.log_expit((2 * credit["default"].to_numpy() - 1) * (theta @ x.T)).sum(
        axis=1
    )
    log_joint += stats.norm.logpdf(theta[:, 0], 0, 2.5) - np.log(np.diag(root)).sum()
    log_joint += stats.norm.logpdf(np.linalg.solve(root, theta[:, 1:].T)).sum(axis=0)
    log_weights = log_joint + np.log(units).sum() - proposal.logpdf(points)
    return special.logsumexp(log_weights) - np.log(len(points))


@pytest.mark.slow
def test_demo_gives_the_reference_values_and_a_verdict():
    document = run("demo", "--json").document
    full = table(document["table"], "model").loc["full"]
    assert full["elpd_loo"] == pytest.approx(-517.9, abs=0.5)
    assert full["log_ml"] == pytest.approx(credit_log_evidence(), abs=0.05)
    assert document["preferred"]["evidence"] == {"model": "medium", "near_tie": False}
    assert any(sentence.startswith("Verdict:") for sentence in document["verdict"])
    assert document["warnings"] == []


def test_fit_gives_exactly_the_numbers_of_the_library(loans):
    options = "--prior student_t(3,0,1) --prior-intercept normal(1,2) --event bad --offset z"
    sampler = "--seed 3 --chains 2 --iter 1500 --warmup 300 --thin 2"
    document = run(
        "fit", "loans.csv", "paid ~ x", "--json", *f"{options} {sampler}".split()
    ).document
    priors = {"prior": bvs.student_t(3, 0, 1), "prior_intercept": bvs.normal(1, 2)}
    settings = {"seed": 3, "chains": 2, "iter": 1500, "warmup": 300, "thin": 2}
    fit = bvs.stan_glm("paid ~ x", loans, event="bad", offset="z", **priors, **settings)
    assert np.array_equal(table(document["summary"], "parameter"), fit.summary())
    assert (document["seed"], document["event"], document["offset"]) == (3, "bad", "z")
    assert document["priors"][1]["df"] == 3 and document["priors"][0]["df"] is None


def test_the_printed_seed_repeats_the_fit():
    first = run("fit", "loans.csv", "y ~ x").out
    seed = first.partition(", seed ")[2].split()[0]
    assert run("fit", "loans.csv", "y ~ x", "--seed", seed).out == first


@pytest.mark.parametrize(("values", "event"), [([0, 1], "0"), ([False, True], "False")])
def test_an_event_that_is_not_text_is_found(loans, values, event):
    loans.assign(paid=np.where(loans["paid"] == "good", *values)).to_csv("coded.csv", index=False)
    document = run("fit", "coded.csv", "paid ~ x", "--mle", "--event", event, "--json").document
    assert document["event"] == values[0] and document["summary"][1]["estimate"] > 0


def test_maximum_likelihood_is_least_squares(loans):
    document = run("fit", "loans.csv", "y ~ x", "--mle", "--json").document
    estimates = [row["estimate"] for row in document["summary"]]
    assert estimates == pytest.approx(np.polyfit(loans["x"], loans["y"], 1)[::-1])


def test_odds_ratios_are_printed_on_request():
    words = ("fit", "loans.csv", "paid ~ x", "--mle")
    slope = run(*words, "--json").document["summary"][1]["estimate"]
    assert f"{np.exp(slope):.2f}" in run(*words, "--odds-ratios").out.partition("Odds ratios")[2]


def test_effects_and_a_holdouts_scores_are_those_of_the_python_calls(loans):
    loans[:40].to_csv("holdout.csv", index=False)
    words = ("fit", "loans.csv", "paid ~ x + city", "--seed", 1, "--new", "holdout.csv")
    words += ("--effects", "ratio", "--per", "{x: 2}")
    document = run(*words, "--json", "--save", "fit.nc").document
    fit = bvs.load("fit.nc")
    effects, scores = fit.effects(kind="ratio", per={"x": 2}), fit.performance(loans[:40])
    assert {row["effect"]: row["mean"] for row in document["effects"]} == dict(effects["mean"])
    assert document["performance"]["log_score"] == pytest.approx(scores.log_score)
    printed = run(*words, "--summary").out
    assert all(part in printed for part in ("ess_bulk", "+2", repr(scores)))
    assert (
        "an input" in run("fit", "loans.csv", "paid ~ x", "--new", "fit.nc", "--save", "fit.nc").err
    )


def test_select_takes_its_priors_as_text(loans):
    words = ["select", "loans.csv", "y ~ x + z + city", "--slab", "g_prior(100)", "--seed", 1]
    words += ["--inclusion", "beta(1, 3)", "--always", "city"]
    document = run(*words, "--json").document
    options = {"slab": bvs.g_prior(100), "inclusion": bvs.beta(1, 3), "always": "city"}
    expected = bvs.select("y ~ x + z + city", loans, seed=1, **options).inclusion()
    assert np.array_equal(table(document["inclusion"], "term"), expected, equal_nan=True)
    assert document["median_model"] == document["top_models"][0]["terms"] == ["x", "city"]
    assert "The median model: x + city" in run(*words).out


def test_compare_weighs_the_evidence_by_the_prior_probabilities():
    words = ["compare", "loans.csv", "y ~ x", "--names", "a,b", "y ~ x + z", "--seed", 1]
    document = run(*words, "--criteria", "evidence", "--prior-probs", "0.1,0.9", "--json").document
    a, b = (table(document["table"], "model").loc[name] for name in "ab")
    assert b["post_prob"] / a["post_prob"] == pytest.approx(9 * np.exp(b["log_ml"] - a["log_ml"]))
    assert list(document["preferred"]) == ["evidence"] and document["seed"] == 1


def test_estimates_are_compared_on_their_common_rows(loans):
    loans.loc[0, "x"] = loans.loc[1, "z"] = np.nan
    loans.to_csv("gaps.csv", index=False)
    ran = run("compare", "gaps.csv", "y ~ x", "y ~ z", "--mle", "--json")
    assert [model["rows"]["used"] for model in ran.document["models"]] == [58, 58]
    assert ran.document["preferred"]["bic"]["model"] == "y ~ x"
    (warning,) = ran.document["warnings"]
    assert ran.err == f"warning: {warning}\n" and "Dropped 2 of 60" in warning


@pytest.mark.slow
def test_saved_fits_compare_as_they_did_when_fitted():
    fresh = run("compare", "loans.csv", "y ~ x", "y ~ z", "--save", "m.nc", "--json").document
    saved = run("compare", "m-1.nc", "m-2.nc", "--json").document
    assert [row["model"] for row in saved["table"]] == ["m-1.nc", "m-2.nc"]
    assert np.allclose(table(saved["table"], "model"), table(fresh["table"], "model"))
    assert "Leave out --prior" in run("compare", "m-1.nc", "m-2.nc", "--prior", "flat").error


@pytest.mark.slow
def test_a_report_of_a_saved_fit_and_one_straight_from_data():
    run("fit", "loans.csv", "y ~ x", "--seed", 424242, "--save", "fit.nc")
    assert run("report", "fit.nc", "--output", "fit.html").status == 0
    assert "424242" in Path("fit.html").read_text(encoding="utf-8")
    assert run("report", "loans.csv", "y ~ x", "y ~ z", "--mle", "-o", "two.html").status == 0
    assert "AIC prefers &#39;y ~ x&#39;" in Path("two.html").read_text(encoding="utf-8")


def test_warnings_are_single_lines_that_name_options():
    ran = run("fit", "loans.csv", "y ~ x", "--iter", 40, "--seed", 1)
    assert ran.status == 0 and "Raise --iter." in ran.err
    assert all(line.startswith("warning: ") for line in ran.err.splitlines())
    assert "--iter" in ran.out and "Raise iter" not in " ".join(ran.out.split())


def test_an_ambiguous_file_names_the_option_that_settles_it():
    Path("marks.csv").write_text("y;x\n1;1,200\n2;2,100\n4;3,300\n5;3,900\n")
    words = ("fit", "marks.csv", "y ~ x", "--mle", "--json")
    assert "--decimal ','" in run(*words).error
    comma, point = (run(*words, "--decimal", mark).document["summary"][1] for mark in ",.")
    assert comma["estimate"] == pytest.approx(1000 * point["estimate"])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no colon in a file's name")
def test_an_example_never_shadows_a_file():
    words = ("fit", "example:lesson", "y ~ 1", "--mle", "--json")
    assert run(*words).document["rows"]["used"] == 1000
    Path("loans.csv").rename("example:lesson")
    assert run(*words).document["rows"]["used"] == 60


@pytest.mark.slow
def test_the_lesson_is_reproduced():
    document = run("reproduce", "lesson", "--json", "--seed", 2).document
    rows = pd.DataFrame(document["tables"][0]["rows"])
    assert set(rows["source"]) == {"published", "recomputed"}
    assert "seed 2" in document["facts"]["data"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv y~x", "absent.csv: No such file"),
        ("fit example:credi y~x", "Did you mean 'example:credit'"),
        ("fit loans.csv y~w", "'w'"),
        ("fit loans.csv y ~ x", "Put quotes around a formula"),
        ("fit loans.csv y~x --sed 1", "nearest is --seed"),
        ("fit loans.csv y~x --chains 0", "--chains must be"),
        ("fit loans.csv y~x --family binomial", "--family gaussian"),
        ("fit loans.csv y~x --mle --prior flat --iter 9", "Leave out --prior, --iter"),
        ("fit loans.csv y~x --mle --save a.nc", "Leave out --save"),
        ("fit loans.csv y~x --save ./loans.csv", "overwrite an input"),
        ("fit loans.csv y~x --save a.html --report a.html", "overwrite another output"),
        ("fit loans.csv y~x --save absent/a.nc", "there is no folder"),
        ("fit loans.csv y~x --report a.pdf", "must end in .html"),
        ("select loans.csv y~x --always w", "--always names 'w'"),
        ("compare loans.csv y~x", "two formulas or more"),
        ("compare loans.csv y~x a.nc", "'a.nc' is not a formula"),
        ("compare loans.csv y~x y~z --names a,a", "same name"),
        ("compare loans.csv y~x y~z --names a", "one name for each"),
        ("compare loans.csv y~x y~z --prior-probs 1", "--prior-probs must hold"),
        ("compare loans.csv y~x y~z --k 5", "Leave out --k"),
        ("report loans.csv y~x --slab 1 -o a.html", "without --select"),
        ("report loans.csv -o a.html", "loans.csv"),
        ("reproduce lesson --replications 5", "Leave out --replications"),
    ],
)
def test_a_mistake_is_one_line_before_any_sampling(line, cause, monkeypatch):
    monkeypatch.setattr("bvs_stan.inference.infer", lambda *_: pytest.fail("It sampled."))
    assert cause in run(*shlex.split(line)).error
    assert [path.name for path in Path().iterdir()] == ["loans.csv"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_safe_under_another_name(link):
    link("loans.csv", "other.nc")
    assert "overwrite an input" in run("fit", "loans.csv", "y ~ x", "--save", "other.nc").error


def test_only_a_saved_fit_is_saved_over():
    Path("other.csv").write_text("a,b\n1,2\n")
    fit = ["fit", "loans.csv", "y ~ x", "--save"]
    assert "not a saved fit" in run(*fit, "other.csv").error
    assert Path("other.csv").read_text() == "a,b\n1,2\n"
    assert [run(*fit, name).status for name in ("a.nc", "a.nc", "b.nc")] == [0, 0, 0]
    assert "the saved fit 'b.nc'" in run("predict", "a.nc", "loans.csv", "--output", "b.nc").error


def test_codes_in_standard_input_are_refused_until_declared(loans, monkeypatch):
    loans.loc[:1, "x"], loans.loc[2:3, "z"] = -999, 99

    def fit(*options):
        piped = io.BytesIO(loans.to_csv(index=False).encode())
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
        return run("fit", "-", "y ~ x + z", "--mle", *options)

    assert "--na -999" in fit().error
    assert "56 used" in fit("--na", "-999,z=99").out

"""Posteriors and evidence of models with group terms, against quadrature and published fits."""

import numpy as np
import pandas as pd
import pytest
from group_truth import gaussian_log_evidence, grouped, logit_log_evidence
from scipy import special, stats

import bvs_stan as bvs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::bvs_stan.errors.BvsWarning")]
UNIT = {
    "prior": bvs.normal(0, 1),
    "prior_intercept": bvs.normal(0, 1),
    "prior_sd": bvs.exponential(1),
}


def fit(formula, frame, **options):
    return bvs.stan_glmer(formula, frame, seed=1, cores=1, **options)


def test_gaussian_evidence_says_whether_a_group_term_belongs():
    frame = grouped(groups=7, size=[1, 2, 3, 5, 8, 9, 12], sd=0.7)
    x = np.column_stack([np.ones(len(frame)), frame[["x", "w"]] - frame[["x", "w"]].mean()])
    options = UNIT | {"prior_aux": bvs.exponential(1), "seed": 1}
    table = bvs.compare(["y ~ x + w + (1 | g)", "y ~ x + w"], data=frame, **options).table
    assert table.loc["y ~ x + w + (1 | g)", "log_ml"] == pytest.approx(
        gaussian_log_evidence(frame, x @ x.T), abs=0.03
    )


@pytest.mark.parametrize(("columns", "groups"), [(20, 7), (70, 40)])
@pytest.mark.parametrize("algorithm", ["auto", "nuts"])
def test_gaussian_evidence_with_many_columns_that_vary_by_group(columns, groups, algorithm):
    frame, rng = grouped(groups=groups, size=140 // groups, sd=0.7), np.random.default_rng(1)
    level = np.unique(frame.g, return_inverse=True)[1]
    x = rng.normal(size=(len(frame), columns)) + rng.normal(size=(groups, columns))[level]
    names = [f"c{column}" for column in range(columns)]
    frame = frame.join(pd.DataFrame(x / 10, frame.index, names))
    options = UNIT | {"prior_aux": bvs.exponential(1), "algorithm": algorithm}
    found = fit(f"y ~ {'+'.join(names)} + (1 | g)", frame, **options)
    assert np.mean(found.posterior.stats.get("n_steps", 1)) < 16
    x = np.column_stack([np.ones(len(frame)), frame[names] - frame[names].mean()])
    exact = gaussian_log_evidence(frame, x @ x.T)
    assert bvs.bridge_sampler(found).log_ml == pytest.approx(exact, abs=0.06)


def test_logit_evidence_matches_quadrature_by_group():
    frame = grouped("binomial", groups=30, size=3, sd=1.5)
    evidence = bvs.bridge_sampler(fit("y ~ x + (1 | g)", frame, **UNIT))
    assert evidence.log_ml == pytest.approx(logit_log_evidence(frame, ["x"], 25), abs=0.05)


def test_sleepstudy_matches_importance_sampling_under_the_default_prior(outside_data):
    frame, rng = outside_data("sleepstudy"), np.random.default_rng(0)
    result = fit("Reaction ~ Days + (Days | Subject)", frame)
    # Every subject has the same days, so each one's least-squares line is all that counts.
    y, unit, spread = (
        frame.Reaction.to_numpy().reshape(18, 10),
        frame.Reaction.std(),
        frame.Days.std(),
    )
    x = np.column_stack([np.ones(10), np.arange(10) - 4.5])
    lines, rss = np.linalg.lstsq(x, y.T)[:2]
    proposal = stats.t(5, [3.25, 3.65, 1.85, 0.85], [0.07, 0.22, 0.26, 0.35])
    free = proposal.rvs((40_000, 4), rng)
    (sigma, *sd), rho = np.exp(free[:, :3]).T, np.tanh(free[:, 3])
    varying = np.array([[sd[0] ** 2, rho * sd[0] * sd[1]], [rho * sd[0] * sd[1], sd[1] ** 2]]).T
    each = varying + sigma[:, None, None] ** 2 * np.linalg.inv(x.T @ x)
    overall = each / 18 + np.diag([1, spread**-2]) * (2.5 * unit) ** 2
    gap = lines.mean(axis=1) - [y.mean(), 0]
    log_weight = (
        -17 / 2 * (np.linalg.slogdet(each)[1] + (np.linalg.inv(each) * np.cov(lines)).sum((1, 2)))
    )
    log_weight -= (np.linalg.slogdet(overall)[1] + gap @ np.linalg.inv(overall) @ gap) / 2
    log_weight -= 144 * np.log(sigma) + rss.sum() / (2 * sigma**2)
    log_weight += (
        free[:, :3].sum(axis=1) + np.log1p(-(rho**2)) - (sigma + sd[0] + sd[1] * spread) / unit
    )
    weights = special.softmax(log_weight - proposal.logpdf(free).sum(axis=1))
    at_zero = np.array([[1, -4.5], [0, 1]]) @ varying @ np.array([[1, 0], [-4.5, 1]])
    sds = np.sqrt(at_zero.diagonal(0, 1, 2))
    exact = weights @ np.column_stack([sds, at_zero[:, 0, 1] / sds.prod(axis=1), sigma])
    summary = result.summary()
    assert list(summary.index[2:]) == [
        "sd(1 | Subject)",
        "sd(Days | Subject)",
        "cor(1, Days | Subject)",
        "sigma",
    ]
    assert (abs(summary["mean"][2:] - exact) < 0.08 * summary["sd"][2:]).all()
    assert (abs(summary["mean"][:2] - [251.6, 10.48]) < 0.25 * np.array([6.7, 1.78])).all()


@pytest.mark.parametrize(
    ("name", "formula", "coefficients", "variance"),
    [
        (
            "exam",
            "normexam ~ standLRT + sex + (1 | school)",
            [(0.074, 0.043), (0.559, 0.013), (-0.171, 0.034)],
            (0.094, 0.020),
        ),
        (
            "cbpp",
            "cbind(incidence, size - incidence) ~ C(period) + (1 | herd)",
            [(-1.40, 0.25), (-0.99, 0.30), (-1.14, 0.33), (-1.62, 0.44)],
            (0.56, 0.35),
        ),
        (
            "contraception",
            'use ~ age + I(age^2) + urban + I(livch != "0") + (1 | district)',
            [],
            (0.50**2, 0.08),
        ),
    ],
)
def test_fits_agree_with_rstanarm(outside_data, name, formula, coefficients, variance):
    draws = fit(formula, outside_data(name)).draws()
    for found, (mean, sd) in zip(draws.mean(), coefficients, strict=False):
        assert abs(found - mean) < 0.25 * sd
    assert abs((draws.filter(like="sd(") ** 2).mean().item() - variance[0]) < 0.5 * variance[1]


@pytest.mark.parametrize(
    ("family", "terms", "shape"),
    [
        ("gaussian", "(1 | g)", {"groups": 2, "size": 10}),
        ("gaussian", "(1 | g)", {"groups": 3, "size": 5000, "sd": 0}),
        ("gaussian", "(x | g)", {"groups": 40, "size": 3, "slope_sd": 1}),
        ("gaussian", "(1 | g/h)", {"groups": 4, "size": 600}),
        ("binomial", "(1 | g) + (1 | h)", {"groups": 10, "size": 12, "sd": 0}),
    ],
)
@pytest.mark.parametrize("algorithm", ["auto", "nuts"])
def test_awkward_groups_need_no_tuning(family, terms, shape, algorithm):
    result = fit(f"y ~ x + {terms}", grouped(family, **shape), algorithm=algorithm)
    assert not result.problems
    assert np.mean(result.posterior.stats.get("n_steps", 1)) < 32


def test_a_varying_slope_depends_on_neither_units_nor_origin():
    frame = grouped(slope_sd=0.7, size=8)
    moved = frame.assign(x=2000 + frame.x / 50, y=1e6 + 30 * frame.y)
    one, other = (fit("y ~ x + (x | g)", data, iter=10_000) for data in (frame, moved))
    np.testing.assert_allclose((other.fitted() - 1e6) / 30, one.fitted(), atol=0.03)
    ratio = other.draws()["sd(x | g)"].mean() / one.draws()["sd(x | g)"].mean()
    assert ratio == pytest.approx(1500, rel=0.04)
    gap = bvs.bridge_sampler(one).log_ml - bvs.bridge_sampler(other).log_ml
    assert gap == pytest.approx(len(frame) * np.log(30), abs=0.05)


def test_the_prior_alone_is_the_prior_that_was_asked_for():
    priors = {"prior_sd": {"sd(1|g)": bvs.normal(0, 3)}, "prior_cor": bvs.lkj(2)}
    frame = grouped().assign(
        x=lambda data: data.x - data.x.mean(), v=lambda data: data.v - data.v.mean()
    )
    draws = fit("y ~ (x + v | g)", frame, prior_only=True, **priors).draws()
    expected = {
        "sd(1 | g)": stats.halfnorm(0, 3),
        "sd(x | g)": stats.expon(0, frame.y.std() / frame.x.std()),
        "cor(x, v | g)": stats.beta(2.5, 2.5, -1, 2),
    }
    for label, distribution in expected.items():
        assert stats.kstest(draws[label], distribution.cdf).statistic < 0.04


def test_the_program_and_data_reproduce_the_fit(engine):
    from bvs_stan import engines

    result = fit("y ~ x + (1 | g)", grouped())
    run = engines.NutsRun(warmup=200, progress=False)
    drawn = engines.sample(
        engine, result.stan_file, result.stan_data, [], run, ["group_sd", "last_effects"]
    )
    assert drawn.variables["group_sd"].mean() == pytest.approx(
        result.draws()["sd(1 | g)"].mean(), abs=0.04
    )
    effects, table = drawn.variables["last_effects"], result.group_effects()
    np.testing.assert_allclose(
        [effects.mean((0, 1)), effects.std((0, 1))], table[["mean", "sd"]].T, atol=0.06
    )

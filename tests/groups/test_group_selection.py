"""Selection among fixed terms with a group term always in, against quadrature."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from group_truth import (
    gaussian_heights,
    gaussian_log_evidence,
    grouped,
    log_grid,
    logit_log_evidence,
)
from scipy import special, stats

import bvs_stan as bvs
from bvs_stan.errors import LimitError, UnavailableError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::bvs_stan.errors.BvsWarning")]
FRAME, FORMULA = (
    grouped(groups=6, size=[2, 3, 5, 8, 9, 12], sd=0.4, seed=3),
    "y ~ x + v + w + (1 | g)",
)
MODELS = np.array(list(product([0, 1], repeat=3)))
CENTRED = (FRAME[["x", "v", "w"]] - FRAME[["x", "v", "w"]].mean()).to_numpy()
OPTIONS = {"seed": 1, "cores": 1}


def exact(slab, spike=0.0, log_prior=None, frame=FRAME):
    """Inclusion and the evidence under the defaults, for a slab and spike per SD of each column."""
    unit, x = frame.y.std(), CENTRED / CENTRED.std(axis=0, ddof=1)
    if log_prior is None:
        log_prior = special.betaln(1 + MODELS.sum(axis=1), 4 - MODELS.sum(axis=1))
    covariances = (2.5**2 + x * np.where(model, slab, spike) ** 2 @ x.T for model in MODELS)
    joint = log_prior + [
        gaussian_log_evidence(frame, unit**2 * one, frame.y.mean(), unit) for one in covariances
    ]
    return special.softmax(joint) @ MODELS, special.logsumexp(joint)


@pytest.fixture(scope="module")
def selected():
    return bvs.select(FORMULA, FRAME, slab=1, **OPTIONS)


def test_gaussian_inclusion_and_evidence(selected):
    pip, log_ml = exact(1)
    assert 0.1 < pip[2] < 0.9
    np.testing.assert_allclose(selected.inclusion()["pip"], pip, atol=0.012)
    np.testing.assert_allclose((selected.draws()[["x", "v", "w"]] != 0).mean(), pip, atol=0.03)
    assert bvs.bridge_sampler(selected).log_ml == pytest.approx(log_ml, abs=0.04)


def test_a_groups_property_is_no_surer_than_its_few_groups_allow():
    frame = FRAME.assign(y=FRAME.y + 2 * FRAME.w + 3 * FRAME.x)
    table, pip = bvs.select(FORMULA, frame, slab=1, **OPTIONS).inclusion(), exact(1, frame=frame)[0]
    assert 0.5 < pip[2] < 0.998
    assert abs(table["pip"]["w"] - pip[2]) < 4 * table["mcse"]["w"] < 0.012
    # No model without x was drawn, so nothing says how large its Bayes factor is.
    assert not table["log_bf"]["x"] > 15


def test_sensitivity_and_the_refit_keep_the_group_term(selected):
    table = bvs.sensitivity(selected, scales=[4], inclusions=[]).table
    np.testing.assert_allclose(table["slab x 4"], exact(4)[0], atol=0.012)
    assert selected.refit().model.design.formula.endswith("+ (1 | g)")


def test_ssvs():
    fit = bvs.stan_glm(FORMULA, FRAME, prior=bvs.ssvs(0.1, 1, inclusion=0.5), **OPTIONS)
    np.testing.assert_allclose(fit.inclusion()["pip"], exact(1, 0.1, np.zeros(8))[0], atol=0.012)
    with pytest.raises(UnavailableError, match="group terms"):
        _ = fit.stan_file


def test_the_g_prior_scales_with_sigma():
    fit = bvs.select(FORMULA, FRAME, slab=bvs.g_prior(20), inclusion=0.5, **OPTIONS)
    (sigmas, _), (sd, by_sd) = log_grid(0.4, 3, 30), log_grid(1e-4, 20, 50)
    shared, joint = np.equal.outer(*[FRAME.g.to_numpy()] * 2), []
    for model in MODELS:
        x = CENTRED[:, model > 0]
        hat, y = x @ np.linalg.pinv(x), FRAME.y.to_numpy()
        heights = [gaussian_heights(y, 1e4 + 20 * s**2 * hat, shared, s[None], sd) for s in sigmas]
        joint.append(special.logsumexp(np.squeeze(heights) + by_sd - sd / FRAME.y.std()))
    np.testing.assert_allclose(fit.inclusion()["pip"], special.softmax(joint) @ MODELS, atol=0.012)


@pytest.mark.parametrize("name", ["zellner-siow", "hyper-g/n"])
def test_a_prior_on_g(name):
    priors = {"slab": bvs.g_prior(name), "inclusion": 0.5, "prior_sd": bvs.exponential(1)}
    fit, n = bvs.select(FORMULA, FRAME, **priors, **OPTIONS), len(FRAME)
    # With the group SD as a multiple of sigma, whose prior is flat in its log.
    (g, by_g), (ratio, by_ratio) = log_grid(1e-2, 1e8, 60), log_grid(1e-3, 20, 40)
    sigma, y = log_grid(0.4, 3, 30)[0], (FRAME.y - FRAME.y.mean()).to_numpy()
    zellner_siow = stats.invgamma.logpdf(g, 0.5, scale=n / 2)
    by_g += zellner_siow if name == "zellner-siow" else -1.5 * np.log1p(g / n)
    shared, joint = np.equal.outer(*[FRAME.g.to_numpy()] * 2), []
    for model, size in product(MODELS, g):
        x = CENTRED[:, model > 0]
        covariances = 1e4 + size * x @ np.linalg.pinv(x) + ratio[:, None, None] ** 2 * shared
        covariances += np.eye(n)
        squares = np.linalg.solve(covariances, y[:, None])[..., 0] @ y
        heights = -(squares[:, None] / sigma**2 + np.linalg.slogdet(covariances)[1][:, None]) / 2
        # The flat intercept's stand-in and the change from SD to ratio each bring a sigma.
        heights += by_ratio[:, None] - ratio[:, None] * sigma - (n - 2) * np.log(sigma)
        joint.append(special.logsumexp(heights))
    joint = special.softmax(np.reshape(joint, (8, -1)) + by_g)
    np.testing.assert_allclose(fit.inclusion()["pip"], joint.sum(axis=1) @ MODELS, atol=0.012)
    assert fit.draws()["log_g"].mean() == pytest.approx(joint.sum(axis=0) @ np.log(g), abs=0.15)


def test_many_small_binary_groups_leave_the_weights_even():
    frame = grouped("binomial", groups=110, size=4, sd=3)
    options = {"iter": 1100, "warmup": 100, "target_mcse": 0.0045, **OPTIONS}
    fit = bvs.select(FORMULA, frame, family="binomial", **options)
    # An expansion at the joint mode gives errors of 0.006 to 0.008 from this one run.
    assert fit.inclusion()["mcse"].max() < 0.0045


def test_logit_inclusion_matches_quadrature_by_group():
    frame = grouped("binomial", groups=20, size=4, sd=1.5, seed=1)
    frame["w"] /= frame.w.std()
    priors = {"prior_intercept": bvs.normal(0, 1), "slab": 1, "inclusion": 0.5}
    fit = bvs.select("y ~ w + (1 | g)", frame, **priors, **OPTIONS)
    log_bf = logit_log_evidence(frame, ["w"], 25) - logit_log_evidence(frame, [], 25)
    assert fit.inclusion()["pip"].item() == pytest.approx(special.expit(log_bf), abs=0.012)


def test_a_factor_enters_whole_and_an_interaction_needs_its_parents():
    fit = bvs.select("y ~ C(h) * x + (1 | g)", FRAME, inclusion=0.8, **OPTIONS)
    inside = fit.draws() != 0
    assert inside["C(h)[1]"].equals(inside["C(h)[2]"])
    assert inside["C(h)[1]:x"].any() and not (inside["C(h)[1]:x"] & ~inside["x"]).any()


def test_too_many_columns_are_refused():
    frame = grouped(groups=60).assign(k=np.arange(300) % 102)
    with pytest.raises(LimitError, match="limited to 60 columns"):
        bvs.select("y ~ C(k) + (1 | g)", frame)


def test_terms_that_compete_with_the_group_sd():
    """Eight predictors of twelve groups: each that goes out leaves the SD more to explain."""
    rng = np.random.default_rng(0)
    z, g, sigma = rng.normal(size=(12, 8)), np.arange(120) % 12, 0.3
    y = rng.normal((z[:, :3] @ [1, 0.5, 0.3] + rng.normal(0, 0.3, 12))[g], sigma)
    frame = pd.DataFrame(z[g], columns=list("abcdefhi")).assign(y=y, g=g)
    known = bvs.inv_gamma(1e5, 1e5 * sigma**2)
    fit = bvs.select("y ~ . + (1 | g)", frame, slab=1, prior_aux=known, **OPTIONS)
    # Given sigma, only the groups' means inform the rest.
    unit, x = frame.y.std(), (z - z.mean(axis=0)) / z[g].std(axis=0, ddof=1)
    means, (sd, by_sd) = np.bincount(g, y - y.mean()) / 10, log_grid(1e-3, 20, 60)
    models, joint = np.array(list(product([0, 1], repeat=8))), []
    for model in models:
        values, vectors = np.linalg.eigh(unit**2 * (2.5**2 + x * model @ x.T))
        variance = values + sd[:, None] ** 2 + sigma**2 / 10
        heights = -(np.log(variance) + (means @ vectors) ** 2 / variance).sum(axis=1) / 2
        prior = special.betaln(1 + model.sum(), 9 - model.sum())
        joint.append(prior + special.logsumexp(heights + by_sd - sd / unit))
    np.testing.assert_allclose(fit.inclusion()["pip"], special.softmax(joint) @ models, atol=0.012)

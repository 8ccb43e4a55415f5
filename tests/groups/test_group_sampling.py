"""Independent proposals for models with group terms: where they are used, and what they give."""

import numpy as np
import pytest
from group_truth import gaussian_heights, grouped, log_grid
from scipy import special

import bvs_stan as bvs
from bvs_stan.errors import OptionError

pytestmark = pytest.mark.filterwarnings("error::bvs_stan.errors.BvsWarning")
UNIT = {
    "prior_intercept": bvs.normal(0, 1),
    "prior_sd": bvs.exponential(1),
    "prior_aux": bvs.exponential(1),
}


def fit(formula, frame, seed=1, cores=1, **options):
    return bvs.stan_glmer(formula, frame, seed=seed, cores=cores, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("groups", "sd"), [(30, 1), (30, 0), (20, 0.5), (12, 0.8), (5, 1)])
def test_the_sd_has_its_exact_distribution_out_to_both_tails(groups, sd, monkeypatch):
    """Few groups, or alike ones, give the SD's log a long tail that a proposal could miss."""
    monkeypatch.setattr("bvs_stan.programs.groups.target._FEWEST_PROPOSED_ROWS", 0)
    frame = grouped(groups=groups, size=4, sd=sd)
    (sigma, by_sigma), (grid, by_sd) = log_grid(0.4, 3, 60), log_grid(1e-5, 20, 500)
    shared = np.equal.outer(*[frame.g.to_numpy()] * 2)
    heights = gaussian_heights(frame.y.to_numpy(), 1.0, shared, sigma, grid)
    mass = special.softmax(heights + (by_sd - grid)[:, None] + by_sigma - sigma).sum(axis=1)
    shares = np.array([0.002, 0.02, 0.25, 0.75, 0.98, 0.998])
    limits = np.interp(shares, mass.cumsum() - mass / 2, grid)
    draws = [fit("y ~ (1 | g)", frame, seed, **UNIT).draws()["sd(1 | g)"] for seed in range(10)]
    found = np.mean(np.ravel(draws)[:, None] < limits, axis=0)
    # Four errors, if a quarter of the draws are effective.
    assert (abs(found - shares) < 4 * np.sqrt(shares * (1 - shares) / 10_000)).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_many_clear_groups_need_no_nuts_and_ignore_the_cores(family):
    frame = grouped(family, groups=250 if family == "gaussian" else 40, size=40, sd=0.7)
    one, other = (fit("y ~ x + (1 | g)", frame, cores=cores, family=family) for cores in (1, 2))
    assert one.posterior.algorithm == "independence"
    np.testing.assert_array_equal(*(own.posterior.blocks["effects"] for own in (one, other)))


def test_a_small_model_is_left_to_nuts():
    assert fit("y ~ x + (1 | g)", grouped(groups=20, size=20)).posterior.algorithm == "nuts"


def test_integrated_effects_are_drawn_anew_for_each_seed():
    frame = grouped(groups=40)
    fits = [fit("y ~ x + (1 | g)", frame, seed, algorithm="independence") for seed in (1, 2)]
    one, other = (own.posterior.pooled["effects"][:, 0] for own in fits)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.1


def test_proposals_for_hundreds_of_effects_are_refused():
    frame = grouped("binomial", groups=200, size=2)
    with pytest.raises(OptionError, match="algorithm='nuts'"):
        fit("y ~ x + (1 | g)", frame, algorithm="independence")

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.special import expit
from selection_truth import simulated

import bvs_stan as bvs
from bvs_stan.engines import NutsRun, sample
from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.selection import ssvs_target

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.BvsWarning")
CREDIT = bvs.datasets.german_credit()


def log_density(z, target, data, chance, logit):
    """For y ~ x0 + x1 + x2 under ssvs(0.3, 1.5); a chance of NaN is the shared one."""
    root = linalg.block_diag(target.data["root"], target.data["aux_root"])
    u = np.append(target.data["location"], target.data["aux_mode"]) + root @ z
    x, y = data.drop(columns="y"), data["y"]
    eta = u[0] + ((x - x.mean()) / x.std()).to_numpy() @ u[1:4]
    origin, unit = (0, 1) if logit else (y.mean(), y.std())
    total = np.linalg.slogdet(root)[1] + stats.norm.logpdf(u[0], origin, 2.5 * unit)
    if logit:
        total += stats.bernoulli.logpmf(y, expit(eta)).sum()
    else:
        total += stats.norm.logpdf(y, eta, np.exp(u[-1])).sum()
        total += stats.expon.logpdf(np.exp(u[-1]), scale=unit) + u[-1]
    if np.isnan(chance).any():
        shared = expit(u[4])
        total += stats.beta.logpdf(shared, 2, 3) + np.log(shared * (1 - shared))
        chance = np.where(np.isnan(chance), shared, chance)
    slab, spike = (stats.norm.pdf(u[1:4], 0, scale * unit) for scale in (1.5, 0.3))
    return total + np.log(chance * slab + (1 - chance) * spike).sum()


@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize(("inclusion", "chance"), [(0.3, 0.3), (bvs.beta(2, 3), np.nan)])
def test_the_density_is_scipys(engine, logit, inclusion, chance):
    data = simulated(50, [1, 0.3, 0], logit=logit) * [1, 5, 0.2, 1]
    prior = bvs.ssvs(0.3, 1.5, inclusion, always="x1")
    target = ssvs_target(bvs.stan_glm("y ~ .", data, prior=prior, seed=1).model)
    start = {"z": target.starts(np.random.default_rng(0), 1)[0]}
    run = NutsRun(1, 0, 5, 1, 1, 1, 0.8, 5, "unit", 0.2, False)
    draws = sample(engine, target.program, target.data, [start], run, ["z"])
    points, chances = draws.variables["z"][0], np.array([chance, 1, chance])
    expected = [log_density(z, target, data, chances, logit) for z in points]
    np.testing.assert_allclose(draws.stats["lp"][0], expected, atol=1e-5)
    np.testing.assert_allclose(target.density.log_density(points), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("inclusion", [0.5, None])
def test_stan_alone_is_right_for_a_wide_spike(engine, inclusion):
    options = {"prior": bvs.ssvs(0.1, 1, inclusion), "seed": 1}
    exact = bvs.stan_glm("default ~ .", CREDIT, **options)
    fit = bvs.stan_glm("default ~ .", CREDIT, algorithm="nuts", engine=engine, **options)
    assert fit.posterior.engine == engine
    for table, column in [("inclusion", "pip"), ("summary", "mean")]:
        one, two = getattr(fit, table)(), getattr(exact, table)()
        gaps = np.abs(one[column] - two[column]) - 4 * np.hypot(one["mcse"], two["mcse"])
        assert gaps.max() < 1e-3
    evidence = bvs.bridge_sampler(fit), bvs.bridge_sampler(exact)
    assert evidence[0].log_ml == pytest.approx(evidence[1].log_ml, abs=0.05)
    assert exact.stan_file.name == "ssvs.stan"
    assert exact.stan_data["spike"] == 0.1


def test_what_stan_samples_badly_is_withheld():
    fits = {
        "this narrow": bvs.stan_glm("default ~ .", CREDIT, prior=bvs.ssvs(0.02)),
        "heredity": bvs.stan_glm("default ~ months * sex", CREDIT, prior=bvs.ssvs(0.2)),
        "exactly zero": bvs.select("default ~ months", CREDIT),
    }
    for reason, fit in fits.items():
        for name in ("stan_file", "stan_data"):
            with pytest.raises(UnavailableError, match=reason):
                getattr(fit, name)
    with pytest.raises(OptionError, match="this narrow"):
        bvs.stan_glm("default ~ .", CREDIT, prior=bvs.ssvs(), algorithm="nuts")

"""glmer.stan's density against SciPy's, constants included, in all its arrangements."""

import numpy as np
import pytest
from group_truth import grouped
from scipy import special, stats
from truth import FAMILIES

import bvs_stan as bvs
from bvs_stan.api.calls import build_model
from bvs_stan.model.observations import observe
from bvs_stan.programs import target_of
from bvs_stan.programs.groups import pilot

PRIORS = {"prior_intercept": bvs.normal(0, 3), "prior_sd": bvs.normal(0, 2)}
ETA = 1.7
# The formula's group terms, and for each factor its columns and its sets of correlated ones.
STRUCTURES = {
    "(1 | g)": {"g": (["1"], [1])},
    "(x + v | g)": {"g": (["1", "x", "v"], [3])},
    "(x || g) + (v | h)": {"h": (["1", "v"], [2]), "g": (["1", "x"], [1, 1])},
    "(0 + x + v | g) + (1 | h)": {"h": (["1"], [1]), "g": (["x", "v"], [2])},
}
SETTINGS = {
    "as usual": {},
    "large factors": {"MOST_JOINT_EFFECTS": 0},
    "many coefficients": {"FEW_JOINT": 0, "WORK_FOR_FEW_LEVELS": 0, "MOST_DENSE_SLOPES": 0},
}


def log_lkj(correlation):
    size = len(correlation)
    k = np.arange(1, size)
    shape = ETA + (size - k - 1) / 2
    constant = (size - k) @ ((2 * ETA - 2 + size - k) * np.log(2) + special.betaln(shape, shape))
    return (ETA - 1) * np.linalg.slogdet(correlation)[1] - constant


def slopes_prior(prior, beta, own, noise):
    if not hasattr(prior, "unit"):
        return stats.t.logpdf(beta, 4, 0, 2).sum()
    if len(own) == 1:
        laplace = stats.laplace.logpdf(beta, 0, prior.unit * noise / np.sqrt(2 * own[0])).sum()
        return laplace + stats.gamma.logpdf(own[0], prior.shape, 0, 1 / prior.rate)
    (tau, slab), local, df = own[:2], own[2:], prior.slab_df
    sd = prior.unit * slab * tau * local / np.hypot(slab, tau * local)
    scales = stats.halfcauchy.logpdf([tau, *local], 0, [prior.global_scale * noise] + [1] * len(sd))
    square = stats.invgamma.logpdf(slab**2, df / 2, 0, df * prior.slab_scale**2 / 2)
    return stats.norm.logpdf(beta, 0, sd).sum() + scales.sum() + square + np.log(2 * slab)


def independent(target, frame, structure, z):
    """The parameters at z, their log prior, eta, and the covariance of what is integrated out."""
    found = {name: value[0] for name, value in target.variables_at(z[None]).items()}
    theta, aux, own, model = found["theta"], found["aux"], found["own_scales"], target.model
    eta = theta[0] + (frame[["x", "w"]] - model.observations.centre).to_numpy() @ theta[1:]
    covariance, effects = found["effects_root"] @ found["effects_root"].T, found["effects"]
    total = stats.norm.logpdf(theta[0], 0, 3)
    total += slopes_prior(
        model.priors.slopes, theta[1:], own, aux[0] if model.family.has_sigma else 1
    )
    for place, prior in enumerate(model.priors.auxiliary.values()):
        total += prior.log_density(aux[place])
    parameters, column, integrated = [theta, aux, own], 0, 0
    for factor, (names, sets) in structure.items():
        x = frame.assign(**{"1": 1.0})[names].to_numpy(copy=True)
        if names[0] == "1":
            x[:, 1 : sets[0]] -= x[:, 1 : sets[0]].mean(axis=0)
        block = covariance[column : column + len(names), column : column + len(names)]
        sd, level, column = np.sqrt(block.diagonal()), frame[factor].to_numpy(), column + len(names)
        total += stats.halfnorm.logpdf(sd, 0, 2).sum()
        parameters.append(sd)
        if len(names) == sets[0] > 1:
            total += log_lkj(block / np.outer(sd, sd))
            parameters.append((block / np.outer(sd, sd))[np.tril_indices(len(sd), -1)])
        u, effects = np.split(effects, [len(names) * (level.max() + 1)])
        if model.family.linear and not len(effects):
            integrated = x @ block @ x.T * np.equal.outer(level, level)
            continue
        parameters.append(u)
        u = u.reshape(len(names), -1).T
        total += stats.multivariate_normal(None, block).logpdf(u).sum()
        eta = eta + (x * u[level]).sum(axis=1)
    return np.concatenate(parameters), total, eta, aux, integrated


def check(family, terms, prior):
    frame, structure = grouped(family, groups=4, size=[1, 3, 6, 9], seed=2), STRUCTURES[terms]
    options, log_lik = FAMILIES[family]
    correlated = any(max(sets) > 1 for _, sets in structure.values())
    priors = PRIORS | {"prior": prior, "prior_cor": bvs.lkj(ETA) if correlated else None}
    target = target_of(build_model(observe(f"y ~ x + w + {terms}", frame, **options), **priors))
    z = 0.5 * target.starts(np.random.default_rng(1), 1)[0]
    _, total, eta, aux, integrated = independent(target, frame, structure, z)
    if target.model.family.linear:
        covariance = integrated + aux[0] ** 2 * np.eye(len(frame))
        total += stats.multivariate_normal(eta, covariance).logpdf(frame.y)
    else:
        total += log_lik(frame.y, 1, eta, *aux).sum()
    ahead, behind = (
        np.array([independent(target, frame, structure, one)[0] for one in z + step])
        for step in (1e-5 * np.eye(len(z)), -1e-5 * np.eye(len(z)))
    )
    jacobian = np.linalg.slogdet((ahead - behind) / 2e-5)[1]
    assert target.log_densities(z[None])[0] == pytest.approx(total + jacobian, abs=1e-5)
    # Bridge sampling finds z again from the draws alone.
    again = target.coordinates(target.posterior_at(z[None, None], algorithm=""))
    np.testing.assert_allclose(again[0, 0], z, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family):
    check(family, "(1 | g)", bvs.student_t(4, 0, 2))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    ("terms", "settings", "prior"),
    [
        ("(x + v | g)", "as usual", bvs.student_t(4, 0, 2)),
        ("(x || g) + (v | h)", "as usual", bvs.lasso()),
        ("(x || g) + (v | h)", "large factors", bvs.student_t(4, 0, 2)),
        ("(0 + x + v | g) + (1 | h)", "large factors", bvs.horseshoe()),
        ("(1 | g)", "many coefficients", bvs.student_t(4, 0, 2)),
        ("(1 | g)", "many coefficients", bvs.horseshoe()),
    ],
)
def test_every_structure_and_prior(family, terms, settings, prior, monkeypatch):
    for name, value in SETTINGS[settings].items():
        monkeypatch.setattr(pilot, name, value)
    check(family, terms, prior)

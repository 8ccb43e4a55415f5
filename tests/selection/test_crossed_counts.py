"""A small table of counts, which its larger models fit as well with dispersion as without."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bvs_stan as bvs

SIGNS = np.array([*product([-1.0, 1.0], repeat=4)])
COLUMNS = np.column_stack([SIGNS, *(a * b for a, b in combinations(SIGNS.T, 2))])
EFFECTS = [0.2, -0.3, -0.6, -1.2, 0.25, 0.1, -0.15, 0.35, 0.15, 0.2]
LOGS = np.arange(-3, 20, 0.25)


def log_evidence(x, y, sds, means, rng):
    """A sum over the dispersion, of importance sampling from the mode at each."""
    phi, precision = np.exp(LOGS)[:, None], np.diag(sds**-2)
    beta = np.tile(np.linalg.lstsq(x, np.log(y + 0.5))[0], (len(phi), 1))
    for _ in range(25):
        mu = np.exp(beta @ x.T)
        curve = (x.T * (mu * phi * (phi + y) / (phi + mu) ** 2)[:, None]) @ x + precision
        slope = (phi * (y - mu) / (phi + mu)) @ x - (beta - means) @ precision
        beta += np.linalg.solve(curve, slope[..., None])[..., 0].clip(-1, 1)
    root, z = np.linalg.cholesky(np.linalg.inv(curve)), rng.normal(size=(len(phi), 200, len(sds)))
    draws, phi = beta[:, None] + z @ root.mT, phi[..., None]
    weights = stats.nbinom.logpmf(y, phi, phi / (phi + np.exp(draws @ x.T))).sum(axis=2)
    weights += (stats.norm.logpdf(draws, means, sds) - stats.norm.logpdf(z)).sum(axis=2)
    prior = -np.exp(-LOGS / 2) - LOGS / 2
    return special.logsumexp(weights + (np.linalg.slogdet(root)[1] + prior)[:, None])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_model_is_weighed_over_all_its_dispersions(seed):
    rng = np.random.default_rng(seed)
    y = rng.poisson(np.exp(4 + COLUMNS @ EFFECTS))
    data = pd.DataFrame(SIGNS, columns=list("abcd")).assign(y=y)
    wide = {"slab": 0.5, "prior_intercept": bvs.normal(4, 2), "family": "negative_binomial"}
    fit = bvs.select("y ~ .^2", data, seed=1, **wide)
    found, prior = fit.posterior.selection, fit.model.priors.slopes
    assert found.method == "importance" and not fit.problems
    log_joint = prior.terms.prior.log_probability(found.models)
    for place, model in enumerate(found.models):
        x = np.column_stack([np.ones(len(y)), COLUMNS[:, model]])
        sds, means = np.append(2, prior.slope_sds[model]), 4 * np.eye(1, x.shape[1])[0]
        log_joint[place] += log_evidence(x, y, sds, means, rng)
    assert found.pip == pytest.approx(special.softmax(log_joint) @ found.models, abs=0.012)

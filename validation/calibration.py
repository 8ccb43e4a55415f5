"""Simulation-based calibration (Talts et al. 2018; Modrák et al. 2023).

If parameters come from the prior and data from the model, a true value's rank among independent
posterior draws is uniform, and so is that of any function of the parameters and the data.
"""

import warnings
import zlib
from collections import Counter

import numpy as np
import pandas as pd
from cases import CASES, WRONG
from scipy import stats

import bvs_stan as bvs

DRAWS = 49
# The chance that a correct package fails anywhere in the table.
LEVEL = 0.01
THRESHOLD = LEVEL / len(CASES)


def calibrate(name, replications):
    """A case's row of the table. It passes if a right prior is accepted or a wrong one is not."""
    found, samplers = positions(name, replications)
    p_values = found.apply(uniformity)
    p = min(1.0, p_values.min() * len(p_values))
    return {
        "Case": name,
        "Sampled by": ", ".join(f"{method} {count}" for method, count in samplers.most_common()),
        "Quantities": len(p_values),
        "Least uniform": f"`{p_values.idxmin()}`",
        "Corrected p": f"{p:.2g}",
        "passed": (p < THRESHOLD) == (name in WRONG),
    }


def positions(name, replications):
    """Where each truth lies in its posterior, from 0 to 1, and how often each sampler ran."""
    case, rows, samplers = (CASES | WRONG)[name], [], Counter()
    for replication in range(replications):
        rng = np.random.default_rng([zlib.crc32(name.encode()), replication])
        truth, y = case.world.draw(rng)
        # No fit is left out for its diagnostics: that would hide the cases that matter most.
        with warnings.catch_warnings(action="ignore", category=bvs.BvsWarning):
            fit = case.fit(y, int(rng.integers(2**31)))
        samplers[fit.posterior.algorithm] += 1
        rows.append(_ranks(case.world, truth, y, fit, rng) | _reported_inclusion(truth, fit, rng))
    return pd.DataFrame(rows), samplers


def uniformity(positions):
    """The least of three exact p-values, for shape, bias and width, times three."""
    scores, count = stats.norm.ppf(positions), len(positions)
    shape = stats.kstest(positions, "uniform").pvalue
    bias = 2 * stats.norm.sf(abs(scores.sum()) / np.sqrt(count))
    width = 2 * min(tail(scores @ scores, count) for tail in (stats.chi2.cdf, stats.chi2.sf))
    return 3 * min(shape, bias, width)


def position(truth, draws, rng):
    """A rank with its ties broken at random, spread evenly over its share of (0, 1)."""
    below, tied = np.sum(draws < truth, axis=0), np.sum(draws == truth, axis=0)
    return (below + (tied + 1) * rng.random(np.shape(below))) / (len(draws) + 1)


def _ranks(world, truth, y, fit, rng):
    draws = world.draws(fit)
    if indicators := [name for name in truth if name.startswith("in(")]:
        labels = [f"in({term})" for term in fit.inclusion().index]
        draws[labels] = fit.posterior.extras["included"].reshape(len(draws), -1)
    thinned = draws[list(truth)].to_numpy(float)[np.linspace(0, len(draws) - 1, DRAWS, dtype=int)]
    values = pd.DataFrame(np.vstack([list(truth.values()), thinned]), columns=list(truth))
    values["log likelihood"] = world.log_likelihood(values, y)
    # A prior that is too wide or off centre moves each slope's rank a little, and these a lot.
    per_sd = values[world.layout.x.columns] * world.layout.spread
    values["sum of slopes"], values["size of slopes"] = per_sd.sum(axis=1), per_sd.abs().sum(axis=1)
    if indicators:
        values["model size"] = values[indicators].sum(axis=1)
    table = values.to_numpy()
    return dict(zip(values, position(table[0], table[1:], rng), strict=True))


def _reported_inclusion(truth, fit, rng):
    """Each indicator's position under the reported `pip`, which is not the mean of the draws."""
    if not any(name.startswith("in(") for name in truth):
        return {}
    return {
        f"pip({term})": rng.uniform(*((1 - pip, 1) if truth[f"in({term})"] else (0, 1 - pip)))
        for term, pip in fit.inclusion()["pip"].items()
    }

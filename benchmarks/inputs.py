"""The jobs' data: numeric frames with the response `y` first."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bvs_stan as bvs

EFFECTS = (1.0, -0.7, 0.5, -0.3, 0.25, 0.2, -0.15, 0.1)
NEIGHBOUR_CORRELATION = 0.5
# The response, the predictors, and the new names of the groups' columns and of the trials'.
GROUPED = {
    "exam": ("normexam", ["standLRT", "sex"], {"g": "school"}),
    "sleepstudy": ("Reaction", ["Days"], {"g": "Subject"}),
    "cbpp": ("incidence", ["period"], {"g": "herd", "m": "size"}),
    "contraception": ("use", ["age", "square", "urban", "livch"], {"g": "district"}),
    "insteval": ("y", ["service"], {"g": "s", "h": "d"}),
}


class Missing(Exception):
    """A peer or data set that this machine lacks."""


def simulated(n, p, family="binomial"):
    """Autocorrelated normal predictors. Up to eight, evenly spaced, have effects."""
    rng = np.random.default_rng([n, p])
    x = rng.standard_normal((p, n))
    for j in range(1, p):
        x[j] = NEIGHBOUR_CORRELATION * x[j - 1] + np.sqrt(1 - NEIGHBOUR_CORRELATION**2) * x[j]
    active = x[:: max(p // len(EFFECTS), 1)][: len(EFFECTS)]
    eta = EFFECTS[: len(active)] @ active - 0.5
    if family in ("poisson", "negative_binomial"):
        spread = 1 if family == "poisson" else rng.gamma(2, 1 / 2, n)
        return _standardised(rng.poisson(spread * np.exp(eta / 2 + 0.75)), x.T)
    if family == "student_t":
        return _standardised(eta + rng.standard_t(4, n), x.T)
    y = rng.binomial(1, expit(eta)) if family == "binomial" else rng.normal(eta)
    return _standardised(y, x.T)


def credit():
    data = bvs.datasets.german_credit()
    return _standardised(data.pop("default"), pd.get_dummies(data, drop_first=True))


def spambase():
    data = _outside("spambase")
    return _standardised(data.pop("type") == "spam", data)


def lending(predictors=slice(None)):
    data = _outside("lending_club")
    y = data.pop("Class") == "bad"
    return _standardised(y, pd.get_dummies(data.loc[:, predictors], drop_first=True))


def ovarian():
    data = _outside("ovarian")
    return _standardised(data.pop("y"), data)


def diabetes():
    data = _outside("diabetes")
    return _standardised(data.pop("y"), data)


def pima():
    data = _outside("pima")
    return _standardised(data.pop("type") == "Yes", data)


def roaches():
    data = _outside("textbook/roaches")
    frame = _standardised(data["y"], data[["roach1", "treatment", "senior"]])
    return frame.assign(o=np.log(data["exposure2"]))


def grouped(name):
    """A data set with groups, in numbers: a factor as dummies, and the groups as their codes."""
    response, predictors, others = GROUPED[name]
    data = _outside(name)
    if name == "contraception":
        data = data.assign(use=data.use == "Y", square=data.age**2, livch=data.livch != "0")
    x = pd.get_dummies(
        data[predictors].astype({"period": str} if name == "cbpp" else {}), drop_first=True
    )
    x = x.set_axis([f"x{j + 1}" for j in range(x.shape[1])], axis=1)
    named = {
        new: data[old] if new == "m" else pd.factorize(data[old])[0] for new, old in others.items()
    }
    return pd.concat([data[response].rename("y"), x], axis=1).assign(**named).astype(float)


def many_groups(groups):
    """Ten rows a group, with a varying intercept."""
    rng, g = np.random.default_rng(groups), np.arange(10 * groups) // 10
    x = rng.standard_normal(len(g))
    return pd.DataFrame(
        {"y": rng.normal(x + rng.standard_normal(groups)[g]), "x1": x, "g": 1.0 * g}
    )


def _outside(name):
    path = Path(os.environ.get("BVS_STAN_TEST_DATA", ""), f"{name}.csv")
    if not path.is_file():
        raise Missing(f"no {path.name} in BVS_STAN_TEST_DATA")
    return pd.read_csv(path)


def _standardised(y, x):
    """On this scale every side can state the same priors, and none is slowed by units."""
    x = np.asarray(x, dtype=float)
    names = [f"x{j + 1}" for j in range(x.shape[1])]
    frame = pd.DataFrame((x - x.mean(axis=0)) / x.std(axis=0, ddof=1), columns=names)
    frame.insert(0, "y", np.asarray(y, dtype=float))
    return frame

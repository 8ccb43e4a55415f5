"""Write the saved fits that every later release must open, and the numbers that they must give.

    python tests/storage/write_fixtures.py

Run it once after raising the format's version. The fixtures of a released version never change:
`--replace` is only for a version that has not been released.
"""

import argparse
import datetime as dt
import json
import shutil
import sys
import warnings
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID

import numpy as np
import pandas as pd

import bvs_stan as bvs
from bvs_stan.errors import UnavailableError
from bvs_stan.storage.schema import VERSION, records

FIXTURES = Path(__file__).parent / "fixtures"
SHORT = {"chains": 2, "iter": 400, "warmup": 200, "seed": 1, "cores": 1, "engine": "embedded"}
NEW = pd.DataFrame({"x": [-1.0, 0.3, 2], "z": [0.5, 2, 1], "g": ["low", "high", "mid"], "m": 5})
PROGRAM = """data { vector[3] y; } parameters { real mu; }
model { mu ~ normal(0, 2); y ~ normal(mu, 1); }
generated quantities { vector[3] log_lik; for (n in 1:3) log_lik[n] = normal_lpdf(y[n] | mu, 1); }
"""
LABELS = [
    *(None, True, 2**70, 2.5, float("inf"), "text", b"\0\xff", ("a", (1, 2.0)), pd.NA, pd.NaT),
    *(Decimal("1.10"), Fraction(1, 3), UUID(int=7), np.float32(0.1), np.str_("é")),
    *(dt.date(2024, 2, 29), dt.time(1, 2, 3), dt.datetime(2024, 1, 2, 3), dt.timedelta(1, 2, 3)),
    *(pd.Timestamp("2024-10-27 01:30:00.000000001Z").tz_convert("Europe/Paris"), pd.Timedelta(5)),
    *(pd.Interval(0, 1.5, "left"), pd.Period("2024Q1")),
]


def sample_data(n=60):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.gamma(4, 0.3, n)})
    data["g"] = pd.Categorical.from_codes(np.arange(n) % 3, ["low", "mid", "high"])
    eta = 1.5 * data.x + (data.g == "high")
    data["y"], data["m"] = eta + rng.normal(size=n), rng.integers(1, 9, n)
    data["s"] = rng.binomial(data.m, 1 / (1 + np.exp(-eta)))
    data["paid"] = np.where(eta + rng.logistic(size=n) > 0, "late", "on time")
    return data.set_axis([f"r{row}" for row in range(n)])


def typed_data():
    """A frame that needs every kind of node for a column, an index and a label."""
    n = len(LABELS)
    two = np.arange(n) % 2
    columns = {
        "y": np.sin(np.arange(n)),
        "nullable": pd.array(np.arange(n) % 5, "Int16"),
        "text": pd.array(np.array(["a", "b"])[np.arange(n) // 2 % 2], "string[python]"),
        "sparse": pd.arrays.SparseArray(np.arange(n) % 3 * 1.5, fill_value=0.0),
        "flag": np.arange(n) % 7 < 3,
        "day": pd.DatetimeIndex(["2024-01-01", "2024-07-01"], tz="Asia/Tokyo").as_unit("s")[two],
    }
    known = [label for label in LABELS if not pd.isna(label)]
    levels = [pd.Index(known, dtype=object, tupleize_cols=False), pd.RangeIndex(2)]
    codes = [np.arange(n) % len(known), np.arange(n) // len(known)]
    return pd.DataFrame(columns).set_axis(pd.MultiIndex(levels, codes, names=["label", 2]))


def fits():
    """One small fit of each kind."""
    data = sample_data()
    gappy = data.assign(x=data.x.mask(data.index == "r3"), y=data.y.mask(data.index == "r5"))
    gaussian, logit = "y ~ x + z + g", "paid ~ x + z + g"
    priors = {
        "multi_normal": bvs.multi_normal([0, 1, 0, 0], np.eye(4) + 0.5),
        "lasso": bvs.lasso(),
        "horseshoe": bvs.horseshoe(),
        "ssvs": bvs.ssvs(),
    }
    with warnings.catch_warnings(action="ignore", category=bvs.BvsWarning):
        chosen = bvs.select(logit, data, event="late", **SHORT)
        return {
            "gaussian": bvs.stan_glm(
                "y ~ scale(x) * g + log(z)", gappy, missing="indicator", **SHORT
            ),
            "logit": bvs.stan_glm(logit, data, event="late", prior=bvs.student_t(3), **SHORT),
            "counts": bvs.stan_glm("s ~ x + g", data, trials="m", offset="z", **SHORT),
            **{kind: bvs.stan_glm(gaussian, data, prior=p, **SHORT) for kind, p in priors.items()},
            "select_normal": chosen,
            "select_chipman": bvs.select(
                logit, data, slab=bvs.chipman(), algorithm="gibbs", **SHORT
            ),
            "select_g_prior": bvs.select("y ~ x * z + g", data, slab=bvs.g_prior(), **SHORT),
            "refit": chosen.refit(),
            "types": bvs.stan_glm("y ~ . - day + C(day)", typed_data(), **SHORT),
            "probit": bvs.stan_glm("cbind(s, m - s) ~ ns(x, 2)", data, link="probit", **SHORT),
            "negative_binomial": bvs.stan_glm(
                "s ~ x + g + offset(log(m))", data, family="negative_binomial", **SHORT
            ),
            "student_t": bvs.stan_glm(
                gaussian, data, family="student_t", weights="m", subset="z > 0.5", **SHORT
            ),
            "groups": bvs.stan_glm("y ~ x + (x | g) + (1 | m)", data, **SHORT),
            "select_groups": bvs.select("paid ~ x + z + (1 | m)", data, **SHORT),
            "select_learnt_g": bvs.select(
                gaussian, data, slab=bvs.g_prior("zellner-siow"), **SHORT
            ),
            "projected": bvs.project(chosen, seed=1).submodel(1),
        }


def program_fit():
    """The fit of a Stan program, whose file is then gone."""
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "mean.stan").write_text(PROGRAM)
        return bvs.stan_program(path, {"y": [0.8, 1.1, 1.7]}, observed="y", **SHORT)


def numbers(fit):
    """What follows from a fit's draws and data alone, as plain JSON."""
    found = {
        "labels": list(fit.draws().columns),
        "mean": fit.draws().mean().tolist(),
        "sd": fit.draws().std().tolist(),
    }
    if isinstance(fit, bvs.ProgramFit):
        return found
    design = fit.model.design
    found |= {
        "predicted": fit.predict(NEW if "x" in design.data else typed_data()[:3]).tolist(),
        "log_lik": fit.log_lik().to_numpy().sum(axis=1).mean(),
        "dropped": design.dropped.count,
        "post_selection": int(fit.model.selected_from is not None),
    }
    if not fit.model.projected:
        scales = fit.prior_summary().reindex(columns=["scale"])["scale"]
        found["prior_scale"] = scales.dropna().tolist()
    if fit.model.selects:
        found["pip"] = fit.inclusion()["pip"].tolist()
        found["top_models"] = fit.top_models(3)["probability"].tolist()
    return found


def criteria(fit):
    """Each criterion that the fit has, and how far a later estimator may fairly differ from it."""
    measures = {
        "elpd_loo": lambda: (bvs.loo(fit).elpd, 0.05),
        "dic": lambda: (bvs.dic(fit).dic, 1e-6),
        "log_ml": lambda: ((result := bvs.bridge_sampler(fit)).log_ml, 1e-3 + 5 * result.mcse),
    }
    found = {}
    for name, measure in measures.items():
        with warnings.catch_warnings(action="ignore"), suppress(UnavailableError):
            found[name] = measure()
    return found


def saved_fields():
    """The keys that a file has today, by tag."""
    return {tag: sorted(record.field_by_key) for tag, record in records().items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="rewrite an unreleased version")
    folder = FIXTURES / f"v{VERSION}"
    if not parser.parse_args().replace and folder.exists():
        sys.exit(f"{folder} exists. Raise VERSION in bvs_stan/storage/schema.py first.")
    made = fits() | {"program": program_fit()}
    expected = {kind: {"numbers": numbers(f), "criteria": criteria(f)} for kind, f in made.items()}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for kind, fit in made.items():
        fit.save(folder / f"{kind}.nc")
    for name, contents in {"expected": expected, "fields": saved_fields()}.items():
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(v)}" for key, v in contents.items())
        (folder / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()

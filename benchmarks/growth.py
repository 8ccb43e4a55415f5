"""How many times longer a hard job takes than its easy twin, in processor time on one core."""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from inputs import simulated
from scipy.special import expit
from tables import markdown, rounded
from threadpoolctl import threadpool_limits

import bvs_stan as bvs


def fit(data, **options):
    return bvs.stan_glm("y ~ .", data, seed=1, cores=1, progress=False, **options)


def with_factor(levels, family):
    rng = np.random.default_rng(levels)
    level, x = rng.integers(levels, size=4000), rng.normal(size=4000)
    eta = x + rng.normal(0, 0.7, levels)[level]
    y = rng.binomial(1, expit(eta)) if family == "binomial" else rng.normal(eta)
    return partial(fit, pd.DataFrame({"y": y, "x": x, "g": [f"level {one}" for one in level]}))


def with_intercept(intercept):
    data = simulated(5000, 10)
    data["y"] = np.random.default_rng(0).binomial(1, expit(intercept + data.x1 - data.x2 / 2))
    return partial(fit, data, prior=bvs.lasso())


def of_columns(columns, **options):
    return partial(fit, simulated(1000, columns), **options)


def of_many_rows(family, call):
    data = simulated(100_000, 10, family)
    fitting = partial(fit, data, family=family)
    return fitting if call is None else partial(call, fitting(), data)


AFTER_A_FIT = {
    "`loo`": lambda fitted, _: bvs.loo(fitted),
    "intervals": partial(bvs.Fit.predict, interval=0.9),
    "predictive intervals": partial(bvs.Fit.predict, interval=0.9, predictive=True),
}


# By title: what prepares a call, its easy and its hard argument, and the goal for their ratio.
PAIRS = {
    "Logit, a factor of 30 and 300 levels": (partial(with_factor, family="binomial"), 30, 300, 15),
    "Gaussian, 50 and 500 levels": (partial(with_factor, family="gaussian"), 50, 500, 15),
    "Logit, 10 and 100 columns": (of_columns, 10, 100, 15),
    "Lasso, 10 and 100 columns": (partial(of_columns, prior=bvs.lasso()), 10, 100, 15),
    "K-fold, 10 and 100 columns": (lambda p: partial(bvs.kfold, of_columns(p)()), 10, 100, 15),
    "Lasso, half and 0.5% events": (with_intercept, 0, -5.7, 2),
} | {
    f"100,000 rows, {family}: the fit and {name}": (partial(of_many_rows, family), None, call, 1)
    for family in ("gaussian", "binomial", "poisson", "negative_binomial", "student_t")
    for name, call in AFTER_A_FIT.items()
}


def measure(prepare, argument):
    """The median of three runs' seconds; and for a fit, its least bulk effective sample size."""
    times = []
    for _ in range(3):
        call = prepare(argument)
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    size = result.summary()["ess_bulk"].min() if isinstance(result, bvs.Fit) else np.nan
    return np.median(times), size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the pairs with one of these")
    words = parser.parse_args().words or [""]
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    # Imports, and the translation of the Stan programs, happen once a process.
    bvs.loo(fit(simulated(30, 3), prior=bvs.lasso(), algorithm="nuts"))
    print(markdown(("Job", "Easy s", "Hard s", "Ratio", "Ratio for an effective draw", "Goal"), []))
    for title, (prepare, *arguments, goal) in PAIRS.items():
        if any(word in title for word in words):
            (easy, easy_size), (hard, hard_size) = (measure(prepare, one) for one in arguments)
            ratios = hard / easy, hard / easy * easy_size / hard_size
            figures = ["" if np.isnan(one) else rounded(one) for one in (easy, hard, *ratios)]
            print("|", " | ".join([title, *figures, str(goal)]), "|", flush=True)


if __name__ == "__main__":
    main()

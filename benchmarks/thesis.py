"""The thesis's simulation study, less the EB Lasso and the evidence, which the R side lacks."""

from functools import partial

import bvs_stan as bvs
from bvs_stan.studies.reproductions.published_thesis import BETA
from bvs_stan.studies.reproductions.thesis import methods

_study = partial(bvs.study, bvs.datasets.thesis_design(), BETA, center=True, seed=1)


def mean_estimates(replications):
    """Run the study, and give its mean estimates as methods by coefficients."""
    chosen = {name: method for name, method in methods(len(BETA)).items() if name != "EB Lasso"}
    criteria = ["aic", "bic", "lr_test", "dic"]
    found = _study(
        methods=chosen, criteria=criteria, replications=replications, interval="hpd", workers=2
    )
    if len(found.failures):
        raise RuntimeError(found.failures.to_string())
    return found.summary()["mean"].unstack().loc[list(chosen), BETA.index]


def design_and_responses(replications):
    """The study's centred design and its responses `y1`, `y2`, ..., for R to fit the same data."""
    seen = []

    def record(formula, data, seed):
        seen.append(data)
        return bvs.mle(formula, data)

    _study(methods={"ML": record}, criteria=[], replications=replications, workers=1)
    responses = {f"y{i}": data["y"] for i, data in enumerate(seen, start=1)}
    return seen[0].drop(columns="y").assign(**responses)

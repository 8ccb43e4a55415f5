"""Everything that a fit gives. As a program, it does this for each saved fit in a folder."""

import pickle
import sys
import warnings
from pathlib import Path

from storage.write_fixtures import NEW, criteria

import bvs_stan as bvs


def results(fit):
    found = {"text": repr(fit), "summary": fit.summary().to_numpy(), "fitted": fit.fitted()}
    found |= {"new": fit.predict(NEW, interval=0.9), "simulated": fit.posterior_predict(NEW)}
    if fit.model.projected:
        return found
    found |= {"priors": fit.prior_summary(), "criteria": criteria(fit)}
    found |= {"pareto_k": bvs.loo(fit).pareto_k, "performance": fit.performance().predictions}
    if fit.model.selects:
        found |= {
            "inclusion": fit.inclusion(),
            "top": fit.top_models(),
            "refit": fit.refit().draws(),
        }
    if fit.model.family.has_events and fit.settings.algorithm == "auto":
        found["kfold"] = bvs.kfold(fit, 2).pointwise
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    found = {path.stem: results(bvs.load(path)) for path in Path(sys.argv[1]).glob("*.nc")}
    Path(sys.argv[1], "results").write_bytes(pickle.dumps(found))

"""What a fit prints: the answer first, for the terms that matter."""

import numpy as np
import pandas as pd

from bvs_stan.arrays import IntArray
from bvs_stan.display import fit_text, tables
from bvs_stan.display.page import Page
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.display.salience import leading_parameters
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.long_tails import meanless
from bvs_stan.posterior.summaries import interval_ends


def brief_page(fit: Fitted) -> Page:
    """The data, the estimates, and then how they were reached."""
    places, folded = leading_parameters(fit)
    facts = fit_text.data_facts(fit.model.observations, shown=places - fit.model.design.intercept)
    averaged = "Averaged over models; pip is the probability of inclusion. " * fit.model.selects
    footnote = averaged + f"{folded} See summary()." * bool(folded)
    details = fit_text.prior_facts(fit.model) | fit_text.sampler_facts(fit)
    table = estimates(fit, places)
    return Page(facts, [table], fit_text.fit_remarks(fit), footnote.strip(), details)


def estimates(fit: Fitted, places: IntArray) -> pd.DataFrame:
    """These parameters' means and SDs, or medians if some mean does not exist, and intervals."""
    draws = tables.draws(fit).iloc[:, places]
    columns = {"mean": draws.mean(), "sd": draws.std()}
    if meanless(fit):
        columns = {"median": draws.median(), "mad_sd": tables.mad_sd(draws)}
    ends = interval_ends(draws.to_numpy(), PROB, "central").T
    table = pd.DataFrame(columns | {percent((1 + s * PROB) / 2): ends[int(s > 0)] for s in (-1, 1)})
    pip = tables.inclusion_by_parameter(fit)[places]
    return table if np.isnan(pip).all() else table.assign(pip=pip)

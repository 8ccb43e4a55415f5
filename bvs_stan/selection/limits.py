"""How exact a search must be, and how much it may spend.

Work is counted from the sizes of the arrays and never from a clock, so that a seed repeats a run.
One unit is about a nanosecond of a current processor.
"""

from bvs_stan.model.priors.selection.models import ModelPrior

FEW_TERMS = 30
SEARCH_WORK = 1.2e11
DRAWS_PER_BUDGET = 4000
MOST_SURROGATE_COLUMNS = 1000


def tolerance(prior: ModelPrior) -> float:
    """The Monte Carlo error that every inclusion probability must come under."""
    return 0.003 if (~prior.forced).sum() <= FEW_TERMS else 0.01

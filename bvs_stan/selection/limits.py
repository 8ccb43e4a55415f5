"""How exact a search must be, and how much it may spend.

Work is counted from the sizes of the arrays and never from a clock, so that a seed repeats a run.
Its unit is roughly one multiplication.
"""

from bvs_stan.model.priors.selection.models import ModelPrior

FEW_TERMS = 30
SEARCH_WORK = 2e11
DRAWS_PER_BUDGET = 4000
# The most columns whose Gram matrix is kept. A surrogate needs one.
MOST_GRAM_COLUMNS = 3000


def tolerance(prior: ModelPrior) -> float:
    """The Monte Carlo error that every inclusion probability must come under."""
    return 0.003 if (~prior.forced).sum() <= FEW_TERMS else 0.01

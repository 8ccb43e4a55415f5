"""How exact a search must be, and how much it may spend.

Work is counted from the sizes of the arrays and never from a clock, so that a seed repeats a run.
Its unit is roughly one multiplication.
"""

from bvs_stan.model import Settings
from bvs_stan.model.priors.selection.models import ModelPrior

FEW_TERMS = 30
# A learnt g moves all the terms together and slowly, so their errors are shared, and understated.
GOAL_IF_G_IS_LEARNT = 0.005
SEARCH_WORK = 2e11
DRAWS_PER_BUDGET = 4000
# The most that a tighter `target_mcse` multiplies the budget by.
MOST_STRETCH = 25
# The most columns whose Gram matrix is kept. A surrogate needs one.
MOST_GRAM_COLUMNS = 3000


def tolerance(prior: ModelPrior, settings: Settings) -> float:
    """The Monte Carlo error that every inclusion probability must come under."""
    return settings.target_mcse or _usual_tolerance(prior)


def search_goal(prior: ModelPrior, settings: Settings, learns_g: bool) -> float:
    """The error at which a search stops, if its budget lasts."""
    goal = tolerance(prior, settings)
    return min(goal, GOAL_IF_G_IS_LEARNT) if learns_g and not settings.target_mcse else goal


def search_work(prior: ModelPrior, settings: Settings) -> float:
    """What a search may spend. It grows with the draws, and with the precision, asked for."""
    stretch = (_usual_tolerance(prior) / tolerance(prior, settings)) ** 2
    share = max(1.0, settings.chains * settings.draws / DRAWS_PER_BUDGET)
    return SEARCH_WORK * share * min(max(stretch, 1), MOST_STRETCH)


def _usual_tolerance(prior: ModelPrior) -> float:
    return 0.003 if (~prior.forced).sum() <= FEW_TERMS else 0.01

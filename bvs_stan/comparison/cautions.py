"""What makes every criterion of a model doubtful."""

from bvs_stan.checks.conflict import prior_conflict
from bvs_stan.comparison.candidates import Contender
from bvs_stan.posterior import Fitted
from bvs_stan.user_programs import ProgramDraws

POST_SELECTION = (
    "This is a post-selection refit: the same data chose its terms, so its intervals are too "
    "narrow, and its LOO, DIC and evidence too good. kfold repeats the selection in each fold."
)


def cautions_of(result: Contender) -> list[str]:
    """The reasons to distrust anything worked out from this fit or estimate."""
    if isinstance(result, ProgramDraws):
        return [*result.posterior.problems, *result.cautions]
    if not isinstance(result, Fitted):
        return list(result.problems)
    refitted = result.model.selected_from is not None
    return [POST_SELECTION] * refitted + result.posterior.problems + prior_conflict(result)

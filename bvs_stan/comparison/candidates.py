"""What can be compared: a Bayesian fit, a point estimate, or a user's own program."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from bvs_stan.estimates import Estimate
from bvs_stan.model.groups import Covariances
from bvs_stan.model.observations import Observations
from bvs_stan.posterior import Fitted
from bvs_stan.user_programs import ProgramDraws

# A candidate is a regression, with a formula and observations.
Candidate = Fitted | Estimate
Contender = Candidate | ProgramDraws


def observations_of(model: Candidate) -> Observations:
    return model.model.observations if isinstance(model, Fitted) else model.observations


def title_of(model: Contender) -> str:
    """Its formula, or the name of its program."""
    if isinstance(model, ProgramDraws):
        return model.program.name
    return observations_of(model).design.formula


def size_of(model: Contender) -> float:
    """The number of parameters that are in the model, on average."""
    if isinstance(model, ProgramDraws):
        return len(model.posterior.labels)
    auxiliaries = len(observations_of(model).family.auxiliaries)
    if isinstance(model, Fitted):
        covariances = Covariances(model.model.design.coding.groups)
        auxiliaries += len(covariances.columns) + len(covariances.pairs)
        return auxiliaries + np.count_nonzero(model.posterior.theta) / model.posterior.size
    return auxiliaries + float(np.count_nonzero(model.coefficients))


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with each repeat given the first number from 2 that makes it unlike any other."""
    distinct: list[str] = []
    for name in names:
        offers = (f"{name} ({number})" for number in count(2))
        unused = (offer for offer in offers if offer not in (*names, *distinct))
        distinct.append(next(unused) if name in distinct else name)
    return distinct

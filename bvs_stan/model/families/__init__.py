"""Likelihoods. A new family is one file here, one Stan function, and its entry in FAMILIES."""

import pandas as pd

from bvs_stan.arguments import one_of
from bvs_stan.model.families.auxiliary import Auxiliary, AuxiliaryPrior
from bvs_stan.model.families.base import Family
from bvs_stan.model.families.binomial import Binomial
from bvs_stan.model.families.gaussian import Gaussian
from bvs_stan.model.families.reduced import Reduced, per_trial

__all__ = [
    "FAMILIES",
    "Auxiliary",
    "AuxiliaryPrior",
    "Binomial",
    "Family",
    "Gaussian",
    "Reduced",
    "choose_family",
    "per_trial",
]

FAMILIES: dict[str, type[Family]] = {family.name: family for family in (Gaussian, Binomial)}
_MOST_CLASSES = 10


def choose_family(name: str | None, response: pd.Series, counts: bool, event: object) -> Family:
    """The named family, set up for this response. Unnamed, it follows from the response."""
    if name is not None:
        family = FAMILIES[one_of("family", name, FAMILIES)]
    elif counts or event is not None or _is_categorical(response):
        family = Binomial
    else:
        family = Gaussian
    return family.for_response(response, counts, event)


def _is_categorical(response: pd.Series) -> bool:
    if response.iloc[:50].nunique() <= 2 and response.nunique() <= 2:
        return True
    # Many different words are more likely damaged numbers than classes.
    numeric = pd.api.types.is_numeric_dtype(response.infer_objects())
    return not numeric and response.nunique() <= _MOST_CLASSES

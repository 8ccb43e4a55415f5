"""Likelihoods. A new family is one file here, one Stan function, and its entry in FAMILIES."""

from dataclasses import replace

import pandas as pd

from bvs_stan.arguments import one_of
from bvs_stan.errors import OptionError
from bvs_stan.model.families.auxiliary import Auxiliary, AuxiliaryPrior
from bvs_stan.model.families.base import Family
from bvs_stan.model.families.binomial import Binomial
from bvs_stan.model.families.counts import Counts
from bvs_stan.model.families.gaussian import Gaussian
from bvs_stan.model.families.log_scale import LogScale
from bvs_stan.model.families.negative_binomial import NegativeBinomial
from bvs_stan.model.families.poisson import Poisson
from bvs_stan.model.families.reduced import Reduced, per_trial
from bvs_stan.model.families.student_t import StudentT

__all__ = [
    "FAMILIES",
    "Auxiliary",
    "AuxiliaryPrior",
    "Binomial",
    "Counts",
    "Family",
    "Gaussian",
    "LogScale",
    "Reduced",
    "choose_family",
    "per_trial",
    "with_link",
]

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Gaussian, Binomial, Poisson, NegativeBinomial, StudentT)
}
_MOST_CLASSES = 10


def choose_family(
    name: str | None, response: pd.Series, counts: bool, event: object, link: str | None = None
) -> Family:
    """The named family, set up for this response. Unnamed, it follows from the response."""
    if name is not None:
        family = FAMILIES[one_of("family", name, FAMILIES)]
    elif counts or event is not None or link in Binomial.links or _is_categorical(response):
        family = Binomial
    else:
        family = Gaussian
    return with_link(family.for_response(response, counts, event), link)


def with_link(family: Family, link: str | None) -> Family:
    """The family under the link that a user asked for, if any."""
    if link is None or link == family.link:
        return family
    if not family.links:
        raise OptionError(
            f"The {family.name} family has only the {family.link} link, not {link!r}."
        )
    return replace(family, link=one_of("link", link, family.links))  # type: ignore[type-var]


def _is_categorical(response: pd.Series) -> bool:
    if response.iloc[:50].nunique() <= 2 and response.nunique() <= 2:
        return True
    # Many different words are more likely damaged numbers than classes.
    numeric = pd.api.types.is_numeric_dtype(response.infer_objects())
    return not numeric and response.nunique() <= _MOST_CLASSES

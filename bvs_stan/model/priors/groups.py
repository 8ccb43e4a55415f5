"""The priors of group terms: on each SD, and on the correlations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bvs_stan.arguments import suggestion
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import PriorError
from bvs_stan.model.families import Auxiliary, AuxiliaryPrior
from bvs_stan.model.groups import Covariances
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.positive import auxiliary_prior
from bvs_stan.model.priors.resolved import GroupPriors, Prior
from bvs_stan.model.priors.values import positive


def lkj(eta: float = 1) -> "Lkj":
    """The prior of the correlations in a group term (Lewandowski, Kurowicka and Joe 2009).

    Parameters
    ----------
    eta : float
        1 makes every correlation matrix equally likely. More favours weak correlations.
    """
    return Lkj(positive("eta", eta))


@dataclass(frozen=True, repr=False)
class Lkj(Prior):
    eta: float

    def __repr__(self) -> str:
        return f"lkj(eta={self.eta})"


def resolve_group_priors(
    observations: Observations, prior_sd: object, prior_cor: object
) -> GroupPriors | None:
    """The priors in raw units, or None without group terms."""
    covariances = Covariances(observations.design.coding.groups)
    labels = covariances.sd_labels
    if prior_cor is not None and not covariances.pairs:
        raise PriorError("prior_cor is for correlated group effects, as in (1 + x | g): none here.")
    if not labels:
        if prior_sd is not None:
            raise PriorError("prior_sd is for group terms, such as (1 | g): the formula has none.")
        return None
    if not isinstance(prior_cor := lkj() if prior_cor is None else prior_cor, Lkj):
        raise PriorError(f"prior_cor must be lkj(eta), not {prior_cor!r}.")
    given, (means, spreads) = _by_label(prior_sd, labels), observations.group_moments
    sd = {}
    for label, spread in zip(labels, spreads, strict=True):
        if not isinstance(given.get(label), Prior | None):
            raise PriorError(
                f"prior_sd must be a prior, such as normal(0, 1), not {given[label]!r}."
            )
        parameter = Auxiliary(label, AuxiliaryPrior("exponential"), "prior_sd", True)
        sd[label] = auxiliary_prior(observations, parameter, given.get(label), per=spread)
    return GroupPriors(sd, prior_cor.eta, _centre(covariances, means))


def unspaced(label: object) -> str:
    """The form in which labels are matched, so that sd(1|g) is sd(1 | g)."""
    return str(label).replace(" ", "")


def _by_label(prior_sd: object, labels: list[str]) -> dict[str, object]:
    """The prior given for each label."""
    if not isinstance(prior_sd, Mapping):
        return dict.fromkeys(labels, prior_sd)
    known, given = {unspaced(label): label for label in labels}, {}
    for name, prior in prior_sd.items():
        if (label := known.get(unspaced(name))) is None:
            raise PriorError(f"prior_sd has no parameter {name!r}. {suggestion(name, labels)}")
        given[label] = prior
    return given


def _centre(covariances: Covariances, means: FloatArray) -> FloatArray:
    """The mean of each column that is correlated with an intercept, and zero for the others."""
    centre = np.zeros_like(means)
    for first, *others in covariances.sets:
        if covariances.columns[first][0] == "1":
            centre[others] = means[others]
    return centre

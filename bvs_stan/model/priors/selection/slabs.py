"""The slabs of `select`, and how each is settled against the data."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.errors import PriorError
from bvs_stan.model.families import AuxiliaryPrior
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.resolved import Independent, Prior, Priors
from bvs_stan.model.priors.selection.basis import scaled, slab_measure, slab_unit, whitened
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.model.priors.selection.scales import null_noise_sd, null_predictor
from bvs_stan.model.priors.selection.terms import Candidates

DEFAULT_SLAB = 1.0
# Each gives the log density of log(g / n).
PRIORS_ON_G: dict[str, Callable[[FloatArray], FloatArray]] = {
    "zellner-siow": lambda logs: -(math.log(2 * math.pi) + logs + np.exp(-logs)) / 2,
    "hyper-g/n": lambda logs: logs - math.log(2) - 1.5 * np.logaddexp(0, logs),
}


class Slab(Prior):
    """A slab for `select`. `has_intercept` says that it sets the intercept's prior too."""

    has_intercept: ClassVar[bool] = True

    @abstractmethod
    def over(self, observations: Observations, candidates: Candidates) -> ExactZero:
        """The resolved prior with these candidates."""

    def resolve(self, observations: Observations) -> ExactZero:
        raise PriorError(f"{self!r} is a slab: give it to select, as slab=.")

    def complete(self, observations: Observations, priors: Priors, aux_given: bool) -> Priors:
        """The priors, with those of the intercept and sigma that this slab brings with it."""
        return priors


@dataclass(frozen=True)
class NormalSlab(Slab):
    """A slab given as a number, or the default one if that is None."""

    sd: float | None

    has_intercept = False

    @property
    def default_scales(self) -> bool:
        return self.sd is None

    def over(self, observations: Observations, candidates: Candidates) -> ExactZero:
        terms, default = candidates.resolve(observations), self.default_scales
        slab = (self.sd or DEFAULT_SLAB) * slab_unit(observations)
        basis = whitened(observations, terms.prior, default)
        return ExactZero(terms, basis, slab, slab_measure(observations, default))


@dataclass(frozen=True)
class Chipman(Slab):
    """What `chipman` returns."""

    kappa: float
    shrinkage: float
    center: bool

    def over(self, observations: Observations, candidates: Candidates) -> ExactZero:
        terms, rows = candidates.resolve(observations), observations.count
        spread = replace(observations.plain_variation, degrees=rows)
        if not self.center:
            spread = spread.about_zero(observations.centre)
        return ExactZero(
            terms,
            scaled(observations.design, terms.prior, spread),
            _unit_slab(observations) / math.sqrt(self.kappa),
            f"chipman(kappa {self.kappa:g}, shrinkage {self.shrinkage:g}, "
            f"{'centred' if self.center else 'uncentred'})",
            shrinkage=self.shrinkage,
            rows=rows,
            conjugate=True,
            centred=self.center,
        )

    def complete(self, observations: Observations, priors: Priors, aux_given: bool) -> Priors:
        assert isinstance(priors.slopes, ExactZero)
        events = observations.family.has_events
        location = null_predictor(observations) if events else observations.prior_scale[0]
        size = len(priors.intercept.scale)
        return replace(
            priors, intercept=Independent.of("normal", size, location, priors.slopes.slab)
        )


@dataclass(frozen=True)
class GPrior(Slab):
    """What `g_prior` returns. `g` is a number, the name of its prior, or None for the rows."""

    g: float | str | None

    def over(self, observations: Observations, candidates: Candidates) -> ExactZero:
        terms, rows = candidates.resolve(observations), observations.count
        g, learnt = (rows, self.g) if isinstance(self.g, str) else (self.g or rows, None)
        slab = _unit_slab(observations) * math.sqrt(g / rows)
        basis = whitened(observations, terms.prior)
        name = f"g_prior({learnt or f'g {g:g}'})"
        return ExactZero(
            terms, basis, slab, name, shrinkage=0.0, rows=rows, conjugate=True, g_prior=learnt
        )

    def complete(self, observations: Observations, priors: Priors, aux_given: bool) -> Priors:
        keep = aux_given or not observations.family.linear
        auxiliary = priors.auxiliary if keep else {"sigma": AuxiliaryPrior("jeffreys")}
        intercept = Independent.of("flat", len(priors.intercept.scale))
        return replace(priors, intercept=intercept, auxiliary=auxiliary)


@dataclass(frozen=True)
class Selecting(Prior):
    """The prior that `select` puts together from its options."""

    slab: Slab
    candidates: Candidates

    needs_stan = False

    @property
    def default_scales(self) -> bool:
        return self.slab.default_scales

    def resolve(self, observations: Observations) -> ExactZero:
        return self.slab.over(observations, self.candidates)


def _unit_slab(observations: Observations) -> float:
    """The SD that one observation's information gives; sigma, where there is one, comes later."""
    return 1.0 if observations.family.linear else null_noise_sd(observations)

"""The terms among which a selection chooses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bvs_stan.arrays import IntArray
from bvs_stan.errors import FormulaError
from bvs_stan.formula.names import find_name
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.selection.basis import whitened
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.model.priors.selection.spans import column_terms
from bvs_stan.model.priors.values import assign_by_name, term_places


@dataclass(frozen=True, repr=False)
class Beta:
    """What `beta` returns."""

    a: float
    b: float

    def __repr__(self) -> str:
        return f"beta({self.a:g}, {self.b:g})"


Inclusion = float | Mapping[str, float] | Beta


@dataclass(frozen=True, eq=False)
class Terms:
    """What has an indicator: each term's columns of the design, and the prior over models."""

    columns: tuple[tuple[int, ...], ...]
    prior: ModelPrior

    @property
    def owners(self) -> IntArray:
        """The term of each column of the design."""
        terms = np.repeat(np.arange(len(self.columns)), [len(own) for own in self.columns])
        return terms[np.argsort(np.concatenate(self.columns))]


@dataclass(frozen=True)
class Candidates:
    """The options that say which models there are, and how likely each is."""

    inclusion: Inclusion | None
    by: str
    always: tuple[str, ...]
    heredity: bool

    def resolve(self, observations: Observations) -> Terms:
        design = observations.design
        if not design.terms:
            raise FormulaError(f"{design.formula!r} has no terms to select among.")
        terms = design.terms if self.by == "term" else column_terms(design)
        parents = tuple(term.parents if self.heredity else () for term in terms)
        places = term_places(design, [term.name for term in terms])
        chance = np.full(
            len(terms), self.inclusion if isinstance(self.inclusion, float) else np.nan
        )
        if isinstance(self.inclusion, Mapping):
            assign_by_name("inclusion", self.inclusion, places, chance)
        for name in self.always:
            for term in places[find_name("always", name, places)]:
                chance[[term, *parents[term]]] = 1
        prior = ModelPrior(tuple(term.name for term in terms), parents, chance, 1.0, 1.0)
        varies = observations.plain_variation.sizes > 0
        inert = np.array([not varies[list(term.columns)].any() for term in terms])
        if prior.children:
            # An empty cell is a constant under one coding, and a copy of its parents under another.
            inert |= np.diff(whitened(observations, prior).starts) == 0
        free, common = int(((chance != 1) & ~inert).sum()), self.inclusion
        if not isinstance(common, Beta):
            # Past a term for every two rows, the data cannot rule out a model that fits the noise.
            common = Beta(1.0, 1 + max(0.0, free - observations.count / 2))
        # The other terms' success must not lift a constant column, of which the data says nothing.
        chance = np.where(inert & np.isnan(chance), common.a / (common.a + common.b), chance)
        prior = replace(prior, chance=chance, a=common.a, b=float(common.b))
        return Terms(tuple(term.columns for term in terms), prior)

"""The directions that each candidate adds to a model, as mixtures of the design's columns.

A term is usually its own columns. It is not when it was given the columns of something that it
shares with another term, or when it can be in without a lower term: treatment contrasts would then
make the submodel depend on the order of the terms, or on the reference levels.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import TypeAlias

from bvs_stan.formula import Design, Term
from bvs_stan.formula.coding import Coding
from bvs_stan.formula.components import component_owners, shared_components
from bvs_stan.formula.contrasts import CONSTANT, Component, components_of, subsets
from bvs_stan.formula.powers import lower_products, multiplied, powers_of
from bvs_stan.model.priors.selection.models import ModelPrior

# The weight of each of some columns.
Mixture: TypeAlias = dict[int, float]
# A product of numeric columns and of levels other than the first, as (variable, part).
_Monomial: TypeAlias = frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Span:
    """A candidate's own directions, and the lower ones that are sure to be in with it."""

    own: list[Mixture]
    lower: list[Mixture] = field(default_factory=list)
    constant: bool = False


def candidate_spans(design: Design, prior: ModelPrior) -> tuple[list[Span], list[Span]]:
    """The spans that are in every model because terms share them, and each candidate's."""
    if prior.names != tuple(term.name for term in design.terms):
        return [], _plain_spans(column_terms(design), prior)
    coding = design.coding
    with_factors = (one for one in coding.products if any(coding.variables[i].levels for i in one))
    if all(len(one) == 1 and coding.intercept for one in with_factors):
        return [], _plain_spans(design.terms, prior)
    return _Components(coding, prior).spans()


def column_terms(design: Design) -> tuple[Term, ...]:
    """A term for each column. Its parents are its term's parents' columns, and its lower powers."""
    coding = design.coding
    parents: dict[int, tuple[int, ...]] = {}
    for term in design.terms:
        inherited = [j for parent in term.parents for j in design.terms[parent].columns]
        cells = [coding.cells[j] for j in term.columns]
        powers = [multiplied(powers_of(coding.variables[i], k) for i, k in cell) for cell in cells]
        for j, lower in zip(term.columns, lower_products(powers), strict=True):
            within = (term.columns[k] for k in lower if len(cells[k]) == len(coding.cells[j]))
            parents[j] = (*inherited, *within)
    return tuple(Term(label, (j,), parents[j]) for j, label in enumerate(design.columns))


def _plain_spans(terms: tuple[Term, ...], prior: ModelPrior) -> list[Span]:
    spans = []
    for term, required in zip(terms, prior.parents, strict=True):
        sure = (terms[t] for t in term.parents if t in required or prior.forced[t])
        spans.append(Span(_alone(term.columns), _alone([j for t in sure for j in t.columns])))
    return spans


def _alone(columns: Collection[int]) -> list[Mixture]:
    return [{j: 1.0} for j in columns]


@dataclass(frozen=True)
class _Components:
    coding: Coding
    prior: ModelPrior

    @cached_property
    def owners(self) -> dict[Component, int | None]:
        return component_owners(self.coding)

    @cached_property
    def lower(self) -> dict[Component, list[Component]]:
        """The components that each one contains."""
        every = list(self.owners)
        places = self.coding.lower(every)
        return {one: [every[k] for k in own] for one, own in zip(every, places, strict=True)}

    def spans(self) -> tuple[list[Span], list[Span]]:
        shared = []
        for component in shared_components(self.coding):
            sure = self.sure_below(component, ())
            own = self.mixtures([component], {component, *sure})
            shared.append(Span(own, self.mixtures(sure, {*sure}), component == CONSTANT))
        return shared, [self.span_of(term) for term in range(len(self.coding.terms))]

    def span_of(self, term: int) -> Span:
        variables = self.coding.products[term]
        spanned = [c for c in components_of(variables, self.coding.variables) if c in self.owners]
        own = [component for component in spanned if self.owners[component] == term]
        below = self.sure_below(frozenset(variables), self.prior.parents[term])
        sure = [component for component in below if component not in own]
        present = {*own, *sure}
        plain = all(c in present and self.owners[c] is not None for c in spanned)
        return Span(
            _alone(self.coding.terms[term].columns) if plain else self.mixtures(own, present),
            self.mixtures(sure, {*sure}),
        )

    def sure_below(self, component: Component, parents: Collection[int]) -> list[Component]:
        """The lower components that are shared, forced in, or those of these parents."""
        owners = ((lower, self.owners[lower]) for lower in self.lower[component])
        return [c for c, t in owners if t is None or t in parents or self.prior.forced[t]]

    def mixtures(self, components: list[Component], present: Set[Component]) -> list[Mixture]:
        """By treatment contrasts where all below is present, else by contrasts that sum to zero."""
        variables, found = self.coding.variables, []
        for component in components:
            below = (c for c in components_of(component, variables) if c in self.owners)
            factors = [i for i in component if variables[i].levels is not None]
            centred = [] if all(c in present for c in below) else factors
            parts = ([(i, k) for k in range(i in factors, variables[i].size)] for i in component)
            found += [self.mixture(frozenset(cell), centred) for cell in product(*parts)]
        return found

    def mixture(self, monomial: _Monomial, centred: list[int]) -> Mixture:
        """The monomial, with 1 / levels taken from the indicator of each centred factor."""
        weights: Mixture = defaultdict(float)
        for dropped in subsets(centred):
            weight = math.prod(-1 / self.coding.variables[i].size for i in dropped)
            # The constant has no columns where there is an intercept, which takes it up.
            for j in self.columns.get(_without(monomial, dropped), ()):
                weights[j] += weight
        return weights

    @cached_property
    def columns(self) -> dict[_Monomial, list[int]]:
        """The design's columns that sum to each monomial. A factor's levels sum to one."""
        coding, found = self.coding, defaultdict(list)
        blocks = [frozenset(i for i, _ in cell) for cell in coding.cells]
        whole: dict[Component, set[int]] = defaultdict(set)
        for block, cell in zip(blocks, coding.cells, strict=True):
            whole[block].update(i for i, k in cell if not k and coding.variables[i].levels)
        for j, (block, cell) in enumerate(zip(blocks, coding.cells, strict=True)):
            for dropped in subsets(whole[block]):
                found[_without(cell, dropped)].append(j)
        return found


def _without(parts: Collection[tuple[int, int]], variables: Collection[int]) -> _Monomial:
    return frozenset(part for part in parts if part[0] not in variables)

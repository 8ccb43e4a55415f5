"""What each term adds to a model, in a form that no order of terms or of levels changes.

A term spans one component for each subset of its factors: its numbers times the contrasts of those
factors. So x:g spans x, and x times g's contrasts; and g spans the constant and its contrasts.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from bvs_stan.formula.coding import Coding
from bvs_stan.formula.contrasts import CONSTANT, Component, components_of, term_cells


def component_owners(coding: Coding) -> dict[Component, int | None]:
    """The term to which each component belongs, or None for one that terms share.

    A component belongs to the term that spans it and that all others which do so contain. The
    constant is left out if it is the intercept.
    """
    spanning: dict[Component, list[int]] = defaultdict(list)
    for term, product in enumerate(coding.products):
        for component in components_of(product, coding.variables):
            spanning[component].append(term)
    if coding.intercept:
        spanning.pop(CONSTANT, None)
    owners: dict[Component, int | None] = {}
    for component, (lowest, *others) in spanning.items():
        contained = all({*coding.products[lowest]} < {*coding.products[t]} for t in others)
        owners[component] = lowest if contained else None
    return owners


def shared_components(coding: Coding) -> list[Component]:
    """The components that belong to no one term, and so are in every submodel; lowest first."""
    return sorted((c for c, owner in component_owners(coding).items() if owner is None), key=len)


def submodel_coding(coding: Coding, terms: Collection[int]) -> Coding:
    """The coding of the model that has these terms' components, the shared ones and no others."""
    owners, variables = component_owners(coding), coding.variables
    products = [coding.products[term] for term in sorted(terms)]
    intercept = coding.intercept
    for shared in reversed(shared_components(coding)):
        if not any(shared in components_of(product, variables) for product in products):
            products += [tuple(sorted(shared))] if shared else []
            intercept |= not shared
    products.sort(key=len)
    absent = {c for c, owner in owners.items() if owner is not None and owner not in terms}
    cells, of_cells = term_cells(products, variables, intercept, 0, absent)
    recoded = replace(coding, cells=cells, owners=of_cells, intercept=intercept)
    return recoded.keep(range(len(cells)))

"""What a reader of a fit should know about its matrix."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray
from bvs_stan.formula.coding import Coding
from bvs_stan.formula.columns import plain_label
from bvs_stan.formula.missing import describe_gaps, find_gaps
from bvs_stan.formula.suspects import AS_NUMBERS, are_quantities
from bvs_stan.formula.transforms import is_logical
from bvs_stan.formula.variables import MISSING_LEVEL, Variable


def describe_columns(coding: Coding, x: FloatArray, data: pd.DataFrame) -> tuple[str, ...]:
    """Sentences that name constant columns, empty cells of interactions and filled values."""
    # Most columns vary within their first rows, which spares a pass over the whole matrix.
    suspects = np.flatnonzero((x[:32] == x[:1]).all(axis=0) & (len(x) > 0))
    constant = [j for j in suspects if (x[:, j] == x[0, j]).all()]
    empty = [j for j in constant if x[0, j] == 0 and len(coding.cells[j]) > 1]
    # Without an intercept, a column of ones takes its place and is estimated like any other.
    constant = sorted({j for j in constant if coding.intercept or x[0, j] == 0} - set(empty))
    cells = dict.fromkeys([*(coding.labels[j] for j in empty), *_empty_cells(coding, data)])
    notes = []
    if constant:
        notes.append(
            f"Constant in the rows used: {listing((coding.labels[j] for j in constant), most=20)}. "
            "Only the prior determines the coefficient of such a column."
        )
    if cells:
        notes.append(
            f"Empty cells of interactions: {listing(cells, most=20)}. Only the prior determines "
            "the effect in such a cell."
        )
    if lone := _lone_booleans(coding, data):
        notes.append(
            f"A boolean is one 0/1 column, so {listing(lone)} gives nothing to the rows where it "
            "is false. For a coefficient there too, as in R, put the boolean in C()."
        )
    if coded := [v.label for v in coding.variables if _holds_numbers(v, data)]:
        notes.append(
            f"Numbers held as text were read as the levels of a factor: {listing(coded)}. "
            f"For a slope instead, {AS_NUMBERS}."
        )
    if alike := list(_lookalikes(coding)):
        notes.append(
            f"Levels that differ only by case, spaces or a full stop were kept apart: "
            f"{'; '.join(map(listing, alike[:5]))}. If they mean the same, spell them alike."
        )
    if coding.filled and (gaps := find_gaps(data, data.columns)[1]):
        notes.append(
            f"Missing values were filled ({describe_gaps(gaps)}): numbers with their mean, "
            "factors with a level of their own."
        )
    return tuple(notes)


def _lone_booleans(coding: Coding, data: pd.DataFrame) -> list[str]:
    """The terms in which a factor, in a boolean's place, would get a column for each level."""
    owners, variables = coding.products, coding.variables
    if coding.intercept and all(len(owner) == 1 for owner in owners):
        return []
    present = {frozenset(owner) for owner in owners}
    # Several booleans may be a factor's dummies, which together stand for the intercept.
    booleans = {i for i, variable in enumerate(variables) if _is_boolean(variable, data)}
    if coding.intercept or len(booleans) > 1 or any(variable.levels for variable in variables):
        present.add(frozenset())
    return [
        ":".join(variables[i].label for i in owner)
        for owner in owners
        if any(frozenset(owner) - {i} not in present for i in booleans.intersection(owner))
    ]


def _is_boolean(variable: Variable, data: pd.DataFrame) -> bool:
    if variable.levels is not None or variable.indicator:
        return False
    if variable.expression.is_column:
        return pd.api.types.is_bool_dtype(data[variable.label])
    return is_logical(variable.expression.root)


def _holds_numbers(variable: Variable, data: pd.DataFrame) -> bool:
    if variable.levels is None or not variable.expression.is_column:
        return False
    labels = [level for level in variable.levels if level != MISSING_LEVEL]
    if 2 * are_quantities(labels).sum() <= len(labels):
        return False
    return not isinstance(data[variable.label].dtype, pd.CategoricalDtype)


def _lookalikes(coding: Coding) -> Iterator[list[str]]:
    """Sets of levels that may be slips of typing, or may be meant, as "Aa" and "aa" are."""
    factors = {variable.label: variable.levels or () for variable in coding.variables}
    for group in coding.groups:
        for one, labels in zip(group.by, zip(*group.levels, strict=True), strict=True):
            factors[one.label] = labels
    for name, levels in factors.items():
        alike: dict[str, list[str]] = {}
        for level in dict.fromkeys(levels):
            alike.setdefault(plain_label(level), []).append(f"{name}[{level}]")
        yield from (labels for labels in alike.values() if len(labels) > 1)


def _empty_cells(coding: Coding, data: pd.DataFrame) -> Iterator[str]:
    """Empty cells of crossed factors. One at a reference level has no column of zeros to show."""
    crossed = [
        [coding.variables[i] for i in owner]
        for owner in coding.products
        if len(owner) > 1 and all(coding.variables[i].levels for i in owner)
    ]
    codes = {v: v.values(data) for v in {v for factors in crossed for v in factors}}
    for factors in crossed:
        sizes = [factor.size for factor in factors]
        seen = np.zeros(sizes, dtype=bool)
        seen[tuple(codes[factor] for factor in factors)] = True
        for cell in np.argwhere(~seen):
            yield ":".join(f.part_label(k) for f, k in zip(factors, cell, strict=True))


def reference_levels(coding: Coding) -> dict[str, list[str]]:
    """For each factor that has one, the level from which its coefficients are differences.

    A refit that kept only some of a factor's columns has several.
    """
    references: dict[str, list[str]] = {}
    for term in coding.terms:
        parts = {pair for j in term.columns for pair in coding.cells[j]}
        for i in sorted({i for i, part in parts if part > 0 and (i, 0) not in parts}):
            variable = coding.variables[i]
            if levels := [
                one for k, one in enumerate(variable.levels or ()) if (i, k) not in parts
            ]:
                references.setdefault(variable.label, levels)
    return references

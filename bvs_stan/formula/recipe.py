"""A coding as plain JSON, and back. Saved fits hold this form, so it may only be added to."""

import math
from dataclasses import replace
from typing import Any, TypeVar

from bvs_stan.formula.coding import Coding, Grouping, GroupTerm
from bvs_stan.formula.expressions import Node, column_expression, parse_expression
from bvs_stan.formula.grouping import check_group_size
from bvs_stan.formula.limits import MAX_COLUMNS, MAX_EXPRESSION_TOKENS, MAX_ORDER
from bvs_stan.formula.parsing import parse_response
from bvs_stan.formula.tokens import tokenize
from bvs_stan.formula.variables import Variable

VERSION = 1
T = TypeVar("T")


def write_coding(coding: Coding) -> dict[str, Any]:
    """The coding in lists, dicts, text and numbers."""
    return {
        "response": _write_variable(coding.response),
        "variables": [_write_variable(variable) for variable in coding.variables],
        "cells": [[list(part) for part in cell] for cell in coding.cells],
        "owners": [list(owner) for owner in coding.owners],
        "intercept": coding.intercept,
        "trials": coding.trials and _write_variable(coding.trials),
        "offsets": [_write_variable(offset) for offset in coding.offsets],
        "weights": coding.weights,
        "filled": list(coding.filled),
        "groups": [_write_grouping(grouping) for grouping in coding.groups],
    }


def read_coding(saved: dict[str, Any]) -> Coding:
    """The coding, with nothing taken on trust: expressions pass the same guard as a formula."""
    variables = tuple(map(_read_variable, _items(saved["variables"], dict, 2 * MAX_COLUMNS)))
    owners = tuple(_items(owner, int, MAX_ORDER) for owner in _items(saved["owners"], list))
    cells = tuple(
        tuple(
            (i, part) for i, part in (_items(pair, int) for pair in _items(cell, list, MAX_ORDER))
        )
        for cell in _items(saved["cells"], list, MAX_COLUMNS)
    )
    for cell, owner in zip(cells, owners, strict=True):
        known = cell and all(0 <= i < len(variables) for i in owner)
        if not known or not all(i in owner and _has_part(variables[i], k) for i, k in cell):
            raise ValueError("a column refers to no variable or level")
        if math.prod(variables[i].size for i in owner) > MAX_COLUMNS + 1:
            raise ValueError("a term has too many cells")
    if len({i for owner in owners for i in owner}) != len(variables):
        raise ValueError("a variable belongs to no column")
    offsets = saved.get("offsets", [] if saved.get("offset") is None else [saved["offset"]])
    coding = Coding(
        response=_read_variable(typed(saved["response"], dict), response=True),
        variables=variables,
        cells=cells,
        owners=owners,
        intercept=typed(saved["intercept"], bool),
        trials=None if saved["trials"] is None else _read_number(saved["trials"]),
        offsets=tuple(map(_read_number, typed(offsets, list))),
        weights=None if saved.get("weights") is None else typed(saved["weights"], str),
        filled=_items(saved["filled"], str),
        groups=tuple(map(_read_grouping, _items(saved.get("groups", []), dict))),
    )
    check_group_size(coding.groups)
    coding.check_names()
    return coding


def typed(value: object, kind: type[T]) -> T:
    """`value`, if it has exactly this type."""
    if type(value) is not kind:
        raise ValueError(f"found {type(value).__name__} in place of {kind.__name__}")
    return value


def _has_part(variable: Variable, part: int) -> bool:
    return (part if variable.levels is None else abs(part)) in range(variable.size)


def _write_grouping(grouping: Grouping) -> dict[str, Any]:
    return {
        "by": [_write_variable(Variable(one)) for one in grouping.by],
        "levels": [list(level) for level in grouping.levels],
        "terms": [
            {"columns": write_coding(term.columns), "correlated": term.correlated}
            for term in grouping.terms
        ],
    }


def _read_grouping(saved: dict[str, Any]) -> Grouping:
    return Grouping(
        tuple(_read_variable(one).expression for one in _items(saved["by"], dict, MAX_ORDER)),
        tuple(_items(level, str) for level in _items(saved["levels"], list)),
        tuple(
            GroupTerm(read_coding(term["columns"]), typed(term["correlated"], bool))
            for term in _items(saved["terms"], dict)
        ),
    )


def _write_variable(variable: Variable) -> dict[str, Any]:
    expression = variable.expression
    saved = {
        "column": expression.columns[0] if expression.is_column else None,
        "expression": None if expression.is_column else expression.source,
        "levels": variable.levels and list(variable.levels),
        "state": [list(learnt) for learnt in variable.state] or None,
        "fill": variable.fill and list(variable.fill),
        "indicator": variable.indicator or None,
        "exact_logs": any(map(_is_log_to_a_base, expression.root.walk())) or None,
    }
    return {key: value for key, value in saved.items() if value is not None}


def _read_variable(saved: dict[str, Any], *, response: bool = False) -> Variable:
    if "column" in saved:
        expression = column_expression(typed(saved["column"], str))
    else:
        parse = parse_response if response else parse_expression
        expression = parse(tokenize(typed(saved["expression"], str)))
        if not saved.get("exact_logs"):
            expression = replace(expression, root=_with_logs_by_division(expression.root))
    return Variable(
        expression,
        levels=_items(saved["levels"], str) if "levels" in saved else None,
        state=tuple(map(_floats, _items(saved.get("state", []), list))),
        fill=_floats(saved["fill"]) if "fill" in saved else None,
        indicator=typed(saved.get("indicator", False), bool),
    )


def _is_log_to_a_base(node: Node) -> bool:
    return node.op == "log" and bool(node.value)


def _with_logs_by_division(node: Node) -> Node:
    """Up to release 0.3.0 every such log was a quotient, and a saved fit keeps its columns."""
    op = "log by division" if _is_log_to_a_base(node) else node.op
    return Node(op, tuple(map(_with_logs_by_division, node.args)), node.value)


def _read_number(saved: object) -> Variable:
    """An offset or the trials. Format 1 has the name of a column."""
    return _read_variable({"column": saved} if isinstance(saved, str) else typed(saved, dict))


def _items(value: object, kind: type[T], most: float = math.inf) -> tuple[T, ...]:
    if len(items := typed(value, list)) > most:
        raise ValueError("a list is too long")
    return tuple(typed(item, kind) for item in items)


def _floats(value: object) -> tuple[float, ...]:
    numbers = _items(value, float, MAX_EXPRESSION_TOKENS)
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a number is not finite")
    return numbers

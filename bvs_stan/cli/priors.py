"""Priors written as text. The text is parsed and never evaluated."""

import ast
import inspect
from typing import Any

import bvs_stan
from bvs_stan.arguments import suggestion
from bvs_stan.cli.options import flag
from bvs_stan.errors import BvsError, OptionError, PriorError
from bvs_stan.model.priors.selection.slabs import PRIORS_ON_G

_FIXED = ("normal", "student_t", "cauchy", "laplace", "skew_normal", "flat")
_POSITIVE = ("exponential", "gamma", "normal", "student_t", "cauchy")
# All that an option's text can call.
_CALLS = {
    "prior": (*_FIXED, "multi_normal", "ssvs", "lasso", "horseshoe"),
    "prior_intercept": _FIXED,
    "prior_aux": (*_POSITIVE, "inv_gamma", "flat"),
    "prior_nu": _POSITIVE,
    "prior_sd": (*_POSITIVE, "inv_gamma", "flat"),
    "prior_cor": ("lkj",),
    "slab": ("chipman", "g_prior"),
    "inclusion": ("beta",),
}
_TAKE_NUMBERS = ("slab", "inclusion", "prior_nu")
_TRUTH = {"true": True, "false": False}


def with_priors(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the text of each prior replaced by that prior."""
    return {
        keyword: parse_prior(keyword, value) if keyword in _CALLS else value
        for keyword, value in options.items()
    }


def parse_prior(keyword: str, text: str) -> Any:
    """The prior that `text` spells, such as `normal(0, 1)` or `ssvs`, for this option."""
    try:
        node = ast.parse(text.strip(), mode="eval").body
        if isinstance(node, ast.Name):
            node = ast.Call(node, [], [])
        if isinstance(node, ast.Call):
            return _call(node, _CALLS[keyword])
        if keyword == "prior_sd" and isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return {_value(key): parse_prior(keyword, ast.unparse(one)) for key, one in pairs}
        if keyword in _TAKE_NUMBERS:
            return _value(node)
        raise SyntaxError
    except BvsError as error:
        reason = str(error)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        reason = f"Write a name with values in brackets, such as {_CALLS[keyword][0]}(...)."
    raise PriorError(f"{flag(keyword)} {text[:80]!r}: {reason}")


def parse_value(keyword: str, text: str) -> Any:
    """The number, word or dict that another option's text spells in the same way."""
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        raise OptionError(
            f"{flag(keyword)} takes a number, a word or {{name: number}}, not {text[:80]!r}."
        ) from None


def _call(node: ast.Call, allowed: tuple[str, ...]) -> Any:
    name = ast.unparse(node.func)
    if name not in allowed:
        raise PriorError(f"There is no such prior here. {suggestion(name, allowed)}")
    constructor = getattr(bvs_stan, name)
    values = [_value(value) for value in node.args]
    named = {str(pair.arg): _value(pair.value) for pair in node.keywords}
    if len(named) < len(node.keywords):
        raise PriorError("An argument is given twice.")
    signature = inspect.signature(constructor)
    try:
        signature.bind(*values, **named)
    except TypeError as error:
        form = f"{name}({', '.join(signature.parameters)})"
        raise PriorError(f"The form is {form}: {error}.") from None
    return constructor(*values, **named)


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=int() | float() | str() | None):
            return node.value
        case ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Constant(value=int() | float())):
            return ast.literal_eval(node)
        case ast.Name(word):  # Quotes within quotes are awkward in a shell.
            return _TRUTH.get(word.lower(), word)
        case ast.BinOp() if (word := ast.unparse(node).replace(" ", "")).lower() in PRIORS_ON_G:
            return word
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_value(key)): _value(one) for key, one in zip(keys, values, strict=True)}
        case ast.Call():
            return _call(node, _CALLS["inclusion"])
    raise PriorError("A prior takes only plain numbers, words, lists and {term: number}.")

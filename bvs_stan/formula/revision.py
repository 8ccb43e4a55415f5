"""A new formula in which `.` stands for a side of an old one, as in R's `update`."""

from bvs_stan.errors import FormulaError
from bvs_stan.formula.design import Design
from bvs_stan.formula.parsing import sides
from bvs_stan.formula.tokens import Token, spell, split_at


def revised(design: Design, template: object) -> str:
    """The template, such as ". ~ . + x" or "~ . - z", with the design's formula for its dots."""
    if isinstance(template, str) and template.lstrip().startswith("~"):
        template = f". {template}"
    (left, right), (old_left, old_right) = sides(template), sides(design.formula)
    response = _filled(left, spell(old_left))
    if all(token.source != "." for token in right):
        return f"{response} ~ {spell(right)}"
    # Offsets and group terms can only be added, so they stay outside what is done to the terms.
    apart = {
        _gist(part): spell(part) for _, part in split_at(old_right, "+", "-") if _stands_apart(part)
    }
    terms = _terms(design)
    kept: list[str] = []
    others: list[str] = []
    for sign, part in split_at(right, "+", "-"):
        if (text := spell(part)) == "." and sign != "-" and not others:
            kept = terms
        elif sign == "-" and _gist(part) in apart:
            del apart[_gist(part)]
        elif sign == "-" and _stands_apart(part):
            raise FormulaError(f"{text} cannot be removed: it is not a term of {design.formula}.")
        elif sign == "-" and text in kept and not others:
            kept = [one for one in kept if one != text]
        elif part:
            others.append(f"{sign or '+'} " + _filled(part, f"({' + '.join(terms)})"))
    start = " + ".join(["0"] * (not design.intercept) + kept)
    written = " ".join([start, *others, *(f"+ {part}" for part in apart.values())]).strip()
    return f"{response} ~ {written.removeprefix('+ ') or 1}"


def _terms(design: Design) -> list[str]:
    """The terms that were fitted. The old formula's own dot could mean other columns by now."""
    products = ([design.coding.variables[i] for i in one] for one in design.coding.products)
    return [":".join(v.expression.source for v in one) for one in products if not one[0].indicator]


def _stands_apart(part: list[Token]) -> bool:
    """Whether this is an offset, or a group term such as (1 | g)."""
    words = [token.source for token in part]
    return words[:2] == ["offset", "("] or (words[:1] == ["("] and len(split_at(part[1:], "|")) > 1)


def _gist(part: list[Token]) -> tuple[str, ...]:
    """Its words, however they are spaced, and without the 1 + that (x | g) implies."""
    words = tuple(token.source for token in part)
    return ("(", *words[3:]) if words[:3] == ("(", "1", "+") else words


def _filled(tokens: list[Token], text: str) -> str:
    return spell([t._replace(source=text) if t.source == "." else t for t in tokens])

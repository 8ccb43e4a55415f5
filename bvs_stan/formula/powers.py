"""Which products of variables are lower than others: x and g than x:g, and x than I(x^2)."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

from bvs_stan.formula.expressions import Node
from bvs_stan.formula.variables import Variable

# The exponent of each quantity in a product. Origins and units are left aside.
Powers: TypeAlias = Counter[Hashable]


def powers_of(variable: Variable, part: int | None = None) -> Powers:
    """The powers in a variable or, given `part`, in one of its levels or columns."""
    root = variable.expression.root
    if root.op == "poly" and (part is None or dict(root.value).get("raw")):
        return _raised(_powers(root.args[0]), variable.size if part is None else part + 1)
    if variable.levels is not None or variable.indicator or variable.size > 1:
        return Counter([(variable.label, part)])
    return _powers(root)


def multiplied(factors: Iterable[Powers]) -> Powers:
    """The powers in a product."""
    return sum(factors, Counter())


def lower_products(products: Sequence[Powers]) -> list[tuple[int, ...]]:
    """For each product, the places of those of a lower degree that divide it."""
    # Filing each under one of its quantities spares comparing every pair of thousands of terms.
    filed: dict[Hashable, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, powers in enumerate(products):
        filed[next(iter(powers), None)][powers.total()].append(place)

    def lower(powers: Powers) -> Iterable[int]:
        for quantity in (None, *powers):
            for degree, places in filed[quantity].items():
                if degree < powers.total():
                    yield from (place for place in places if products[place] <= powers)

    return [tuple(sorted(lower(powers))) for powers in products]


def _powers(node: Node) -> Powers:
    if node.op == "column":
        return Counter([node])
    varying = [arg for arg in node.args if any(part.op == "column" for part in arg.walk())]
    match node.op, varying:
        case "I" | "negative" | "scale" | "center" | "+" | "-", [only]:
            return _powers(only)
        case "*", _:
            return multiplied(map(_powers, varying))
        case "/", [only] if only is node.args[0]:
            return _powers(only)
        case "^", [only] if node.args[1].op == "constant":
            if (exponent := node.args[1].value).is_integer() and exponent > 0:
                return _raised(_powers(only), int(exponent))
    return Counter([node])


def _raised(powers: Powers, exponent: int) -> Powers:
    return Counter({quantity: power * exponent for quantity, power in powers.items()})

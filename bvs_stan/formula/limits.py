"""How large a formula and its matrix may be."""

from bvs_stan.errors import LimitError

MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_ORDER = 8
MAX_DEPTH = 30
MAX_TOKENS = 100_000
MAX_EXPRESSION_TOKENS = 200
MAX_EXPANSION_STEPS = 500_000
MAX_DEGREE = 20
MAX_SPLINE_COLUMNS = 100
MAX_GROUP_EFFECTS = 20_000
MAX_GROUP_COLUMNS = 10
MAX_INTERVALS = 100


def check_size(rows: int, columns: int) -> None:
    """Refuse a matrix past the limits, given a lower bound on its width."""
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"The model has at least {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Use fewer terms or interactions, or merge the rare levels of factors."
        )
    if rows * columns > MAX_CELLS:
        raise LimitError(
            f"The model matrix has {rows:,} rows and at least {columns:,} columns, and the limit "
            f"is {MAX_CELLS:,} cells. Use fewer rows or fewer terms."
        )

"""Notes and totals below the data."""

import re

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.errors import DataWarning, warn
from bvs_stan.tables.grid import Grid
from bvs_stan.tables.numbers import MISSING, Numbers, is_number

_MOST_ROWS = 50
_SENTENCE = re.compile(r"^[*#(]|:|\s\S+\s")
_SUMMARY = re.compile(
    r"(grand |overall )?(totals?|totais|sum|soma|suma|summe|gesamt|mean|average|média)"
    r"( geral| general)?:?",
    re.IGNORECASE,
)


def without_notes(body: Grid) -> Grid:
    """The rows above any closing remarks."""
    height = end = len(body.lines)
    while end > max(1, height - _MOST_ROWS) and _is_note(body, end - 1):
        end -= 1
    return _cut(body, end, "notes")


def without_totals(body: Grid, numbers: list[Numbers | None]) -> tuple[Grid, list[Numbers | None]]:
    """The rows above any that sum or average the others, and their numbers."""
    height = end = len(body.lines)
    while end > max(1, height - _MOST_ROWS) and _summary_label(body, end - 1) is not None:
        end -= 1
    while end < height and not _summarises(body, numbers, end):
        warn(
            f"Line {body.lines[end]} is labelled like a total, but its numbers do not add up, so "
            "it was kept. Delete it if it is not data.",
            DataWarning,
        )
        end += 1
    if end == height and _is_bare_total(body, numbers):
        end -= 1
    if end < height:
        numbers = [column and column.head(end) for column in numbers]
    return _cut(body, end, "totals"), numbers


def _cut(body: Grid, end: int, what: str) -> Grid:
    if end == len(body.lines):
        return body
    lines = listing(body.lines[end:].tolist())
    warn(f"Skipped the {what} below the data (line {lines}).", DataWarning)
    return body.take(np.arange(end))


def _is_note(body: Grid, row: int) -> bool:
    cells = body.row(row)
    filled = [position for position, cell in enumerate(cells) if cell]
    if len(cells) == 1 or not filled:
        return False
    text, column = cells[filled[0]], body.columns[filled[0]]
    if is_number(text) or text in MISSING or column.is_in([text]).sum() > 1:
        return False
    sentence, short = bool(_SENTENCE.search(text)), body.fields[row] < len(cells)
    set_apart = body.lines[row] > body.lines[row - 1] + 1
    if len(filled) == 1:
        return sentence or short or set_apart or (filled == [0] and is_number(column[0]))
    # Prose that its own commas have split, or a label and its text.
    prose = not any(map(is_number, cells)) and any(map(is_number, body.row(0)))
    return (text.endswith(":") and len(filled) == 2) or (
        prose and sentence and (short or set_apart)
    )


def _summary_label(body: Grid, row: int) -> int | None:
    """The column of a word such as Total, if it is the row's only word and new to its column."""
    cells = body.row(row)
    labels = [position for position, cell in enumerate(cells) if _SUMMARY.fullmatch(cell)]
    if not labels or body.columns[labels[0]].is_in([cells[labels[0]]]).sum() > 1:
        return None
    words = [cell for cell in cells if not is_number(cell) and cell not in (*MISSING, "-")]
    return labels[0] if len(words) == 1 else None


def _summarises(body: Grid, numbers: list[Numbers | None], row: int) -> bool:
    """Whether a labelled row is a summary, rather than the firm Total or the grade Average."""
    if any(column and column.words[row] for column in numbers):
        return True
    agree = [
        np.isclose(column.values[row], [above.sum(), above.mean()], rtol=0.005).any()
        for column in filter(None, numbers)
        if not np.isnan(column.values[row]) and len(above := _above(column, row))
    ]
    return bool(2 * sum(agree) >= len(agree))


def _is_bare_total(body: Grid, numbers: list[Numbers | None]) -> bool:
    """Whether the last row holds nothing but exact sums, beyond what chance would give."""
    last, sums = len(body.lines) - 1, 0
    for cells, column in zip(body.columns, numbers, strict=True):
        if not cells[last]:
            continue
        if column is None:
            return False
        above = _above(column, last)
        if not np.isclose(column.values[last], above.sum(), rtol=1e-9, atol=0):
            return False
        sums += bool(np.count_nonzero(above) > 2 and abs(above.sum()) > np.abs(above).max())
    return sums > 1 or (sums == 1 and last >= 10)


def _above(column: Numbers, row: int) -> np.ndarray:
    values = column.values[:row]
    return values[np.isfinite(values)]

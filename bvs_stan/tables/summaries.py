"""Totals, subtotals and other rows of statistics, found by arithmetic.

The evidence that a row summarises a block of others is counted in digits: 4 stands for a
coincidence that ordinary data would show once in 10,000 tables. Arrays are columns by rows.
"""

import numpy as np
import pandas as pd

from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.coincidence import as_statistic, as_total, nearly_sums, oddity, towers

_CERTAIN, _LIKELY = 4.0, 1.0
_MOST_COLUMNS, _MOST_STATISTICS, _LONGEST_BLOCK = 12, 10, 2000
_DOWN, _UP = slice(None), slice(None, None, -1)
# A label is never enough. It settles a statistic that has too few digits to prove itself.
_LABEL = (
    r"(?i)(grand |overall )?(tota(ls?|is)|s[ou]m+[ae]?|gesamt|mean|average|média|mediana?|sd)"
    r"( ge\w*ral)?:?"
)


@np.errstate(all="ignore")
def summary_lines(frame: pd.DataFrame) -> list[int]:
    """The lines that summarise those above or below them, in a frame indexed by line."""
    ends = frame = frame.iloc[:, :100]
    if middle := max(len(frame) - 2 * _LONGEST_BLOCK, 0):
        ends = pd.concat([frame.head(_LONGEST_BLOCK), frame.tail(_LONGEST_BLOCK)])
    values = (numbers := ends.select_dtypes(["int64", "float64"])).to_numpy(float).T
    # A column that numbers the rows also numbers the summaries.
    measured = np.flatnonzero((np.diff(values) != 1).any(axis=1))
    used = sorted(measured, key=lambda j: np.isnan(values[j, [0, -1]]).sum())[:_MOST_COLUMNS]
    if not used or len(frame) < 3:
        return []
    words = ends.drop(columns=numbers.columns).iloc[:, :_MOST_COLUMNS]
    values, hints = values[used], oddity(values[used], words)
    hints[_labelled(words)] = _CERTAIN + 1
    if middle:
        if not any(_may_be_summarised(values[:, way], hints[way]) for way in (_DOWN, _UP)):
            return []
        values = frame[numbers.columns[used]].to_numpy(float).T
        hints = np.insert(hints, _LONGEST_BLOCK, np.zeros(middle))

    # A total at one end must be passed over, to see what the rows at the other end summarise.
    past_total = [slice(1, None)] * towers(values[:, :1], values[:, 1:3])
    past_total += [slice(-2, None, -1)] * towers(values[:, -1:], values[:, -3:-1])
    for way in [_DOWN, _UP, *past_total]:
        if rows := _summaries(values[:, way], hints[way], frame.index[way]):
            return sorted(frame.index[way][rows])
    for way in (_DOWN, _UP):
        last, rest = values[:, way][:, -1:], values[:, way][:, :-1]
        if hints[way][-1] > _CERTAIN or nearly_sums(last, rest):
            warn(
                f"Line {frame.index[way][-1]} looks like a total, but its numbers do not prove it, "
                "so it was kept. Delete it if it is not data.",
                DataWarning,
            )
    return []


def _labelled(words: pd.DataFrame) -> np.ndarray:
    """The last rows that a label calls a summary. A grade such as "average" is also above them."""
    found = np.zeros(len(words), bool)
    for _, cells in words.select_dtypes(["object", "string"]).items():
        foot = cells[-_MOST_STATISTICS:].astype(str).str.fullmatch(_LABEL, na=False).to_numpy(bool)
        if foot.any():
            found[-len(foot) :] |= foot & ~cells.duplicated(keep=False).to_numpy()[-len(foot) :]
    return found


def _may_be_summarised(values: np.ndarray, hints: np.ndarray) -> bool:
    """Whether the first and last rows of a long table call for arithmetic on all of it."""
    foot, rest = values[:, -_MOST_STATISTICS:], values[:, _MOST_STATISTICS:-_MOST_STATISTICS]
    rest = np.ma.masked_invalid(rest)
    deviations = np.abs(foot - rest.mean(axis=1)[:, None])
    far = (deviations > 2 * rest.ptp(axis=1)[:, None]).any()
    at_mean = (deviations < 0.05 * rest.std(axis=1)[:, None]).all(axis=0) & (foot % 1 > 0).any(0)
    central = len(values) > 1 and at_mean[-3:].any()
    # A single weak subtotal is mostly chance.
    first = _next_subtotal(values, hints, 0, _LIKELY)
    divided = first and (
        first[1] >= _CERTAIN or _next_subtotal(values, hints, first[0] + 1, _LIKELY)
    )
    return bool(central or divided or hints[-1] >= 2 or far)


def _summaries(values: np.ndarray, hints: np.ndarray, lines: pd.Index) -> list[int]:
    """The rows that summarise those before them."""
    height, best, found, unexplained = len(lines), _CERTAIN, [], None
    for start in range(height - 1, max(height - _MOST_STATISTICS, 2) - 1, -1):
        digits = as_statistic(values[:, start:], values[:, :start])
        # Each statistic beside the best adds a digit, and each row tried takes some away.
        proofs = (digits + hints[start:])[(digits > 0) | (hints[start:] > _CERTAIN)]
        evidence = proofs.max(initial=0) + len(np.unique(proofs)) - 1 - 2 * np.log10(len(digits))
        if not np.isnan(digits).any() and evidence >= best:
            best, found = evidence, list(range(start, height))
        elif np.isnan(digits).any() and evidence > _CERTAIN + 1 + 4 * (len(digits) > start / 3):
            unexplained = lines[start:][[np.nanargmax(digits), np.isnan(digits).argmax()]]
    found = found or _subtotals(values, hints, _LIKELY) or _subtotals(values, hints, _CERTAIN)
    if unexplained is not None and not found:
        raise DataError(
            f"Line {unexplained[0]} is a total or another summary of the rows, and line "
            f"{unexplained[1]} could be data or a statistic. Delete what is not data."
        )
    return found


def _subtotals(values: np.ndarray, hints: np.ndarray, least: float) -> list[int]:
    """The rows that close each block. Weak cases count only if they divide the whole table."""
    found: list[int] = []
    start, height, evidence = 0, len(hints), {}
    while hit := _next_subtotal(values, hints, start, least):
        row, digits = hit
        evidence[values[:, row].tobytes()] = digits  # A pattern that repeats proves no more.
        beside = as_statistic(values[:, row + 1 : row + _MOST_STATISTICS], values[:, start:row])
        start = row + 1 + np.cumprod(beside > 0).sum()
        found += range(row, start)
    digits, rest = sum(evidence.values()), range(start, height)
    if len(rest) > _MOST_STATISTICS or not found:
        return found if least == _CERTAIN and digits >= 2 * _CERTAIN else []
    closing = as_statistic(values[:, start:], np.delete(values[:, :start], found, axis=1))
    proven = (
        np.count_nonzero([*evidence.values()]) > 1
        and digits >= _CERTAIN
        and not np.isnan(closing).any()
    )
    return [*found, *rest] if proven else []


def _next_subtotal(
    values: np.ndarray, hints: np.ndarray, start: int, least: float
) -> tuple[int, float] | None:
    """The first row that sums or averages those from `start` up to it, and the evidence."""
    for reach in (50, _LONGEST_BLOCK):
        window = values[:, start : start + reach]
        count, total = np.isfinite(window).cumsum(axis=1), np.nancumsum(window, axis=1)
        running = np.array([count, total, *(f.accumulate(window, 1) for f in (np.fmin, np.fmax))])
        rows = start + np.arange(2, window.shape[1])
        # Where many rows are tried, some will agree by chance.
        tried = np.minimum(rows - start, len(hints) - rows)
        digits = as_total(window[:, 2:], *running[:, :, 1:-1])
        digits = np.where(digits > 0, digits + hints[rows] - 2 * np.log10(tried), 0)
        if len(hits := np.flatnonzero(digits >= least)):
            return rows[hits[0]], digits[hits[0]]
    # The subtotal of a single row is a copy of it.
    copied = 0 < start < len(hints) - 1 and (values[:, start] == values[:, start + 1]).all()
    return (start + 1, 0.0) if copied else None

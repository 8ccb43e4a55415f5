"""Totals, subtotals, means and the statistics beside them, found by arithmetic.

The evidence that a row sums or averages a block of others is counted in digits: 4 stands for a
coincidence that ordinary data would show once in 10,000 tables.
"""

from itertools import islice

import numpy as np
import pandas as pd

from bvs_stan.errors import DataError, DataWarning, warn
from bvs_stan.tables.columns import Column
from bvs_stan.tables.grid import Cells, is_filled, matches

_CERTAIN, _LIKELY = 4.0, 1.0
_MOST_COLUMNS, _MOST_STATISTICS, _LONGEST_BLOCK = 12, 10, 2000
# A label is never enough. It settles a sum or a mean that has too few digits to prove itself.
_LABEL = (
    r"(?i)(grand |overall )?(tota(ls?|is)|s[ou]m+[ae]?|gesamt|mean|average|média)( ge\w*ral)?:?"
)


@np.errstate(all="ignore")
def summary_rows(lines: np.ndarray, columns: list[Column]) -> np.ndarray:
    """Which rows summarise those above or below them."""
    found = np.zeros(len(lines), bool)
    measured = (c.numbers for c in columns if c.numbers is not None and not _counts(c.numbers))
    numeric = sorted(islice(measured, 100), key=lambda numbers: np.isnan(numbers[[0, -1]]).sum())
    if not numeric or len(lines) < 3:
        return found
    values = np.array(numeric[:_MOST_COLUMNS], float)
    texts = [c.cells for c in columns[:_MOST_COLUMNS] if c.values is not c.numbers]
    hints = _hints(values, texts)
    # Read downwards, then downwards past any total on top of the table, then upwards.
    past_top = slice(1, None)
    orders = [past_top] if _towers(values[:, 0], values[:, 1:3]) else []
    for order in [slice(None), *orders, slice(None, None, -1)]:
        if rows := _walk(values[:, order], hints[order], bool(texts), lines[order]):
            found[order][rows] = True
            if order == past_top:
                found[0] = _describes(values[:, 0], values[:, 1:][:, ~found[1:]])
            break
    for end, rest in [(0, values[:, 1:]), (-1, values[:, :-1])]:
        if not found.any() and (hints[end] >= _CERTAIN or _nearly_sums(values[:, end], rest)):
            warn(
                f"Line {lines[end]} looks like a total, but its numbers do not prove it, so it "
                "was kept. Delete it if it is not data.",
                DataWarning,
            )
    return found


def _hints(values: np.ndarray, texts: list[Cells]) -> np.ndarray:
    """The digits by which each row stands out, in ways that a summary does and data seldom does."""
    gaps = np.isnan(values).any(axis=0)
    for cells in texts:
        gaps |= ~is_filled(cells)
    hints = _surprise(gaps)
    foot, words = values[:, -200:], [cells[-200:].to_pylist() for cells in texts]
    units = _unit(foot)
    more_decimals = (units < np.quantile(np.nan_to_num(units, nan=1), 0.3, 1)[:, None] / 2).any(
        axis=0
    )
    mostly_empty = 2 * np.isnan(foot).sum(axis=0) > len(foot)
    new_label = np.zeros(foot.shape[1], bool)
    for cells in words:
        new_label |= ~pd.Index(cells).duplicated(keep=False)
    at_foot = hints[-200:] + sum(map(_surprise, (more_decimals, mostly_empty, new_label)))
    hints[-200:] = at_foot.clip(max=_CERTAIN - 0.5)
    for cells in texts:
        named = matches(cells[-_MOST_STATISTICS:], _LABEL)
        # A grade such as "average" is also among the rows above.
        if named.any() and not matches(cells[: -len(named)], _LABEL).any():
            hints[-len(named) :][named] = _CERTAIN
    return hints


def _surprise(odd: np.ndarray) -> np.ndarray:
    return odd * np.float32(min(2, np.log10(len(odd) / (np.count_nonzero(odd) or 1))))


def _towers(row: np.ndarray, block: np.ndarray) -> bool:
    """Whether most of the row's values are well above all of the block's."""
    return bool(2 * (row > 1.5 * np.fmax.reduce(np.abs(block), 1)).sum() > np.isfinite(row).sum())


def _nearly_sums(row: np.ndarray, block: np.ndarray) -> bool:
    """Whether the row is too near the sums for chance, as when a few rows are withheld."""
    if not _towers(row, block[:, :100]):
        return False
    miss = np.maximum(np.abs(row / np.nansum(block, axis=1) - 1), _unit(row) / np.abs(row))
    excess = np.abs(row) / np.fmax.reduce(np.abs(block), 1)
    # In a series that doubles, every value is nearly the sum of those before it.
    unlikely = (miss / excess**2 < 0.002) & (np.abs(excess - 2) > 0.1)
    return bool(unlikely.any() and 2 * (miss < 0.1).sum() > np.isfinite(row).sum())


def _walk(values: np.ndarray, hints: np.ndarray, worded: bool, lines: np.ndarray) -> list[int]:
    """The rows that summarise earlier ones. Weak cases count if they divide the whole table."""
    height = values.shape[1]
    for least in (_LIKELY, _CERTAIN):
        start, data, evidence, strays = 0, np.ones(height, bool), {}, []
        while hit := _next_summary(values, hints, worded, start, least):
            end, row, digits = hit
            # A median just above a mean hardly moves it, and so has passed for data.
            while end > start + 2 and len(values) > 1:
                shorter = values[:, start : end - 1]
                if not all(_describes(values[:, i], shorter, i == row) for i in (end - 1, row)):
                    break
                end -= 1
            block, start = values[:, start:end], row + 1
            while start < height and _describes(values[:, start], block):
                start += 1
            data[end:start] = False
            strays += [i for i in range(end, row) if not _describes(values[:, i], block, True)]
            # Each statistic beside it adds a digit. A pattern that repeats proves no more.
            evidence[values[:, row].tobytes()] = digits + start - end - 1 - len(strays)
        if not evidence:
            return []
        if len(evidence) > 1 and least == _LIKELY and _describes(values[:, row], values[:, :row]):
            continue  # It is the total of all rows, so the weak cases above it are chance.
        body, rest = values[:, :start][:, data[:start]], range(start, height)
        closing = len(rest) <= _MOST_STATISTICS
        strays += [i for i in rest if not closing or not _describes(values[:, i], body, True)]
        # A sum that leaves most of the table out is more often a coincidence.
        needed = _CERTAIN + bool(strays) * (1 if closing and len(rest) < start / 3 else _CERTAIN)
        if sum(evidence.values()) >= needed and (least == _CERTAIN or not strays):
            if closing and strays:
                raise DataError(
                    f"Line {lines[row]} is a total or a mean of other rows, and line "
                    f"{lines[strays[0]]} could be data or a statistic. Delete what is not data."
                )
            return [*np.flatnonzero(~data), *(rest if closing else [])]
    return []


def _next_summary(
    values: np.ndarray, hints: np.ndarray, worded: bool, start: int, least: float
) -> tuple[int, int, float] | None:
    """Where the block from `start` ends, the row that sums or averages it, and the evidence."""
    height = values.shape[1]
    last = np.arange(max(start + 2, height - _MOST_STATISTICS), height)
    for reach in (50, _LONGEST_BLOCK):
        ends = np.arange(start + 2, min(start + reach, height))
        ends = ends if reach == 50 else np.union1d(ends, last)
        if not len(ends):
            break
        running = _running(values[:, start : ends[-1]], reach)
        blocks = running[:, :, np.where(ends - start > reach, ends - ends[-1], ends - start) - 1]
        # At the foot of the table, a count or a median may come before the sum or the mean.
        skips = [(k, row) for row in last for k in np.flatnonzero((ends >= last[0]) & (ends < row))]
        block, rows = np.array([*enumerate(ends), *skips * (reach > 50)]).T
        digits = _digits(values[:, rows], *blocks[:, :, block], worded=worded)
        # Where many rows are tried, some will agree by chance.
        tried = (
            np.minimum(ends[block] - start, height - rows) ** 2.0 * (1 + rows - ends[block]) ** 2
        )
        digits += hints[rows] - np.log10(tried)
        hits = np.flatnonzero(digits >= least)
        # The statistics beside a weak case at the foot may yet prove it.
        foot = np.where((rows >= last[0]) & (reach > 50), digits, 0)
        if len(hits) or foot.max() >= _LIKELY:
            best = min(hits, key=lambda i: (rows[i], -digits[i]), default=foot.argmax())
            return int(ends[block[best]]), int(rows[best]), float(digits[best])
    # The subtotal of a single row is a copy of it.
    if start and start + 1 < height and (values[:, start] == values[:, start + 1]).all():
        return start + 1, start + 1, 0.0
    return None


def _running(values: np.ndarray, head: int) -> np.ndarray:
    """Running counts, sums, minima and maxima. The middle of a long table only adds to the sums."""
    middle = values[:, head:-_MOST_STATISTICS]
    kept = np.hstack([values[:, :head], values[:, head + middle.shape[1] :]])
    counts, sums = np.isfinite(kept).cumsum(axis=1), np.nancumsum(kept, axis=1)
    for j, column in enumerate(middle):
        if np.isnan(total := column.sum()):
            total = (column := column[column == column]).sum()
        counts[j, head:] += len(column)
        sums[j, head:] += total
    return np.array([counts, sums, np.fmin.accumulate(kept, 1), np.fmax.accumulate(kept, 1)])


def _digits(row: np.ndarray, *block: np.ndarray, worded: bool) -> np.ndarray:
    """The evidence that each row holds its block's sums or means. Arrays are columns by rows."""
    count, total, low, high = block
    unit, present = _unit(row), ~np.isnan(row)
    spread = np.maximum(high, row) - np.minimum(low, row)
    excess = np.abs(row) / np.maximum(-low, high)
    rarity = np.where(excess > 1, np.abs(row) * excess * (count + 1), spread / 3)
    # In a series that doubles, every value is nearly the sum of those before it.
    sums = _agreement(row, total, unit, np.where((excess == 2) & (count > 2), 0, rarity))
    either = np.fmax(sums, _agreement(row, total / count, unit, spread / 3))
    # Rates and ratios stand among totals. A mean needs every column, and must not pass for the
    # centre point of a designed experiment.
    misses = (present & np.isnan(either)).sum(axis=0)
    as_sums = np.nansum(sums * (excess > 1), axis=0) - 1.5 * misses
    as_means = np.nansum(either, axis=0) * (misses == 0) * (worded | (unit < 0.1).any(axis=0))
    digits = np.maximum(as_sums, as_means)
    return np.where(digits > 0, digits, -np.inf)


def _agreement(
    row: np.ndarray, exact: np.ndarray, unit: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """The digits by which a value that had this much room is near `exact`; NaN if it is not."""
    miss = np.abs(row - exact)
    digits = np.log10(room / np.maximum(unit, 2 * miss)).clip(0)
    return np.where(miss <= 0.51 * unit + 0.003 * np.minimum(np.abs(exact), room), digits, np.nan)


def _describes(row: np.ndarray, block: np.ndarray, may_be_data: bool = False) -> bool:
    """Whether the row is a usual statistic of the block and, unless allowed, not a row of it."""
    keep = ~np.isnan(row) & (np.isfinite(block).sum(axis=1) > 1)
    row, block = row[keep], block[keep]
    if not keep.any():
        return may_be_data
    if not may_be_data and (block == row[:, None]).all(axis=0).any():
        return False
    count, sd = np.isfinite(block).sum(axis=1), np.nanstd(block, axis=1, ddof=1)
    total, ranks = np.nansum(block, axis=1), np.nanpercentile(block, [0, 25, 50, 75, 100], axis=1)
    spreads = sd, sd**2, sd / count**0.5, np.nanstd(block, axis=1), ranks[4] - ranks[0]
    known = np.array([count, total, total / count, *spreads, *ranks])
    slack = 0.51 * _unit(row) + 0.003 * np.minimum(np.abs(row), sd)
    return bool((np.abs(known - row) <= slack).all(axis=1).any())


def _unit(values: np.ndarray) -> np.ndarray:
    """The last decimal place that each value uses."""
    unit = 1e-7 * np.abs(values)
    for places in range(5, -1, -1):
        unit[np.round(values.clip(-1e15, 1e15), places) == values] = 10.0**-places
    return unit


def _counts(numbers: np.ndarray) -> bool:
    """Whether a column only numbers the rows, summaries and all."""
    return bool(
        (np.diff(numbers[-20:]) == 1).all() and numbers[-1] - numbers[0] == len(numbers) - 1
    )

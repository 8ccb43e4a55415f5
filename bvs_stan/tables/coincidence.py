"""How unlikely a row of data is to pass for a summary, in digits. Arrays are columns by rows."""

import numpy as np
import pandas as pd

_SAMPLE_ROWS = 5000
# So that one column is never proof enough: its values may crowd where the statistic lies.
_RAREST = 3e-5


def as_total(rows: np.ndarray, *blocks: np.ndarray) -> np.ndarray:
    """The evidence that each row holds its block's sums or means; NaN if it does not."""
    count, total, low, high = blocks
    unit, spread = _unit(rows), np.maximum(high, rows) - np.minimum(low, rows)
    # A sum that merely repeats its largest term proves nothing.
    peak = np.maximum(-low, high)
    excess, gap = np.abs(rows) / peak, np.abs(np.abs(rows) - peak)
    rarity = np.where(excess > 1, gap * excess**2 * (count + 1), np.minimum(gap, spread / 3))
    # Neither a series that doubles nor the centre point of a designed experiment is a summary.
    sums = _agreement(rows, total, unit, rarity * ((excess != 2) | (count < 3)))
    means = _agreement(rows, total / count, unit, spread / 3 * (2 * rows != low + high))
    either = np.fmax(sums, means)
    # Rates and ratios may stand among sums, but a mean needs every column.
    misses = (np.isnan(either) & ~np.isnan(rows)).sum(axis=0)
    among_rates = np.nansum(sums * (excess > 1), axis=0) - 1.5 * misses
    return np.where(misses, np.where(among_rates > 0, among_rates, np.nan), np.nansum(either, 0))


def as_statistic(rows: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The evidence that each row is one usual statistic of the block; NaN if it is none."""
    count = np.isfinite(block).sum(axis=1, keepdims=True)
    total = np.nansum(block, axis=1, keepdims=True)
    squares = np.nansum((block - total / count) ** 2, axis=1, keepdims=True)
    sd, ranks = np.sqrt(squares / (count - 1)), _quartiles(block, count)
    low, first, median, third, high = ranks
    spreads = sd, sd**2, sd / count**0.5, np.sqrt(squares / count), high - low
    known = np.array([count, *spreads, *ranks])
    unit, distance = _unit(rows), np.abs(rows - median)
    # In a series, a row stays near the one before it, which may well be the largest so far.
    room = np.fmin(np.maximum(third - first, distance), 4 * np.abs(rows - block[:, -1:]))
    room *= np.where(distance > high - low, count, 1)
    # A value that the data often has proves little, and so do values copied from one row.
    same = block[:, None, :_SAMPLE_ROWS] == rows[:, :, None]
    often = (same.sum(axis=2) - 1).clip(0) / same.shape[2]
    digits = np.minimum(_agreement(rows, known, unit, room), -np.log10(often.clip(_RAREST)))
    copied = np.einsum("cr,crb->rb", np.fmax.reduce(digits, initial=0), same).max(axis=1)
    best = np.fmax.reduce(digits.sum(axis=1, where=~np.isnan(rows)))
    # With a dozen statistics to match, a coincidence is at least one digit cheaper.
    return np.fmax((best - copied.clip(1)).clip(0), as_total(rows, count, total, low, high))


def nearly_sums(row: np.ndarray, block: np.ndarray) -> bool:
    """Whether the row is too near the sums for chance, as when a few rows are withheld."""
    miss = np.abs(row.T / np.nansum(block, axis=1) - 1)
    excess = np.abs(row.T) / np.fmax.reduce(np.abs(block), 1)
    # In a series that doubles, every value is nearly the sum of those before it.
    unlikely = (miss / excess**2 < 0.002) & (np.abs(excess - 2) > 0.1)
    return towers(row, block) and unlikely.any() and 2 * (miss < 0.1).sum() > np.isfinite(row).sum()


def towers(row: np.ndarray, block: np.ndarray) -> bool:
    """Whether most of the row's values are well above all of the block's."""
    above = row > 1.5 * np.fmax.reduce(np.abs(block), 1, keepdims=True)
    return bool(2 * above.sum() > np.isfinite(row).sum())


def oddity(values: np.ndarray, words: pd.DataFrame) -> np.ndarray:
    """The digits by which each row stands out, as a summary does and data seldom does."""
    units = np.nan_to_num(_unit(values), nan=1)
    signs = [
        np.isnan(values).any(axis=0) | words.isna().to_numpy(bool).any(axis=1),
        2 * np.isnan(values).sum(axis=0) > len(values),
        (units < np.quantile(units, 0.3, axis=1, keepdims=True) / 2).any(axis=0),
        np.any([~labels.duplicated(keep=False) for _, labels in words.items()], axis=0),
    ]
    surprise = sum(odd * min(2, -np.log10(np.mean(odd) or 1)) for odd in signs)
    return np.minimum(surprise, 3.5)  # Never enough without the arithmetic.


def _quartiles(block: np.ndarray, count: np.ndarray) -> np.ndarray:
    """From the minimum to the maximum. np.nanquantile loops over the columns in Python."""
    ordered, places = np.sort(block), (count - 1).clip(0) * np.linspace(0, 1, 5)
    below = np.take_along_axis(ordered, np.floor(places).astype(int), 1)
    above = np.take_along_axis(ordered, np.ceil(places).astype(int), 1)
    return (below + places % 1 * (above - below)).T[:, :, None]


def _agreement(
    rows: np.ndarray, exact: np.ndarray, unit: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """The digits by which a value that had this much room is near `exact`; NaN if it is not."""
    miss = np.abs(rows - exact)
    digits = np.log10(room / np.maximum(unit, 2 * miss)).clip(0)
    return np.where(miss <= 0.51 * unit + 0.003 * np.minimum(np.abs(exact), room), digits, np.nan)


def _unit(values: np.ndarray) -> np.ndarray:
    """The last decimal place that each value uses, apart from the noise in 0.30000000000000004."""
    size, steps = np.abs(values), 10.0 ** np.arange(-5, 1)[:, None, None]
    fits = np.abs(np.rint(size / steps) * steps - size) <= 1e-5 * np.minimum(steps, size)
    return np.where(fits.any(axis=0), (fits * steps).max(axis=0), 1e-7 * size)

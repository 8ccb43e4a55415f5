"""Array types, and the blocks in which large arrays are worked through."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.signedinteger[Any]]
BoolArray = NDArray[np.bool_]
Singles = np.ndarray[Any, np.dtype[np.float32]]

# Half a megabyte of doubles: a block and its temporaries stay in the processor's cache.
BLOCK_VALUES = 2**16
# The draws that one thread takes at a time.
BATCH = 500
# Columns are collinear if a combination of them keeps less than this share of their squares.
_LEAST_SHARE_KEPT = 1e-7
# Under this many columns, QR is too small a part of any job to be worth a shortcut.
_MANY_COLUMNS = 50
# Gauss and Hermite's points for averaging over a standard normal.
NORMAL_NODES, NORMAL_CHANCES = np.polynomial.hermite_e.hermegauss(7)
NORMAL_CHANCES /= NORMAL_CHANCES.sum()


@dataclass(frozen=True, eq=False)
class CentredRows:
    """A model matrix, made a few rows at a time: the intercept's ones, then centred predictors."""

    raw: FloatArray
    centre: FloatArray
    intercept: bool

    @property
    def width(self) -> int:
        return self.raw.shape[1] + self.intercept

    def __getitem__(self, rows: slice | IntArray) -> FloatArray:
        raw = self.raw[rows]
        part = np.ones((len(raw), self.width))
        np.subtract(raw, self.centre, out=part[:, int(self.intercept) :])
        return part

    def columns(self, places: IntArray) -> FloatArray:
        """All the rows of some columns."""
        slopes = places - self.intercept
        part = self.raw[:, slopes] - self.centre[slopes]
        part[:, slopes < 0] = 1
        return part


def blocks(rows: int, width: int, values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Slices that cover `rows` rows of `width` values each, about `values` values at a time."""
    step = max(1, values // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))


def in_threads(work: Callable[[Any], Any], parts: Sequence[Any], cores: int) -> Iterator[Any]:
    """The work's result for each part, in order. An interrupt waits only for the parts begun.

    The threads run only a little ahead of the caller, so few results are held at once.
    """
    if cores == 1 or len(parts) < 2:
        yield from map(work, parts)
        return
    pool = ThreadPoolExecutor(cores)
    try:
        ahead: deque[Future[Any]] = deque()
        for part in parts:
            ahead.append(pool.submit(work, part))
            if len(ahead) > 2 * cores:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def accepts(rng: np.random.Generator, log_ratio: FloatArray | float) -> BoolArray:
    """Metropolis's rule: each offer is accepted with probability min(1, ratio)."""
    return np.greater(log_ratio, -rng.standard_exponential(np.shape(log_ratio)))


def distinct_rows(*parts: FloatArray | IntArray) -> tuple[IntArray, IntArray]:
    """Group the equal rows of side-by-side arrays: each group's first row, each row's group."""
    tables = [part if part.ndim == 2 else part[:, None] for part in parts]
    rng = np.random.default_rng(0)
    key = sum(np.einsum("ij,j->i", table, rng.uniform(1, 2, table.shape[1])) for table in tables)
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    leader = first[group]
    # Unequal rows can share a key. Each such row becomes a group of its own.
    followers = np.flatnonzero(leader != np.arange(len(leader)))
    for table in tables:
        differs = followers[(table[followers] != table[leader[followers]]).any(axis=1)]
        leader[differs] = differs
    return np.unique(leader, return_inverse=True)


def triangular_factor(parts: Iterable[FloatArray]) -> FloatArray:
    """The R of the QR decomposition of the stacked parts, which are never held all at once."""
    factor: FloatArray | None = None
    for part in parts:
        stacked = part if factor is None else np.vstack([factor, part])
        factor = (
            sound_cholesky([stacked]) if len(stacked) > stacked.shape[1] > _MANY_COLUMNS else None
        )
        if factor is None:
            factor = np.asarray(np.linalg.qr(stacked, mode="r"))
    assert factor is not None
    return factor


@np.errstate(over="ignore", invalid="ignore")
def sound_cholesky(parts: Iterable[FloatArray]) -> FloatArray | None:
    """The same R from the sums of squares and products; None if those have lost too many digits.

    That takes a third of the time of QR, but loses twice the digits to collinearity.
    """
    from scipy.linalg.lapack import dpocon

    products = np.asarray(sum(part.T @ part for part in parts))
    if not products.size:
        return products
    with suppress(np.linalg.LinAlgError):
        factor = np.linalg.cholesky(products).T
        squares = products.diagonal()
        in_range = ((squares > np.sqrt(np.finfo(float).tiny)) & (squares < np.inf)).all()
        # The factor's diagonal would not do: it looks sound when a long chain of columns cancels.
        if in_range and dpocon(factor / np.sqrt(squares), 1.0)[0] > _LEAST_SHARE_KEPT:
            return factor
    return None


def weighted_factor(x: FloatArray, weight: FloatArray) -> FloatArray:
    """The triangular R for which R'R is X' diag(weight) X."""
    root = np.sqrt(weight)[:, None]
    return triangular_factor(root[rows] * x[rows] for rows in tall_blocks(*x.shape))


def tall_blocks(rows: int, width: int) -> Iterator[slice]:
    """Blocks for `triangular_factor`: tall enough that carrying the factor along costs little."""
    return blocks(max(rows, 1), width, max(BLOCK_VALUES // 2, 8 * width * width))


def log_sum_exp(values: FloatArray) -> Any:
    """Along the first axis. SciPy's spends longer on its arguments than on thousands of values."""
    top = values.max(axis=0)
    return top + np.log(np.exp(values - top).sum(axis=0))


def weighted_median(values: FloatArray, weights: FloatArray) -> float:
    """The lower one, if two share the middle."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

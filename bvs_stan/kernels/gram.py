"""The weighted Gram matrix, which a logit search of a dense model makes in every sweep."""

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.compiled import inner

ROWS_IN_CACHE = 1024


@inner
def fill_gram(columns: FloatArray, weights: FloatArray, gram: FloatArray) -> None:
    """Set `gram` to Z' diag(weights) Z, from tiles of three by three in its lower triangle.

    The BLAS that numba reaches would need a weighted copy of Z, and compute both triangles.
    """
    width = len(gram)
    for i in range(width):
        for j in range(i + 1):
            gram[i, j] = 0.0
    for start in range(0, len(weights), ROWS_IN_CACHE):
        for i in range(0, width, 3):
            for j in range(0, i + 1, 3):
                tile = _tile(columns, weights, start, i, j)
                for down in range(min(3, width - i)):
                    for across in range(min(3, width - j)):
                        gram[i + down, j + across] += tile[3 * down + across]
    for i in range(width):
        for j in range(i):
            gram[j, i] = gram[i, j]


@inner
def _tile(
    columns: FloatArray, weights: FloatArray, start: int, i: int, j: int
) -> tuple[float, ...]:
    """Nine sums at once, so that each value loaded is used three times."""
    last, rows = len(columns) - 1, slice(start, start + ROWS_IN_CACHE)
    a, b, c = columns[i][rows], columns[min(i + 1, last)][rows], columns[min(i + 2, last)][rows]
    x, y, z = columns[j][rows], columns[min(j + 1, last)][rows], columns[min(j + 2, last)][rows]
    ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
    w = weights[rows]
    for row in range(len(w)):
        wa, wb, wc = w[row] * a[row], w[row] * b[row], w[row] * c[row]
        ax, ay, az = ax + wa * x[row], ay + wa * y[row], az + wa * z[row]
        bx, by, bz = bx + wb * x[row], by + wb * y[row], bz + wb * z[row]
        cx, cy, cz = cx + wc * x[row], cy + wc * y[row], cz + wc * z[row]
    return ax, ay, az, bx, by, bz, cx, cy, cz

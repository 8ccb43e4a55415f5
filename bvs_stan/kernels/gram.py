"""The whole weighted Gram matrix, which a logit with nothing to select needs in every sweep."""

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.compiled import inner


@inner
def fill_gram(columns: FloatArray, weights: FloatArray, gram: FloatArray) -> None:
    """Set `gram` to Z' diag(weights) Z, in tiles of three by three, so that each load is reused."""
    width, last = len(gram), len(gram) - 1
    for i in range(0, width, 3):
        a, b, c = columns[i], columns[min(i + 1, last)], columns[min(i + 2, last)]
        for j in range(0, i + 1, 3):
            x, y, z = columns[j], columns[min(j + 1, last)], columns[min(j + 2, last)]
            ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
            for row in range(len(weights)):
                wa, wb, wc = weights[row] * a[row], weights[row] * b[row], weights[row] * c[row]
                ax, ay, az = ax + wa * x[row], ay + wa * y[row], az + wa * z[row]
                bx, by, bz = bx + wb * x[row], by + wb * y[row], bz + wb * z[row]
                cx, cy, cz = cx + wc * x[row], cy + wc * y[row], cz + wc * z[row]
            tile = ax, ay, az, bx, by, bz, cx, cy, cz
            for down in range(min(3, width - i)):
                for across in range(min(3, width - j)):
                    gram[i + down, j + across] = gram[j + across, i + down] = tile[
                        3 * down + across
                    ]

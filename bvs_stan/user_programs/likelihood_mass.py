"""Whether `log_lik` is a density of the observed values, found by integrating over them."""

import io
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.engines import Density
from bvs_stan.errors import EngineError
from bvs_stan.user_programs.program import Program
from bvs_stan.user_programs.program_draws import ProgramDraws

# Every value of the response costs a fresh model, so large data would take too long.
MOST_DATA_VALUES = 20_000
TOLERANCE = 1e-4
_MOST_INTERVALS, _MOST_COUNTS = 40, 3000
# A slight nudge, as a share of a value or of their SD if that is less, moves no density's log by
# a jump. A noticeable one, as a share of the SD, moves it by more than rounding.
_SLIGHT, _JUMP, _NOTICEABLE = 1e-10, 1e-3, 1e-4


def density_fault(program: Program, point: FloatArray, discrete: bool) -> str | None:
    """Why `log_lik`, at this unconstrained point, is not known to be a density; None if it is."""
    if sum(values.size for values in program.data.values()) > MOST_DATA_VALUES:
        return f"with over {MOST_DATA_VALUES:,} values of data, it cannot be integrated to check it"
    with program.as_file() as path, redirect_stdout(io.StringIO()):
        return _Response(program, path, point, discrete).fault()


def has_point_masses(fit: ProgramDraws) -> bool:
    """Whether `log_lik` gives some values of a measurement a probability, as Tobit's does."""
    if not fit.program.log_lik:
        return False
    with suppress(RuntimeError), fit.program.as_file() as path, redirect_stdout(io.StringIO()):
        point = fit.coordinates(slice(1))[0, 0]
        return _Response(fit.program, path, point, discrete=False).has_point_masses()
    return False


@dataclass(frozen=True, eq=False)
class _Response:
    program: Program
    path: Path
    point: FloatArray
    discrete: bool

    def fault(self) -> str | None:
        y = self.program.y
        rows = np.arange(len(y))
        if self.log_lik(y).shape != y.shape:
            return "it does not have one entry for each observed value"
        if any(self.reaches(rows >= cut) for cut in {1, len(y) // 2, len(y) - 1}):
            return "its entries depend on later observations too"
        # All rows at once are quick, but a value that one row cannot take spoils them all.
        errors = np.abs(self.totals(rows) - 1)
        if (errors < TOLERANCE).all() and not self.reaches(rows < len(y) // 2):
            return None
        for row in np.unique([errors.argmax(), y.argmin(), y.argmax(), rows[-1]]):
            (total,) = self.totals(np.array([row]))
            if not abs(total - 1) < TOLERANCE:
                return f"over all values of observation {row + 1} it totals {total:.4g}, not 1"
        return None

    def has_point_masses(self) -> bool:
        """A density follows a nudge of its value. A probability jumps, or ignores it.

        A value that is not the least or the greatest must jump on both sides.
        """
        y = self.program.y
        side, sizes = np.where(y < y.mean(), 1, -1), np.abs(y[y != 0])
        own = np.abs(y).clip(sizes.min(initial=y.std()), y.std())
        inward = side * np.maximum(_SLIGHT * own, np.spacing(np.abs(y)))
        outward = np.where((y.min() < y) & (y < y.max()), -inward, inward)
        steps = 0, inward, outward, side * _NOTICEABLE * y.std()
        before, *after = (self.log_lik(y + step) for step in steps)
        if before.shape != y.shape or not np.isfinite([before, *after]).all():
            return False
        changes = np.abs(np.array(after) - before)
        jumps, ignored = changes[:2].min(axis=0) > _JUMP, changes[2] == 0
        return bool(jumps.any() or 0 < ignored.sum() < len(y))

    def log_lik(self, y: FloatArray) -> FloatArray:
        """The pointwise log likelihood of other values; -inf if Stan rejects them."""
        data, start, name = dict(self.program.data), 0, str(self.program.log_lik)
        for observed in self.program.observed:
            old = data[observed]
            data[observed] = y[start : (start := start + old.size)].reshape(old.shape)
            data[observed] = data[observed].astype(old.dtype)
        try:
            density = Density(self.path, data)
            values = density.constrain([self.point], [name])[name].ravel()
        except EngineError:
            return np.full(len(y), -np.inf)
        # Only the model block knows the limits of a truncated response.
        impossible = np.isneginf(density.log_density([self.point])[0])
        return np.where(np.isnan(values) | impossible, -np.inf, values)

    def reaches(self, changed: np.ndarray) -> bool:
        """Whether other values in these rows change the log likelihood of the rest."""
        y = self.program.y
        before = self.log_lik(y)[~changed]
        others = (self.log_lik(np.where(changed, end, y))[~changed] for end in (y.min(), y.max()))
        return any(
            np.isfinite(one).all() and not np.allclose(one, before, 0, 1e-9) for one in others
        )

    def totals(self, rows: IntArray) -> FloatArray:
        """The integral, or the sum, of each row's likelihood over all values of its response."""
        y = self.program.y

        def likelihood(value: float) -> FloatArray:
            changed = y.copy()
            changed[rows] = value
            return np.exp(np.minimum(self.log_lik(changed)[rows], 300))

        if self.discrete:
            totals = np.zeros(len(rows))
            for count in range(_MOST_COUNTS):
                totals += (more := likelihood(count))
                if count > y.max() and more.max() < TOLERANCE**2:
                    break
            return totals
        # Through sinh, heavy tails are near and a narrow peak at the observed value is wide.
        centre, unit = np.median(y[rows]), (y.std() or 1) / (1 if len(rows) > 1 else 100)
        edges = np.arcsinh((np.array([0, 1, centre, y.min(), y.max()]) - centre) / unit)
        return scipy.integrate.quad_vec(
            lambda t: likelihood(centre + unit * np.sinh(t)) * unit * np.cosh(t),
            -25,
            25,
            epsabs=TOLERANCE / 10,
            norm="max",
            limit=_MOST_INTERVALS,
            points=edges,
            quadrature="gk15",
        )[0]

"""LOO of the rows whose importance ratios are so even that a few points give their mean."""

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.criteria.psis import FEWEST_DRAWS_TO_SCREEN
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.narrow_rows import NODE, REACH, StandardDraws
from bvs_stan.posterior.prediction import cases_of, log_likelihood


def narrow_loo(
    fit: Fitted, rows: IntArray, copies: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each of these rows' log predictive density left out and left in; NaN unless it is such a row.

    With them comes each draw's total weight over those rows, but for a constant.
    """
    family, size = fit.model.family, fit.posterior.size
    elpd, lpd = np.full((2, len(rows)), np.nan)
    draws = StandardDraws.of(fit, len(rows), family.auxiliaries)
    if draws is None or size < FEWEST_DRAWS_TO_SCREEN:
        return elpd, lpd, np.zeros(size)
    (_, chances), cases, totals = draws.grid, cases_of(fit.model.observations), _Parabola(draws)
    furthest_auxiliary = np.abs(draws.z[:, : len(draws.auxiliaries)]).max(initial=0)
    for narrow in draws.narrow(cases, rows):
        eta, aux = draws.on_grid(narrow.mean, narrow.loadings)
        log_lik = log_likelihood(family, cases, rows[narrow.places], eta, aux)
        middle = log_lik @ chances
        fall = middle[:, None] - log_lik
        # Carried on to the furthest draw, no ratio is much over twice their mean. A row of high
        # leverage that is fitted well has little slope, but a bend, which the central point shows.
        slope, bend = np.abs(fall).max(axis=1) / NODE, np.abs(fall[:, len(chances) // 2])
        radius = np.maximum(narrow.reach / narrow.sd, furthest_auxiliary)
        even = slope * radius + bend * radius**2 < REACH
        done, ratios = narrow.places[even], np.exp(fall[even])
        mean = ratios @ chances
        elpd[done] = middle[even] - np.log(mean)
        lpd[done] = middle[even] + np.log((1 / ratios) @ chances)
        totals.add(ratios * (copies[done] / (size * mean))[:, None], narrow.loadings[even])
    return elpd, lpd, totals.at_draws()


class _Parabola:
    """A sum over rows, each of them a parabola on its own grid, which is one parabola in z."""

    def __init__(self, draws: StandardDraws) -> None:
        points, width = draws.grid[0], draws.z.shape[1]
        squares = (points[:, :, None] * points[:, None]).reshape(len(points), -1)
        self.z, self.size = draws.z, points.shape[1]
        powers = np.column_stack([np.ones(len(points)), points, squares])
        self.fitting = np.linalg.pinv(powers)[1:].T
        self.slope, self.bend = np.zeros(width), np.zeros((width, width))

    def add(self, on_grid: FloatArray, loadings: FloatArray) -> None:
        size, own = self.size, loadings[:, self.size - 1 :]
        axes = np.tile(np.eye(size, len(self.slope)), (len(loadings), 1, 1))
        axes[:, -1, size - 1 :] = own / np.linalg.norm(own, axis=1, keepdims=True)
        slopes, bends = np.hsplit(on_grid @ self.fitting, [size])
        self.slope += np.tensordot(slopes, axes, 2)
        self.bend += np.tensordot(axes, bends.reshape(-1, size, size) @ axes, ([0, 1], [0, 1]))

    def at_draws(self) -> FloatArray:
        return self.z @ self.slope + np.vecdot(self.z @ self.bend, self.z)

"""The expected response along a variable, averaged over the rows' other variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray
from bvs_stan.formula.counterfactuals import Counterfactuals
from bvs_stan.formula.predictors import Predictor
from bvs_stan.model.blocks import linear_predictors, mean_draw, some_draws
from bvs_stan.posterior.averages import Population, Scenarios, averages, population_of
from bvs_stan.posterior.contrasts import class_values
from bvs_stan.posterior.posterior import Fitted

GRID_POINTS, MOST_LEVELS, MOST_LINES = 41, 60, 6
MOST_LEVELS_IN_A_PANEL, MOST_DRAWS = 12, 1000
# The expected responses that one figure may cost, and the rows that it averages over regardless.
MOST_VALUES, FEWEST_ROWS = 200_000_000, 400
# A curve leaves out this share of the values at each end, which are often wild.
_TAIL = 0.005
_COARSE = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, eq=False)
class Curve:
    """`means` is by line, place and draw. The places are numbers, or the names of classes."""

    predictor: Predictor
    places: list[str] | FloatArray
    lines: list[str]
    means: FloatArray


def response_curves(
    fit: Fitted, along: Sequence[Predictor], by: Predictor | None = None, coarse: bool = False
) -> tuple[list[Curve], list[str]]:
    """A curve for each predictor, with a line for each of a few values of `by`; and notes.

    A `coarse` one has a few quantiles of a number as its places.
    """
    lines = {"": {}} if by is None else {k: {by.name: v} for k, v in _line_values(by).items()}
    levels = MOST_LEVELS if len(along) == 1 else MOST_LEVELS_IN_A_PANEL
    grids = [_grid(one, levels, coarse) for one in along]
    parameters = some_draws(
        fit.posterior.pooled, slice(None, None, -(-fit.posterior.size // MOST_DRAWS))
    )
    population = whole = population_of(fit)
    work = len(lines) * sum(map(len, grids)) * len(parameters["theta"])
    if len(whole.weights) > (most := max(FEWEST_ROWS, MOST_VALUES // work)):
        population = _representative(fit, whole, most)
    wanted = []
    for one, grid in zip(along, grids, strict=True):
        changed = Counterfactuals(
            fit.model.design.coding, [one, *filter(None, [by])], population.frame
        )
        settings = product(lines.values(), grid.values())
        added = [changed.at(line | {one.name: value}) for line, value in settings]
        wanted.append(Scenarios(added, changed.observed()))
    found = averages(population, fit.model.family.link, parameters, wanted, fit.settings.cores)
    curves = [
        Curve(one, _places(one, grid), list(lines), means.reshape(len(lines), len(grid), -1))
        for one, grid, means in zip(along, grids, found, strict=True)
    ]
    notes = [f"From {most:,} representative rows."] * (population is not whole)
    for one, shown in [*((one, levels) for one in along), *([(by, MOST_LINES)] if by else [])]:
        if one.classes and len(class_values(one)) > shown:
            notes.append(f"Showing the {shown} commonest levels of {one.name}.")
    return curves, notes


def _grid(predictor: Predictor, levels: int, coarse: bool) -> Mapping[Any, pd.Series]:
    if predictor.classes:
        return dict(_commonest(predictor, levels))
    values = np.unique(predictor.known)
    if coarse:
        quantiles = np.unique(np.quantile(predictor.known, _COARSE, method="nearest"))
        values = quantiles if len(quantiles) > 1 else values[[0, -1]]
    elif len(values) > GRID_POINTS or predictor.values.dtype.kind not in "iu":
        low, high = np.quantile(predictor.known, [_TAIL, 1 - _TAIL], method="nearest")
        low, high = (low, high) if low < high else values[[0, -1]]
        values = np.linspace(low, high, GRID_POINTS)
    return {value: pd.Series([value], name=predictor.name) for value in values.tolist()}


def _places(predictor: Predictor, grid: Mapping[Any, pd.Series]) -> list[str] | FloatArray:
    return list(map(str, grid)) if predictor.classes else np.array(list(grid), float)


def _line_values(by: Predictor) -> dict[str, pd.Series]:
    if by.classes:
        return _commonest(by, MOST_LINES)
    values = np.quantile(by.known, [0.1, 0.5, 0.9], method="nearest").tolist()
    return {f"{value:.6g}": pd.Series([value], name=by.name) for value in values}


def _commonest(predictor: Predictor, most: int) -> dict[str, pd.Series]:
    values = class_values(predictor)
    if len(values) <= most:
        return values
    counts = predictor.values.value_counts()
    kept = sorted(values, key=lambda level: -counts.get(values[level].iloc[0], 0))[:most]
    return {level: value for level, value in values.items() if level in kept}


def _representative(fit: Fitted, population: Population, count: int) -> Population:
    """Rows at even steps through the predictions, whose average errs far less than a sample's."""
    parts = linear_predictors(population.cases, mean_draw(fit.posterior.pooled))
    order = np.argsort(np.concatenate([eta[:, 0] for _, eta in parts]), kind="stable")
    reached = population.weights[order].cumsum()
    chosen = order[np.searchsorted(reached, (np.arange(count) + 0.5) / count * reached[-1])]
    rows, copies = np.unique(chosen, return_counts=True)
    return population.take(rows, copies.astype(float))

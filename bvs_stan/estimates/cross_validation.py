"""Choosing the empirical-Bayes Lasso's `a` and `b` by repeated cross-validation."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataError
from bvs_stan.estimates.outcomes import Outcomes
from bvs_stan.estimates.variance_search import ScaledRegression, climb
from bvs_stan.model.observations import Observations
from bvs_stan.progress import progress_bar

# Both run from the value that lets the fewest columns in.
A_VALUES = (1.0, 0.5, 0.0, -0.25, -0.5, -0.65, -0.8, -0.9, -1.0)
B_VALUES = (0.01, 0.1, 1.0)
FOLDS = 5
# Luck in the split matters most in a small table, which is also the cheapest to split again.
_MOST_SPLITS = 10
_VALUES_IN_ALL_SPLITS = 20_000
# A fold's fit is only used for prediction, which the last digits of a variance do not move.
_ROUGHLY_SETTLED = 1e-2


def cross_validate(
    splits: "Splits", a: float | None, b: float | None, progress: bool | None
) -> pd.DataFrame:
    """Each pair's mean loss and columns, and the standard error of its gap to the best pair."""
    shapes, rates = (A_VALUES if a is None else [a]), (B_VALUES if b is None else [b])
    losses: dict[tuple[float, float], FloatArray] = {}
    columns: dict[tuple[float, float], float] = {}
    with progress_bar(len(rates), "Cross-validating", progress) as bar:
        for rate in rates:
            for pair in ((shape, rate) for shape in shapes):
                losses[pair], columns[pair] = splits.losses(*pair)
                best = min(losses, key=lambda tried: splits.mean(losses[tried]))
                gap = losses[pair] - losses[best]
                # Looser values only overfit further, and are by far the slowest.
                if columns[pair] > columns[best] + 2 and splits.mean(gap) > splits.error(gap):
                    break
            bar.update()
    rows = [
        (*pair, columns[pair], splits.mean(loss), splits.error(loss - losses[best]))
        for pair, loss in losses.items()
    ]
    return pd.DataFrame(rows, columns=["a", "b", "columns", "loss", "se_diff"])


def sparsest_of_the_best(tried: pd.DataFrame) -> tuple[float, float]:
    """Of the pairs within a standard error of the best, the one that lets the fewest columns in."""
    close = tried[tried["loss"] - tried["loss"].min() <= tried["se_diff"]]
    chosen = close.loc[close["columns"].idxmin()]
    return float(chosen["a"]), float(chosen["b"])


@dataclass(frozen=True, eq=False)
class Splits:
    """The folds of every split: the regression without each, and its count of each outcome."""

    outcomes: Outcomes
    folds: list[tuple[ScaledRegression, IntArray]]

    @classmethod
    def of(cls, observations: Observations, center: bool, rng: np.random.Generator) -> Self:
        outcomes = Outcomes.of(observations)
        _check_size(outcomes)
        values = int(outcomes.counts.sum()) * len(observations.design.columns)
        splits = min(max(_VALUES_IN_ALL_SPLITS // values, 1), _MOST_SPLITS)
        folds = []
        for _ in range(splits):
            for held_out in outcomes.deal(FOLDS, rng):
                rest = outcomes.observations(outcomes.counts - held_out)
                folds.append((ScaledRegression.of(rest, center), held_out))
        return cls(outcomes, folds)

    def losses(self, a: float, b: float) -> tuple[FloatArray, float]:
        """Each outcome's mean loss when held out, and the mean number of columns that are in."""
        rows, y, family = self.outcomes.rows, self.outcomes.y, self.outcomes.rows.family
        total, columns = np.zeros(len(y)), 0
        for train, held_out in self.folds:
            peak, _ = climb(train, a, b, _ROUGHLY_SETTLED)
            test = np.flatnonzero(held_out)
            eta = rows.offset[test] + rows.x[test] @ (peak.theta / train.norms)
            aux = train.scale.blocks(peak.logs)
            total[test] -= 2 * held_out[test] * family.kernel(y[test], eta, aux)
            columns += len(peak.active) - train.intercept
        return total / (self.outcomes.counts * len(self.folds) / FOLDS), columns / len(self.folds)

    def mean(self, losses: FloatArray) -> float:
        """The mean over single observations."""
        return float(np.average(losses, weights=self.outcomes.counts * self.outcomes.weights))

    def error(self, losses: FloatArray) -> float:
        """The standard error of that mean."""
        variance = self.mean((losses - self.mean(losses)) ** 2)
        return math.sqrt(variance / (self.outcomes.counts.sum() - 1))


def _check_size(outcomes: Outcomes) -> None:
    family, total = outcomes.rows.family, outcomes.counts.sum()
    positive = outcomes.counts @ (outcomes.y > 0)
    scarcest = min(positive, total - positive) if family.has_events else positive
    if total < FOLDS or (family.discrete and scarcest < 2):
        raise DataError(
            f"Choosing a and b by cross-validation needs {FOLDS} rows or trials, and two in each "
            "class of a binomial response, or two counts above 0. Give both, such as a=-0.5, b=0.1."
        )

"""What every family provides, and the reduced form of the data that Stan receives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bvs_stan.arrays import (
    BATCH,
    BLOCK_VALUES,
    CentredRows,
    FloatArray,
    IntArray,
    blocks,
    distinct_rows,
    in_threads,
)

_EXACT_FIT = 1e-13


@dataclass(frozen=True, eq=False)
class Reduced:
    """The fewest rows that give the same likelihood as the data.

    `x` holds the intercept's column, if there is one, and the centred predictors. `constant` is
    the part of the log likelihood that no parameter touches. A family with sigma also keeps how
    many rows the reduction removed, and their residual sum of squares.
    """

    x: FloatArray
    y: FloatArray
    trials: FloatArray
    offset: FloatArray
    constant: float
    removed_rows: int = 0
    removed_rss: float = 0.0

    def rss(self, theta: FloatArray) -> float:
        """The residual sum of squares of a linear family."""
        residual = self.y - self.offset - self.x @ theta
        return float(residual @ residual) + self.removed_rss

    @property
    def fits_exactly(self) -> bool:
        """Whether the removed rows' residuals are no more than rounding."""
        return bool(np.sqrt(self.removed_rss) <= _EXACT_FIT * np.linalg.norm(self.y))


class Family(ABC):
    """A likelihood, with the coding of one response. Its methods broadcast their arguments.

    `eta` is the linear predictor, and `sigma` is None in a family without one.
    """

    name: ClassVar[str]
    link: ClassVar[str]
    stan_code: ClassVar[int]
    has_sigma: ClassVar[bool] = False
    # The expected response is the linear predictor itself, so its average needs no draws.
    linear: ClassVar[bool] = False
    # The response counts events among trials, so odds ratios and ROC curves make sense.
    has_events: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def for_response(cls, response: pd.Series, counts: bool, event: object) -> Self:
        """Learn how this response is coded. `counts` says that it comes with trials."""

    @abstractmethod
    def encode(self, response: pd.Series, trials: FloatArray | None) -> FloatArray:
        """The response as numbers, NaN where it is missing."""

    def describe(self) -> str:
        """The family and its coding, in words."""
        return f"{self.name} ({self.link} link)"

    def check_variation(self, name: str, y: FloatArray, trials: FloatArray) -> None:  # noqa: B027
        """Refuse a response from which nothing can be learnt."""

    def count_events(self, response: pd.Series) -> float:
        """The events among responses that may be missing or of other classes."""
        return 0.0

    @property
    def classes(self) -> tuple[object, object]:
        """What to call a trial without the event, and one with it."""
        return "no event", "event"

    def prior_scale(self, y: FloatArray, offset: FloatArray) -> tuple[float, float]:
        """The origin and unit of the linear predictor, from which default priors follow."""
        return 0.0, 1.0

    @abstractmethod
    def mean(self, eta: FloatArray) -> FloatArray:
        """The expected response, per trial."""

    @abstractmethod
    def log_kernel(
        self, y: FloatArray, trials: FloatArray, eta: FloatArray, sigma: FloatArray | None
    ) -> FloatArray:
        """Each row's log likelihood, less `log_constant`."""

    @abstractmethod
    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        """The part of each row's log likelihood that no parameter touches."""

    @abstractmethod
    def score_and_weight(
        self, y: FloatArray, trials: FloatArray, eta: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The log likelihood's first derivative in eta, and minus its second, with sigma at 1."""

    def score(self, y: FloatArray, trials: FloatArray, eta: FloatArray) -> FloatArray:
        """The first derivative alone, for a family that has a quicker way to it."""
        return self.score_and_weight(y, trials, eta)[0]

    @abstractmethod
    def simulate(
        self,
        rng: np.random.Generator,
        trials: FloatArray,
        eta: FloatArray,
        sigma: FloatArray | None,
    ) -> FloatArray:
        """Draw responses."""

    def open_side(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        """+1 or -1 where a row's likelihood rises for ever as eta goes that way, else 0."""
        return np.zeros_like(y)

    def integer_response(self, data: Reduced) -> IntArray:
        """The response as integers if the family's Stan function can use them, else empty."""
        return np.zeros(0, np.int64)

    def reduce(
        self, x: CentredRows, y: FloatArray, trials: FloatArray, offset: FloatArray
    ) -> Reduced:
        """Pool the counts of rows with equal predictors, where that at least halves the rows."""
        constant = float(self.log_constant(y, trials).sum())
        first, group = distinct_rows(x.raw, offset)
        if 2 * len(first) > len(y):
            return Reduced(x[:], y, trials, offset, constant)
        events, total = (np.bincount(group, counts).astype(float) for counts in (y, trials))
        return Reduced(x[first], events, total, offset[first], constant)

    def summed_kernel(
        self, y: FloatArray, trials: FloatArray, eta: FloatArray, sigma: FloatArray | None
    ) -> FloatArray:
        """`log_kernel` summed over rows, for an `eta` of rows by draws that may be overwritten."""
        return self.log_kernel(y[:, None], trials[:, None], eta, sigma).sum(axis=0)

    def total_log_lik(
        self, data: Reduced, theta: FloatArray, sigma: FloatArray | None, cores: int = 1
    ) -> FloatArray:
        """The log likelihood of all the data at each row of `theta`."""
        total, shifted = np.full(len(theta), data.constant), data.offset.any()

        def add_kernels(draws: slice) -> None:
            coefficients = np.ascontiguousarray(theta[draws].T)
            own = None if sigma is None else sigma[draws]
            for rows in blocks(len(data.y), max(coefficients.shape)):
                eta = data.x[rows] @ coefficients
                if shifted:
                    eta += data.offset[rows, None]
                total[draws] += self.summed_kernel(data.y[rows], data.trials[rows], eta, own)

        worthwhile = len(data.y) * BATCH > BLOCK_VALUES
        list(in_threads(add_kernels, [*blocks(len(theta), 1, BATCH)], cores if worthwhile else 1))
        if sigma is not None:
            total -= data.removed_rows * np.log(sigma) + data.removed_rss / (2 * sigma**2)
        return total

    def total_score(self, data: Reduced, theta: FloatArray) -> FloatArray:
        """The gradient of that log likelihood at each row of `theta`, with sigma at 1."""
        total = np.zeros_like(theta)
        coefficients = np.ascontiguousarray(theta.T)
        for rows in blocks(len(data.y), max(theta.shape)):
            eta = np.add((data.x[rows] @ coefficients).T, data.offset[rows], order="C")
            total += self.score(data.y[rows], data.trials[rows], eta) @ data.x[rows]
        return total

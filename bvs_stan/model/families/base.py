"""What every family provides, and what follows from that for all of them."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.arrays import (
    BATCH,
    BLOCK_VALUES,
    CentredRows,
    FloatArray,
    IntArray,
    blocks,
    in_threads,
)
from bvs_stan.errors import DataError, OptionError, PriorError, UnavailableError
from bvs_stan.model.blocks import Blocks, linear_predictors, some_draws
from bvs_stan.model.families.auxiliary import Auxiliary
from bvs_stan.model.families.links import LINKS
from bvs_stan.model.families.reduced import Reduced


class Family(ABC):
    """A distribution and a link, with the coding of one response. Its methods broadcast.

    `eta` is the linear predictor, and `aux` holds the blocks of the family's `auxiliaries`. In a
    kernel or its derivatives `y` is the response per trial, so a binomial count is a proportion.
    """

    name: ClassVar[str]
    link: str
    # The links that `link=` may choose, in a family that has a choice.
    links: ClassVar[tuple[str, ...]] = ()
    stan_code: ClassVar[int]
    auxiliaries: ClassVar[tuple[Auxiliary, ...]] = ()
    # The family to suggest when some responses lie too far out for this one.
    wider: ClassVar[str | None] = None
    # The likelihood is a probability, and not a density.
    discrete: ClassVar[bool] = False
    # The log likelihood is quadratic in the coefficients, so that they integrate out exactly.
    linear: ClassVar[bool] = False
    # The log likelihood is concave in eta. If not, a posterior is searched for several modes.
    log_concave: ClassVar[bool] = True
    # The response counts events among trials, so odds ratios and ROC curves make sense.
    has_events: ClassVar[bool] = False

    # What a family must provide

    @abstractmethod
    def kernel(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        """One observation's log likelihood, less `log_constant`, in a new array."""

    @abstractmethod
    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        """The part of each row's log likelihood that no parameter touches, from `y` as coded."""

    @abstractmethod
    def derivatives(
        self, y: FloatArray, eta: FloatArray, aux: Blocks
    ) -> tuple[FloatArray, FloatArray]:
        """The kernel's first derivative in eta, and minus its second or a positive stand-in."""

    @abstractmethod
    def variance(self, eta: FloatArray, aux: Blocks) -> FloatArray:
        """The variance of one observation; infinite where it has none."""

    @abstractmethod
    def simulate(
        self, rng: np.random.Generator, trials: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        """Draw responses."""

    # What it may change

    @classmethod
    def for_response(cls, response: pd.Series, counts: bool, event: object) -> Self:
        """Learn how this response is coded. `counts` says that it comes with trials."""
        if counts or event is not None:
            option = "trials" if counts else "event"
            raise OptionError(f"{option}= belongs to the binomial family, not the {cls.name} one.")
        return cls()

    def fixing(self, option: str, value: float) -> Self:
        """The family with the auxiliary whose prior is `option` held at this value."""
        raise PriorError(f"{option} cannot be a number in the {self.name} family.")

    def encode(self, response: pd.Series, trials: FloatArray | None) -> FloatArray:
        """The response as numbers, NaN where it is missing."""
        numbers = pd.to_numeric(response, errors="coerce")
        if numbers.hasnans and len(words := response[numbers.isna() & response.notna()]):
            raise DataError(
                f"A {self.name} response must be numbers, but {response.name!r} holds "
                f"{listing(words.unique())}."
            )
        return numbers.to_numpy(float, na_value=np.nan)

    def describe(self) -> str:
        """The family and its coding, in words."""
        return f"{self.name} ({self.link} link)"

    def check_variation(self, name: str, y: FloatArray, frequency: FloatArray) -> None:
        """Refuse a response, per trial, from which nothing can be learnt."""
        if y.min() == y.max():
            raise DataError(f"The response {name!r} is {y[0]:g} in every row: nothing varies.")

    @property
    def classes(self) -> tuple[object, object]:
        """What to call a trial without the event, and one with it."""
        return "no event", "event"

    def prior_scale(
        self, y: FloatArray, weights: FloatArray, offset: FloatArray
    ) -> tuple[float, float]:
        """The origin and unit of the linear predictor, from which default priors follow."""
        return 0.0, 1.0

    def cdf(self, y: FloatArray, trials: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        """The chance of a response of at most `y`, for quantile residuals and quick intervals."""
        raise UnavailableError(f"The {self.name} family has no quantile residuals.")

    def open_side(self, y: FloatArray) -> FloatArray:
        """+1 or -1 where a row's likelihood rises for ever as eta goes that way, else 0."""
        return np.zeros_like(y)

    def integer_response(self, data: Reduced) -> IntArray:
        """The response as integers if the family's Stan function can use them, else empty."""
        return np.zeros(0, np.int64)

    def stan_summaries(self, data: Reduced) -> FloatArray:
        """Any numbers that the family's Stan function needs beside the rows."""
        return np.zeros(0)

    def reduce(
        self,
        x: CentredRows,
        y: FloatArray,
        weights: FloatArray,
        offset: FloatArray,
        constant: float,
    ) -> Reduced:
        """Every row, unless the family knows fewer that give the same likelihood."""
        return Reduced(x[:], y, weights, offset, constant)

    def score(self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        """The first derivative alone, for a family that has a quicker way to it."""
        return self.score_and_curvature(y, weights, eta, aux)[0]

    def summed_in_eta(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        """`summed_kernel`, less `summed_rest`. This is where a fit's time goes."""
        return weights @ self.kernel(y[:, None], eta, aux)

    def summed_rest(self, y: FloatArray, weights: FloatArray, aux: Blocks) -> FloatArray | float:
        """Any part of it that eta does not touch, and that is quicker for all rows at once."""
        return 0.0

    def kernel_in_eta(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        """The kernel, less any part that eta does not touch, for a `y` that need not be whole."""
        return self.kernel(y, eta, aux)

    def discrepancy(self, eta: FloatArray, other: FloatArray) -> tuple[FloatArray, FloatArray]:
        """How far `other` misses `eta`, as two parts: `widened` takes the ratio of their sums."""
        squares = (eta - other) ** 2
        return squares, np.broadcast_to(1.0, squares.shape)

    def widened(self, aux: Blocks, discrepancy: FloatArray) -> Blocks:
        """The auxiliaries of a submodel, whose noise also holds the terms that it leaves out."""
        if self.auxiliaries:
            raise UnavailableError(f"The {self.name} family cannot be projected.")
        return {}

    # What follows

    @property
    def has_sigma(self) -> bool:
        """Whether the first auxiliary is the errors' scale, as a shrinkage prior's then follows."""
        return bool(self.auxiliaries) and self.auxiliaries[0].scales_with_response

    @property
    def has_outliers(self) -> bool:
        """Whether a fit can leave out the rows that are many sigmas away from it."""
        return self.has_sigma and not self.log_concave

    @property
    def nominal(self) -> Blocks:
        """The auxiliaries at their nominal values, as one draw. A Gaussian's sigma is then 1."""
        return {one.name: np.array([one.nominal]) for one in self.auxiliaries}

    @property
    def ratio(self) -> str | None:
        """What the exponential of a slope is a ratio of, if anything: "odds" or "rate"."""
        return {"logit": "odds", "log": "rate"}.get(self.link)

    def check_ratio(self, asked: str) -> None:
        """Refuse odds or rate ratios under a link that does not give them."""
        if asked != self.ratio:
            needed = "a logit model" if asked == "odds" else "a model of counts"
            other = f" It has {self.ratio} ratios." * bool(self.ratio)
            raise UnavailableError(
                f"{asked.capitalize()} ratios need {needed}, and this one is {self.name} with the "
                f"{self.link} link.{other}"
            )

    def mean(self, eta: FloatArray) -> FloatArray:
        """The expected response, per trial."""
        return LINKS[self.link].inverse(eta)

    def predictor_of(self, mean: float) -> float:
        """The linear predictor that gives this expected response."""
        return float(LINKS[self.link].function(np.array(mean)))

    def information(self, eta: FloatArray, aux: Blocks) -> FloatArray:
        """One over the square of a response's noise, on the linear predictor's scale."""
        return self.derivatives(self.mean(eta), eta, aux)[1]

    def log_kernel(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        """The kernel of rows that each stand for `weights` observations."""
        value = self.kernel(y, eta, aux)
        return value if (weights == 1).all() else np.multiply(value, weights, out=value)

    def score_and_curvature(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> tuple[FloatArray, FloatArray]:
        """Their `derivatives`."""
        score, curvature = self.derivatives(y, eta, aux)
        return (
            (score, curvature) if (weights == 1).all() else (weights * score, weights * curvature)
        )

    def summed_kernel(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        """`log_kernel` summed over rows, for an `eta` of rows by draws that may be overwritten."""
        return self.summed_in_eta(y, weights, eta, aux) + self.summed_rest(y, weights, aux)

    def total_log_lik(self, data: Reduced, parameters: Blocks, cores: int = 1) -> FloatArray:
        """The log likelihood of all the data at each draw."""
        total = np.full(len(parameters["theta"]), data.constant)
        total += self.summed_rest(data.y, data.weights, parameters)

        def add_kernels(draws: slice) -> None:
            own = some_draws(parameters, draws)
            for rows, eta in linear_predictors(data, own):
                total[draws] += self.summed_in_eta(data.y[rows], data.weights[rows], eta, own)

        worthwhile = len(data.y) * BATCH > BLOCK_VALUES
        list(in_threads(add_kernels, [*blocks(len(total), 1, BATCH)], cores if worthwhile else 1))
        return total

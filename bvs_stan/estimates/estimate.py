"""What every point estimate of a regression provides."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bvs_stan.arguments import flag
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import UnavailableError
from bvs_stan.formula import NewRows
from bvs_stan.model import Layout
from bvs_stan.model.observations import Observations
from bvs_stan.posterior.prediction import Cases, all_etas, cases_of


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A point estimate of a regression, from `mle` or `eb_lasso`.

    Attributes
    ----------
    coefficients : Series
        Labelled `(Intercept)`, `x1`, `account[good]`; exactly zero for a column that is out.
    auxiliary : dict
        The family's own parameters, by name.
    problems : tuple of str
        Reasons to distrust the estimate.
    notes : tuple of str
        What else a reader must know about the data.
    """

    observations: Observations
    theta: FloatArray
    auxiliary: dict[str, float]
    problems: tuple[str, ...]
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def coefficients(self) -> pd.Series:
        values = self.layout.uncentre(self.theta)
        return pd.Series(values, list(self.layout.labels), name="estimate", copy=True)

    @property
    def sigma(self) -> float | None:
        """The errors' scale, in a family that has one: their SD, if Gaussian."""
        return self.auxiliary.get("sigma")

    @property
    def layout(self) -> Layout:
        observations = self.observations
        return Layout(observations.labels, observations.centre, observations.design.intercept)

    def summary(self) -> pd.DataFrame:
        """Each coefficient's `estimate`."""
        return self.coefficients.to_frame()

    def predict(
        self,
        new: NewRows | None = None,
        *,
        interval: float | None = None,
        unseen: str = "error",
        predictive: bool = False,
    ) -> pd.Series | pd.DataFrame:
        """The expected response, which for logit is a probability, on the index of `new`.

        No row is dropped or moved: an incomplete one gives NaN, and so does an unseen level with
        `unseen="nan"`. With `interval`, such as 0.95, maximum likelihood gives a frame of `mean`,
        `lower` and `upper`: a Wald interval for the expected response. Only a Bayesian fit has a
        `predictive` one.
        """
        if flag("predictive", predictive):
            raise UnavailableError(
                "An estimate has no interval for a new observation. Use stan_glm, or leave out "
                "predictive=."
            )
        cases, mean = cases_of(self.observations, new, unseen), self.observations.family.mean
        eta = all_etas(cases, {"theta": self.theta[None]})[:, 0]
        if interval is None:
            return pd.Series(mean(eta), cases.index, name=self.observations.design.response.name)
        margin = self._margin(cases, interval)
        ends = {"mean": mean(eta), "lower": mean(eta - margin), "upper": mean(eta + margin)}
        return pd.DataFrame(ends, cases.index)

    def fitted(self) -> pd.Series:
        """`predict` on the fitted rows."""
        return self.predict()

    def residuals(self) -> pd.Series:
        """The response, as a proportion if it is counts, minus `fitted`."""
        with np.errstate(invalid="ignore"):
            observed = self.observations.y / self.observations.trials
        return (observed - self.fitted()).rename("residual")

    def _margin(self, cases: Cases, interval: float) -> FloatArray:
        """Half the width of each row's interval for the linear predictor."""
        raise UnavailableError("Only maximum likelihood gives an estimate with intervals.")

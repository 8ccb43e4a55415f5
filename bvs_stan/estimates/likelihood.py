"""Maximum likelihood, with Wald's tests and intervals."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import solve_triangular

from bvs_stan.arguments import listing, number
from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.errors import DataError
from bvs_stan.estimates.estimate import Estimate
from bvs_stan.estimates.maximum import Maximum, find_maximum
from bvs_stan.model.observations import Observations
from bvs_stan.model.observations.separation import independent_columns
from bvs_stan.model.soundness import check_weights
from bvs_stan.posterior.prediction import Cases

_NO_ESTIMATE = "No estimate exists by maximum likelihood"


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood(Estimate):
    """`root @ root.T` is the covariance of `theta`. A Gaussian's `sigma` divides by `df_residual`.

    Attributes
    ----------
    log_likelihood : float
        At its maximum, with every constant.
    aic, bic : float
        Auxiliaries count as parameters. BIC's n is the number of rows, also when they hold counts,
        or the sum of their weights.
    auxiliary_se : dict
        The standard errors of `auxiliary`, but for a Gaussian's sigma and any without a maximum.
    """

    root: FloatArray
    log_likelihood: float
    auxiliary_se: dict[str, float]

    @property
    def parameters(self) -> int:
        """The number of coefficients and auxiliaries."""
        return len(self.theta) + len(self.auxiliary)

    @property
    def df_residual(self) -> float:
        return _informative_rows(self.observations) - len(self.theta)

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        rows = _informative_rows(self.observations)
        return math.log(rows) * self.parameters - 2 * self.log_likelihood

    def covariance(self) -> pd.DataFrame:
        """The estimated covariance of the coefficients."""
        root, labels = self.layout.uncentre(self.root.T), list(self.layout.labels)
        return pd.DataFrame(root.T @ root, labels, labels)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Each coefficient's `estimate`, `se`, `z`, `p_value`, and interval `lower` to `upper`.

        For a Gaussian model `z` is referred to Student's t on `df_residual` degrees of freedom.
        """
        estimate = self.layout.uncentre(self.theta)
        se = np.linalg.norm(self.layout.uncentre(self.root.T), axis=0)
        margin = se * self._quantile(number("prob", prob, 0, 1))
        columns = {
            "estimate": estimate,
            "se": se,
            "z": estimate / se,
            "p_value": 2 * special.stdtr(self._df, -np.abs(estimate / se)),
            "lower": estimate - margin,
            "upper": estimate + margin,
        }
        return pd.DataFrame(columns, list(self.layout.labels))

    def ratios(self, ratio: str, prob: float) -> pd.DataFrame:
        """Each slope's "odds" or "rate" ratio, with its Wald interval."""
        self.observations.family.check_ratio(ratio)
        slopes = self.summary(prob).iloc[int(self.observations.design.intercept) :]
        with np.errstate(over="ignore"):
            ratios = np.exp(slopes[["estimate", "lower", "upper"]])
        return ratios.rename(columns={"estimate": f"{ratio}_ratio"})

    @property
    def _df(self) -> float:
        return self.df_residual if self.observations.family.linear else math.inf

    def _quantile(self, prob: float) -> float:
        tail = (1 - prob) / 2
        return -(special.stdtrit(self._df, tail) if self._df < math.inf else special.ndtri(tail))

    def _margin(self, cases: Cases, interval: float) -> FloatArray:
        prob = 0.95 if interval is True else number("interval", interval, 0, 1)
        se = np.empty(len(cases))
        for rows in blocks(len(cases), len(self.theta)):
            se[rows] = np.linalg.norm(cases.x[rows] @ self.root, axis=1)
        return se * self._quantile(prob)


def maximise_likelihood(observations: Observations) -> MaximumLikelihood:
    """The estimate, or an error that says why there is none."""
    observations.refuse_groups("mle")
    _check_size(observations)
    family, data = observations.family, observations.reduced
    back = _from_orthonormal(observations)
    if family.linear and data.fits_exactly:
        raise DataError(
            f"{_NO_ESTIMATE}: the predictors give {observations.design.response.name!r} exactly, "
            "so the likelihood rises for ever as sigma shrinks. Is a copy of it among them?"
        )
    found = find_maximum(observations, back)
    if not (found and found.rules_out_separation):
        _check_separation(observations)
    if not found:
        raise DataError(
            "The likelihood is too flat for its maximum to be found: the data is close to "
            "separation or to an exact fit, or the offset is extreme. Use stan_glm."
        )
    root, auxiliary, at_maximum = found.root, found.auxiliary, found.auxiliary
    if family.linear:
        auxiliary = {"sigma": math.sqrt(data.removed_rss / data.removed_rows)}
        at_maximum = {"sigma": math.sqrt(data.removed_rss / observations.count)}
        root = root * auxiliary["sigma"]
    draw = {name: np.array([value]) for name, value in at_maximum.items()}
    log_lik = float(family.total_log_lik(data, draw | {"theta": found.theta[None]})[0])
    return MaximumLikelihood(
        observations, found.theta, auxiliary, _problems(found), root, log_lik, found.errors
    )


def _problems(found: Maximum) -> tuple[str, ...]:
    problems = [
        f"The likelihood keeps rising as {name} goes to the end of its range, so {value:.4g} is "
        "only where the search stopped. The coefficients are those of the limit."
        for name, value in found.auxiliary.items()
        if name not in found.errors
    ]
    if found.has_rival:
        problems.append(
            "The likelihood has another peak of like height, which the standard errors ignore. "
            "Look for outliers among rows with extreme predictors, and in levels with few rows."
        )
    return tuple(problems)


def _informative_rows(observations: Observations) -> float:
    """Each counts by its weight, as it does in the likelihood and so in the standard errors."""
    rows = float(observations.weights @ (observations.trials > 0))
    return rows if observations.pseudo else int(rows)


def _check_size(observations: Observations) -> None:
    labels, family = observations.labels, observations.family
    if not labels:
        raise DataError("The model has no coefficients: it needs an intercept or a predictor.")
    check_weights(observations)
    parameters = len(labels) + len(family.auxiliaries)
    if (rows := _informative_rows(observations)) < parameters:
        raise DataError(
            f"{_NO_ESTIMATE}: {rows:g} rows cannot determine {parameters} "
            "parameters. Drop terms, or use a Bayesian fit, select or eb_lasso."
        )


def _from_orthonormal(observations: Observations) -> FloatArray:
    """The map to `theta` from coefficients of columns that are orthonormal over the trials."""
    data, labels = observations.reduced, observations.labels
    kept, factor = independent_columns(data.x * np.sqrt(data.weights / data.weights.sum())[:, None])
    if aliased := [labels[j] for j in np.setdiff1d(range(len(labels)), kept)]:
        raise DataError(
            f"{_NO_ESTIMATE}: {listing(aliased)} is constant or determined by other columns. "
            "Drop it, or use a Bayesian fit, whose prior tells them apart."
        )
    return solve_triangular(factor, np.eye(len(kept)))[np.argsort(kept)]


def _check_separation(observations: Observations) -> None:
    if separating := observations.separating:
        slopes = [label for label in separating if label in observations.design.columns]
        raise DataError(
            f"{_NO_ESTIMATE}, because of separation: {listing(slopes or separating)} can predict "
            "some rows perfectly, so the likelihood rises for ever. Use a Bayesian fit, whose "
            "prior keeps the coefficients finite."
        )

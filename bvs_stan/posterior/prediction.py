"""Quantities with a value for every row and draw, worked out a block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import flag, one_of
from bvs_stan.arrays import BLOCK_VALUES, CentredRows, FloatArray, IntArray, distinct_rows
from bvs_stan.errors import DataError, LimitError
from bvs_stan.formula import GroupRows, NewRows
from bvs_stan.model.blocks import Blocks, linear_predictors, some_draws
from bvs_stan.model.families import Family, per_trial
from bvs_stan.model.observations import Observations
from bvs_stan.posterior.posterior import Fitted

UNSEEN = ("error", "nan")
# 4 GB of doubles.
MOST_VALUES = 500_000_000
_PPD_VALUES = 20_000_000


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows to predict. An incomplete one has NaN in `x`; `y` is None unless it was asked for.

    `weights` are the rows' own, if they have any. Whole ones count a row's copies, and others are
    also the `power` by which the log likelihood of its one copy is multiplied.
    """

    x: CentredRows
    offset: FloatArray
    trials: FloatArray | None
    y: FloatArray | None
    index: pd.Index
    power: FloatArray | None = None
    groups: tuple[GroupRows, ...] = ()
    weights: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.index)

    @property
    def distinct(self) -> tuple[IntArray, IntArray]:
        """Rows with the same linear predictor: each set's first row, and each row's set."""
        grouped = (part for one in self.groups for part in (one.level, one.x))
        return distinct_rows(self.x.raw, *grouped, self.offset)

    def take(self, rows: IntArray) -> "Cases":
        parts = self.trials, self.y, self.power, self.weights
        trials, y, power, weights = (None if part is None else part[rows] for part in parts)
        x = replace(self.x, raw=self.x.raw[rows])
        groups = tuple(one.take(rows) for one in self.groups)
        return Cases(x, self.offset[rows], trials, y, self.index[rows], power, groups, weights)


def cases_for(
    fit: Fitted,
    new: NewRows | None = None,
    unseen: str = "error",
    groups: bool = True,
    with_response: bool = False,
) -> Cases:
    """The rows that a user asks about, of which only the columns that the draws use matter."""
    observations = fit.model.observations
    if not flag("groups", groups):
        observations = observations.without_groups()
    slopes = fit.posterior.theta[..., int(fit.model.design.intercept) :]
    in_use = None if new is None else np.count_nonzero(slopes, axis=(0, 1)) / fit.posterior.size
    return cases_of(observations, new, unseen, with_response, in_use)


def cases_of(
    observations: Observations,
    new: NewRows | None = None,
    unseen: str = "error",
    with_response: bool = False,
    in_use: FloatArray | None = None,
) -> Cases:
    """The rows of `new`, coded as the observations were, or else the observations' own."""
    design = observations.design
    one_of("unseen", unseen, UNSEEN)
    if with_response:
        observations.check_response("The log likelihood")
    if new is None:
        own = observations.offset, observations.trials, observations.y, design.response.index
        power = observations.weights if observations.pseudo else None
        return Cases(observations.x, *own, power, observations.groups, design.weights)
    rows = design.encode(new, unseen=unseen, with_response=with_response, in_use=in_use)
    size = len(rows.index)
    offset = np.where(rows.complete, 0.0 if rows.offset is None else rows.offset, np.nan)
    trials = np.ones(size) if design.trials is None else rows.trials
    y = observations.family.encode(rows.response, rows.trials) if with_response else None
    x = replace(observations.x, raw=rows.x)
    return Cases(x, offset, trials, y, rows.index, groups=rows.groups, weights=rows.weights)


def block_values(theta: FloatArray) -> int:
    """A block's size. Many coefficients are only worth reading for many rows at once."""
    return max(BLOCK_VALUES, min(theta.shape[1], 256) * len(theta))


def etas(cases: Cases, parameters: Blocks) -> Iterator[tuple[slice, FloatArray]]:
    """Each block's rows, and their linear predictor as rows by draws."""
    return linear_predictors(cases, parameters, block_values(parameters["theta"]))


def all_etas(cases: Cases, parameters: Blocks) -> FloatArray:
    """The blocks of `etas` as one array, for rows or draws that are few."""
    whole = np.empty((len(cases), len(parameters["theta"])))
    for rows, eta in etas(cases, parameters):
        whole[rows] = eta
    return whole


def log_likelihoods(fit: Fitted, cases: Cases) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
    """Each block's rows, linear predictor and log likelihood, as rows by draws."""
    parameters = fit.posterior.pooled
    for rows, eta in etas(cases, parameters):
        yield rows, eta, log_likelihood(fit.model.family, cases, rows, eta, parameters)


def log_likelihood(
    family: Family, cases: Cases, rows: slice | IntArray, eta: FloatArray, aux: Blocks
) -> FloatArray:
    """That of these rows, shaped as their `eta`."""
    assert cases.y is not None and cases.trials is not None
    y, trials = cases.y[rows, None], cases.trials[rows, None]
    log_lik = family.log_kernel(per_trial(y, trials), trials, eta, aux)
    log_lik += family.log_constant(y, trials)
    if cases.power is not None:
        log_lik *= cases.power[rows, None]
    return log_lik


def linear_draws(fit: Fitted, cases: Cases) -> pd.DataFrame:
    """The linear predictor, offset included, as draws by rows."""
    return _by_draw(fit, cases, lambda _, eta: eta)


def expected_draws(fit: Fitted, cases: Cases) -> pd.DataFrame:
    """The expected response, as draws by rows."""
    return _by_draw(fit, cases, lambda _, eta: fit.model.family.mean(eta))


def predictive_draws(fit: Fitted, cases: Cases, rng: np.random.Generator) -> pd.DataFrame:
    """Simulated responses, as draws by rows."""
    trials = trials_to_simulate(fit, cases)
    return _by_draw(fit, cases, lambda rows, eta: simulated(fit, trials[rows], eta, rng))


def trials_to_simulate(fit: Fitted, cases: Cases) -> FloatArray:
    if cases.trials is None:
        raise DataError(f"Simulating counts needs the column {fit.model.design.trials_name!r}.")
    return cases.trials


def simulated(
    fit: Fitted, trials: FloatArray, eta: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """A response for each row and draw of `eta`; NaN for an incomplete row."""
    known, drawn = ~np.isnan(eta[:, 0] + trials), np.full(eta.shape, np.nan)
    drawn[known] = fit.model.family.simulate(
        rng, trials[known, None], eta[known], fit.posterior.pooled
    )
    return drawn


def log_lik_draws(fit: Fitted, cases: Cases) -> pd.DataFrame:
    """The pointwise log likelihood times each row's weight, as draws by rows."""
    parts = log_likelihoods(fit, replace(cases, power=cases.weights))
    return _gather(fit, cases, ((rows, value) for rows, _, value in parts))


def mean_ppd(fit: Fitted) -> FloatArray:
    """Draws of the mean of a simulated response; of fewer draws when there are many rows."""
    observations, parameters = fit.model.observations, fit.posterior.pooled
    family, rng, copies = observations.family, fit.settings.rng("mean_ppd"), observations.copies
    shares = observations.weights / observations.weights.sum()
    if family.linear and not observations.groups:
        # A mean of normal responses is itself normal.
        x = replace(observations.x, raw=(shares @ observations.design.x)[None])
        eta = parameters["theta"] @ x[:][0] + shares @ observations.offset
        sigma = parameters["sigma"] * np.sqrt(shares**2 @ (1 / copies))
        return family.simulate(rng, np.ones(1), eta, {"sigma": sigma})
    step = max(1, fit.posterior.size // max(100, _PPD_VALUES // observations.n))
    parameters = some_draws(parameters, slice(None, None, step))
    total = np.zeros(len(parameters["theta"]))
    for rows, eta in etas(cases_of(observations), parameters):
        trials = observations.trials[rows, None]
        drawn = family.simulate(rng, trials, eta, parameters)
        if (copies[rows] > 1).any():
            # One draw stands for the mean of a row's copies, which varies less.
            expected = trials * family.mean(eta)
            drawn = expected + (drawn - expected) / np.sqrt(copies[rows, None])
        total += shares[rows] @ drawn
    return total


def _by_draw(
    fit: Fitted, cases: Cases, of_block: Callable[[slice, FloatArray], FloatArray]
) -> pd.DataFrame:
    parts = etas(cases, fit.posterior.pooled)
    return _gather(fit, cases, ((rows, of_block(rows, eta)) for rows, eta in parts))


def _gather(fit: Fitted, cases: Cases, parts: Iterator[tuple[slice, FloatArray]]) -> pd.DataFrame:
    if len(cases) * fit.posterior.size > MOST_VALUES:
        raise LimitError(
            f"{fit.posterior.size:,} draws of {len(cases):,} rows pass the limit of "
            f"{MOST_VALUES:,} values. Pass fewer rows, or thin the fit first."
        )
    values = np.empty((len(cases), fit.posterior.size))
    for rows, part in parts:
        values[rows] = part
    return pd.DataFrame(values.T, columns=cases.index, copy=False).rename_axis("draw")

"""The fitted model that users hold, whose methods only delegate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bvs_stan import inference, r_names, selection
from bvs_stan.api.frames import Summary, captioned, summary_of
from bvs_stan.api.updating import updated
from bvs_stan.arguments import flag, number, refuse_unknown, refusing_other_options, whole_number
from bvs_stan.checks import replicates
from bvs_stan.checks.conflict import prior_conflict
from bvs_stan.checks.counts import overdispersion
from bvs_stan.checks.performance import performance
from bvs_stan.checks.r_squared import bayes_r2, loo_r2
from bvs_stan.display import plots, tables
from bvs_stan.display.effects_text import effects_page
from bvs_stan.display.fit_text import brief_page, fit_page
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.errors import DataWarning, OptionError, PriorWarning, SamplingWarning, warn
from bvs_stan.formula import NewRows
from bvs_stan.model import Model, Settings, model_notes
from bvs_stan.model.settings import FEWEST_DRAWS
from bvs_stan.posterior import Fitted, Posterior, arviz_export, prediction
from bvs_stan.posterior.effects import average_effects
from bvs_stan.posterior.group_effects import group_effects
from bvs_stan.posterior.prediction import cases_for
from bvs_stan.posterior.row_summaries import mean_response, response_interval
from bvs_stan.posterior.steps import Per


class PredictiveCheck(replicates.StatisticCheck):
    """What `Fit.predictive_check` returns."""

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the simulated values and the observed one, and return the figure."""
        return plots.drawn_on(ax, lambda: plots.plot_statistic(self))


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted):
    """A regression and its posterior draws, from `stan_glm`, `select` or `load`.

    Tables are pandas objects, labelled `(Intercept)`, `x1`, `account[good]` and, last, `sigma`.
    Methods that take `new` use the fitted rows without it; `unseen="nan"` gives NaN for a row
    with a level that the fit has not seen, in place of an error. An unseen level of a grouping
    factor is a new group from the population, and `groups=False` sets all group effects to zero.
    """

    # All the columns and rows that the call was given. They are not saved.
    frame: pd.DataFrame | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        return brief_page(self).text()

    def _repr_html_(self) -> str:
        return brief_page(self).html()

    if not TYPE_CHECKING:  # which would take every misspelt name for an attribute

        def __getattr__(self, name: str) -> Any:
            if name in r_names.METHODS:
                raise AttributeError(f"A fit has no {name!r}. {r_names.METHODS[name]}")
            return object.__getattribute__(self, name)

    # The posterior

    def summary(self, probs: tuple[float, ...] = tables.SUMMARY_PROBS) -> Summary:
        """Each parameter's mean, SD, quantiles and diagnostics; printed with mean_PPD."""
        return summary_of(tables.summary(self, probs), partial(fit_page, self))

    def draws(self) -> pd.DataFrame:
        """Draws by parameters, the chains one after another."""
        return tables.draws(self.posterior)

    def coef(self) -> pd.Series:
        """The coefficients' medians."""
        return tables.coefficient_draws(self).median().rename("median")

    def se(self) -> pd.Series:
        """The coefficients' MAD SDs: 1.483 median absolute deviations, which is a normal's SD."""
        return tables.mad_sd(tables.coefficient_draws(self))

    def sigma(self) -> float:
        """The median of sigma, in a family that has one."""
        return tables.median_sigma(self)

    def thin(self, k: int) -> "Fit":
        """The fit with every `k`th draw of each chain."""
        posterior = self.posterior.thin(whole_number("k", k))
        if posterior.shape[1] < FEWEST_DRAWS:
            raise OptionError(f"Thinning by {k} leaves fewer than {FEWEST_DRAWS} draws a chain.")
        return replace(self, posterior=posterior)

    def posterior_interval(self, prob: float = 0.9, kind: str = "central") -> pd.DataFrame:
        """Each parameter's `lower` and `upper` bound; `kind` is "central" or "hpd"."""
        return captioned(tables.intervals(self, prob, kind), _level(prob, kind).capitalize(), True)

    def odds_ratios(
        self, prob: float = 0.9, kind: str = "central", *, per: Per = None
    ) -> pd.DataFrame:
        """Each slope's median odds ratio and interval; given inclusion, after a selection.

        A number's is for a rise of 1, or of `per`: "sd", a number, or a dict of those by name.
        """
        return self._ratios("odds", prob, kind, per)

    def rate_ratios(
        self, prob: float = 0.9, kind: str = "central", *, per: Per = None
    ) -> pd.DataFrame:
        """The same for a model of counts: how many times each slope multiplies the rate."""
        return self._ratios("rate", prob, kind, per)

    def _ratios(self, ratio: str, prob: float, kind: str, per: Per) -> pd.DataFrame:
        table = tables.ratios(self, ratio, prob, kind, per)
        given = ", given inclusion" * self.model.selects
        return captioned(table, f"Median {ratio} ratios{given}, with {_level(prob, kind)}", True)

    @refusing_other_options
    def effects(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        kind: str = "difference",
        new: NewRows | None = None,
        prob: float = 0.9,
        per: Per = None,
    ) -> Summary:
        """Each variable's average effect on the expected response: `mean`, `sd` and an interval.

        A number gets its average slope, and a factor or two-valued variable its difference from
        the reference. `kind="ratio"` divides the averages instead, for a number after a rise of 1.
        `per` sets the rise: "sd", a number, or a dict of those by variable. The average is over
        the fitted rows, or those of `new`, by their weights and trials.
        """
        found = average_effects(self, terms, kind=kind, new=new, per=per)
        return summary_of(found.table(prob), partial(effects_page, self, found, prob))

    def group_effects(self, prob: float = 0.9) -> pd.DataFrame:
        """Each group effect's `mean`, `sd`, `lower` and `upper`, by factor, level and term."""
        return captioned(
            group_effects(self, prob), f"Group effects, with {_level(prob, 'central')}"
        )

    @property
    def problems(self) -> list[str]:
        """Failed diagnostics, in words and with what to do; empty if there are none."""
        return list(self.posterior.problems)

    def to_arviz(self, log_likelihood: bool = True, posterior_predictive: bool = False) -> Any:
        """An ArviZ data tree. The two optional groups have a value for every draw and row."""
        return arviz_export.to_arviz(
            self,
            flag("log_likelihood", log_likelihood),
            flag("posterior_predictive", posterior_predictive),
        )

    # The model

    def update(self, formula: str | None = None, **options: Any) -> "Fit":
        """Fit again, with a change of formula, of `data`, or of any option of the first call.

        In `formula` a dot stands for the old side, as in ``". ~ . + x"``. A loaded fit holds only
        the rows and columns that it used, so for others give `data`.
        """
        return fit_model(*updated(self, self.frame, formula, options))

    def prior_summary(self) -> pd.DataFrame:
        """Each parameter's prior in raw units. The intercept's applies with centred predictors."""
        return tables.prior_summary(self.model)

    def model_matrix(self) -> pd.DataFrame:
        """The uncentred model matrix of the rows used, with the intercept's column."""
        return tables.model_matrix(self.model)

    @property
    def stan_file(self) -> Path:
        """The Stan program that samples this posterior, as one file in the cache."""
        return inference.stan_file(self.model)

    @property
    def stan_data(self) -> dict[str, Any]:
        """The data for `stan_file`, ready for cmdstanpy."""
        return inference.stan_data(self.model)

    # Prediction

    @refusing_other_options
    def predict(
        self,
        new: NewRows | None = None,
        *,
        interval: float | None = None,
        unseen: str = "error",
        predictive: bool = False,
        groups: bool = True,
    ) -> pd.Series | pd.DataFrame:
        """The posterior mean of the expected response, which for logit is a probability.

        With `interval`, such as 0.9, a frame of `mean`, `lower` and `upper`. The interval is for
        the expected response or, if `predictive`, for a new observation; counts are given as a
        share of their trials. A few huge draws that would make the mean are capped, with a
        warning.
        """
        predictive = flag("predictive", predictive)
        if interval is None and not predictive:
            return mean_response(self, cases_for(self, new, unseen, groups))
        prob = 0.9 if interval is None or interval is True else number("interval", interval, 0, 1)
        table = response_interval(self, cases_for(self, new, unseen, groups), prob, predictive)
        subject = "a new response" if predictive else "the expected response"
        return captioned(table, f"Means, with {_level(prob, 'central')} for {subject}")

    def fitted(self) -> pd.Series:
        """`predict` on the fitted rows."""
        return self.predict()

    def residuals(self) -> pd.Series:
        """The response, as a proportion if it is counts, minus `fitted`."""
        observations = self.model.observations
        observations.check_response("A residual")
        with np.errstate(invalid="ignore"):
            return (observations.y / observations.trials - self.fitted()).rename("residual")

    @refusing_other_options
    def posterior_linpred(
        self, new: NewRows | None = None, *, unseen: str = "error", groups: bool = True
    ) -> pd.DataFrame:
        """The linear predictor, offset included, as draws by rows."""
        return prediction.linear_draws(self, cases_for(self, new, unseen, groups))

    @refusing_other_options
    def posterior_epred(
        self, new: NewRows | None = None, *, unseen: str = "error", groups: bool = True
    ) -> pd.DataFrame:
        """The expected response, as draws by rows."""
        return prediction.expected_draws(self, cases_for(self, new, unseen, groups))

    @refusing_other_options
    def posterior_predict(
        self,
        new: NewRows | None = None,
        *,
        unseen: str = "error",
        groups: bool = True,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Simulated responses, as draws by rows. The fit's seed fixes them, unless one is given."""
        settings = self.settings if seed is None else replace(self.settings, seed=seed)
        return prediction.predictive_draws(
            self, cases_for(self, new, unseen, groups), settings.rng("predict")
        )

    @refusing_other_options
    def log_lik(
        self, new: NewRows | None = None, *, unseen: str = "error", groups: bool = True
    ) -> pd.DataFrame:
        """The pointwise log likelihood, times each row's weight if it has one, as draws by rows."""
        return prediction.log_lik_draws(
            self, cases_for(self, new, unseen, groups, with_response=True)
        )

    @refusing_other_options
    def performance(
        self,
        new: NewRows | None = None,
        threshold: float = 0.5,
        *,
        unseen: str = "error",
        groups: bool = True,
    ) -> Any:
        """The log score and calibration; with AUC, Brier score and thresholds, or RMSE and R².

        Without `new` each fitted row is left out in turn. `unseen="nan"` passes over new rows with
        a level that the fit has not seen.
        """
        return performance(self, new, threshold, unseen=unseen, groups=groups)

    def bayes_R2(self) -> pd.Series:
        """Draws of the share of the response's variance that the model explains."""
        return bayes_r2(self)

    def loo_R2(self) -> pd.Series:
        """Draws of the share that it explains in rows that it has not seen."""
        return loo_r2(self)

    def predictive_check(self, statistic: replicates.Statistic = "mean") -> PredictiveCheck:
        """A statistic of the response beside that of simulated ones, with `.p_value` and `.plot()`.

        `statistic` is "mean", "sd", "median", "min", "max", "zeros" (their share), or a function
        from an array of responses to a number.
        """
        return PredictiveCheck(**vars(replicates.check_statistic(self, statistic)))

    # Selection

    def inclusion(self, groups: Any = None) -> pd.DataFrame:
        """Each term's inclusion probability `pip`, with `mcse`, `r_hat`, `prior` and `log_bf`."""
        return selection.inclusion(self.model, self.posterior, groups)

    def top_models(self, n: int = 10) -> pd.DataFrame:
        """The `n` most probable sets of terms."""
        return selection.top_models(self.model, self.posterior, n)

    def median_model(self) -> Any:
        """The terms whose inclusion probability is above one half."""
        return selection.median_model(self.model, self.posterior)

    def refit(self, **settings: Any) -> "Fit":
        """The median model, fitted to the same rows and marked as post-selection."""
        refuse_unknown("refit has", settings, Settings.names())
        model = selection.submodel(self.model, self.posterior)
        changed = self.settings.changed(**{"algorithm": "auto", **settings})
        return fit_model(model, changed, frame=self.frame)

    # Output

    @refusing_other_options
    def plot(
        self,
        kind: str = "intervals",
        pars: Any = None,
        prob: float = PROB,
        *,
        by: str | None = None,
        per: Per = None,
        new: NewRows | None = None,
        unseen: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw a plot, on `ax` if that is given, and return its matplotlib figure.

        "effects" takes `by`, a second variable, and "ratios" takes `per`, as `odds_ratios` does.
        "calibration", "roc" and "residuals" take `new` and `unseen`, as `performance` does.
        """
        options = {"by": by, "per": per, "new": new, "unseen": unseen}
        return plots.drawn_on(ax, partial(plots.plot_fit, self, kind, pars, prob, **options))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit, its data included, to a netCDF file that `load` and ArviZ can open."""
        from bvs_stan.storage import save

        save(self, path)


def fit_model(
    model: Model,
    settings: Settings,
    options: dict[str, Any] | None = None,
    frame: pd.DataFrame | None = None,
    posterior: Posterior | None = None,
) -> Fit:
    """Infer, unless that is done, and warn of whatever the reader of the numbers must know.

    `options` and `frame` are those of the user's call, which the fit remembers.
    """
    given = options and {name: value for name, value in options.items() if value is not None}
    posterior = posterior or inference.infer(model, settings)
    fit = Fit(model, settings, posterior, options=given, frame=frame)
    for note in model_notes(model) + overdispersion(fit):
        warn(note, DataWarning)
    for problem in fit.problems:
        warn(problem, SamplingWarning)
    for conflict in prior_conflict(fit):
        warn(conflict, PriorWarning)
    return fit


def _level(prob: float, kind: str) -> str:
    return f"{'highest-density' if kind == 'hpd' else kind} {percent(prob)} intervals"

"""The scores of a fit's predictions, and how they print."""

import math
from dataclasses import dataclass

import pandas as pd

from bvs_stan.arrays import FloatArray
from bvs_stan.checks.roc import AUC_PROB
from bvs_stan.errors import with_warnings

LEAVE_ONE_OUT, NEW_DATA = "leave-one-out", "new data"


@dataclass(frozen=True, eq=False, repr=False)
class Predicted:
    """Rows beside their predictions.

    Attributes
    ----------
    method : {"leave-one-out", "new data"}
    predictions
        Each scored row's `observed` response, `trials`, and `predicted` response per trial; and its
        `weight`, if the rows have weights, by which it counts in every score.
    dropped
        The labels of the new rows that were incomplete, and so not scored.
    problems
        The reasons, if any, to distrust the scores.
    """

    method: str
    predictions: pd.DataFrame
    dropped: pd.Index
    problems: tuple[str, ...]

    @property
    def weights(self) -> FloatArray:
        """How much each row counts."""
        table = self.predictions
        return table.get("weight", pd.Series(1.0, table.index)).to_numpy()

    def weighted(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each row's response and trials, both times its weight, and its prediction."""
        y, trials, predicted = self.predictions[["observed", "trials", "predicted"]].to_numpy().T
        return self.weights * y, self.weights * trials, predicted


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Predicted):
    """What the scores of every family have.

    Attributes
    ----------
    log_score
        The mean log probability, or density, that was given to what happened. Higher is better.
    calibration_intercept
        What the link's scale would need added: 0 is ideal, and above it predictions are too low.
    calibration_slope
        What it would need multiplying by: 1 is ideal, and below it predictions are too extreme.
        NaN if the predictions hardly vary, or part the events from the rest.
    """

    log_score: float
    calibration_intercept: float
    calibration_slope: float

    _intercept_form = ".3g"

    def scores(self) -> dict[str, str]:
        """Each score as text, by name."""
        return {
            "log score": _text(self.log_score, ".4g"),
            "calibration intercept": _text(self.calibration_intercept, self._intercept_form),
            "calibration slope": _text(self.calibration_slope, ".3g"),
        }

    def _page(self, *lines: str) -> str:
        title = f"Performance on {len(self.predictions)} rows ({self.method})"
        weighted = ", weighted" * ("weight" in self.predictions)
        scores = [f"  {name:23}{text}" for name, text in self.scores().items()]
        ideal = "Calibrated predictions have an intercept of 0 and a slope of 1."
        return with_warnings([title + weighted, *scores, ideal, *lines], self.problems)


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Performance):
    """The scores of predicted probabilities. Each trial counts once.

    Attributes
    ----------
    auc, auc_interval
        The chance that an event outranks a non-event, and its 95% confidence interval; NaN if the
        rows lack either. Without new data, both rows of each pair are left out.
    brier
        The mean squared error of the probabilities.
    confusion
        Trials by observed and predicted class, the event last. A probability of `threshold` or
        more predicts the event.
    thresholds
        At `threshold`, and at half, once and twice the fitted rows' share of events: the share of
        trials `flagged`, and the `sensitivity`, `specificity` and `precision`.
    roc
        The curve's `false_positive_rate` and `true_positive_rate`.
    standing
        Numbers that order the rows as the curve does. Order or bin the rows by these: among nearly
        equal rows, leave-one-out predictions would part the events from the rest.
    """

    auc: float
    auc_interval: tuple[float, float]
    brier: float
    threshold: float
    confusion: pd.DataFrame
    thresholds: pd.DataFrame
    roc: pd.DataFrame
    standing: FloatArray

    _intercept_form = ".3f"

    def scores(self) -> dict[str, str]:
        lower, upper = self.auc_interval
        interval = f" ({AUC_PROB:.0%}: {lower:.3f} to {upper:.3f})" * (not math.isnan(lower))
        own = {"AUC": _text(self.auc, ".3f") + interval, "Brier": f"{self.brier:.4f}"}
        return own | super().scores()

    def thresholds_text(self) -> pd.DataFrame:
        """`thresholds`, as percentages."""
        return self.thresholds.map(_text, form=".1%").rename("{:g}".format)

    def __repr__(self) -> str:
        return self._page(
            "",
            self.thresholds_text().reset_index().to_string(index=False),
            f"\nPredicting the event at a probability of {self.threshold:g} or more:",
            self.confusion.to_string(),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Performance):
    """The root mean squared error, and `r2`, which is negative if the rows' mean does better."""

    rmse: float
    r2: float

    def scores(self) -> dict[str, str]:
        r2 = _text(self.r2, ".3f" if self.r2 > -1e3 else ".3g")
        return {"RMSE": f"{self.rmse:.4g}", "R²": r2} | super().scores()

    def __repr__(self) -> str:
        return self._page()


def _text(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, f"z{form}")

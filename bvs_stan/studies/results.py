"""What a study found, each figure with its Monte Carlo error."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bvs_stan.display.page import Page, Printed
from bvs_stan.display.rounding import number_text, percent
from bvs_stan.studies.plan import CRITERIA, Plan, Rivals
from bvs_stan.studies.replication import FIT, MEASURES, Outcome

_KEYS = ["method", "parameter"]
_RATES = ("coverage", "covers_zero", "selected", "wald_not_rejected")


@dataclass(frozen=True, eq=False, repr=False)
class Study(Printed):
    """The result of `study`. Print it, or see `summary`, `criteria`, `selections` and `plot`.

    Attributes
    ----------
    replications
        A row for each `replication`, `method` and `parameter`, with `truth`, `estimate`, `lower`,
        `upper`, `p_value` and `selected` (0 or 1). The rows of a failed fit are NaN.
    choices
        The `model` that each `criterion` preferred, by replication and method.
    failures, warnings
        The `message` of each `step` that failed or warned, by replication and method.
    """

    replications: pd.DataFrame
    choices: pd.DataFrame
    failures: pd.DataFrame
    warnings: pd.DataFrame
    beta: pd.Series
    models: Rivals
    count: int
    prob: float
    seed: int
    facts: dict[str, str]

    @classmethod
    def of(cls, plan: Plan, outcomes: list[Outcome]) -> Self:
        beta, count = plan.truth.beta, len(outcomes)
        keys = [range(count), list(plan.methods), beta.index]
        index = pd.MultiIndex.from_product(keys, names=["replication", *_KEYS])
        values = np.concatenate([outcome.values for outcome in outcomes]).reshape(len(index), -1)
        table = pd.DataFrame(values, index, list(MEASURES)).reset_index()
        table.insert(3, "truth", np.resize(beta.to_numpy(), len(table)))

        def listed(name: str, *columns: str) -> pd.DataFrame:
            rows = [[one.replication, *row] for one in outcomes for row in getattr(one, name)]
            return pd.DataFrame(rows, columns=["replication", "method", *columns])

        return cls(
            replications=table,
            choices=listed("choices", "criterion", "model"),
            failures=listed("failures", "step", "message"),
            warnings=listed("warnings", "step", "message"),
            beta=beta,
            models=plan.rivals,
            count=count,
            prob=plan.prob,
            seed=plan.seed,
            facts=_facts(plan, count),
        )

    def summary(self) -> pd.DataFrame:
        """By method and parameter, over the `n` replications whose fit has not `failed`.

        `truth`, `mean`, `bias`, `rmse`, the intervals' `width`, and four rates: `coverage` of the
        truth, `covers_zero`, `selected` and `wald_not_rejected`. `bias_mcse`, `coverage_mcse` and
        so on are the Monte Carlo standard errors.
        """
        rows = self.replications
        error, has_interval = rows["estimate"] - rows["truth"], rows["lower"].notna()

        def covers(value: pd.Series | float) -> pd.Series:
            return ((rows["lower"] <= value) & (value <= rows["upper"])).where(has_interval)

        each = {
            "bias": error,
            "rmse": error**2,
            "coverage": covers(rows["truth"]),
            "covers_zero": covers(0.0),
            "width": rows["upper"] - rows["lower"],
            "selected": rows["selected"],
            "wald_not_rejected": (rows["p_value"] >= 1 - self.prob).where(rows["p_value"].notna()),
        }
        groups = pd.DataFrame(each, dtype=float).groupby([rows[key] for key in _KEYS], sort=False)
        mean, mcse, n = groups.mean(), groups.sem(), groups.count()
        for rate in _RATES:
            mcse[rate] = _rate_error(mean[rate], n[rate])
        mean["rmse"] **= 0.5
        mcse["rmse"] /= (2 * mean["rmse"]).where(mean["rmse"] > 0, 1.0)
        table = rows.groupby(_KEYS, sort=False).agg(
            truth=("truth", "first"), mean=("estimate", "mean")
        )
        for name in each:
            table[name], table[f"{name}_mcse"] = mean[name], mcse[name]
        return table.assign(n=n["bias"], failed=self.count - n["bias"])

    def criteria(self) -> pd.DataFrame:
        """By method and criterion: the `rate` of preferring the true model, and its `mcse`."""
        failed = self.failures.rename(columns={"step": "criterion"})
        right = self.choices.assign(right=self.choices["model"] == self.models.true)
        rows = pd.concat([right, failed[failed["criterion"].isin(CRITERIA)]])
        table = self._rates(rows["right"].astype(float), [rows["method"], rows["criterion"]])
        order = pd.MultiIndex.from_product([self.methods, CRITERIA], names=table.index.names)
        return table.reindex(order[order.isin(table.index)])

    def selections(self) -> pd.DataFrame:
        """By method: the `rate` at which it selects exactly the true slopes, and its `mcse`."""
        rows = self.replications
        selected = rows["selected"].to_numpy().reshape(-1, len(self.beta))
        right = (selected == (self.beta.to_numpy() != 0))[:, 1:].all(axis=1)
        method = rows["method"].iloc[:: len(self.beta)]
        failed = np.isnan(selected[:, 0])
        return self._rates(pd.Series(np.where(failed, np.nan, right), method.index), [method])

    @property
    def methods(self) -> list[str]:
        return list(self.replications["method"].unique())

    def troubles(self) -> list[str]:
        """How often each method failed or warned, with the first message of each."""
        sentences = []
        for verb, name in (("failed", "failures"), ("warned", "warnings")):
            for method, rows in getattr(self, name).groupby("method", sort=False):
                step, message = rows.iloc[0][["step", "message"]]
                sentences.append(
                    f"{method or 'Simulating'} {verb} in {rows['replication'].nunique()} of "
                    f"{self.count} replications (see .{name}), first"
                    f"{'' if step == FIT else f' in {step}'} with: {message.rstrip('.')}."
                )
        return sentences

    def plot(self, pars: str | Iterable[str] | None = None, *, ax: Any = None) -> Any:
        """Box plots of each method's estimates, a panel a coefficient; returns the figure."""
        from bvs_stan.display.plots.canvas import drawn_on
        from bvs_stan.studies.box_plots import box_plots

        return drawn_on(ax, lambda: box_plots(self.replications, self.beta, pars))

    def _rates(self, right: pd.Series, keys: list[pd.Series]) -> pd.DataFrame:
        table = right.groupby(keys, sort=False).agg(rate="mean", n="count")
        table.insert(1, "mcse", _rate_error(table["rate"], table["n"]))
        return table.assign(failed=self.count - table["n"])

    def _page(self) -> Page:
        summary = self.summary()
        tables = [_method_table(name, summary.loc[name]) for name in self.methods]
        tables.append(_rate_table(self.selections(), "selects the true slopes"))
        if len(criteria := self.criteria()):
            criteria.index = criteria.index.map(", ".join)
            tables.append(_rate_table(criteria, "prefers the true model"))
        remarks = [
            "Rates are in percent, and brackets hold Monte Carlo standard errors. A rate of 0 or "
            f"100 can be off by up to {100 * (1 - 0.05 ** (1 / self.count)):.2g} points."
        ]
        if len(self.failures):
            remarks.append("Figures leave out the failed fits, which are seldom a random sample.")
        remarks += [f"Warning: {trouble}" for trouble in self.troubles()]
        return Page(self.facts, tables, remarks)


def _rate_error(rate: pd.Series, n: pd.Series) -> pd.Series:
    return np.sqrt(rate * (1 - rate) / n)


def _facts(plan: Plan, count: int) -> dict[str, str]:
    truth, formulas = plan.truth, plan.rivals.formulas
    design = f"{len(truth.eta)} rows, {'drawn anew each time' if truth.draw else 'fixed'}"
    return {
        "study": f"{count} replications, seed {plan.seed}",
        "family": truth.describe(),
        "design": design + ", centred" * truth.center,
        "intervals": f"{percent(plan.prob)}: Wald's, or the posterior's {plan.interval}",
        **{f"model {name}": formula for name, formula in formulas.items() if len(formulas) > 1},
    }


def _rate_text(rate: float, mcse: float) -> str:
    return "-" if np.isnan(rate) else f"{100 * rate:.1f} ({100 * mcse:.1f})"


def _method_table(method: str, rows: pd.DataFrame) -> pd.DataFrame:
    """A method's summary as text, without the figures that it lacks."""

    def cells(name: str) -> list[str]:
        pairs = zip(rows[name], rows[f"{name}_mcse"], strict=True)
        if name in _RATES:
            return [_rate_text(*pair) for pair in pairs]
        if name == "bias":
            return [f"{number_text(v, e)} ({number_text(e, e)})" for v, e in pairs]
        return [f"{value:#.3g}" for value, _ in pairs]

    shown = ("bias", "rmse", "width", "coverage", "covers_zero", "selected")
    columns = {name: cells(name) for name in shown if rows[name].notna().any()}
    return pd.DataFrame({"method": method, "truth": rows["truth"].map("{:g}".format), **columns})


def _rate_table(rates: pd.DataFrame, title: str) -> pd.DataFrame:
    cells = list(map(_rate_text, rates["rate"], rates["mcse"]))
    return pd.DataFrame({title: cells, "failed": rates["failed"].astype(str)}, rates.index)

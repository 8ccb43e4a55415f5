"""What is asked for beside a result: effects, ratios, and its scores on new rows."""

from argparse import Namespace
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bvs_stan.cli.files import read_data, refuse
from bvs_stan.cli.options import VIEWS, given
from bvs_stan.cli.priors import parse_value
from bvs_stan.cli.result_json import records
from bvs_stan.cli.rows import as_values
from bvs_stan.comparison.table import Compared
from bvs_stan.display.page import table_text
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.errors import BvsWarning, UnavailableError, warn
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.steps import steps_by_name
from bvs_stan.tables.frames import Table

_OF_ONE_FIT = ("summary", "effects", "odds_ratios", "rate_ratios", "per")
_SCORES = "log_score calibration_intercept calibration_slope auc auc_interval brier rmse r2"


@dataclass(frozen=True)
class Views:
    """The command's options, with the file of new rows and the rise that they name.

    They are read before there is a `result`.
    """

    args: Namespace
    new: Table | None = None
    per: dict[str, Any] = field(default_factory=dict)
    result: Any = None

    @classmethod
    def of(cls, args: Namespace, models: int) -> "Views":
        asked = given(args, VIEWS)
        refuse([name for name in asked if name in _OF_ONE_FIT and models > 1], "several models")
        if getattr(args, "mle", False):
            refuse(
                [name for name in asked if name in ("effects", "per", "new")], "maximum likelihood"
            )
        if args.unseen and not args.new:
            refuse(["unseen"], "a run without --new")
        per = {} if args.per is None else {"per": parse_value("per", args.per)}
        if per and not (args.effects or args.odds_ratios or args.rate_ratios):
            refuse(per, "a run without --effects or ratios")
        if per and not isinstance(per["per"], dict):
            steps_by_name(per["per"], ())
        return cls(args, args.new and read_data(args.new, args), per)

    @cached_property
    def holdout(self) -> dict[str, Any]:
        """The keywords that score it on the new rows, if there are any."""
        if self.new is None:
            return {}
        models = self.result.models.values() if isinstance(self.result, Compared) else [self.result]
        designs = [one.model.design for one in models if isinstance(one, Fitted)]
        new = as_values(self.new, *designs, with_response=True)
        return {"new": new, "unseen": self.args.unseen or "error"}

    def text(self) -> list[str]:
        """The parts that follow the result's own print."""
        parts = []
        for ratio in ["odds"] * bool(self.args.odds_ratios) + ["rate"] * bool(
            self.args.rate_ratios
        ):
            parts += self._ratios(ratio)
        return parts + [repr(one) for one in (self._effects, self._scores) if one is not None]

    def document(self) -> dict[str, Any]:
        """The keys that are added to the result's JSON, or that replace its own."""
        found: dict[str, Any] = {}
        if self._effects is not None:
            found["effects"] = records(self._effects, "effect")
        if self.per and (ratio := self.result.model.family.ratio):
            table = getattr(self.result, f"{ratio}_ratios")(PROB, **self.per)
            found[f"{ratio}_ratios"] = records(table, "parameter")
        if (scores := self._scores) is not None:
            own = {name: getattr(scores, name) for name in _SCORES.split() if hasattr(scores, name)}
            found["performance"] = {"rows": len(scores.predictions), **own}
            if hasattr(scores, "thresholds"):
                found["performance"]["thresholds"] = records(scores.thresholds)
        return found

    @cached_property
    def _effects(self) -> Any:
        kind = self.args.effects
        return kind and self.result.effects(kind=kind, prob=PROB, **self.per)

    @cached_property
    def _scores(self) -> Any:
        scored = self.holdout and isinstance(self.result, Fitted)
        return self.result.performance(**self.holdout) if scored else None

    def _ratios(self, ratio: str) -> list[str]:
        try:
            table = getattr(self.result, f"{ratio}_ratios")(PROB, **self.per)
        except UnavailableError as reason:
            warn(str(reason), BvsWarning)
            return []
        inclusion = ", given inclusion" * ("draws_included" in table)
        caption = f"{ratio.capitalize()} ratios with {percent(PROB)} intervals{inclusion}"
        return [f"{caption}:\n{table_text(table, len(table))}"]

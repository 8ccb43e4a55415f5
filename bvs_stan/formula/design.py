"""A model matrix, with the rows that it came from and the coding that made it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bvs_stan.arguments import one_of, rows_named
from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.errors import DataWarning, StorageError, warn
from bvs_stan.formula.coding import Coding, Term
from bvs_stan.formula.columns import as_cases, as_frame
from bvs_stan.formula.components import submodel_coding
from bvs_stan.formula.group_labels import as_fitted
from bvs_stan.formula.grouping import GroupRows
from bvs_stan.formula.missing import POLICIES, Dropped, blank_labels, blanks_as_missing
from bvs_stan.formula.notes import describe_columns
from bvs_stan.formula.recipe import VERSION, read_coding, typed, write_coding
from bvs_stan.formula.rows import Rows, code_rows, group_rows
from bvs_stan.formula.thin_support import Support
from bvs_stan.formula.tokens import left_of


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A formula, as typed, applied to data."""

    formula: str
    coding: Coding
    x: FloatArray  # without the intercept, uncentred, column-major and read-only
    response: pd.Series  # the evaluated left side, not coded, on the user's index
    trials: FloatArray | None
    offset: FloatArray | None
    missing: str | None  # the policy for missing values
    data: pd.DataFrame  # a copy of the used columns of the kept rows
    positions: IntArray  # where the kept rows were in the user's frame
    dropped: Dropped
    weights: FloatArray | None = None  # what each row's log likelihood is multiplied by
    subset: str | None = None  # the test that chose the rows

    def __post_init__(self) -> None:
        for array in (self.x, self.trials, self.offset, self.weights, self.positions):
            if array is not None:
                array.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        return f"Design({self.formula!r}, {len(self.x)} rows, {len(self.columns)} columns)"

    @property
    def columns(self) -> tuple[str, ...]:
        """The labels of the columns of `x`."""
        return self.coding.labels

    @property
    def terms(self) -> tuple[Term, ...]:
        """The terms, without the intercept."""
        return self.coding.terms

    @property
    def intercept(self) -> bool:
        """Whether the model has an intercept."""
        return self.coding.intercept

    @property
    def trials_name(self) -> str | None:
        """The column or expression that gives the trials."""
        return None if self.coding.trials is None else self.coding.trials.label

    @property
    def offset_name(self) -> str | None:
        """The columns or expressions that make up the offset."""
        return " + ".join(offset.label for offset in self.coding.offsets) or None

    @cached_property
    def frequency(self) -> FloatArray:
        """How many single observations each row stands for: its trials times its weight."""
        trials = np.ones(len(self.x)) if self.trials is None else self.trials
        return trials if self.weights is None else trials * self.weights

    @cached_property
    def groups(self) -> tuple[GroupRows, ...]:
        """Each grouping factor's part of the rows; none without group terms."""
        return group_rows(self.coding, self.data)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on constant columns, empty cells and filled values."""
        return describe_columns(self.coding, self.x, self.data)

    def take(self, rows: IntArray | BoolArray) -> "Design":
        """These rows, by position or mask, with the same coding and learnt state."""
        chosen = np.arange(len(self.x))[rows]
        return replace(
            self,
            x=np.take(self.x.T, chosen, axis=1).T,
            response=self.response.take(chosen),
            trials=None if self.trials is None else self.trials[chosen],
            offset=None if self.offset is None else self.offset[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            data=self.data.take(chosen),
            positions=self.positions[chosen],
        )

    def keep_columns(self, indices: Iterable[int]) -> "Design":
        """The submodel of these columns of `x`, in the order given, on the same rows."""
        chosen = list(map(int, indices))
        return self._recoded(
            self.coding.keep(chosen), self.x.T[chosen].T, self.coding.describe(chosen)
        )

    def keep_terms(self, terms: Collection[int]) -> "Design":
        """The submodel of these terms and of what terms share, however this one is coded."""
        coding = submodel_coding(self.coding, terms)
        x = coding.matrix([v.values(self.data) for v in coding.variables], self.data.index)
        return self._recoded(coding, x, coding.describe())

    def without_groups(self) -> "Design":
        """The submodel with no group terms."""
        coding = replace(self.coding, groups=())
        return self._recoded(coding, self.x, coding.describe())

    def _recoded(self, coding: Coding, x: FloatArray, right: str) -> "Design":
        formula = f"{left_of(self.formula)} ~ {right}"
        used = {*coding.inputs(response=True, trials=True), coding.weights}
        data = self.data[[name for name in self.data.columns if name in used]]
        return replace(self, formula=formula, coding=coding, x=x, data=data)

    def relabelled(self, index: pd.Index) -> "Design":
        """The same design, had the user's frame had this index."""
        kept = index if len(index) == len(self.x) else index.take(self.positions)
        return replace(self, response=self.response.set_axis(kept), data=self.data.set_axis(kept))

    def encode(
        self,
        new: object,
        *,
        unseen: str = "error",
        with_response: bool = False,
        in_use: FloatArray | None = None,
    ) -> Rows:
        """Code new rows as the fitted ones were, neither dropping nor reordering any.

        Parameters
        ----------
        new : DataFrame, dict or Series
            A dict of single values, or a row of a frame, is one case.
        unseen : {"error", "nan"}
            What a level that the fitted rows lacked gives.
        with_response : bool
            Whether to read the response too. A row without one is then incomplete.
        in_use : ndarray, optional
            The share of a fit's draws that use each column. An unseen level does not matter in a
            factor that none uses, and thin support is reported in those that many do.
        """
        allow = one_of("unseen", unseen, ("error", "nan")) == "nan"
        frame = self.read(new, with_response)
        idle = () if in_use is None else self.coding.variables_outside(in_use > 0)
        rows, reasons = code_rows(
            self.coding, frame, allow_unseen=allow, with_response=with_response, idle=idle
        )
        if reasons:
            lost = rows.index[~rows.complete]
            warn(
                f"{len(lost)} of {len(rows.index)} rows give NaN and have no prediction "
                f"({rows_named(lost)}) because of {' and '.join(reasons)}.",
                DataWarning,
            )
        # With their responses, rows are being scored, and the score shows what extrapolating cost.
        if not with_response:
            thin = () if in_use is None else self.support.doubts(frame, rows, in_use)
            for doubt in (*self.support.far_out(rows), *thin):
                warn(doubt, DataWarning)
        return rows

    def read(self, new: object, with_response: bool = False) -> pd.DataFrame:
        """New rows as a frame, with blank text and groups read as in the fitted rows."""
        frame = as_cases(new, self.coding.inputs(response=False, trials=False))
        read = frame.columns.intersection(self.coding.inputs(response=with_response, trials=True))
        frame = blanks_as_missing(frame, set(read) - self._fitted_with_blanks).copy(deep=False)
        for name, levels in self._group_labels.items():
            if name in read:
                frame[name] = as_fitted(frame[name], self.data[name], levels)
        return frame

    @cached_property
    def _group_labels(self) -> dict[str, set[str]]:
        """By column. A fold keeps the labels of groups whose rows it has lost."""
        return {
            one.columns[0]: {level[place] for level in group.levels}
            for group in self.coding.groups
            for place, one in enumerate(group.by)
        }

    @cached_property
    def support(self) -> Support:
        return Support(self.coding, self.x, self.data, self.frequency)

    @cached_property
    def _fitted_with_blanks(self) -> set[str]:
        """In a fit saved in format 1, blank text may be a level like any other."""
        factors = [v for v in self.coding.variables if not all(map(str.strip, v.levels or ()))]
        named = {name for factor in factors for name in factor.expression.columns}
        return named | {name for name, column in self.data.items() if blank_labels(column)}

    def recipe(self) -> dict[str, Any]:
        """Plain JSON from which `restore_design` rebuilds this design, given its data."""
        return {
            "version": VERSION,
            "formula": self.formula,
            "missing": self.missing,
            "subset": self.subset,
            "dropped": {"count": self.dropped.count, "by_column": dict(self.dropped.by_column)},
            **write_coding(self.coding),
        }


def restore_design(recipe: dict[str, Any], data: pd.DataFrame, positions: ArrayLike) -> Design:
    """Rebuild a design from its `recipe()`, `data` and `positions`, learning nothing anew.

    The dropped rows come back as counts: their responses are not saved.

    Raises
    ------
    StorageError
        If the recipe is damaged, is from a later release, or does not match the data.
    """
    try:
        if recipe["version"] != VERSION:
            raise ValueError(f"it has version {recipe['version']!r}, so upgrade bvs_stan")
        return _restore(recipe, as_frame(data).copy(), np.asarray(positions))
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise StorageError(f"The saved formula and coding cannot be read: {error}") from error


def _restore(recipe: dict[str, Any], data: pd.DataFrame, positions: np.ndarray) -> Design:
    coding = read_coding(recipe)
    rows, reasons = code_rows(coding, data, allow_unseen=False, with_response=True)
    lacking = (coding.trials and rows.trials is None) or (coding.weights and rows.weights is None)
    if reasons or rows.response is None or lacking:
        raise ValueError("its data is incomplete")
    if positions.shape != (len(data),) or positions.dtype.kind not in "iu":
        raise ValueError("its positions do not match its rows")
    missing, counts = recipe["missing"], typed(recipe["dropped"]["by_column"], dict)
    return Design(
        formula=typed(recipe["formula"], str),
        coding=coding,
        x=rows.x,
        response=rows.response,
        trials=rows.trials,
        offset=rows.offset,
        weights=rows.weights,
        subset=None if recipe.get("subset") is None else typed(recipe["subset"], str),
        missing=None if missing is None else one_of("missing", missing, POLICIES),
        data=data,
        positions=positions.astype(np.int64),
        dropped=Dropped(
            typed(recipe["dropped"]["count"], int),
            {name: typed(count, int) for name, count in counts.items()},
        ),
    )

"""The summary table, which prints with the facts of its fit."""

from typing import Self

import pandas as pd

from bvs_stan.display.text import fit_page
from bvs_stan.posterior import Fitted


class Summary(pd.DataFrame):
    """A data frame that prints with the model, mean_PPD and diagnostics. Its parts are plain."""

    _internal_names_set = pd.DataFrame._internal_names_set | {"_fit"}
    _fit: Fitted | None = None

    @classmethod
    def of(cls, fit: Fitted, table: pd.DataFrame) -> Self:
        summary = cls(table)
        summary._fit = fit
        return summary

    def __repr__(self) -> str:
        return super().__repr__() if self._fit is None else fit_page(self._fit, self).text()

    def _repr_html_(self) -> str:
        return super()._repr_html_() if self._fit is None else fit_page(self._fit, self).html()

"""Data frames whose print says what they hold. Any part of one is a plain frame."""

from collections.abc import Callable

import pandas as pd

from bvs_stan.display.page import Page, remark_html


class Summary(pd.DataFrame):
    """A frame that prints as a page: with the model, mean_PPD and diagnostics."""

    _internal_names_set = pd.DataFrame._internal_names_set | {"_page"}
    _page: Callable[[pd.DataFrame], Page] | None = None

    def __repr__(self) -> str:
        return self._page(self).text() if self._page else super().__repr__()

    def _repr_html_(self) -> str:
        return self._page(self).html() if self._page else super()._repr_html_()


class Captioned(pd.DataFrame):
    """A frame that prints under a line, such as one that gives its intervals' level."""

    _internal_names_set = pd.DataFrame._internal_names_set | {"_caption"}
    _caption = ""

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self._caption, super().__repr__()]))

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and remark_html(self._caption) + table


def summary_of(table: pd.DataFrame, page: Callable[[pd.DataFrame], Page]) -> Summary:
    summary = Summary(table)
    summary._page = page
    return summary


def captioned(table: pd.DataFrame, caption: str) -> Captioned:
    frame = Captioned(table)
    frame._caption = caption
    return frame

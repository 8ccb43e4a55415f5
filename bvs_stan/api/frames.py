"""Data frames whose print says what they hold. Any part of one is a plain frame."""

from collections.abc import Callable

import pandas as pd

from bvs_stan.display.page import Page, remark_html, table_html, table_text
from bvs_stan.errors import printable

_MOST_ROUNDED = 250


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

    _internal_names_set = pd.DataFrame._internal_names_set | {"_caption", "_rounds"}
    _caption, _rounds = "", False

    def __repr__(self) -> str:
        table = table_text(self, _MOST_ROUNDED) if self._rounds else super().__repr__()
        return printable("\n".join(filter(None, [self._caption, table])))

    def _repr_html_(self) -> str | None:
        table = table_html(self, _MOST_ROUNDED) if self._rounds else super()._repr_html_()
        return table and remark_html(self._caption) + table


def summary_of(table: pd.DataFrame, page: Callable[[pd.DataFrame], Page]) -> Summary:
    summary = Summary(table)
    summary._page = page
    return summary


def captioned(table: pd.DataFrame, caption: str, rounds: bool = False) -> Captioned:
    """With `rounds`, each row prints to the digits that its interval warrants."""
    frame = Captioned(table)
    frame._caption, frame._rounds = caption, rounds
    return frame

"""A result's facts, tables and remarks, laid out for a terminal or a notebook."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd

from bvs_stan.display.rounding import rounded

WIDTH = 100
MOST_ROWS = 60

# Notebooks would otherwise typeset what lies between two dollar signs.
_NOT_MATHS = "tex2jax_ignore mathjax_ignore"
_LEFT = 'style="text-align: left"'


@dataclass(frozen=True, eq=False)
class Page:
    """What a result prints. In HTML, users' names stay text."""

    facts: Mapping[str, str]
    tables: Sequence[pd.DataFrame] = ()
    remarks: Sequence[str] = ()

    def text(self) -> str:
        indent = max(map(len, self.facts), default=0) + 2
        facts = [_wrap(f"{name}:".ljust(indent) + one, indent) for name, one in self.facts.items()]
        remarks = [_wrap(remark, 2) for remark in self.remarks]
        parts = ["\n".join(facts), *map(table_text, self.tables), "\n".join(remarks)]
        return "\n\n".join(filter(None, parts))

    def html(self) -> str:
        parts = [facts_html(self.facts), *map(table_html, self.tables)]
        parts += map(remark_html, self.remarks)
        return "\n".join([f'<div class="{_NOT_MATHS}">', *filter(None, parts), "</div>"])


class Printed:
    """A result that shows its page wherever it is printed."""

    def _page(self) -> Page:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


def table_text(table: pd.DataFrame) -> str:
    """The rounded table, cut short if it is long."""
    shown = rounded(table.head(MOST_ROWS)).rename_axis(None).to_string()
    return "\n".join([shown, *_left_out(table, MOST_ROWS)])


def table_html(table: pd.DataFrame, most_rows: int = MOST_ROWS) -> str:
    """The rounded table, cut short if it is long."""
    shown = rounded(table.head(most_rows))
    head = "".join(f'<th scope="col">{escape(str(name))}</th>' for name in shown.columns)
    body = "\n".join(
        f'<tr><th scope="row" {_LEFT}>{escape(str(label))}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for label, *cells in shown.itertuples(name=None)
    )
    return (
        f'<table class="dataframe"><thead><tr><th></th>{head}</tr></thead>\n'
        f"<tbody>{body}</tbody></table>{''.join(map(remark_html, _left_out(table, most_rows)))}"
    )


def facts_html(facts: Mapping[str, str]) -> str:
    """Each fact beside its name."""
    rows = "".join(
        f'<tr><th scope="row" {_LEFT}>{escape(name)}</th><td {_LEFT}>{escape(fact)}</td></tr>'
        for name, fact in facts.items()
    )
    return f'<table class="facts">{rows}</table>' if rows else ""


def remark_html(remark: str) -> str:
    return f"<p>{escape(remark)}</p>"


def _left_out(table: pd.DataFrame, most_rows: int) -> list[str]:
    return [f"... and {len(table) - most_rows} more rows"] if len(table) > most_rows else []


def _wrap(text: str, indent: int) -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False)

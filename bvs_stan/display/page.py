"""A result's facts, tables and remarks, laid out for a terminal or a notebook."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from bvs_stan.display.rounding import rounded
from bvs_stan.errors import printable

WIDTH = 100
MOST_ROWS = 60
# With less room than this for its labels, a table runs past the width.
_NARROWEST_LABELS = 24

# Notebooks would otherwise typeset what lies between two dollar signs.
_NOT_MATHS = "tex2jax_ignore mathjax_ignore"
# A longer cell is text, which must break rather than push the table off the page.
_WIDEST_NUMBER, _WRAPS = 22, ' style="white-space: normal; overflow-wrap: anywhere"'
_LEFT = 'style="text-align: left"'


@dataclass(frozen=True, eq=False)
class Page:
    """What a result prints. In HTML, users' names stay text."""

    facts: Mapping[str, str]
    tables: Sequence[pd.DataFrame] = ()
    remarks: Sequence[str] = ()
    # A sentence under the last table, and facts that follow the tables.
    footnote: str = ""
    details: Mapping[str, str] = field(default_factory=dict)

    def text(self) -> str:
        tables = "\n\n".join(map(table_text, self.tables))
        remarks = "\n".join(_wrap(remark, 2) for remark in self.remarks)
        tables += f"\n{_wrap(self.footnote, 2)}" * bool(self.footnote)
        parts = [_facts_text(self.facts), tables, _facts_text(self.details), remarks]
        return "\n\n".join(filter(None, parts))

    def html(self) -> str:
        parts = [facts_html(self.facts), *map(table_html, self.tables)]
        parts += [remark_html(self.footnote) * bool(self.footnote), facts_html(self.details)]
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


def table_text(table: pd.DataFrame, most_rows: int = MOST_ROWS) -> str:
    """The rounded table, cut short if it is long. A label with no room has a line to itself."""
    shown = rounded(table.head(most_rows))
    labels = ["", *(_line(label) for label in shown.index)]
    columns = [[_line(name), *map(_line, cells)] for name, cells in shown.items()]
    columns = [[cell.rjust(max(map(len, one)) + 2) for cell in one] for one in columns]
    rows = ["".join(one[k] for one in columns) for k in range(len(labels))]
    room = WIDTH - len(rows[0])
    indent = max(len(one) for one in labels if len(one) <= room or room < _NARROWEST_LABELS)
    lines = []
    for label, row in zip(labels, rows, strict=True):
        lines += [_wrap(label, 2)] * (len(label) > indent)
        lines.append(((label if len(label) <= indent else "").ljust(indent) + row).rstrip())
    return "\n".join([*lines, *_left_out(table, most_rows)])


def table_html(table: pd.DataFrame, most_rows: int = MOST_ROWS) -> str:
    """The rounded table, cut short if it is long."""
    shown = rounded(table.head(most_rows))
    head = "".join(f'<th scope="col">{escape(str(name))}</th>' for name in shown.columns)
    body = "\n".join(
        f'<tr><th scope="row" {_LEFT}>{escape(str(label))}</th>'
        + "".join(
            f"<td{_WRAPS * (len(cell) > _WIDEST_NUMBER)}>{escape(cell)}</td>" for cell in cells
        )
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


def escape(text: str) -> str:
    """Text for HTML, with its control codes spelt out."""
    return html.escape(printable(text))


def _facts_text(facts: Mapping[str, str]) -> str:
    indent = max(map(len, facts), default=0) + 2
    return "\n".join(_wrap(f"{name}:".ljust(indent) + one, indent) for name, one in facts.items())


def _line(text: object) -> str:
    return printable(str(text), one_line=True)


def _wrap(text: str, indent: int) -> str:
    text = printable(text)
    return textwrap.fill(text, WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False)

"""A document's tables, each with the published figures beside ours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bvs_stan.display.page import Page, remark_html
from bvs_stan.studies.results import Study


@dataclass(frozen=True, eq=False)
class Section:
    """A table, and why its figures differ. `decimals` is for all columns, or for each."""

    title: str
    table: pd.DataFrame
    note: str
    decimals: int | tuple[int, ...]

    def cells(self) -> pd.DataFrame:
        """The table as text, with the index as its first columns."""
        places = np.broadcast_to(self.decimals, self.table.shape[1])
        figures = {
            name: ["-" if np.isnan(value) else f"{value:z.{digits}f}" for value in column]
            for (name, column), digits in zip(self.table.items(), places, strict=True)
        }
        keys = self.table.index.to_frame(index=False)
        first = keys.iloc[:, 0]
        keys.iloc[:, 0] = first.mask(first == first.shift(), "")
        return keys.assign(**figures)

    def page(self) -> Page:
        """The cells, with the index as one label of aligned parts, over the note."""
        cells, depth = self.cells(), self.table.index.nlevels
        keys = [key.str.ljust(key.str.len().max()) for _, key in cells.iloc[:, :depth].items()]
        labels = ["  ".join(row) for row in zip(*keys, strict=True)]
        return Page({}, [cells.iloc[:, depth:].set_axis(labels)], [self.note])

    def markdown(self) -> str:
        cells, depth = self.cells(), self.table.index.nlevels
        rule = ["---"] * depth + ["---:"] * self.table.shape[1]
        rows = [cells.columns, rule, *cells.itertuples(index=False)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return f"### {self.title}\n\n{table}\n\n{self.note}"


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """The result of `reproduce`. It prints as text, and `markdown` gives it for a page.

    Attributes
    ----------
    tables : dict of DataFrame
        By title, the published figures beside the recomputed ones, which are never rounded.
    notes : dict of str
        By the same titles, why the figures differ.
    study : Study or None
        The thesis's simulation study, whose `plot` draws the box plots.
    """

    title: str
    facts: dict[str, str]
    sections: tuple[Section, ...]
    study: Study | None = None

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {section.title: section.table for section in self.sections}

    @property
    def notes(self) -> dict[str, str]:
        return {section.title: section.note for section in self.sections}

    def __repr__(self) -> str:
        return "\n\n\n".join(f"{title}\n\n{page.text()}" for title, page in self._pages().items())

    def _repr_html_(self) -> str:
        return "\n".join(remark_html(title) + page.html() for title, page in self._pages().items())

    def markdown(self) -> str:
        """The tables and notes as a second-level section of a Markdown page."""
        facts = "\n".join(f"- **{name}**: {fact}" for name, fact in self.facts.items())
        parts = [f"## {self.title}", facts, *(section.markdown() for section in self.sections)]
        return "\n\n".join(parts) + "\n"

    def _pages(self) -> dict[str, Page]:
        return {self.title: Page(self.facts)} | {one.title: one.page() for one in self.sections}


def beside(published: pd.DataFrame, **ours: pd.DataFrame) -> pd.DataFrame:
    """Under each row of published figures, the same row of each of our tables."""
    sources = {"published": published, **ours}
    stacked = pd.concat(
        {source: table.loc[published.index] for source, table in sources.items()}
    ).swaplevel()
    index = pd.MultiIndex.from_product(
        [published.index, sources], names=[published.index.name, "source"]
    )
    return stacked.reindex(index).astype(float)

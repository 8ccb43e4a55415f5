"""The terms among which a selection chooses, and the coordinates in which they are alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bvs_stan.arguments import suggestion
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import FormulaError, OptionError, PriorError
from bvs_stan.formula import Design, Term
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.model.priors.selection.scales import root_mean_squares

ROWS_PER_TERM = 10
RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, repr=False)
class Beta:
    """What `beta` returns."""

    a: float
    b: float

    def __repr__(self) -> str:
        return f"beta({self.a:g}, {self.b:g})"


Inclusion = float | Mapping[str, float] | Beta


@dataclass(frozen=True, eq=False)
class Basis:
    """A sparse matrix that takes coordinates to raw slopes, as the places and values of entries.

    Term t has the coordinates `starts[t]:starts[t + 1]`: as many as its columns have rank.
    """

    slopes: IntArray
    coordinates: IntArray
    values: FloatArray
    starts: IntArray

    @classmethod
    def of(cls, blocks: list[tuple[list[int], FloatArray]]) -> Self:
        """From each term's slopes, and its matrix of those by its coordinates."""
        starts = np.cumsum([0] + [block.shape[1] for _, block in blocks])
        slopes, coordinates = [], []
        for (rows, block), start in zip(blocks, starts.tolist(), strict=False):
            slopes += [row for row in rows for _ in range(block.shape[1])]
            coordinates += [*range(start, start + block.shape[1])] * len(rows)
        values = np.concatenate([block.ravel() for _, block in blocks])
        return cls(np.array(slopes, np.int64), np.array(coordinates, np.int64), values, starts)

    def matrix(self, slopes: int) -> Any:
        """The matrix, with a row for each of the model's slopes."""
        from scipy.sparse import csr_array

        return csr_array((self.values, (self.slopes, self.coordinates)), (slopes, self.starts[-1]))


@dataclass(frozen=True, eq=False)
class Terms:
    """What has an indicator: each term's columns of the design, and the prior over models."""

    columns: tuple[tuple[int, ...], ...]
    prior: ModelPrior

    @property
    def owners(self) -> IntArray:
        """The term of each column of the design."""
        terms = np.repeat(np.arange(len(self.columns)), [len(own) for own in self.columns])
        return terms[np.argsort(np.concatenate(self.columns))]

    def scaled(self, sizes: FloatArray) -> Basis:
        """Each column over its size. One of size zero gets no coordinate, and stays at zero."""
        kept = [[column for column in columns if sizes[column]] for columns in self.columns]
        return Basis.of([(columns, np.diag(1 / sizes[columns])) for columns in kept])

    def whitened(self, observations: Observations) -> Basis:
        """Coordinates in which each term is orthogonal to its parents, and has variance 1 in all.

        A standard normal prior on them is free of units, origins and reference levels.
        """
        data, first = observations.reduced, int(observations.design.intercept)
        divisor = max(observations.count - 1, 1)
        sizes, weights = root_mean_squares(observations, divisor), np.sqrt(data.weights / divisor)
        blocks = []
        for columns, parents in zip(self.columns, self.prior.parents, strict=True):
            own = [column for column in columns if sizes[column]]
            above = [j for parent in parents for j in self.columns[parent] if sizes[j] and own]
            rows = own + above
            block = np.ones((len(rows), len(rows)))
            if len(rows) > 1:
                standard = data.x[:, np.add(rows, first)] * weights[:, None] / sizes[rows]
                block = _whiten(standard[:, : len(own)], standard[:, len(own) :])
            blocks.append((rows, block / sizes[rows, None]))
        return Basis.of(blocks)


@dataclass(frozen=True)
class Candidates:
    """The options that say which models there are, and how likely each is."""

    inclusion: Inclusion | None
    by: str
    always: tuple[str, ...]
    heredity: bool

    def resolve(self, observations: Observations) -> Terms:
        design = observations.design
        if not design.terms:
            raise FormulaError(f"{design.formula!r} has no terms to select among.")
        terms = design.terms if self.by == "term" else _by_column(design)
        parents = tuple(term.parents if self.heredity else () for term in terms)
        places = term_places(design, [term.name for term in terms])
        chance = np.full(
            len(terms), self.inclusion if isinstance(self.inclusion, float) else np.nan
        )
        if isinstance(self.inclusion, Mapping):
            for name in sorted(self.inclusion, key=lambda name: -len(places.get(name, ()))):
                chance[find_term("inclusion", name, places, PriorError)] = self.inclusion[name]
        for name in self.always:
            for term in find_term("always", name, places):
                chance[[term, *parents[term]]] = 1
        varies = root_mean_squares(observations, 1) > 0
        inert = np.array([not varies[list(term.columns)].any() for term in terms])
        free, common = max(int(((chance != 1) & ~inert).sum()), 1), self.inclusion
        if not isinstance(common, Beta):
            common = Beta(1.0, 1.0 if free * ROWS_PER_TERM <= observations.count else free)
        # The other terms' success must not lift a constant column, of which the data says nothing.
        chance[inert & np.isnan(chance)] = common.a / (common.a + common.b)
        prior = ModelPrior(tuple(t.name for t in terms), parents, chance, common.a, float(common.b))
        return Terms(tuple(term.columns for term in terms), prior)


def term_places(design: Design, names: list[str]) -> dict[str, list[int]]:
    """The indicators that a user's name stands for. A factor's stands for all of its columns."""
    places = {name: [place] for place, name in enumerate(names)}
    for term in design.terms:
        if term.name not in places:
            places[term.name] = list(term.columns)
    return places


def find_term(
    option: str, name: object, places: dict[str, list[int]], error: type[Exception] = OptionError
) -> list[int]:
    """The indicators of a name given in an option."""
    if not isinstance(name, str) or name not in places:
        raise error(f"{option} names {name!r}, which is not a term. {suggestion(name, places)}")
    return places[name]


def _by_column(design: Design) -> tuple[Term, ...]:
    """A term for each column, whose parents are all the columns of its term's parents."""
    parents = {
        column: tuple(j for parent in term.parents for j in design.terms[parent].columns)
        for term in design.terms
        for column in term.columns
    }
    return tuple(Term(label, (j,), parents[j]) for j, label in enumerate(design.columns))


def _whiten(own: FloatArray, above: FloatArray) -> FloatArray:
    """The mixtures of `own` and `above` that are orthogonal to `above`, and to each other."""
    overlap = np.linalg.lstsq(above, own, rcond=RANK_TOLERANCE)[0]
    _, lengths, axes = np.linalg.svd(own - above @ overlap, full_matrices=False)
    kept = lengths > RANK_TOLERANCE
    mixtures = axes[kept].T / (lengths[kept] * np.sqrt(kept.sum()))
    return np.vstack([mixtures, -overlap @ mixtures])

"""The prior over models: which terms are in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import betaln

from bvs_stan.arrays import BoolArray, FloatArray, IntArray

MOST_ANCESTRIES = 2**16


@dataclass(frozen=True, eq=False)
class ModelPrior:
    """A term may enter only when all its parents are in, and then does so with its `chance`.

    So heredity leaves the main effects' prior as it was given. A chance of 1 forces a term in,
    and NaN stands for one probability that such terms share, which is Beta(a, b). Parents
    include the parents' parents.
    """

    names: tuple[str, ...]
    parents: tuple[tuple[int, ...], ...]
    chance: FloatArray
    a: float
    b: float

    @cached_property
    def shared(self) -> BoolArray:
        """Which terms have the common probability."""
        return np.isnan(self.chance)

    @cached_property
    def forced(self) -> BoolArray:
        """Which terms are in every model."""
        return self.chance == 1

    @cached_property
    def log_chance(self) -> FloatArray:
        """By term, the log probability of being out and in; zeros if shared or forced."""
        own = ~(self.shared | self.forced)
        logs = np.zeros((len(own), 2))
        logs[own] = np.column_stack([np.log1p(-self.chance[own]), np.log(self.chance[own])])
        return logs

    @cached_property
    def children(self) -> list[int]:
        """The terms that have parents, each after its parents."""
        terms = [term for term, parents in enumerate(self.parents) if parents]
        return sorted(terms, key=lambda term: len(self.parents[term]))

    def describe(self) -> str:
        """The prior in a few words."""
        own = self.chance[~(self.shared | self.forced)]
        ends = dict.fromkeys(f"{end:.4g}" for end in (own.min(initial=1), own.max(initial=0)))
        parts = {
            f"beta({self.a:g}, {self.b:g})": self.shared.any(),
            " to ".join(ends): len(own),
            f"{self.forced.sum()} forced in": self.forced.any(),
            "with heredity": self.children,
        }
        return ", ".join(part for part, applies in parts.items() if applies)

    def eligible(self, models: BoolArray) -> BoolArray:
        """For each row of indicators, the terms whose parents are all in."""
        eligible = np.ones_like(models)
        for term in self.children:
            eligible[:, term] = models[:, self.parents[term]].all(axis=1)
        return eligible

    def log_probability(self, models: BoolArray) -> FloatArray:
        """The log prior of each row of indicators, which must be an allowed model."""
        out = self.eligible(models) & ~models
        ins, outs = models[:, self.shared].sum(axis=1), out[:, self.shared].sum(axis=1)
        own = out @ self.log_chance[:, 0] + models @ self.log_chance[:, 1]
        return own + betaln(self.a + ins, self.b + outs) - betaln(self.a, self.b)

    def inclusion(self) -> FloatArray:
        """Each term's prior probability of being in, heredity counted."""
        own, shared = self.log_chance[:, 1].copy(), self.shared.astype(np.int64)
        for term in self.children:
            parents = list(self.parents[term])
            own[term] += self.log_chance[parents, 1].sum()
            shared[term] += self.shared[parents].sum()
        return np.exp(own + betaln(self.a + shared, self.b) - betaln(self.a, self.b))

    def any_of(self, terms: IntArray) -> float:
        """The prior probability that some of these terms is in; NaN if too intricate to sum."""
        if self.forced[terms].any():
            return 1.0
        family = sorted({*terms.tolist(), *(up for term in terms for up in self.parents[term])})
        prior = self._of(family)
        without = prior.models(MOST_ANCESTRIES, barred=np.isin(family, terms))
        return np.nan if without is None else 1 - np.exp(prior.log_probability(without)).sum()

    def models(self, most: int, barred: BoolArray | None = None) -> BoolArray | None:
        """Every allowed model, without the barred terms; None if there are more than `most`."""
        free = ~self.forced if barred is None else ~(self.forced | barred)
        roots = [term for term in np.flatnonzero(free) if not self.parents[term]]
        if len(roots) >= most.bit_length():
            return None
        models = self.forced[None].copy()
        for term in roots + [term for term in self.children if free[term]]:
            more = models[models[:, self.parents[term]].all(axis=1)]
            more[:, term] = True
            models = np.concatenate([models, more])
            if len(models) > most:
                return None
        return models

    def draw(self, rng: np.random.Generator, size: int) -> BoolArray:
        """Independent draws of the indicators."""
        common = rng.beta(self.a, self.b, (size, 1))
        models = rng.random((size, len(self.names))) < np.where(self.shared, common, self.chance)
        return models & self.eligible(models)

    def _of(self, terms: list[int]) -> Self:
        """The marginal prior of these terms, among which are all their parents."""
        place = {term: index for index, term in enumerate(terms)}
        return replace(
            self,
            names=tuple(self.names[term] for term in terms),
            parents=tuple(tuple(place[up] for up in self.parents[term]) for term in terms),
            chance=self.chance[terms],
        )

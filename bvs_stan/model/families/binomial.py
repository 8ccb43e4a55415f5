"""The binomial family: a 0/1 response, or counts among trials."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import betainc, gammaln

from bvs_stan.arguments import listing, rows_named
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import DataError, OptionError
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families.base import Family
from bvs_stan.model.families.binary_links import BINARY_LINKS
from bvs_stan.model.families.reduced import Reduced

Level = str | float | int | bool

_YES = {"1", "true", "yes"}
_NO = {"0", "false", "no"}


@dataclass(frozen=True)
class Binomial(Family):
    """`event` is the response's value that counts as 1, `other` as 0. Counts have neither."""

    event: Level | None = None
    other: Level | None = None
    link: str = "logit"

    name = "binomial"
    links = tuple(BINARY_LINKS)
    discrete = True
    has_events = True

    @property
    def stan_code(self) -> int:  # type: ignore[override]
        return BINARY_LINKS[self.link].stan_code

    @classmethod
    def for_response(cls, response: pd.Series, counts: bool, event: object) -> Self:
        if counts:
            if event is not None:
                raise OptionError("With trials=, the response counts the events: leave out event=.")
            return cls()
        levels = _two_levels(response)
        chosen = _default_event(levels) if event is None else _named_event(levels, event, response)
        return cls(levels[chosen], levels[1 - chosen])

    def encode(self, response: pd.Series, trials: FloatArray | None) -> FloatArray:
        if self.event is None:
            return _counts(response, trials)
        codes, found = pd.factorize(response)
        unknown = [value for value in found.tolist() if value not in (self.event, self.other)]
        if unknown:
            raise DataError(
                f"The response {response.name!r} holds {listing(unknown)}, but the model was "
                f"fitted to {self.other!r} and {self.event!r}."
            )
        return np.array([value == self.event for value in found.tolist()] + [np.nan])[codes]

    def describe(self) -> str:
        coding = "counts among trials" if self.event is None else f"event: {self.event!r}"
        return f"{super().describe()}, {coding}"

    def check_variation(self, name: str, y: FloatArray, frequency: FloatArray) -> None:
        if not (frequency @ y and frequency @ (1 - y)):
            raise DataError(
                f"The response {name!r} has one class only: {frequency @ y:g} events in "
                f"{frequency.sum():g} trials."
            )

    @property
    def classes(self) -> tuple[object, object]:
        return super().classes if self.event is None else (self.other, self.event)

    def kernel(self, y: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        return BINARY_LINKS[self.link].kernel(y, eta)

    def summed_in_eta(
        self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        """As likelihood.stanfunctions has it, and in place."""
        if self.link != "logit":
            return super().summed_in_eta(y, weights, eta, aux)
        total = weights * (y - 0.5) @ eta
        total -= weights / 2 @ np.abs(eta, out=eta)
        np.exp(np.negative(eta, out=eta), out=eta)
        eta += 1
        # Each factor is at most 2, so a thousand of them cannot overflow and need only one log.
        if len(eta) <= 1000 and (weights == 1).all():
            return total - np.log(eta.prod(axis=0))
        return total - weights @ np.log(eta, out=eta)

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, aux: Blocks
    ) -> tuple[FloatArray, FloatArray]:
        return BINARY_LINKS[self.link].derivatives(y, eta)

    def variance(self, eta: FloatArray, aux: Blocks) -> FloatArray:
        chance = self.mean(eta)
        return chance * (1 - chance)

    def score(self, y: FloatArray, weights: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        if self.link != "logit":
            return super().score(y, weights, eta, aux)
        centred = np.tanh(eta / 2)
        centred *= weights / 2
        return np.subtract(weights * (y - 0.5), centred, out=centred)

    def cdf(self, y: FloatArray, trials: FloatArray, eta: FloatArray, aux: Blocks) -> FloatArray:
        """SciPy's `bdtr` is far off for millions of trials."""
        more = betainc(np.maximum(y + 1, 1), np.maximum(trials - y, 1), self.mean(eta))
        return np.select([y < 0, y >= trials], [0.0, 1.0], 1 - more)

    def simulate(
        self, rng: np.random.Generator, trials: FloatArray, eta: FloatArray, aux: Blocks
    ) -> FloatArray:
        if (trials == 1).all():
            return (rng.random(eta.shape) < self.mean(eta)).astype(float)
        return np.asarray(rng.binomial(trials.astype(int), self.mean(eta)), float)

    def open_side(self, y: FloatArray) -> FloatArray:
        return (y == 1).astype(float) - (y == 0)

    def integer_response(self, data: Reduced) -> IntArray:
        single = (data.weights == 1).all() and self.open_side(data.y).all()
        return data.y.astype(np.int64) if single else np.zeros(0, np.int64)

    reduce = staticmethod(Reduced.pooled)


def _two_levels(response: pd.Series) -> list[Level]:
    found = response.dropna().unique()
    if isinstance(response.dtype, pd.CategoricalDtype):
        found = found.sort_values()
        levels = found.tolist()
    else:
        levels = sorted(found.tolist(), key=lambda level: (isinstance(level, str), level))
    levels = [level.item() if isinstance(level, np.generic) else level for level in levels]
    fractional = any(isinstance(level, float) and not level.is_integer() for level in levels)
    if len(levels) == 1:
        raise DataError(f"The response {response.name!r} has one class only, {levels[0]!r}.")
    if len(levels) == 2 and fractional:
        raise DataError(
            f"The response {response.name!r} holds only {listing(levels)}, and fractions are not "
            "taken for classes. For measurements, use family='gaussian'; for classes, put the "
            "response inside C(); for proportions, give the counts and name their trials=."
        )
    if len(levels) != 2:
        cure = (
            "Mend any that are misspelt, or merge the classes into two."
            if any(isinstance(level, str) for level in levels)
            else "For counts, name the column of trials with trials=; for measurements, use "
            "family='gaussian'."
        )
        raise DataError(
            f"A binomial response needs two classes, but {response.name!r} holds "
            f"{listing(_rarest_first(response) if len(levels) > 6 else levels)}. {cure}"
        )
    return levels


def _rarest_first(response: pd.Series) -> list[Level]:
    counts = response.value_counts(ascending=True)
    return list(counts.index[counts > 0])


def _default_event(levels: list[Level]) -> int:
    first, last = map(_spelling, levels)
    return 0 if first in _YES and last in _NO else 1


def _named_event(levels: list[Level], event: object, response: pd.Series) -> int:
    if event in levels:
        return levels.index(event)
    # As a command line gives it: "1" for 1.0, "TRUE" for True.
    spellings = [_spelling(level) for level in levels]
    if spellings.count(_spelling(event)) == 1:
        return spellings.index(_spelling(event))
    raise OptionError(
        f"event={event!r} is not a value of {response.name!r}, which holds {listing(levels)}."
    )


def _spelling(level: object) -> str:
    return str(level).strip().lower().removesuffix(".0")


def _counts(response: pd.Series, trials: FloatArray | None) -> FloatArray:
    if trials is None:
        raise DataError(f"The counts in {response.name!r} need their column of trials.")
    y = pd.to_numeric(response, errors="coerce").to_numpy(float, na_value=np.nan)
    valid = (y % 1 == 0) & (trials % 1 == 0) & (y >= 0) & (y <= trials)
    wrong = np.flatnonzero(~valid & response.notna().to_numpy() & ~np.isnan(trials))
    if len(wrong):
        row = wrong[0]
        raise DataError(
            f"With trials=, {response.name!r} must be a whole count between 0 and a whole number "
            f"of trials, but {rows_named(response.index[[row]])} has {response.iloc[row]} of "
            f"{trials[row]:g}."
        )
    return y

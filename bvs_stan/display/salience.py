"""Which terms and variables matter most, so that a page about many can lead with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from bvs_stan.arguments import listing
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.display.rounding import PROB
from bvs_stan.display.tables import inclusion_by_parameter
from bvs_stan.formula.predictors import Predictor, predictors_of
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.selection import EVEN_ODDS

# A table of more rows than this is folded.
MOST_ROWS = 45
# In a folded table, no term has more rows than this; and one with less inclusion has none.
MOST_OF_A_TERM, LEAST_INCLUSION = 12, 0.1
_FEWEST_SHOWN = 3
_MOST_DRAWS, _MOST_ROWS_READ = 2000, 5000

Columns = Sequence[int]


@dataclass(frozen=True, eq=False)
class Salience:
    """Draws of the slopes, some rows of their columns, and their inclusion, if that is in doubt."""

    slopes: FloatArray
    x: FloatArray
    pip: FloatArray | None

    @classmethod
    def of(cls, fit: Fitted) -> "Salience":
        first, x = int(fit.model.design.intercept), fit.model.design.x
        slopes = fit.posterior.pooled["theta"][:: -(-fit.posterior.size // _MOST_DRAWS), first:]
        pip = inclusion_by_parameter(fit)[first : first + x.shape[1]]
        return cls(slopes, x[:: -(-len(x) // _MOST_ROWS_READ)], pip if fit.model.selects else None)

    def inclusion(self, columns: Columns) -> float:
        """The highest of these columns' probabilities of being in."""
        return 1.0 if self.pip is None else float(self.pip[list(columns)].max(initial=0))

    def matters(self, columns: Columns) -> bool:
        """Whether they are more likely in than out or, without selection, clearly not all zero."""
        if self.pip is not None:
            return self.inclusion(columns) > EVEN_ODDS
        return len(columns) > 0 and bool(self._distance(columns) > chdtri(len(columns), 1 - PROB))

    def size(self, columns: Columns) -> float:
        """The SD, over the rows, of what these columns add to the linear predictor."""
        return float((self.x[:, list(columns)] @ self.slopes[:, list(columns)].mean(axis=0)).std())

    def order(self, sets: Sequence[Columns]) -> list[int]:
        """The places of these sets: those that matter by size, and then the others by evidence."""

        def key(place: int) -> tuple[bool, float]:
            if self.matters(own := sets[place]):
                return True, self.size(own)
            evidence = self._distance(own) - len(own) if self.pip is None else self.inclusion(own)
            return False, evidence

        return sorted(range(len(sets)), key=key, reverse=True)

    def allot(self, sets: Sequence[Columns], rows: Sequence[int], most: int) -> dict[int, int]:
        """In `order`, the sets that share `most` rows, and how many of its own `rows` each keeps.

        Long factors are cut short before any set that matters is left out.
        """
        needed = np.array([n for own, n in zip(sets, rows, strict=True) if self.matters(own)])
        fitting = (
            cap for cap in range(MOST_OF_A_TERM, 2, -1) if needed.clip(max=cap).sum() <= most
        )
        cap, allotted = next(fitting, 2), dict[int, int]()
        for place in self.order(sets):
            kept = min(rows[place], cap, most - sum(allotted.values()))
            unlikely = self.inclusion(sets[place]) < LEAST_INCLUSION
            if kept < min(rows[place], 2) or (unlikely and len(allotted) >= _FEWEST_SHOWN):
                break
            allotted[place] = kept
        return allotted

    def _distance(self, columns: Columns) -> float:
        """The squared distance of these slopes from zero, taken together, in posterior SDs."""
        draws = self.slopes[:, list(columns)]
        draws = draws[:, np.ptp(draws, axis=0) > 0]
        draws = draws / draws.std(axis=0)
        mean = draws.mean(axis=0)
        # Too few draws cannot estimate the correlations.
        if len(mean) < 2 or 10 * len(mean) > len(draws):
            return float(mean @ mean)
        return float(mean @ np.linalg.pinv(np.cov(draws.T), hermitian=True) @ mean)


def leading_parameters(fit: Fitted, most: int = MOST_ROWS) -> tuple[IntArray, str]:
    """The places of the parameters to show, and a sentence on any that are folded away.

    Of many, the strongest terms come first, each with its rows together.
    """
    total, design = len(fit.posterior.labels), fit.model.design
    if total <= most:
        return np.arange(total), ""
    first, width, salience = int(design.intercept), len(design.columns), Salience.of(fit)
    sets, slopes = [term.columns for term in design.terms], []
    allotted = salience.allot(sets, [*map(len, sets)], max(most - total + width, most // 2))
    for place, kept in allotted.items():
        slopes += sorted(sorted(sets[place], key=lambda j: -salience.size([j]))[:kept])
    places = np.r_[:first, first + np.array(slopes, np.int64), first + width : total]
    cut = [design.terms[place].name for place, kept in allotted.items() if kept < len(sets[place])]
    absent = [own for place, own in enumerate(sets) if place not in allotted]
    highest = max(map(salience.inclusion, absent), default=0)
    bound = f" (inclusion at most {highest:.2g})" * fit.model.selects
    return places, folded_note(len(absent), f"term{'s' * (len(absent) > 1)}{bound}", cut)


def folded_note(absent: int, noun: str, cut: Sequence[str]) -> str:
    """What a folded table leaves out: so many whole, and part of those that are `cut`."""
    parts = [f"{absent:,} weaker {noun}"] * bool(absent)
    parts += [f"the lesser rows of {listing(cut, 4)}"] * bool(cut)
    return f"The strongest come first. Not shown: {', and '.join(parts)}." * bool(parts)


def leading_predictors(fit: Fitted, most: int) -> tuple[list[Predictor], int]:
    """At most `most` of the variables, strongest first, and how many there are."""
    every = list(predictors_of(fit.model.design).values())
    salience, sets = Salience.of(fit), [one.columns for one in every]
    few = len(every) <= most
    shown = salience.order(sets) if few else salience.allot(sets, [1] * len(sets), most)
    return [every[place] for place in shown], len(every)

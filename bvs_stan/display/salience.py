"""Which terms and variables matter most, so that a page about many can lead with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.display.tables import inclusion_by_parameter
from bvs_stan.formula.predictors import Predictor, predictors_of
from bvs_stan.posterior import Fitted

# A table of more rows than this is folded.
MOST_ROWS = 40
# In a folded table, the rows of one term; and the inclusion below which a term is not shown.
MOST_OF_A_TERM, LEAST_INCLUSION = 8, 0.1
_FEWEST_SHOWN = 3
_MOST_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Salience:
    """Draws of the slopes, and each one's inclusion probability, which is 1 without selection."""

    slopes: FloatArray
    pip: FloatArray

    @classmethod
    def of(cls, fit: Fitted) -> "Salience":
        first, step = int(fit.model.design.intercept), -(-fit.posterior.size // _MOST_DRAWS)
        slopes = fit.posterior.pooled["theta"][::step, first:]
        pip = inclusion_by_parameter(fit)[first : first + slopes.shape[1]]
        return cls(slopes, np.nan_to_num(pip, nan=1.0))

    def distance(self, columns: Sequence[int]) -> float:
        """The squared distance of these slopes from zero, taken together, in posterior SDs."""
        draws = self.slopes[:, list(columns)]
        if not (varies := np.ptp(draws, axis=0) > 0).any():
            return 0.0
        draws = draws[:, varies] / draws[:, varies].std(axis=0)
        mean = draws.mean(axis=0)
        if len(mean) == 1 or 10 * len(mean) > len(draws):
            # So few draws cannot estimate the correlations.
            return float(mean @ mean)
        return float(mean @ np.linalg.pinv(np.cov(draws.T), hermitian=True) @ mean)

    def is_clear(self, columns: Sequence[int], prob: float) -> bool:
        """Whether zero is outside the region, taken as normal, with `prob` of these slopes."""
        return len(columns) > 0 and self.distance(columns) > chdtri(len(columns), 1 - prob)

    def order(self, sets: Sequence[Sequence[int]]) -> list[int]:
        """The places of these sets of columns: by inclusion, and then by distance from zero."""
        keys = [
            (round(self.pip[list(one)].max(initial=0), 2), self.distance(one) - len(one))
            for one in sets
        ]
        return sorted(range(len(sets)), key=keys.__getitem__, reverse=True)

    def leading(self, sets: Sequence[Sequence[int]], sizes: Sequence[int], most: int) -> list[int]:
        """The first in `order` that fit in `most` rows, but for those that are hardly in."""
        shown: list[int] = []
        for place in self.order(sets):
            unlikely = self.pip[list(sets[place])].max(initial=0) < LEAST_INCLUSION
            most -= sizes[place]
            if shown and (most < 0 or (unlikely and len(shown) >= _FEWEST_SHOWN)):
                break
            shown.append(place)
        return shown


def leading_slopes(fit: Fitted, most: int, of_a_term: int) -> IntArray:
    """At most `most` columns: the terms that matter, strongest first, each one's together."""
    salience, terms = Salience.of(fit), [term.columns for term in fit.model.design.terms]
    sizes = [min(len(columns), of_a_term) for columns in terms]
    shown = []
    for place in salience.leading(terms, sizes, most):
        own = terms[place]
        shown += sorted(own[k] for k in salience.order([[j] for j in own])[: sizes[place]])
    return np.array(shown, np.int64)


def leading_parameters(fit: Fitted, most: int = MOST_ROWS) -> tuple[IntArray, str]:
    """The places of the parameters to show, and a sentence on any that are folded away."""
    total, design = len(fit.posterior.labels), fit.model.design
    if total <= most:
        return np.arange(total), ""
    first, width = int(design.intercept), len(design.columns)
    room = max(most - total + width, most // 2)
    slopes = leading_slopes(fit, room, min(MOST_OF_A_TERM, room // 3))
    places = np.r_[np.arange(first), first + slopes, np.arange(first + width, total)]
    hidden = np.setdiff1d(np.arange(width), slopes)
    if not len(hidden):
        return places, ""
    shown = set(slopes.tolist())
    absent = [term for term in design.terms if shown.isdisjoint(term.columns)]
    cut = len(hidden) - sum(len(term.columns) for term in absent)
    parts = [f"{len(absent):,} weaker term{'s' * (len(absent) > 1)}"] * bool(absent)
    if absent and fit.model.selects:
        highest = Salience.of(fit).pip[[j for term in absent for j in term.columns]].max()
        parts[0] += f" (inclusion at most {highest:.2g})"
    parts += [f"{cut:,} more row{'s' * (cut > 1)} of the terms shown"] * bool(cut)
    return places, f"The strongest terms come first. Not shown: {', and '.join(parts)}."


def leading_predictors(fit: Fitted, most: int) -> tuple[list[Predictor], int]:
    """At most `most` of the variables, strongest first, and how many there are."""
    every = list(predictors_of(fit.model.design).values())
    salience, sets = Salience.of(fit), [one.columns for one in every]
    shown = (
        salience.order(sets)
        if len(every) <= most
        else salience.leading(sets, [1] * len(sets), most)
    )
    return [every[place] for place in shown], len(every)

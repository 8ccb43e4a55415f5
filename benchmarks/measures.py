"""How the answers of every side are scored, by one piece of code.

`summarise` turns a side's timed answers into what is stored. `values` are its estimates, and
`margins` how far each may fairly be from the truth. `figure` is the number in the table.
"""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from processes import Failed

STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Time:
    """Seconds, for answers that should agree within `tolerance`."""

    tolerance: float = 0.0
    unit = "s"

    def summarise(self, seconds, answers, settings):
        return _summary(seconds, np.mean(answers, axis=0).ravel(), self.tolerance / 2)

    def figure(self, result, ours):
        return result["seconds"]

    def advantage(self, ours, peer):
        return peer / ours


class Memory(Time):
    """The peak of the process, data included."""

    unit = "MB"

    def figure(self, result, ours):
        return result["megabytes"]


class EssRate(Time):
    """The smallest bulk ESS a second, from draws shaped (chain, draw, parameter)."""

    unit = "ESS/s"

    def summarise(self, seconds, answers, settings):
        sizes = [_ess(draws, "bulk").min() for draws in answers]
        draws = np.concatenate(answers)
        margins = draws.std(axis=(0, 1)) * (STANDARD_ERRORS / np.sqrt(_ess(draws, "mean")) + 0.025)
        rate = np.median(np.divide(sizes, seconds))
        return _summary(seconds, draws.mean(axis=(0, 1)), margins, ess=np.median(sizes), rate=rate)

    def figure(self, result, ours):
        return result["rate"]

    def advantage(self, ours, peer):
        return ours / peer


@dataclass(frozen=True)
class GroupEssRate(EssRate):
    """The same, but only the first means must agree, since the priors of group SDs differ."""

    coefficients: int = 0

    def summarise(self, seconds, answers, settings):
        found = super().summarise(seconds, answers, settings)
        return found | {name: found[name][: self.coefficients] for name in ("values", "margins")}


class TimeToError(Time):
    """Seconds to reach our error, from inclusion probabilities shaped (chain, term)."""

    unit = "s to equal error"

    def summarise(self, seconds, answers, settings):
        chains = np.concatenate(answers)
        if len(np.unique(chains, axis=0)) < len(chains):
            raise Failed("Two seeds gave the same answer, so their spread is not the error.")
        variance = chains.var(axis=0, ddof=1)
        return _summary(
            seconds,
            chains.mean(axis=0),
            STANDARD_ERRORS * np.sqrt(variance / len(chains)) + 0.005,
            error=np.sqrt(variance.sum() / len(answers[0])),
            burn_in=settings.get("burn_in", 0),
        )

    def figure(self, result, ours):
        # A longer run would not need a longer burn-in.
        longer, burn_in = (result["error"] / ours["error"]) ** 2, result["burn_in"]
        return result["seconds"] * (burn_in + (1 - burn_in) * longer)


def agreement(ours, peer):
    """Whether every estimate is within the two sides' margins, and the largest gap."""
    gaps = np.abs(np.subtract(ours["values"], peer["values"]))
    return bool(np.all(gaps <= np.add(ours["margins"], peer["margins"]))), gaps.max()


def _ess(draws, method):
    """ArviZ's estimate, but for a parameter that never moved, to which it would give full marks."""
    sizes = array_stats.ess(draws, chain_axis=0, draw_axis=1, method=method)
    return np.where(np.ptp(draws, axis=(0, 1)) > 0, sizes, 1)


def _summary(seconds, values, margins, **more):
    found = {"seconds": np.median(seconds), **more, "values": values, "margins": margins}
    return {name: np.asarray(value).tolist() for name, value in found.items()}

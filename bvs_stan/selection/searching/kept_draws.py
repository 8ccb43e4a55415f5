"""A fixed number of a chain's draws, spread evenly over however many sweeps it comes to make."""

import numpy as np

from bvs_stan.arrays import IntArray


class KeptDraws:
    """Rows of parameters and of indicators, which a kernel fills as `slots` tells it."""

    def __init__(self, keep: int, parameters: int, terms: int) -> None:
        self.values, self.models = np.empty((keep, parameters)), np.empty((keep, terms), bool)
        self.forget()

    def forget(self) -> None:
        """Count the draws so far as warm-up."""
        keep = len(self.values)
        self.times, self.vacant = np.zeros(keep, dtype=np.int64), np.arange(keep)
        self.time, self.stride = 0, 1

    def order(self) -> IntArray:
        """The rows, in the order of time."""
        return np.argsort(self.times)

    def slots(self, sweeps: int) -> IntArray:
        """For each of the next sweeps, the row that keeps its draw, or -1.

        When the store is full, every other draw gives way to draws twice as far apart.
        """
        slots, first, end = np.full(sweeps, -1), self.time, self.time + sweeps
        while self.time < end:
            if not len(self.vacant):
                self.vacant, self.stride = self.order()[::2], 2 * self.stride
            due = np.arange(self.time + (-self.time - 1) % self.stride, end, self.stride)
            taken, self.vacant = self.vacant[: len(due)], self.vacant[len(due) :]
            slots[due[: len(taken)] - first], self.times[taken] = taken, due[: len(taken)]
            self.time = end if len(taken) == len(due) else due[len(taken) - 1] + 1
        return slots

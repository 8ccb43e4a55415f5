"""The posterior as draws, and the three values that make up a fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.model import Layout, Model, Settings
from bvs_stan.model.blocks import Blocks
from bvs_stan.posterior.diagnostics import convergence_problems, convergence_table, sampler_problems
from bvs_stan.posterior.selection import Selection


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws, each array with chain and draw as its first two axes.

    Attributes
    ----------
    blocks
        The parameters by name, as `model/blocks.py` describes. Those with one value a draw are
        reported after the coefficients, in this order.
    stats
        The sampler's record of each draw, under ArviZ's names.
    engine
        "cmdstan" or "embedded", or "" where Stan did not run.
    tuning
        The values that the sampler ran with, such as its warm-up.
    cautions
        Problems that the sampler found and the draws do not show, in sentences.
    """

    layout: Layout
    blocks: dict[str, np.ndarray]
    algorithm: str
    engine: str = ""
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    tuning: dict[str, float] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()
    selection: Selection | None = None

    @property
    def theta(self) -> FloatArray:
        """The block of coefficients."""
        return self.blocks["theta"]

    @property
    def extras(self) -> dict[str, np.ndarray]:
        """The other blocks."""
        return {name: draws for name, draws in self.blocks.items() if name != "theta"}

    @property
    def scalars(self) -> dict[str, FloatArray]:
        """The blocks with one value a draw."""
        return {name: draws for name, draws in self.blocks.items() if draws.ndim == 2}

    @property
    def shape(self) -> tuple[int, int]:
        """The chains, and the draws of each."""
        return self.theta.shape[0], self.theta.shape[1]

    @property
    def size(self) -> int:
        """The draws of all chains together."""
        return self.shape[0] * self.shape[1]

    @property
    def pooled(self) -> Blocks:
        """Every block, with the chains one after another."""
        return {name: one.reshape(self.size, *one.shape[2:]) for name, one in self.blocks.items()}

    @property
    def labels(self) -> list[str]:
        """The reported parameters' names: coefficients, the prior's own parameters, sigma."""
        return [*self.layout.labels, *map(self.layout.name, self.scalars)]

    def parameters(self) -> FloatArray:
        """The draws of the reported parameters, with the intercept uncentred."""
        coefficients, scalars = self.layout.uncentre(self.theta), self.scalars.values()
        return np.dstack([coefficients, *scalars]) if scalars else coefficients

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """Each reported parameter's `mcse`, `ess_bulk`, `ess_tail` and `r_hat`."""
        return convergence_table(self.parameters(), self.labels)

    @cached_property
    def problems(self) -> list[str]:
        """Why these draws should not be trusted, and what to do; empty if nothing is wrong."""
        found = [*self.cautions, *sampler_problems(self.stats, self.tuning)]
        # A search judges its own convergence: a coefficient that stays at zero has no R-hat.
        if self.selection:
            return found
        # A sampler that thinned may have run far longer than the default iter.
        thin = int(self.tuning.get("thin", 1))
        cure = "Raise iter" + f" above {2 * thin * self.shape[1]}" * (thin > 1)
        return found + convergence_problems(self.convergence, cure)

    def spaced(self, most: int) -> IntArray:
        """The positions of at most this many of the pooled draws, evenly spaced."""
        count = min(most, self.size)
        return np.arange(count) * self.size // count

    def thin(self, step: int) -> Self:
        """Every `step`th draw of each chain."""
        return replace(
            self,
            blocks={name: draws[:, ::step].copy() for name, draws in self.blocks.items()},
            stats={name: values[:, ::step].copy() for name, values in self.stats.items()},
            cautions=(*self.cautions, *self._dropped_problems(step)),
        )

    def _dropped_problems(self, step: int) -> list[str]:
        """The sampler's problems, where thinning would hide them."""
        thinned = {name: values[:, ::step] for name, values in self.stats.items()}
        hidden = not sampler_problems(thinned, self.tuning)
        return sampler_problems(self.stats, self.tuning) if hidden else []


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """A model, how it was sampled, and its posterior. `Fit` is this with methods for users.

    `options` are those of the user's call, as written, but for the settings; None if unknown.
    """

    model: Model
    settings: Settings
    posterior: Posterior
    options: dict[str, Any] | None = field(default=None, kw_only=True)

"""The horseshoe's scales in one chain, and offers to move those that the slopes share."""

import math
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model.priors.shrinkage import Horseshoe


class Scales(NamedTuple):
    """`noise` is sigma, or 1 in a logit. Each slope has a `local` scale."""

    tau: float
    slab: float
    noise: float
    local: FloatArray

    @property
    def sd(self) -> FloatArray:
        """Each slope's, under the prior."""
        return Horseshoe.slope_sd(self.tau * self.local, self.slab)

    def offer(
        self, rng: np.random.Generator, powers: dict[str, int], size: float
    ) -> tuple["Scales", float]:
        """These scales times powers of a random factor. Its steps vary, so none needs tuning.

        Also the log ratio of the local scales' priors, with the Jacobian.
        """
        gain = math.exp(size * rng.standard_normal() * 2 ** rng.uniform(-1.5, 1))
        moved = {name: gain**power * getattr(self, name) for name, power in powers.items()}
        offer = self._replace(**moved)
        if powers != {"tau": 1}:
            return offer, 0.0
        # The data hold tau times each large local scale, and so would hold tau too. So above a cut
        # that product stays, and below it a scale keeps its quantile among those below. The cut is
        # the same on the way back, and leaves from about ten scales above it to none.
        cut = len(self.local) * math.sqrt(self.tau * offer.tau) * 2 ** rng.uniform(-4, 2)
        large = self.tau * self.local > cut
        squeeze = math.atan(cut / offer.tau) / math.atan(cut / self.tau)
        local, old = np.tan(squeeze * np.arctan(self.local)), self.local[large]
        local[large] = new = old / gain
        log_ratio = np.log((old + 1 / old) / (new + 1 / new)).sum()
        return offer._replace(local=local), log_ratio + (len(local) - len(old)) * math.log(squeeze)

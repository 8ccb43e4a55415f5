"""Worlds with group terms, whose effects are drawn from the documented priors."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import stats
from worlds import World, numbers

SD, ETA = stats.halfnorm(0, 0.8), 2


def grouped(rows, terms):
    """Two numbers, six groups `g` of unequal sizes, and three `h` that cross them."""
    plain, place = numbers(rows, 2), np.arange(rows)
    frame = plain.frame.assign(g=(6 * (place / rows) ** 2).astype(int), h=place % 3)
    return replace(plain, formula=f"{plain.formula} + {terms}", frame=frame)


@dataclass(frozen=True)
class GroupWorld(World):
    """`slopes_vary` says, for each factor, whether the slope of x1 varies with its intercept."""

    slopes_vary: dict = field(default_factory=dict)

    def draw_effects(self, rng):
        frame, truth = self.layout.frame, {}
        for factor, sloped in self.slopes_vary.items():
            sd, rho = SD.rvs(2, rng), 2 * rng.beta(ETA, ETA) - 1
            root = sd[:, None] * [[1, 0], [rho, np.sqrt(1 - rho**2)]]
            # The prior applies with x1 centred, and the fit reports at its zero.
            root = [[1, -frame.x1.mean()], [0, 1]] @ root if sloped else root[:1]
            sd = np.linalg.norm(root, axis=1)
            truth[f"sd(1 | {factor})"] = sd[0]
            if sloped:
                truth[f"sd(x1 | {factor})"] = sd[1]
                truth[f"cor(1, x1 | {factor})"] = root[0] @ root[1] / sd.prod()
            for level in frame[factor].unique():
                names = (f"{term} | {factor}[{level}]" for term in ("(Intercept)", "x1"))
                truth |= dict(zip(names, root @ rng.normal(size=2), strict=False))
        return truth

    def from_effects(self, values):
        frame, total = self.layout.frame, 0.0
        for factor, sloped in self.slopes_vary.items():
            for term, column in [("(Intercept)", 1.0), ("x1", frame.x1.to_numpy())][: 1 + sloped]:
                names = [f"{term} | {factor}[{level}]" for level in frame[factor]]
                total = total + values[names].to_numpy() * column
        return total

    def draws(self, fit):
        effects = fit.to_arviz(log_likelihood=False).posterior["effects"]
        pooled = effects.to_numpy().reshape(-1, effects.shape[-1])
        return fit.draws().join(pd.DataFrame(pooled, columns=effects["effect"].to_numpy()))

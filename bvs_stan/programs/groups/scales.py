"""The parameters given which a model with group terms is near a normal, on their free scales.

They are the family's auxiliaries, the group SDs, the partial correlations, and any scales of a
shrinkage prior, in that order. The SDs and correlations are those with the variables centred.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.groups import ROOT, Covariances, spans
from bvs_stan.model.priors.shrinkage import Horseshoe, Lasso
from bvs_stan.programs.shrinkage import MOST_BEND, TURN

# Where a scale's density is read, in its current widths from its current location.
_OFFSETS = np.sinh(np.linspace(-3.2, 3.2, 33))
# How far `log_scales` moves the points at z = 2 and -2, for each unit of bend.
_BEND_AT_TWO = np.hypot(2, TURN) - TURN
_MOST_SWEEPS, _WIDEST = 15, 3.0
# A valley this far below the log density on both sides parts two modes.
_VALLEY = 3.0


@dataclass(frozen=True, eq=False)
class Scales:
    """Converts between the free values, one draw a row, and named blocks."""

    model: Model

    @cached_property
    def covariances(self) -> Covariances:
        return Covariances(self.model.design.coding.groups)

    @cached_property
    def own(self) -> dict[str, FloatArray]:
        """The scales of the slopes' prior, each with the value at which the pilot starts."""
        match prior := self.model.priors.slopes:
            case Lasso():
                return {"lambda": np.array(prior.shape / prior.rate)}
            case Horseshoe():
                # A wide start lets the data speak before the prior silences a slope.
                wide = np.array(prior.slab_scale)
                return {"tau": wide, "slab": wide, "local_scale": np.ones_like(prior.unit)}
        return {}

    @cached_property
    def start(self) -> FloatArray:
        observations = self.model.observations
        unit = observations.prior_scale[1]
        auxiliaries = [
            one.nominal * unit**one.scales_with_response for one in self.model.family.auxiliaries
        ]
        sds = unit / observations.group_moments[1]
        partial = np.ones(len(self.covariances.pairs))
        return np.log(np.hstack([auxiliaries, sds, partial, *self.own.values()]))

    @property
    def sds(self) -> slice:
        """Where the group SDs are."""
        return spans([len(self.model.priors.auxiliary), len(self.covariances.columns)])[1]

    def loosened(self, ratio: float) -> FloatArray:
        """`start`, with any shrinkage prior so many times wider."""
        powers = {"lambda": -2, "tau": 1, "slab": 1, "local_scale": 0}
        own = [powers[name] for name, start in self.own.items() for _ in range(start.size)]
        return self.start + np.log(ratio) * np.pad(own, (len(self.start) - len(own), 0))

    def blocks(self, free: FloatArray) -> Blocks:
        """The blocks, in which ROOT is lower triangular."""
        priors, covariances = self.model.priors.auxiliary, self.covariances
        sizes = [len(priors), len(covariances.columns), len(covariances.pairs)]
        sizes += [one.size for one in self.own.values()]
        auxiliaries, rest, partial, *own = (free[:, span] for span in spans(sizes))
        rest, root = np.exp(rest), np.zeros((len(free), sizes[1], sizes[1]))
        for (row, column), value in zip(covariances.pairs, partial.T, strict=True):
            root[:, row, column] = rest[:, row] * np.tanh(value)
            rest[:, row] /= np.cosh(value)
        root += rest[:, None] * np.eye(sizes[1])
        found = {ROOT: root}
        for (name, prior), value in zip(priors.items(), auxiliaries.T, strict=True):
            found[name] = prior.lower + np.exp(value)
        for (name, start), value in zip(self.own.items(), own, strict=True):
            found[name] = np.exp(value).reshape(len(free), *start.shape)
        return found

    def free(self, blocks: Blocks) -> FloatArray:
        """The reverse of `blocks`."""
        root, priors = blocks[ROOT], self.model.priors.auxiliary
        return np.column_stack(
            [
                *(np.log(blocks[name] - prior.lower) for name, prior in priors.items()),
                np.log(np.linalg.norm(root, axis=2)),
                *(
                    np.arcsinh(root[:, a, b] / np.linalg.norm(root[:, a, b + 1 :], axis=1))
                    for a, b in self.covariances.pairs
                ),
                *(np.log(blocks[name]) for name in self.own),
            ]
        )

    def ridge(self, blocks: Blocks) -> FloatArray:
        """The precision that these scales give each slope, in its prior's units. Rows are draws."""
        shape = len(blocks[ROOT]), len(self.model.design.columns)
        if "lambda" in self.own:
            noise = blocks.get("sigma", 1.0)
            return np.broadcast_to((blocks["lambda"] / noise**2)[:, None], shape)
        if "tau" in self.own:
            local = blocks["tau"][:, None] * blocks["local_scale"]
            return local**-2 + blocks["slab"][:, None] ** -2
        return np.zeros(shape)


def plain_settings(locations: FloatArray) -> FloatArray:
    """The settings of Stan's `log_scales` that only shift each scale."""
    return np.array([[location, 1, 0, TURN] for location in locations])


def fitted_settings(
    log_density: Callable[[FloatArray], FloatArray], settings: FloatArray, local: slice
) -> FloatArray:
    """The settings that make each scale near a standard normal, given the others.

    Each in turn is matched to three quantiles of its density along a grid, until none moves. The
    grid follows the current width, so a narrow peak is found by closing in on it. The `local`
    scales keep to their nearest mode.
    """
    settings = settings.copy()
    for _ in range(_MOST_SWEEPS):
        before = settings.copy()
        for place, (location, width, *_) in enumerate(before):
            points = np.tile(settings[:, 0], (len(_OFFSETS), 1))
            points[:, place] = grid = location + width * _OFFSETS
            if np.isfinite(heights := log_density(points)).any():
                own = _nearest_hill(heights) if local.start <= place < local.stop else heights
                settings[place, :3] = _matched(grid, own)
        if settled(before, settings):
            break
    return settings


def settled(before: FloatArray, after: FloatArray) -> bool:
    """Whether no location moved by half a width, and no width by a quarter."""
    moves, ratios = (after[:, 0] - before[:, 0]) / after[:, 1], after[:, 1] / before[:, 1]
    return bool(np.abs(moves).max() < 0.5 and np.abs(np.log(ratios)).max() < 0.25)


@np.errstate(invalid="ignore")
def _nearest_hill(heights: FloatArray) -> FloatArray:
    """With no mass beyond any valley, as seen from the middle of the grid."""
    rim = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    deep = rim - heights > _VALLEY
    hills = deep.cumsum()
    return np.where(
        hills == hills[np.where(deep, np.inf, abs(_OFFSETS)).argmin()], heights, -np.inf
    )


def _matched(grid: FloatArray, heights: FloatArray) -> tuple[float, float, float]:
    from scipy.integrate import cumulative_trapezoid

    mass = cumulative_trapezoid(np.exp(heights - heights.max()) + 1e-12, grid, initial=0)
    low, middle, high = np.interp(ndtr([-2, 0, 2]) * mass[-1], mass, grid)
    width = (high - low) / 4
    bend = ((low + high) / 2 - middle) / (_BEND_AT_TWO * width)
    return middle, min(width, _WIDEST), np.clip(bend, -MOST_BEND, MOST_BEND)

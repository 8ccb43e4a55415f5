"""Carrying the horseshoe's draws between the modes of columns that stand in for one another.

The surer their effect, the more rarely a sampler crosses, and chains that all stay in one mode pass
every diagnostic. So each draw then takes walks of its own. A walk is reversible under an
approximate likelihood, so one Metropolis test of its end keeps the true posterior.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import FloatArray, accepts
from bvs_stan.model import Model, Settings
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors import Independent
from bvs_stan.model.priors.shrinkage import Horseshoe
from bvs_stan.model.priors.smooth import SmoothPrior
from bvs_stan.posterior import Posterior
from bvs_stan.programs.mode_walk import Draws, Walk
from bvs_stan.programs.stand_ins import Line, lines_through

# In standard errors. Near separation a draw can have huge slopes, of which the data is not sure.
_LEAST_EFFECT = 10.0
# Each walk follows the lines through a few draws, so a later one finds modes that lie further on.
_GUIDES, _MOST_LINES = 8, 32
# The number of walks doubles from the first until the modes' shares stay put.
_FIRST_WALKS, _DOUBLINGS = 4, 6
# A slope whose log changed by so much has changed mode, and a net flow of so many SDs is a drift.
_CHANGE_OF_MODE, _BEYOND_CHANCE = 2.0, 3.0

UNSETTLED = (
    "Some columns can stand in for others, as a total can for its parts, and the draws did not "
    "settle on how to share their effect. Remove one of those columns."
)


class Guide(NamedTuple):
    """A normal approximation to the likelihood of b, from a pilot fit at this `b` and `noise`.

    Its log is minus half the square of `(response - root @ b) / noise`. The intercept and any group
    effects are integrated out of it, so they must follow each draw's move in b. The intercept does
    by its tilt. `groups` takes the moves to the group terms' blocks, and their log prior.
    """

    b: FloatArray
    noise: float
    root: FloatArray
    response: FloatArray
    intercept_tilt: FloatArray
    groups: Callable[[Blocks, FloatArray], tuple[Blocks, FloatArray]] | None = None


def across_modes(
    model: Model, guides: Iterable[Guide], posterior: Posterior, settings: Settings
) -> Posterior:
    """The same posterior if no columns stand in for others, and else its draws after the walks."""
    rng = settings.rng("modes")
    for guide in guides:
        effects = np.abs(guide.b) * np.linalg.norm(guide.root, axis=0)
        if effects.max() >= _LEAST_EFFECT * guide.noise:
            walkers = _Walkers(model, guide, posterior.pooled, rng, settings.cores)
            posterior = _after_walks(walkers, posterior)
    return posterior


def _after_walks(walkers: "_Walkers", posterior: Posterior) -> Posterior:
    earlier = walkers.at
    if not walkers.walk(_FIRST_WALKS, settle=False):
        return posterior
    for doubling in range(_DOUBLINGS):
        if not walkers.drifted_from(earlier):
            break
        earlier = walkers.at
        walkers.walk(_FIRST_WALKS * 2**doubling, settle=True)
    if walkers.drifted_from(earlier) and UNSETTLED not in posterior.cautions:
        posterior = replace(posterior, cautions=(*posterior.cautions, UNSETTLED))
    moved = walkers.blocks()
    shaped = {name: moved[name].reshape(old.shape) for name, old in posterior.blocks.items()}
    return replace(posterior, blocks=shaped)


class _Walkers:
    """Every draw. Intercept and group terms follow the slopes. `logs` are the auxiliaries'."""

    def __init__(
        self, model: Model, guide: Guide, pooled: Blocks, rng: np.random.Generator, cores: int
    ) -> None:
        assert isinstance(model.priors.slopes, Horseshoe)
        self.model, self.prior, self.guide, self.pooled = model, model.priors.slopes, guide, pooled
        self.rng, self.cores = rng, cores
        self.log_scale = model.log_scale
        count, shear = len(guide.b), self.prior.shear
        theta = shear.from_raw(pooled["theta"], count) if shear else pooled["theta"]
        b, tau = theta[:, -count:] / self.prior.unit, pooled["tau"][:, None]
        self.logs = self.log_scale.logs(pooled)
        scales = tau * pooled["local_scale"]
        self.at = Draws(b, scales, tau, pooled["slab"][:, None], self._noise(self.logs))
        self.first_b, self.first_intercept = b, theta[:, :-count]
        both: FloatArray = np.column_stack([guide.root, guide.response])
        reduced = np.asarray(np.linalg.qr(both, mode="r"))
        self.root, self.response = reduced[:, :-1], reduced[:, -1]
        self.has_modes = np.zeros(count, bool)

    @np.errstate(over="ignore", invalid="ignore")
    def walk(self, times: int, settle: bool) -> bool:
        """Returns whether there was anywhere to go.

        Draws that the sampler left in the wrong modes must `settle`, as its tau suited those.
        Only every other walk does that, because a poor approximation refuses more of them.
        """
        if not (lines := self._lines()):
            return False
        height = self._height(self.at.b, self.logs)
        for number in range(times):
            walk = Walk(self.at, self.prior, self.root, self.response, self.rng)
            approximate_gain = walk.along(lines, thorough=settle and number % 2 == 0)
            at_end = self._height(walk.at.b, self.logs)
            taken = accepts(self.rng, at_end - height - approximate_gain)
            self.at = walk.at.where(taken, self.at)
            height = self._move_auxiliaries(np.where(taken, at_end, height))
            lines = self._lines() or lines
        return True

    def drifted_from(self, earlier: Draws) -> bool:
        """Whether a slope grew in more draws than it shrank in, or the reverse, beyond chance."""
        tau = np.hypot(earlier.tau, self.at.tau)
        before, after = (np.hypot(at.b[:, self.has_modes], tau) for at in (earlier, self.at))
        moves = np.sign(after - before) * (np.abs(np.log(after / before)) > _CHANGE_OF_MODE)
        return bool((moves.sum(axis=0) ** 2 > _BEYOND_CHANCE**2 * np.abs(moves).sum(axis=0)).any())

    def blocks(self) -> Blocks:
        b, scales, tau, slab, _ = self.at
        own = {"tau": tau[:, 0], "slab": slab[:, 0], "local_scale": scales / tau}
        return {**self._blocks_at(b, self.logs)[0], **own}

    def _lines(self) -> list[Line]:
        """One for each set of columns, through draws that are spread over the chains."""
        found: dict[frozenset[int], Line] = {}
        for place in (np.arange(_GUIDES) + self.rng.random()) / _GUIDES * len(self.logs):
            b, _, (tau,), _, (noise,) = (part[int(place)] for part in self.at)
            for line in lines_through(b, tau, self.root / noise, self.response / noise):
                found.setdefault(frozenset(line.columns), line)
        lines = list(found.values())
        for line in lines:
            self.has_modes[line.columns[line.zeros]] = True
        return [lines[place] for place in self.rng.permutation(len(lines))[:_MOST_LINES]]

    def _move_auxiliaries(self, height: FloatArray) -> FloatArray:
        """A mode that fits less well has more noise. Returns the new `_height`."""
        if not self.logs.size:
            return height
        logs = self.rng.normal(self.logs, 2 * self.logs.std(axis=0))
        offered, noise = self._height(self.at.b, logs), self._noise(logs)
        of_scales = partial(self.prior.log_prior_of_logs, self.at.tau, self.at.slab)
        gain = offered - height + (of_scales(noise) - of_scales(self.at.noise))[:, 0]
        taken = accepts(self.rng, gain)
        self.logs = np.where(taken[:, None], logs, self.logs)
        self.at = self.at._replace(noise=self._noise(self.logs))
        return np.where(taken, offered, height)

    def _height(self, b: FloatArray, logs: FloatArray) -> FloatArray:
        """The log likelihood, with the priors of the intercept, group terms and auxiliaries."""
        model, (draws, of_groups) = self.model, self._blocks_at(b, logs)
        total = model.family.total_log_lik(model.conditioning_data, draws, self.cores)
        intercept = SmoothPrior(model.priors.intercept, Independent.of("normal", 0))
        total += intercept.log_densities(draws["theta"][:, : -b.shape[1]])
        return total + of_groups + self.log_scale.log_prior(logs)

    def _blocks_at(self, b: FloatArray, logs: FloatArray) -> tuple[Blocks, FloatArray | float]:
        """With the log prior of any group terms."""
        guide, shear, move = self.guide, self.prior.shear, b - self.first_b
        intercept = self.first_intercept + move @ guide.intercept_tilt[:, None]
        theta: FloatArray = np.hstack([intercept, self.prior.unit * b])
        theta = shear.to_raw(theta, b.shape[1]) if shear else theta
        groups, log_prior = guide.groups(self.pooled, move) if guide.groups else ({}, 0.0)
        return {**self.pooled, **groups, "theta": theta, **self.log_scale.blocks(logs)}, log_prior

    def _noise(self, logs: FloatArray) -> FloatArray:
        has_sigma = self.model.family.has_sigma
        return np.exp(logs[:, :1]) if has_sigma else np.ones((len(logs), 1))

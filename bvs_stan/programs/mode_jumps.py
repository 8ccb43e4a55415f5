"""Carrying the horseshoe's draws between the modes of columns that stand in for one another.

The surer their effect, the more rarely a sampler crosses, and chains that all stay in one mode pass
every diagnostic. So each draw then takes walks of its own. A walk is reversible under an
approximate likelihood, so one Metropolis test of its end keeps the true posterior.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bvs_stan.arrays import FloatArray, accepts
from bvs_stan.model import Model, Settings
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.priors import Independent
from bvs_stan.model.priors.shrinkage import Horseshoe
from bvs_stan.model.priors.smooth import SmoothPrior
from bvs_stan.posterior import Posterior
from bvs_stan.programs.mode_walk import Draws, Walk
from bvs_stan.programs.shrinkage import ShrinkageTarget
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


def across_modes(
    model: Model, target: ShrinkageTarget, posterior: Posterior, settings: Settings
) -> Posterior:
    """The same posterior if no columns stand in for others, and else its draws after the walks.

    The `target` only guides the walks, so it may leave out the model's group terms.
    """
    effects = np.abs(target.pilot.b) * np.linalg.norm(target.quadratic.root, axis=0)
    if effects.max() < _LEAST_EFFECT * target.pilot.noise:
        return posterior
    walkers = _Walkers(model, target, posterior.pooled, settings)
    earlier = walkers.at
    if not walkers.walk(_FIRST_WALKS, settle=False):
        return posterior
    for doubling in range(_DOUBLINGS):
        if not walkers.drifted_from(earlier):
            break
        earlier = walkers.at
        walkers.walk(_FIRST_WALKS * 2**doubling, settle=True)
    if walkers.drifted_from(earlier):
        posterior = replace(posterior, cautions=(*posterior.cautions, UNSETTLED))
    moved = walkers.blocks()
    shaped = {name: moved[name].reshape(old.shape) for name, old in posterior.blocks.items()}
    return replace(posterior, blocks=shaped)


class _Walkers:
    """Every draw. The intercept follows the slopes, and `logs` are those of the auxiliaries."""

    def __init__(
        self, model: Model, target: ShrinkageTarget, pooled: Blocks, settings: Settings
    ) -> None:
        assert isinstance(target.model.priors.slopes, Horseshoe)
        self.target, self.prior = target, target.model.priors.slopes
        self.model, self.pooled = model, pooled
        self.rng, self.cores = settings.rng("modes"), settings.cores
        count, quadratic = len(target.unit), target.quadratic
        theta = target.shear.from_raw(pooled["theta"], count) if target.shear else pooled["theta"]
        b, tau = theta[:, -count:] / target.unit, pooled["tau"][:, None]
        self.logs = target.log_scale.logs(pooled)
        scales = tau * pooled["local_scale"]
        self.at = Draws(b, scales, tau, pooled["slab"][:, None], self._noise(self.logs))
        self.intercept = theta[:, :-count] - b @ quadratic.intercept_tilt[:, None]
        both: FloatArray = np.column_stack([quadratic.root, quadratic.response])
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
        target, (b, scales, tau, slab, _) = self.target, self.at
        own = target.named_scales(np.hstack([tau, slab, scales / tau]))
        return {**self._blocks_at(b, self.logs), **own}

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
        """The log likelihood, with the priors of the intercept and the auxiliaries."""
        model, draws = self.model, self._blocks_at(b, logs)
        total = model.family.total_log_lik(model.conditioning_data, draws, self.cores)
        intercept = SmoothPrior(model.priors.intercept, Independent.of("normal", 0))
        total += intercept.log_densities(draws["theta"][:, : -b.shape[1]])
        return total + self.target.log_scale.log_prior(logs)

    def _blocks_at(self, b: FloatArray, logs: FloatArray) -> Blocks:
        target = self.target
        shift = b @ target.quadratic.intercept_tilt[:, None]
        theta: FloatArray = np.hstack([self.intercept + shift, target.unit * b])
        theta = target.shear.to_raw(theta, b.shape[1]) if target.shear else theta
        return {**self.pooled, "theta": theta, **target.log_scale.blocks(logs)}

    def _noise(self, logs: FloatArray) -> FloatArray:
        has_sigma = self.target.model.family.has_sigma
        return np.exp(logs[:, :1]) if has_sigma else np.ones((len(logs), 1))

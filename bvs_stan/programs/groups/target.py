"""The data of glmer.stan, and the way between its variables and a posterior's blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bvs_stan.arrays import BLOCK_VALUES, FloatArray, IntArray, blocks
from bvs_stan.engines import Density
from bvs_stan.model import Settings
from bvs_stan.model.blocks import Blocks, some_draws
from bvs_stan.model.groups import EFFECTS, ROOT, placed, spans, standardised
from bvs_stan.model.priors import Independent
from bvs_stan.model.priors.shrinkage import Horseshoe, Lasso
from bvs_stan.posterior import Posterior
from bvs_stan.programs.groups.modes import Mode, find_modes
from bvs_stan.programs.groups.pilot import Arrangement, Pilot
from bvs_stan.programs.groups.scales import Scales, plain_settings
from bvs_stan.programs.groups.whitening import GroupWhitening
from bvs_stan.programs.mode_jumps import Guide, across_modes
from bvs_stan.programs.rivalry import LEVELS_DISAGREE, ROWS_DISAGREE, Rivalry
from bvs_stan.programs.shared_data import common_data, positive_data, slope_data
from bvs_stan.programs.shrinkage import unbend
from bvs_stan.programs.target import Target, once_per_model

# A mode of the horseshoe can leave more to a factor's effects. So walks are also guided by the
# factor's covariance times one plus this over its number of levels.
_WIDENING = 40.0
# With fewer rows left after their reduction, NUTS gives effective draws sooner than proposals do.
_FEWEST_PROPOSED_ROWS = 200
# An SD whose log is bent upwards by this much has the beginnings of a second mode. Having few
# groups bends it less.
_SHOULDER = 0.6


@dataclass(frozen=True, eq=False)
class GroupTarget(Target):
    """z holds the scales, the joint parameters, and the other effects unless integrated out.

    `full_precision` is for a caller that divides the coefficients' prior out of their normal. The
    diagonal of its precision is enough for sampling, but would magnify that caller's errors.
    """

    full_precision: bool = False

    name = "glmer"
    # The long tails lead to an SD of 0 or a correlation of 1, so their ends move no summary.
    spent_tail = 1e-4

    @cached_property
    def arrangement(self) -> Arrangement:
        return Arrangement(self.model, self.full_precision)

    @cached_property
    def scales(self) -> Scales:
        return Scales(self.model)

    @cached_property
    def whitening(self) -> GroupWhitening:
        return GroupWhitening.of(Pilot(self.arrangement, *self.modes[0][:-1]))

    @cached_property
    def data(self) -> dict[str, Any]:
        return self._model_data | self.whitening.data | {"scale_settings": self.modes[0].settings}

    @property
    def near_normal(self) -> bool:
        return not isinstance(self.model.priors.slopes, Horseshoe)

    @property
    def suits_independent_draws(self) -> bool:
        """Outliers and shrinkage can make further modes, which no proposal would be fitted to."""
        model = self.model
        one_mode = model.family.log_concave and not self.arrangement.shrinks
        quick = len(self.arrangement.rows.y) < _FEWEST_PROPOSED_ROWS
        if not one_mode or quick or model.prior_only or model.separated:
            return False
        return not (self.rivalry or self.shouldered)

    @property
    def shouldered(self) -> bool:
        return bool(self.modes[0].settings[self.scales.sds, 2].max() >= _SHOULDER)

    @property
    def rivalry(self) -> Rivalry | None:
        if len(self.modes) == 1:
            return None
        return LEVELS_DISAGREE if self.model.family.log_concave else ROWS_DISAGREE

    def watched(self, z: FloatArray) -> FloatArray:
        """Each scale has a coordinate to itself, and so has each effect, given the scales."""
        return z

    def starts(self, rng: np.random.Generator, chains: int) -> FloatArray:
        # Among thousands of coordinates, a start wider than the posterior takes long to forget.
        return rng.normal(size=(chains, self._dimension))

    @property
    def variables(self) -> tuple[str, ...]:
        return ("theta", "aux", "own_scales", ROOT, EFFECTS, "last_effects")

    def blocks(self, variables: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        theta, drawn, last = (variables[name] for name in ("theta", EFFECTS, "last_effects"))
        # Each effect's draws lie together in memory, which is how the linear predictor reads them.
        effects = np.moveaxis(np.empty((drawn.shape[-1], *theta.shape[:-1])), 0, -1)
        effects[:] = drawn
        effects[..., effects.shape[-1] - last.shape[-1] :] = last
        shifted = self._shifted(effects, variables[ROOT], self.arrangement.centring)
        found = {"theta": theta, **self.scales.covariances.reported(shifted[ROOT])}
        places = spans([start.size for start in self.scales.own.values()])
        for (name, start), at in zip(self.scales.own.items(), places, strict=True):
            found[name] = variables["own_scales"][..., at].reshape(theta.shape[:-1] + start.shape)
        return found | super().blocks(variables) | shifted

    def across_modes(self, posterior: Posterior, settings: Settings) -> Posterior:
        if not isinstance(self.model.priors.slopes, Horseshoe):
            return posterior
        guides = map(self._guide, (_WIDENING, 0.0))
        return across_modes(self.model, guides, posterior, settings)

    def centred(self, parameters: Blocks) -> Blocks:
        """The blocks as the program has them, with the variables centred."""
        centring = self.arrangement.centring
        inverse = 2 * np.eye(len(centring)) - centring
        return {
            **parameters,
            **self._shifted(parameters[EFFECTS].copy(), parameters[ROOT], inverse),
        }

    def coordinates(self, posterior: Posterior) -> FloatArray:
        z, pooled = np.empty((posterior.size, self._dimension)), posterior.pooled
        for draws in blocks(posterior.size, self.whitening.values_a_draw, 16 * BLOCK_VALUES):
            own = self.centred(some_draws(pooled, draws))
            scales = unbend(self.scales.free(own), self.modes[0].settings)
            z[draws] = np.hstack([scales, self.whitening.whiten(own)])
        return z.reshape(*posterior.shape, -1)

    @property
    def independent_coordinates(self) -> int:
        return self._dimension - len(self.scales.start) - self.arrangement.width

    @property
    def width(self) -> int:
        sizes = [one.size for one in self.model.observations.groups]
        return super().width + sum(sizes[:-1] if self.model.family.linear else sizes)

    @property
    def _dimension(self) -> int:
        return len(self.scales.start) + self.width

    def _shifted(self, effects: FloatArray, root: FloatArray, by: FloatArray) -> dict[str, Any]:
        """The effects, changed in place, and their root, for variables with another origin."""
        for one, at, columns in placed(self.model.observations.groups):
            own = [effects[..., at][..., part] for part in spans([one.count] * one.width)]
            for row, column in np.argwhere(np.triu(by[columns, columns], 1)):
                own[row] += by[columns, columns][row, column] * own[column]
        return {ROOT: by @ root, EFFECTS: effects}

    def _guide(self, widening: float) -> Guide:
        pilot = self.whitening.pilot
        root = np.sqrt(1 + widening / self._levels[:, None]) * pilot.blocks[ROOT]
        guide, tilt = replace(pilot, blocks={**pilot.blocks, ROOT: root}).guide()
        return guide._replace(groups=partial(self._following, tilt))

    def _following(
        self, tilt: FloatArray, parameters: Blocks, move: FloatArray
    ) -> tuple[Blocks, FloatArray]:
        """The group terms after this move of the slopes, and the prior of effects and log SDs.

        Each SD keeps its ratio to the length of its effects. Both changes have a Jacobian of 1.
        """
        own, groups, priors = (
            self.centred(parameters),
            self.arrangement.rows.groups,
            self.model.priors,
        )
        assert priors.groups is not None
        before, effects = own[EFFECTS], own[EFFECTS] + (tilt @ move.T).T
        starts = self._levels.cumsum() - self._levels
        new, old = (np.add.reduceat(one**2, starts, axis=1) for one in (effects, before))
        root = np.sqrt(new / old)[..., None] * own[ROOT]
        sds = np.linalg.norm(root, axis=2)
        pairs = zip(priors.groups.sd.values(), sds.T, strict=True)
        log_prior = np.log(sds) @ (1 - self._levels) + sum(one.log_density(sd) for one, sd in pairs)
        log_prior -= (standardised(groups, effects, root) ** 2).sum(axis=1) / 2
        shifted = self._shifted(effects, root, self.arrangement.centring)
        return shifted | self.scales.covariances.reported(shifted[ROOT]), log_prior

    @property
    def _levels(self) -> IntArray:
        """The number of levels for each row of ROOT."""
        groups = self.model.observations.groups
        return np.repeat([one.count for one in groups], [one.width for one in groups])

    @cached_property
    def modes(self) -> list[Mode]:
        search = partial(find_modes, self.arrangement, self._free_density)
        return [self.given] if self.given else once_per_model(self.model, search)

    def _free_density(self, pilot: Pilot) -> Density:
        """The density with the rest of z fitted to this pilot, and the scales left as they are."""
        unchanged = {"scale_settings": plain_settings(0 * self.scales.start)}
        return Density(self.program, self._model_data | GroupWhitening.of(pilot).data | unchanged)

    @cached_property
    def _model_data(self) -> dict[str, Any]:
        """The data block up to the whitening."""
        rows, priors, covariances = (
            self.arrangement.stan_rows,
            self.model.priors,
            self.scales.covariances,
        )
        assert priors.groups is not None
        groups = self.model.observations.groups
        sd_kind, sd_settings = positive_data(priors.groups.sd.values())
        auxiliaries = len(priors.auxiliary)
        # Lewandowski, Kurowicka and Joe's (2009) shapes, for a vine with the first column as root.
        stops = {column: one.stop for one in covariances.sets for column in one}
        shapes = [priors.groups.eta + (stops[b] - b - 2) / 2 for _, b in covariances.pairs]
        return {
            **common_data(self.model, rows),
            "aux_mode": np.zeros(auxiliaries),
            "aux_root": np.eye(auxiliaries),
            **self._slope_data,
            "F": len(groups),
            "levels": np.array([one.count for one in groups]),
            "widths": np.array([one.width for one in groups]),
            "T": len(covariances.columns),
            "Q": sum(one.size for one in groups),
            "T_rows": sum(one.width for one in rows.groups),
            "Z": np.vstack([one.x.T for one in rows.groups]),
            "slots": np.vstack([1 + at.start + one.slots.T for one, at, _ in placed(rows.groups)]),
            "sd_kind": sd_kind,
            "sd_settings": sd_settings,
            "set_start": np.array([1 + one.start for one in covariances.sets for _ in one]),
            "C": len(shapes),
            "correlation_shapes": np.array(shapes, float),
            "S": len(self.scales.start),
        }

    @property
    def _slope_data(self) -> dict[str, Any]:
        match prior := self.model.priors.slopes:
            case Lasso():
                kind, settings = 1, [prior.shape, prior.rate, 0]
            case Horseshoe():
                kind, settings = 2, [prior.global_scale, prior.slab_df, prior.slab_scale]
            case _:
                kind, settings = 0, [0, 0, 0]
        fixed = Independent.of("flat", len(self.model.design.columns)) if kind else prior
        return {
            "shrinkage": kind,
            "shrinkage_settings": np.array(settings, float),
            **slope_data(fixed),
        }

"""glmer.stan's change of variables for the coefficients and effects: its data, and its undoing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.groups import EFFECTS, ROOT, placed
from bvs_stan.programs.groups.pilot import Pilot
from bvs_stan.programs.groups.scales import Scales

# Keeps rounding from breaking the factor when nearly all of a sum of squares is taken out again.
_JITTER = 1e-13


@dataclass(frozen=True, eq=False)
class GroupWhitening:
    """Its methods take blocks with the variables centred, and give a row for each draw."""

    pilot: Pilot

    @classmethod
    def of(cls, pilot: Pilot) -> Self:
        arrangement = pilot.arrangement
        return cls(pilot if arrangement.dense or arrangement.shrinks else pilot.diagonalised())

    @property
    def values_a_draw(self) -> int:
        """About how many values its methods hold for each draw."""
        width, effects = self.pilot.arrangement.width + 1, len(self.pilot.effects)
        return width**2 + effects * (width if self.pilot.arrangement.follows else 1)

    @cached_property
    def data(self) -> dict[str, Any]:
        """The data block from `pilot_sigma` on."""
        pilot, arrangement, expansion = self.pilot, self.pilot.arrangement, self.pilot.expansion
        groups, first, width = arrangement.rows.groups, expansion.first, arrangement.width
        information = expansion.information if arrangement.follows else expansion.marginal
        prior = _JITTER * np.diag(expansion.information)[:, None] * np.eye(width, width + 1)
        prior[first:, first:] += pilot.prior_information
        stacks, coupling = self._in_turn
        grams = np.zeros((sum(one.width for one in groups), len(pilot.effects)))
        for (one, effects, columns), stack in zip(placed(groups), stacks, strict=True):
            grams[columns, effects] = stack.transpose(1, 2, 0).reshape(one.width, -1)
        cross = self._cross
        # A shrinkage prior is a density of the basis's own coordinates.
        log_determinant = 0.0 if arrangement.shrinks else np.linalg.slogdet(pilot.basis)[1]
        return {
            "pilot_sigma": float(pilot.blocks.get("sigma", [1])[0]),
            "F_joint": arrangement.joint,
            "D": width,
            "mode": pilot.theta,
            "b_mode": pilot.b,
            "basis": pilot.basis,
            "log_determinant_basis": log_determinant,
            "information": information,
            "prior_information": prior,
            "follows": int(arrangement.follows),
            "dense": int(arrangement.dense),
            "coupling": coupling,
            "grams": grams,
            "N_cross": cross.nnz,
            "cross_values": cross.data,
            "cross_columns": 1 + first + cross.indices,
            "cross_ends": 1 + cross.indptr,
            "integrated": int(arrangement.model.family.linear),
        }

    def joint_normal(self, blocks: Blocks) -> tuple[FloatArray, FloatArray]:
        """The joint parameters' mean, and the Cholesky factor of their precision."""
        data, arrangement, gain = self.data, self.pilot.arrangement, self._gain(blocks)
        equations = gain * data["information"] + data["prior_information"]
        width, parts = data["D"], list(placed(arrangement.rows.groups))
        if arrangement.follows:
            _, explained = self._levels(
                -1, blocks, gain[:, None] * self._by_level(data["coupling"])
            )
            explained = explained.reshape(len(gain), -1, width + 1)
            equations -= explained[..., :-1].mT @ explained
        for one, effects, columns in parts[: arrangement.joint]:
            inverse = np.linalg.inv(blocks[ROOT][:, columns, columns])
            equations[:, effects, effects] += np.kron(inverse.mT @ inverse, np.eye(one.count))
        ridge, own = Scales(arrangement.model).ridge(blocks), np.arange(width)[-len(self.pilot.b) :]
        if arrangement.shrinks:
            equations[:, own, own] += ridge
            equations[:, own, -1] -= ridge * self.pilot.b
        precision = (
            equations[..., :-1] if arrangement.dense else equations[..., :-1] * np.eye(width)
        )
        return np.linalg.solve(precision, equations[..., -1:])[..., 0], np.linalg.cholesky(
            precision
        )

    def whiten(self, blocks: Blocks) -> FloatArray:
        """The part of z after the scales."""
        pilot, effects, gain = self.pilot, blocks[EFFECTS], self._gain(blocks)
        first, parts = pilot.expansion.first, list(placed(pilot.arrangement.rows.groups))
        moved = np.linalg.solve(pilot.basis, (blocks["theta"] - pilot.theta).T).T
        delta, (mean, root) = np.hstack([effects[:, :first], moved]), self.joint_normal(blocks)
        found = [np.einsum("dij,di->dj", root, delta - mean)]
        coupling, last = self.data["coupling"], parts[-1][1]
        for f in range(pilot.arrangement.joint, len(parts) - self.data["integrated"]):
            one, at, columns = parts[f]
            own = coupling[at.start - first : at.stop - first]
            pull = own[:, -1] - delta @ own[:, :-1].T
            if at == last:
                pull -= effects[:, first : last.start] @ self._cross.T
            score = gain[:, None] * pull.reshape(-1, one.width, one.count).mT[..., None]
            level_root, centre = self._levels(f, blocks, score)
            stacked = effects[:, at].reshape(-1, one.width, one.count)
            b = np.linalg.solve(blocks[ROOT][:, columns, columns], stacked)
            free = np.einsum("djab,daj->dbj", level_root, b) - centre[..., 0].mT
            found.append(free.reshape(len(free), -1))
        return np.hstack(found)

    def _levels(self, f: int, blocks: Blocks, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Factor f's `level_roots`, and `level_whitened` of its scores, by draw and level."""
        one, _, columns = list(placed(self.pilot.arrangement.rows.groups))[f]
        root = blocks[ROOT][:, None, columns, columns]
        gram = self._gain(blocks)[:, None] * (root.mT @ self._in_turn[0][f] @ root)
        if one.width == 1:
            level_root = np.sqrt(1 + gram)
            return level_root, root / level_root * scores
        level_root = np.linalg.cholesky(np.eye(one.width) + gram[..., ::-1, ::-1])[..., ::-1, ::-1]
        return level_root, np.linalg.solve(level_root, root.mT @ scores)

    def _by_level(self, stacked: FloatArray) -> FloatArray:
        last = self.pilot.arrangement.rows.groups[-1]
        return stacked.reshape(last.width, last.count, -1).swapaxes(0, 1)

    def _gain(self, blocks: Blocks) -> FloatArray:
        sigma = blocks.get("sigma", np.ones(len(blocks[ROOT])))
        return (self.data["pilot_sigma"] / sigma[:, None, None]) ** 2

    @cached_property
    def _in_turn(self) -> tuple[list[FloatArray], FloatArray]:
        return self.pilot.expansion.in_turn()

    @cached_property
    def _cross(self) -> Any:
        """The block of Z' W Z between the last factor and the other large ones."""
        size, expansion = self.pilot.arrangement.rows.groups[-1].size, self.pilot.expansion
        return expansion.cross[-size:, expansion.first : -size]

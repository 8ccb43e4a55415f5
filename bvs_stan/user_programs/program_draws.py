"""The draws of a user's program."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.errors import UnavailableError
from bvs_stan.model import Layout, Settings
from bvs_stan.posterior import Posterior
from bvs_stan.user_programs.program import Program

# The types in which each element is free to vary.
PLAIN_KINDS = ("real", "vector", "row_vector", "matrix")
# A correlation matrix's diagonal differs from 1 by no more than this.
_ROUNDING = 1e-12
_FEW = 16

Kind = TypeVar("Kind", bound="ProgramDraws")


@dataclass(frozen=True, eq=False, repr=False)
class ProgramDraws:
    """A program, how it was sampled, and its draws. `ProgramFit` is this with methods for users.

    Attributes
    ----------
    variables
        Every variable that has draws, as (chain, draw, *shape).
    engine, stats, tuning, cautions
        As in `Posterior`.
    """

    program: Program
    settings: Settings
    variables: dict[str, FloatArray]
    engine: str
    stats: dict[str, np.ndarray]
    tuning: dict[str, float]
    cautions: tuple[str, ...] = ()

    def as_a(self, kind: type[Kind]) -> Kind:
        """The same draws as an instance of this class or one derived from it."""
        return kind(*(getattr(self, one.name) for one in fields(ProgramDraws)))

    @cached_property
    def posterior(self) -> Posterior:
        """The parameters that are free to vary, by which convergence is judged."""
        labels, values = self._columns(self.program.parameters)
        plain = {name for name, one in self.program.parameters.items() if one.kind in PLAIN_KINDS}
        free = np.ptp(values, axis=(0, 1)) > _ROUNDING
        free |= [label.partition("[")[0] in plain for label in labels]
        return self._posterior(np.array(labels)[free].tolist(), values[..., free])

    @cached_property
    def reported(self) -> Posterior:
        """Every variable but the log likelihood."""
        names = (name for name in self.variables if name != self.program.log_lik)
        return self._posterior(*self._columns(names))

    @property
    def log_likelihood(self) -> FloatArray:
        """The pointwise log likelihood, as (chain, draw, row)."""
        if self.program.log_lik is None:
            raise UnavailableError(
                f"LOO needs the log likelihood of each observation, and {self.program.name} has "
                "none. Work it out as `log_lik` in generated quantities."
            )
        values = self.variables[self.program.log_lik]
        if not values.size:
            raise UnavailableError(
                f"`{self.program.log_lik}` has no draws: it is empty, or Stan failed on it."
            )
        return values.reshape(*values.shape[:2], -1)

    @property
    def spaced(self) -> slice:
        """A few draws of each chain, from its whole length."""
        return slice(None, None, max(1, self.stats["lp"].shape[1] // _FEW))

    def coordinates(self, draws: slice = slice(None)) -> FloatArray:
        """These draws of each chain on Stan's unconstrained scale, as (chain, draw, coordinate)."""
        parts = []
        for name, declared in self.program.parameters.items():
            values = self.variables[name][:, draws]
            # CmdStan's files have too few digits for Stan's own checks of these types.
            if declared.kind == "simplex":
                values = values / values.sum(axis=-1, keepdims=True)
            elif declared.kind == "cholesky_factor_corr" and values.size:
                values = values / np.linalg.norm(values, axis=-1, keepdims=True)
            # Stan varies the first index fastest.
            parts.append(values.reshape(*values.shape[:2], -1, order="F"))
        unconstrain = self.program.density.model.param_unconstrain
        rows = np.ascontiguousarray(np.concatenate(parts, axis=2))
        return np.array([[unconstrain(row) for row in chain] for chain in rows])

    def _columns(self, names: Iterable[str]) -> tuple[list[str], FloatArray]:
        chosen = {name: self.variables[name] for name in names}
        labels = [
            f"{name}[{','.join(str(i + 1) for i in index)}]" if index else name
            for name, values in chosen.items()
            for index in np.ndindex(values.shape[2:])
        ]
        return labels, np.dstack([one.reshape(*one.shape[:2], -1) for one in chosen.values()])

    def _posterior(self, labels: list[str], values: FloatArray) -> Posterior:
        layout = Layout(tuple(labels), np.zeros(len(labels)), intercept=False)
        return Posterior(layout, {"theta": values}, "nuts", self.engine, self.stats, self.tuning)

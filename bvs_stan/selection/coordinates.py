"""From a model to its problem, and from the problem's draws back to raw coefficients."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray, blocks, triangular_factor
from bvs_stan.errors import LimitError, OptionError
from bvs_stan.kernels.limits import MOST_INCLUDED, TOO_MANY_INCLUDED
from bvs_stan.model import Model
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.model.priors.selection.resolved import ExactZero, Ssvs
from bvs_stan.selection.outliers import full_fits
from bvs_stan.selection.problem import Problem, Scalar
from bvs_stan.selection.slab_width import Width

# A flat intercept is taken as a normal one of this precision, in the response's units.
FLAT_PRECISION = 1e-8


@dataclass(frozen=True, eq=False)
class Slab:
    """The slopes are `mean + matrix @ b`, and the rest is as in `Problem`, the intercept aside."""

    mean: FloatArray
    matrix: Any
    starts: IntArray
    prior: ModelPrior
    ridge: float = 1.0
    coupling: float = 0.0
    spike: float = 0.0
    conjugate: bool = False
    centred: bool = True

    @classmethod
    def of(cls, model: Model) -> Self:
        """The slab of a selection prior, or a fixed normal prior as one term that is forced in."""
        from scipy.sparse import diags_array

        slopes, width = model.priors.slopes, len(model.design.columns)
        if isinstance(slopes, ExactZero):
            return cls(
                np.zeros(width),
                slopes.basis.matrix(width) * slopes.slab,
                slopes.basis.starts,
                slopes.terms.prior,
                slopes.shrinkage,
                (1 - slopes.shrinkage) / (slopes.rows * slopes.slab**2),
                slopes.spike / slopes.slab,
                slopes.conjugate,
                slopes.centred,
            )
        whole = np.array([0, width]), ModelPrior(("slopes",), ((),), np.ones(1), 1.0, 1.0)
        if isinstance(slopes, Correlated):
            return cls(slopes.mean, slopes.cholesky, *whole)
        if isinstance(slopes, Independent) and (slopes.kind == "normal" or not width):
            return cls(slopes.location, diags_array(slopes.scale) if width else np.eye(0), *whole)
        raise OptionError(
            f"algorithm='gibbs' needs a normal or multi_normal prior on the slopes, not "
            f"{slopes.describe()}. Leave algorithm out."
        )

    def with_every_term(self, model: Model) -> Correlated:
        """The slopes' prior if no term is left out, outside the Gaussian family."""
        data, count = model.observations.reduced, self.starts[-1]
        z = data.x[:, int(model.design.intercept) :] @ self.matrix
        precision = self.coupling * (z.T * data.weights) @ z + self.ridge * np.eye(count)
        root = np.linalg.solve(np.linalg.cholesky(precision), np.eye(count)) @ self.matrix.T
        # A slope that the slab holds at zero is left a trace of room.
        size = np.linalg.norm(root, axis=0)
        upper = triangular_factor([root, 1e-6 * np.diag(np.where(size > 0, size, 1))])
        return Correlated(self.mean, upper.T * np.sign(upper.diagonal()))


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A model's problem, and the way back from it."""

    model: Model
    slab: Slab
    problem: Problem
    origin: float
    lift: FloatArray

    @classmethod
    def of(cls, model: Model) -> Self:
        slab, data, intercept = Slab.of(model), model.observations.reduced, model.priors.intercept
        if slab.prior.inclusion() @ np.diff(slab.starts) > MOST_INCLUDED:
            raise LimitError(TOO_MANY_INCLUDED)
        first, (middle, unit) = int(model.design.intercept), model.observations.prior_scale
        flat = bool(first) and intercept.kind == "flat"
        lead = int(flat or (bool(first) and intercept.kind == "normal"))
        origin = first * (intercept.location[0] if lead and not flat else middle)
        # A Gaussian's reduction leaves its residual behind, which one more row carries.
        extra = int(model.family.linear)
        ones = np.pad(data.x[:, :first].sum(axis=1), (0, extra))
        weights = np.pad(data.weights, (0, extra), constant_values=1)
        columns = np.zeros((lead + slab.starts[-1], len(ones)))
        columns[lead:, : len(data.y)] = slab.matrix.T @ data.x[:, first:].T
        lift = np.zeros(len(columns))
        if flat:
            # Rows that were taken from a larger set are no longer centred.
            lift = -(columns @ (weights * ones)) / (weights @ ones**2)
        elif not slab.centred:
            lift[lead:] = model.observations.centre @ slab.matrix
        lift[:lead] = 1
        for column in np.flatnonzero(lift):
            columns[column] += lift[column] * ones
        offset = data.offset + data.x @ np.append([origin] * first, slab.mean)
        if model.family.linear:
            response, offset = np.append(data.y - offset, np.sqrt(data.removed_rss)), 0 * ones
        else:
            response = data.y
        scaled = slab.conjugate and model.family.linear
        ridge = np.full(len(columns), slab.ridge, dtype=float)
        if lead:
            coupled = slab.coupling * (weights @ ones**2)
            least = max(FLAT_PRECISION / (1 if scaled else unit**2), 1e-10 * coupled)
            ridge[0] = (least if flat else intercept.scale[0] ** -2) - coupled
        log_scale, width = model.log_scale, Width.of(model, lead, len(columns))
        problem = Problem(
            family=model.family,
            columns=columns,
            response=response,
            weights=weights,
            offset=offset,
            count=model.observations.count,
            constant=data.constant,
            starts=lead + slab.starts,
            prior=slab.prior,
            ridge=ridge,
            coupling=slab.coupling,
            spike=slab.spike,
            wide_spike=isinstance(model.priors.slopes, Ssvs) and model.priors.slopes.wide,
            scaled=scaled,
            # A flat intercept is not scaled by sigma, so its stand-in's 1 / sigma is undone.
            auxiliaries={
                one.name: Scalar.of_auxiliary(log_scale.priors[one.name], start, flat and scaled)
                for one, start in zip(model.family.auxiliaries, log_scale.start(unit), strict=True)
            },
            log_scale=log_scale,
            ones=ones if first > lead else np.zeros(0),
            shift=Scalar.of_intercept(intercept, origin) if first > lead else None,
            full_fits=full_fits(model, None if width else partial(slab.with_every_term, model)),
            width=width,
        )
        return cls(model, slab, problem, float(origin), np.append(lift, first - lead))

    def intercept(self, values: FloatArray) -> FloatArray:
        """The centred intercept of each parameter vector."""
        return self.origin + values[..., : len(self.lift)] @ self.lift

    def raw(self, values: FloatArray) -> dict[str, np.ndarray]:
        """The model's blocks, from draws of the problem's parameters by chain and draw."""
        first = int(self.model.design.intercept)
        lead = self.problem.starts[0] - self.slab.starts[0]
        width = len(self.problem.columns)
        theta = np.empty((*values.shape[:2], first + len(self.slab.mean)))
        for chain, draws in zip(theta, values, strict=True):
            for rows in blocks(len(draws), draws.shape[1], 2**20):
                chain[rows, first:] = self.slab.mean + draws[rows, lead:width] @ self.slab.matrix.T
            if first:
                chain[:, 0] = self.intercept(draws)
        return {"theta": theta, **self.problem.aux(values)}

"""One chain of a search: its state, and the two kinds of sweep that it can make."""

import numpy as np
from scipy.special import gammaln

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.kernels.cholesky import Factor
from bvs_stan.kernels.gibbs_sweep import Position, run_sweeps
from bvs_stan.kernels.indicators import Indicators
from bvs_stan.kernels.limits import MOST_INCLUDED
from bvs_stan.kernels.moves import Plan, Regression
from bvs_stan.kernels.record import SHIFT, Record
from bvs_stan.kernels.spike import Spike
from bvs_stan.kernels.surrogate_state import Point, Space, Surrogate
from bvs_stan.kernels.surrogate_sweep import run_corrected
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.kept_draws import Store
from bvs_stan.selection.searching.plan import Correction, Tuning
from bvs_stan.selection.searching.working_regression import EMPTY, Common


class Chain:
    """A chain that keeps `keep` draws. It makes Gibbs sweeps unless its plan has a correction."""

    def __init__(
        self, common: Common, model: BoolArray, rng: np.random.Generator, keep: int
    ) -> None:
        problem = common.problem
        width, rows = problem.columns.shape
        self.problem, self.data, self.rng = problem, common.data, rng
        self.state, self.store = _indicators(problem, model), Store(keep, width + 2, len(model))
        coupled = problem.coupling * problem.weights
        self.fit = Regression(
            _factor(problem, common.weights + coupled, common.grams[0], common.data.ridge.copy()),
            _factor(
                problem, coupled if problem.coupling else EMPTY, common.grams[1], problem.ridge
            ),
            np.full(rows, np.nan),
            np.empty(width),
            np.ones(1),
        )
        axes, images = common.axes
        along, parts, spiked = np.zeros(len(axes)), np.zeros(width), np.zeros(rows)
        self.spike = Spike(problem.spike, problem.wide_spike, axes, images, parts, along, spiked)
        scalars = [prior.centre if prior else 0.0 for prior in (problem.shift, problem.log_sigma)]
        self.at = Position(
            np.append(np.zeros(width), scalars),
            problem.offset.copy(),
            common.weights.copy(),
            problem.prior.forced.astype(float),
            np.zeros(len(model) + 2, dtype=np.int64),
        )
        self.age, self.accepted = 0, np.zeros((2, 2))

    def jump(self, model: BoolArray) -> None:
        """Go on from this model, as only the opening sweeps may."""
        self.state = _indicators(self.problem, model)

    def adopt(self, tuning: Tuning) -> None:
        """Make the following sweeps by this plan."""
        self.tuning, self.accepted = tuning, np.zeros((2, 2))
        if self.data.latent:
            width = len(self.data.ridge) if (tuning.guard or tuning).dense else 0
            posterior = self.fit.posterior._replace(gram=np.empty((width, width)))
            self.fit = self.fit._replace(posterior=posterior)

    def advance(self, sweeps: int, keep: bool) -> FloatArray:
        """Make sweeps; return the sums of their estimates of inclusion, and of the squares."""
        store, sums = self.store, np.zeros((2, len(self.state.on)))
        slots = store.slots(sweeps) if keep else np.full(sweeps, -1)
        while len(slots):
            tuning, most = self.tuning.turn(self.age)
            own, slots = slots[:most], slots[most:]
            record = Record(own, store.values, store.models, sums)
            if tuning.correction:
                accepted = self._sweep_corrected(tuning.plan, tuning.correction, record)
                self.accepted += accepted * (tuning is self.tuning)
            else:
                state = self.fit, self.state, self.spike
                run_sweeps(self.rng, self.data, *state, tuning.plan, self.at, record)
            self.age += len(own)
        return sums

    def _sweep_corrected(self, plan: Plan, correction: Correction, record: Record) -> FloatArray:
        """Go on from the Gibbs sweeps' state, leave that up to date, and return the acceptance."""
        surrogate, at, spike, problem = correction.surrogate, self.at, self.spike, self.problem
        posterior = self.fit.posterior._replace(gram=surrogate.gram)
        fit = self.fit._replace(posterior=posterior, scores=surrogate.scores)
        now, space = _point(surrogate, at, spike.parts), _space(surrogate, at, self.state.on)
        points = now, Point(*map(np.zeros_like, now))
        run_corrected(
            self.rng, surrogate, fit, self.state, plan, correction.pace, *points, space, record
        )
        at.predictor[:] = problem.offset + at.values[: len(problem.design)] @ problem.design
        if problem.spike:
            spike.parts[:] = at.values[:SHIFT] - now.slab
            spike.predictor[:] = spike.parts @ problem.columns
        return space.accepted


def _point(surrogate: Surrogate, at: Position, parts: FloatArray) -> Point:
    """The position in the surrogate's terms. The two share their values."""
    slab, rest = at.values[:SHIFT] - parts, np.append(parts, at.values[SHIFT])
    standing = surrogate.gather @ rest[: len(surrogate.rows.design)]
    standing += surrogate.pull @ slab - surrogate.level
    return Point(slab, standing, at.values, np.empty_like(at.predictor), np.empty(1))


def _space(surrogate: Surrogate, at: Position, model: BoolArray) -> Space:
    width, rows = surrogate.rows.design.shape
    return Space(
        model=model.copy(),
        chances=at.chances,
        terms=at.terms,
        used=np.zeros(width, dtype=np.int64),
        eta=np.zeros(rows),
        perturbed=np.zeros(len(surrogate.scores)),
        gradient=np.zeros(width),
        position=np.zeros(2 * width),
        momentum=np.zeros(2 * width),
        spare=np.zeros(2 * width),
        accepted=np.zeros((2, 2)),
    )


def _factor(problem: Problem, weights: FloatArray, gram: FloatArray, ridge: FloatArray) -> Factor:
    most = min(len(ridge), MOST_INCLUDED) if len(weights) else 0
    order, size = np.zeros(most, dtype=np.int64), np.zeros(1, dtype=np.int64)
    lower, solved, scratch = np.zeros((most, most)), np.zeros(most), np.zeros(len(weights))
    return Factor(problem.columns, weights, gram, ridge, lower, order, size, solved, scratch)


def _indicators(problem: Problem, model: BoolArray) -> Indicators:
    prior, terms = problem.prior, len(model)
    links = [(parent, child) for child in prior.children for parent in prior.parents[child]]
    parents, children = np.array(sorted(links), dtype=np.int64).reshape(-1, 2).T
    absent = np.bincount(children[~model[parents]], minlength=terms)
    eligible = prior.shared & (absent == 0)
    return Indicators(
        model.copy(),
        problem.starts,
        np.searchsorted(parents, np.arange(terms + 1)),
        children.copy(),
        absent,
        prior.shared,
        prior.log_chance,
        gammaln(np.add.outer([prior.a, prior.b, prior.a + prior.b], np.arange(terms + 1))),
        np.array([(eligible & model).sum(), eligible.sum(), 0]),
    )

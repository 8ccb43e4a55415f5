"""One chain of a search: its state, and the two kinds of sweep that it can make."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.kernels.auxiliaries import Candidates
from bvs_stan.kernels.cholesky import Factor
from bvs_stan.kernels.gibbs_sweep import run_sweeps
from bvs_stan.kernels.indicators import Indicators
from bvs_stan.kernels.likelihood import Curves
from bvs_stan.kernels.limits import MOST_INCLUDED
from bvs_stan.kernels.moves import Plan, Regression
from bvs_stan.kernels.record import Position, Record
from bvs_stan.kernels.surrogate_state import Point, Space, Surrogate
from bvs_stan.kernels.surrogate_sweep import run_corrected
from bvs_stan.selection.laplace import mode_of
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.candidates import LIFETIME, CandidateSource
from bvs_stan.selection.searching.kept_draws import KeptDraws
from bvs_stan.selection.searching.plan import Turn
from bvs_stan.selection.searching.width_step import WidthStep
from bvs_stan.selection.searching.working_regression import EMPTY, WorkingRegression

# Up to this many columns, a logit's Gibbs sweep keeps the Gram entries that it has worked out.
MOST_REMEMBERED_COLUMNS = 300


class Chain:
    """A chain that keeps `keep` draws."""

    def __init__(
        self, shared: WorkingRegression, model: BoolArray, rng: np.random.Generator, keep: int
    ) -> None:
        problem = shared.problem
        width, rows = problem.columns.shape
        self.problem, self.shared, self.rng = problem, shared, rng
        self.state = _indicators(problem, model)
        self.kept = KeptDraws(keep, len(shared.start), len(model))
        coupled, (gram, prior_gram) = problem.coupling * problem.weights, shared.grams
        if problem.logistic and width <= MOST_REMEMBERED_COLUMNS:
            gram = np.empty((width, width))
        self.fit = Regression(
            _factor(problem, shared.weights + coupled, gram, shared.data.ridge.copy()),
            _factor(problem, coupled if problem.coupling else EMPTY, prior_gram, problem.ridge),
            np.full(rows, np.nan),
            np.empty(width),
            np.ones(1),
        )
        self.at = Position(
            values=shared.start.copy(),
            predictor=problem.offset.copy(),
            parts=np.zeros(width),
            spiked=np.zeros(rows),
            weights=shared.weights.copy(),
            residual=np.zeros(rows),
            chances=problem.prior.forced.astype(float),
            terms=np.zeros(len(model) + 2, dtype=np.int64),
        )
        self.space = _space(len(problem.design), self.at)
        self.age = 0
        self.source: CandidateSource | None = None
        self.candidates: tuple[Candidates, Curves] | None = None
        self.expiry = 0
        self.width_step = WidthStep(problem) if problem.width else None

    def jump(self, model: BoolArray) -> None:
        """Go on from this model, as only warm-up may."""
        self.state = _indicators(self.problem, model)

    def follow(self, other: "Chain") -> None:
        """Go on from where another chain is, as only warm-up may."""
        self.jump(other.state.on)
        for own, theirs in zip(self.at, other.at, strict=True):
            own[:] = theirs
        self.expiry = 0

    def go_to_mode(self) -> None:
        """Go on from the mode of the present model, as only warm-up may."""
        self.at.values[:], self.at.parts[:] = mode_of(self.problem, self.state.on), 0
        self.at.predictor[:] = self.problem.predictor(self.at.values)
        self.expiry = 0

    def draw_from(self, source: CandidateSource) -> None:
        """Take the candidates for the auxiliaries from this source from now on."""
        self.source, self.expiry = source, 0

    def adopt(self, turns: Sequence[Turn], plans: Sequence[Plan]) -> None:
        """Make the following sweeps in these turns, each by its plan."""
        self.turns, self.plans = turns, plans
        self.ends = np.cumsum([turn.sweeps for turn in turns])
        self.accepted = np.zeros((len(turns), *self.space.accepted.shape))

    def load_kernels(self) -> None:
        """Call each turn's kernel for no sweeps, which compiles it if need be."""
        sums = np.zeros((2, len(self.state.on)))
        self._renew_candidates()
        for turn in range(len(self.turns)):
            self._sweep(turn, Record(np.full(0, -1), self.kept.values, self.kept.models, sums))

    def advance(self, sweeps: int, keep: bool) -> FloatArray:
        """Make sweeps; return the sums of their estimates of inclusion, and of the squares."""
        sums = np.zeros((2, len(self.state.on)))
        slots = self.kept.slots(sweeps) if keep else np.full(sweeps, -1)
        while len(slots):
            place = self.age % self.ends[-1]
            turn = int(self.ends.searchsorted(place, side="right"))
            most = self.ends[turn] - place
            if self.source:
                self._renew_candidates()
                most = min(most, self.expiry - self.age)
            if self.width_step:
                most = min(most, self.width_step.sweeps - self.age % self.width_step.sweeps)
            own, slots = slots[:most], slots[most:]
            self._sweep(turn, Record(own, self.kept.values, self.kept.models, sums))
            self.age += len(own)
            if self.width_step and not self.age % self.width_step.sweeps:
                self.width_step.move(self.rng, self.state.on, self.at.values)
        return sums

    def _renew_candidates(self) -> None:
        if self.source and self.age >= self.expiry:
            self.candidates = self.source.draw(self.rng, self.at)
            self.expiry = self.age + LIFETIME - self.age % LIFETIME

    def _sweep(self, turn: int, record: Record) -> None:
        plan, shared, data, fit = self.plans[turn], self.shared, self.shared.data, self.fit
        if self.width_step:
            data, fit = self.width_step.applied(data, fit)
        if surrogate := self.turns[turn].surrogate:
            self._sweep_under(surrogate, turn, fit, record)
            return
        gram, priors = fit.posterior.gram, (shared.shift_prior, shared.log_sigma_prior)
        whole = gram if self.problem.logistic and len(gram) and not len(plan.free) else None
        optional = shared.trials, whole, shared.spike, *priors
        run_sweeps(self.rng, data, fit, self.state, plan, self.at, record, *optional)

    def _sweep_under(
        self, surrogate: Surrogate, turn: int, fit: Regression, record: Record
    ) -> None:
        """Corrected sweeps go on from the Gibbs sweeps' state, and leave that up to date."""
        problem, at, plan, angle = self.problem, self.at, self.plans[turn], self.turns[turn].angle
        if self.width_step:
            surrogate = self.width_step.surrogate(surrogate)
        candidates, curves = self.candidates or (None, None)
        if curves:
            surrogate = surrogate._replace(rows=surrogate.rows._replace(curves=curves))
        posterior = fit.posterior._replace(gram=surrogate.gram)
        fit = fit._replace(posterior=posterior, scores=surrogate.scores)
        now, space = _point(surrogate, at), self.space._replace(accepted=self.accepted[turn])
        new = Point(*map(np.copy, now))
        moving = self.state, plan, angle, now, new, space
        run_corrected(self.rng, surrogate, fit, *moving, record, candidates)
        at.predictor[:] = problem.predictor(at.values)
        if problem.spike:
            at.parts[:] = at.values[: len(now.slab)] - now.slab
            at.spiked[:] = at.parts @ problem.columns


def _point(surrogate: Surrogate, at: Position) -> Point:
    """The position in the surrogate's terms. The two share their values."""
    width = len(at.parts)
    slab, rest = at.values[:width] - at.parts, np.append(at.parts, at.values[width])
    standing = surrogate.gather @ rest[: len(surrogate.design)]
    standing += surrogate.pull @ slab - surrogate.level
    return Point(slab, standing, at.values, np.empty(1))


def _space(width: int, at: Position) -> Space:
    return Space(
        chances=at.chances,
        terms=at.terms,
        used=np.zeros(width, dtype=np.int64),
        eta=np.zeros_like(at.predictor),
        slopes=np.zeros_like(at.predictor, dtype=np.float32),
        perturbed=np.zeros_like(at.parts),
        gradient=np.zeros(width),
        position=np.zeros(2 * width),
        momentum=np.zeros(2 * width),
        spare=np.zeros(2 * width),
        accepted=np.zeros((3, 2)),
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

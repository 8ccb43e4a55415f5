"""Sweeps of the collapsed Gibbs sampler, which serves SSVS, exact zeros and fixed normal priors.

Given sigma, or Polya-Gamma weights for a logit, the model is a weighted Gaussian regression.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bvs_stan.arrays import FloatArray
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.cholesky import Factor, add_multiple, dot, solve_upper
from bvs_stan.kernels.compiled import entry, inner
from bvs_stan.kernels.gram import fill_gram
from bvs_stan.kernels.indicators import Indicators
from bvs_stan.kernels.moves import Plan, Regression, factorise, move
from bvs_stan.kernels.polya_gamma import polya_gamma
from bvs_stan.kernels.record import Position, Record, keep
from bvs_stan.kernels.slice_sampling import Table, draw_scalar
from bvs_stan.kernels.spike import Spike, draw_parts, textbook_step


@bundle
class Data(NamedTuple):
    """What every chain shares. The prior's precision is `coupling Z' diag(trials) Z + ridge`."""

    response: FloatArray  # times the weights; for a logit, successes less half the trials
    offset: FloatArray
    ones: FloatArray  # the intercept's column, if its prior is not normal; else empty
    ridge: FloatArray
    coupling: float
    observations: float
    scaled: bool  # whether the prior's covariance is times sigma squared


@entry
def run_sweeps(
    rng: Generator,
    data: Data,
    fit: Regression,
    state: Indicators,
    plan: Plan,
    at: Position,
    record: Record,
    trials: FloatArray | None,
    whole_gram: FloatArray | None,
    spike: Spike | None,
    shift_prior: Table | None,
    log_sigma_prior: Table | None,
) -> None:
    """Advance one chain by a sweep for each of the record's slots.

    A model may lack any of the last five, and numba compiles no branch for one that is None. Only
    a logit has `trials`, and only one with nothing to select needs the `whole_gram` in each sweep.
    """
    for slot in record.slots:
        if trials is not None:
            _draw_weights(rng, trials, data.coupling, fit.posterior, at)
        if whole_gram is not None:
            fill_gram(fit.posterior.columns, fit.posterior.weights, whole_gram)
        if log_sigma_prior is not None:
            fit.noise[0] = math.exp(2 * at.values[-1])
        _condition(data, fit, at)
        factorise(fit, state)
        # For a literal 0, numba would compile `move` apart from its other uses.
        move(rng, fit, state, plan, np.int64(0), at.terms, at.chances)
        _draw_coefficients(rng, data, fit.posterior, fit.noise[0], at)
        if spike is not None and rng.random() < plan.spike_visit:
            textbook_step(rng, spike, state, plan.free, at)
            draw_parts(rng, spike, state.starts[0], fit.noise[0], at, fit.posterior.scratch)
            _follow_residual(data, at)
        if shift_prior is not None:
            _draw_shift(rng, shift_prior, data.ones, fit.noise[0], at)
            _follow_residual(data, at)
        if log_sigma_prior is not None:
            _draw_sigma(rng, log_sigma_prior, data, fit.posterior.size[0], at)
        keep(record, slot, at.values, state.on, at.chances)


@inner
def _draw_weights(
    rng: Generator, trials: FloatArray, coupling: float, factor: Factor, at: Position
) -> None:
    """Draw a logit's Polya-Gamma weights, and forget the Gram matrix of the old ones."""
    for i in range(len(trials)):
        at.weights[i] = polya_gamma(rng, trials[i], at.predictor[i])
        factor.weights[i] = at.weights[i] + coupling * trials[i]
    for i in range(len(factor.gram)):
        for j in range(len(factor.gram)):
            factor.gram[i, j] = math.nan


@inner
def _condition(data: Data, fit: Regression, at: Position) -> None:
    """Set up the weighted regression, given everything but the model and its coefficients."""
    rows, width = len(data.response), len(data.ridge)
    for column in range(width):
        fit.posterior.ridge[column] = data.ridge[column] * (1.0 if data.scaled else fit.noise[0])
    for i in range(rows):
        at.predictor[i] = data.offset[i] + at.spiked[i]
    add_multiple(at.predictor, at.values[width], data.ones)
    changed = False
    for i in range(rows):
        target = data.response[i] - at.weights[i] * at.predictor[i]
        changed |= target != fit.target[i]
        fit.target[i] = target
    if changed:
        for column in range(len(fit.scores)):
            fit.scores[column] = math.nan


@inner
def _draw_coefficients(
    rng: Generator, data: Data, factor: Factor, noise: float, at: Position
) -> None:
    """Draw them given the model, and work out the residual."""
    for column in range(len(at.parts)):
        at.values[column] = at.parts[column]
    for i in range(factor.size[0]):
        factor.solved[i] += math.sqrt(noise) * rng.standard_normal()
    solve_upper(factor, factor.solved)
    for i in range(factor.size[0]):
        at.values[factor.order[i]] += factor.solved[i]
        add_multiple(at.predictor, factor.solved[i], factor.columns[factor.order[i]])
    for i in range(len(data.response)):
        at.residual[i] = data.response[i] - at.weights[i] * at.predictor[i]


@inner
def _follow_residual(data: Data, at: Position) -> None:
    """Bring the predictor up to date, after a step that moved only the residual."""
    for i in range(len(at.weights)):
        if at.weights[i]:
            at.predictor[i] = (data.response[i] - at.residual[i]) / at.weights[i]


@inner
def _draw_shift(rng: Generator, prior: Table, ones: FloatArray, noise: float, at: Position) -> None:
    """Draw an intercept whose prior is not normal."""
    shift, rows = len(at.parts), len(ones)
    old, precision = at.values[shift], 0.0
    for i in range(rows):
        precision += at.weights[i] * ones[i] ** 2 / noise
    slope = dot(at.residual, ones, rows) / noise + precision * old
    at.values[shift] = draw_scalar(rng, prior, old, slope, precision, 0.0)
    for i in range(rows):
        at.residual[i] -= (at.values[shift] - old) * at.weights[i] * ones[i]


@inner
def _draw_sigma(rng: Generator, prior: Table, data: Data, included: int, at: Position) -> None:
    rows = len(at.residual)
    count, squares = data.observations, dot(at.residual, at.residual, rows)
    if data.scaled:
        count += included
        for column in range(len(data.ridge)):
            squares += data.ridge[column] * at.values[column] ** 2
        for i in range(rows):
            squares += data.coupling * (at.predictor[i] - data.offset[i]) ** 2
    at.values[-1] = draw_scalar(rng, prior, at.values[-1], -count, 0.0, squares)

"""Sweeps of the collapsed Gibbs sampler, which serves SSVS, exact zeros and fixed normal priors.

Given sigma, or Polya-Gamma weights for a logit, the model is a weighted Gaussian regression.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.kernels.cholesky import add_multiple, dot, solve_upper
from bvs_stan.kernels.compiled import entry, inner
from bvs_stan.kernels.gram import fill_gram
from bvs_stan.kernels.indicators import Indicators
from bvs_stan.kernels.moves import Plan, Regression, factorise, move
from bvs_stan.kernels.polya_gamma import polya_gamma
from bvs_stan.kernels.record import Record, keep
from bvs_stan.kernels.slice_sampling import Table, draw_scalar
from bvs_stan.kernels.spike import Spike, draw_parts, textbook_step


class Data(NamedTuple):
    """What every chain shares. The prior's precision is `coupling Z' diag(trials) Z + ridge`."""

    response: FloatArray  # times the weights; for a logit, successes less half the trials
    trials: FloatArray
    offset: FloatArray
    ones: FloatArray  # the intercept's column, if its prior is not normal; else empty
    ridge: FloatArray
    coupling: float
    observations: float
    latent: bool  # whether the weights are Polya-Gamma draws; else they are fixed
    scaled: bool  # whether the prior's covariance is times sigma squared
    sigma_prior: Table  # of log sigma; empty if there is none
    shift_prior: Table  # of the coefficient of `ones`


class Position(NamedTuple):
    """The continuous part of a chain's state, and its working space."""

    values: FloatArray  # the coefficients, the coefficient of `ones`, and the auxiliaries' logs
    predictor: FloatArray
    weights: FloatArray
    chances: FloatArray
    terms: IntArray


@entry
def run_sweeps(
    rng: Generator,
    data: Data,
    fit: Regression,
    state: Indicators,
    spike: Spike,
    plan: Plan,
    at: Position,
    record: Record,
) -> None:
    """Advance one chain by a sweep for each of the record's slots."""
    beta = at.values[: len(data.ridge)]
    for slot in record.slots:
        _condition(rng, data, fit, spike.predictor, at)
        if data.latent and not len(plan.free):
            fill_gram(fit.posterior.columns, fit.posterior.weights, fit.posterior.gram)
        factorise(fit, state)
        move(rng, fit, state, plan, 0, at.terms, at.chances)
        _draw_coefficients(rng, data, fit, spike.parts, at)
        if spike.sd and rng.random() < plan.spike_visit:
            textbook_step(rng, spike, state, plan.free, beta, at.chances)
            residual = fit.posterior.scratch
            draw_parts(rng, spike, state.starts[0], at.weights, residual, fit.noise[0], beta)
        _draw_scalars(rng, data, fit, at)
        keep(record, slot, at.values, state.on, at.chances)


@inner
def _condition(
    rng: Generator, data: Data, fit: Regression, spiked: FloatArray, at: Position
) -> None:
    """Set up the weighted regression, given everything but the model and its coefficients."""
    rows, width = len(data.response), len(data.ridge)
    if len(data.sigma_prior.points):
        fit.noise[0] = math.exp(2 * at.values[width + 1])
    for column in range(width):
        fit.posterior.ridge[column] = data.ridge[column] * (1.0 if data.scaled else fit.noise[0])
    if data.latent:
        for i in range(rows):
            at.weights[i] = polya_gamma(rng, data.trials[i], at.predictor[i])
            fit.posterior.weights[i] = at.weights[i] + data.coupling * data.trials[i]
        for i in range(len(fit.posterior.gram)):
            for j in range(width):
                fit.posterior.gram[i, j] = math.nan
    for i in range(rows):
        at.predictor[i] = data.offset[i] + spiked[i]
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
    rng: Generator, data: Data, fit: Regression, parts: FloatArray, at: Position
) -> None:
    """Draw them given the model, and leave the weighted residual in the factor's scratch."""
    factor, sigma = fit.posterior, math.sqrt(fit.noise[0])
    for column in range(len(parts)):
        at.values[column] = parts[column]
    for i in range(factor.size[0]):
        factor.solved[i] += sigma * rng.standard_normal()
    solve_upper(factor, factor.solved)
    for i in range(factor.size[0]):
        at.values[factor.order[i]] += factor.solved[i]
        add_multiple(at.predictor, factor.solved[i], factor.columns[factor.order[i]])
    for i in range(len(data.response)):
        factor.scratch[i] = data.response[i] - at.weights[i] * at.predictor[i]


@inner
def _draw_scalars(rng: Generator, data: Data, fit: Regression, at: Position) -> None:
    """Draw an intercept whose prior is not normal, and sigma; bring the predictor up to date."""
    residual, rows = fit.posterior.scratch, len(data.response)
    shift, log_sigma = len(data.ridge), len(data.ridge) + 1
    if len(data.ones):
        old, precision = at.values[shift], 0.0
        for i in range(rows):
            precision += at.weights[i] * data.ones[i] ** 2 / fit.noise[0]
        slope = dot(residual, data.ones, rows) / fit.noise[0] + precision * old
        at.values[shift] = draw_scalar(rng, data.shift_prior, old, slope, precision, 0.0)
        for i in range(rows):
            residual[i] -= (at.values[shift] - old) * at.weights[i] * data.ones[i]
    for i in range(rows):
        if at.weights[i]:
            at.predictor[i] = (data.response[i] - residual[i]) / at.weights[i]
    if len(data.sigma_prior.points):
        count, squares = data.observations, dot(residual, residual, rows)
        if data.scaled:
            count += fit.posterior.size[0]
            for column in range(len(data.ridge)):
                squares += data.ridge[column] * at.values[column] ** 2
            for i in range(rows):
                squares += data.coupling * (at.predictor[i] - data.offset[i]) ** 2
        now = at.values[log_sigma]
        at.values[log_sigma] = draw_scalar(rng, data.sigma_prior, now, -count, 0.0, squares)

"""Independent draws from the prior alone."""

import numpy as np
from scipy.special import logit

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Settings
from bvs_stan.posterior import Selection
from bvs_stan.selection.model_stacks import batches
from bvs_stan.selection.problem import Problem, Scalar, Solution


def draw_prior(problem: Problem, settings: Settings) -> Solution:
    """The draws, with the exact prior probabilities of inclusion."""
    rng, shape = settings.rng("prior"), (settings.chains, settings.kept)
    models = problem.prior.draw(rng, shape[0] * shape[1])
    beta = rng.standard_normal((len(models), len(problem.columns)))
    included = problem.included(models)
    if problem.coupling:
        beta *= included
        for batch in batches(problem, models, lambda size: size * (size + len(problem.response))):
            own = batch.places[:, None], batch.columns
            upper = np.linalg.cholesky(batch.precision).mT
            beta[own] = np.linalg.solve(upper, beta[own][:, :, None])[:, :, 0]
    else:
        beta *= np.where(included, problem.ridge**-0.5, problem.spike)
    if width := problem.width:
        nothing = np.zeros(len(models), np.int64), np.zeros(len(models))
        beta[:, width.lead :] *= np.sqrt(width.given(rng, *nothing))[:, None]
    scalars = [_draw_scalar(prior, rng, len(models)) for prior in problem.scalars]
    if problem.scaled:
        beta *= np.exp(scalars[-1])[:, None]
    values = np.column_stack([beta, *scalars])
    pip = problem.prior.inclusion()
    selection = Selection("prior", pip, np.zeros(len(pip)), np.full(len(pip), np.nan), logit(pip))
    return Solution(values.reshape(*shape, -1), models.reshape(*shape, len(pip)), selection)


def _draw_scalar(prior: Scalar | None, rng: np.random.Generator, size: int) -> FloatArray:
    if prior is None:
        return np.zeros(size)
    points, log_density = prior.table()
    density = np.exp(log_density - log_density.max())
    mass = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(points)))
    return np.interp(rng.random(size) * mass[-1], mass, points)

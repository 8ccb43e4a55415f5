"""The modes of a posterior under fixed priors, each with the whitening that suits it.

When the prior contradicts the data, there can be modes in which the data wins and modes in which
the prior does, with a heavy tail or a large sigma to absorb the conflict. Under heavy-tailed
errors, rows can contradict each other in the same way. Chains that all start in a lesser mode would
agree on a wrong answer, so the search starts from each side of every conflict that it can see.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bvs_stan.arrays import FloatArray, weighted_median
from bvs_stan.model import Model
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.model.priors.smooth import SmoothPrior
from bvs_stan.programs.bulk import closer_fit, logs_of_the_bulk
from bvs_stan.programs.exact_rows import ExactRowsError
from bvs_stan.programs.log_posterior import LogPosterior, Peak
from bvs_stan.programs.whitening import Whitening

Mode = TypeVar("Mode")

# Another mode counts if it is this many SDs away, and has this share of the first one's mass.
APART, SMALLEST_SHARE = 3.0, 0.01
# Once there are more than this, no more are sought.
MOST_MODES = 8
# The prior is in conflict with a mode that costs it this much log density.
_CONFLICT = 2.0
# A row is tried on its other side if it is this many sigmas out, and the fit there is so loosely
# held that its variance is this share of sigma's square. The loosest few are tried.
_OUTLYING, _LOOSELY_HELD, _MOST_ROWS_TRIED = 6.0, 0.2, 10


def find_modes(model: Model) -> list[Whitening]:
    """The mode with the most mass, and after it any rivals."""
    posterior, (origin, unit) = log_posterior_of(model), model.observations.prior_scale
    prior, logs = posterior.prior, posterior.scale.start(unit)
    if model.prior_only:
        return [posterior.climb(prior.location, logs).whitening]

    theta = np.zeros(len(prior.location))
    theta[: int(model.design.intercept)] = origin
    peaks = [_from_the_data(posterior, theta, logs, unit)]
    cost = prior.at(prior.location)[0] - prior.at(peaks[0].whitening.mode)[0]
    if not prior.log_concave or (len(logs) and cost > _CONFLICT):
        peaks.append(posterior.climb_from(prior.location, logs))
    if not (model.family.log_concave or model.observations.count <= 2 * len(theta)):
        peaks.append(_from_the_central_rows(posterior, peaks[0].whitening))
        for peak in _from_the_bulk(posterior, peaks[0].whitening):
            if min(known.whitening.distance_to(peak.whitening) for known in peaks) > APART:
                peaks.append(peak)
    if not (prior.log_concave and model.family.log_concave):
        peaks += [better for peak in peaks for better in _improvements(posterior, peak)]
    modes, searched = leading_modes(peaks, Whitening.distance_to), 1
    # Conflicts that are each a near tie can be turned round together too.
    while searched < len(modes) <= MOST_MODES:
        peaks += _neighbours(posterior, modes[searched])
        found = leading_modes(peaks, Whitening.distance_to)
        modes += [one for one in found if min(known.distance_to(one) for known in modes) > APART]
        searched += 1
    return leading_modes(peaks, Whitening.distance_to)


def leading_modes(
    peaks: Iterable[tuple[Mode, float]], distance: Callable[[Mode, Mode], float]
) -> list[Mode]:
    """Of modes with their log masses, the largest and then its rivals. `distance` is in SDs."""
    (best, most), *others = sorted(peaks, key=lambda peak: -peak[1])
    modes = [best]
    for rival, log_mass in others:
        apart = min(distance(mode, rival) for mode in modes) > APART
        if apart and log_mass > most + math.log(SMALLEST_SHARE):
            modes.append(rival)
    return modes


def log_posterior_of(model: Model) -> LogPosterior:
    """That of a model with fixed priors."""
    priors = model.priors
    assert isinstance(priors.slopes, Independent | Correlated)
    prior = SmoothPrior(priors.intercept, priors.slopes)
    return LogPosterior(model.conditioning_data, prior, model.log_scale)


def _from_the_data(
    posterior: LogPosterior, theta: FloatArray, logs: FloatArray, unit: float
) -> Peak:
    data, prior = posterior.data, posterior.prior
    if posterior.family.linear:
        sigma = math.sqrt(data.removed_rss / data.removed_rows) if data.removed_rss else 0.1 * unit
        logs = np.log([sigma])
    if not prior.log_concave:
        # A very wide normal lets the data speak, however narrow the real prior is.
        width = len(theta) - len(prior.intercept.scale)
        reach = 100 * unit * math.sqrt(len(data.y) + data.removed_rows)
        norms = np.linalg.norm(data.x[:, len(theta) - width :], axis=0)
        slopes = Independent.of("normal", width, 0, reach / np.where(norms > 0, norms, 1))
        loose = replace(posterior, prior=SmoothPrior(replace(prior.intercept, kind="flat"), slopes))
        theta = loose.best_coefficients(theta, logs, settled=1).point
    return posterior.climb(theta, logs)


def _from_the_central_rows(posterior: LogPosterior, at: Whitening) -> Peak:
    """The peak nearest to a fit that the rows with extreme predictors had no say in."""
    data, leverage = posterior.data, at.basis.fit_variance(posterior.data.x)
    weights = data.weights * np.where(leverage > np.median(leverage), 1e-9, 1)
    central = replace(posterior, data=replace(data, weights=weights))
    try:
        mode = central.climb(at.mode, at.auxiliaries.mode).whitening
    except ExactRowsError as exact:
        mode = replace(at, mode=exact.theta)
    return posterior.climb_from(mode.mode, mode.auxiliaries.mode)


def _from_the_bulk(posterior: LogPosterior, at: Whitening) -> Iterator[Peak]:
    """Peaks with a small sigma and the heaviest tails, which leave many rows out as outliers.

    They are sought from the given fit, a flat line through the median response, and any closer fit.
    """
    if not posterior.family.has_outliers:
        return
    data, flat = posterior.data, np.zeros_like(at.mode)
    response, count = data.y - data.offset, len(at.auxiliaries.mode)
    flat[: len(posterior.prior.intercept.scale)] = weighted_median(response, data.weights)
    starts = [(at.mode, 0.5), (flat, 1.0)]
    closer = closer_fit(data.x, response, data.weights, response - data.x @ at.mode)
    for theta, share in starts if closer is None else [*starts, (closer, 1.0)]:
        residuals = share * (response - data.x @ theta)
        yield posterior.climb(theta, logs_of_the_bulk(residuals, data.weights, count))


def _improvements(posterior: LogPosterior, peak: Peak) -> Iterator[Peak]:
    """The peaks met by turning one conflict round at a time, for as long as that gains mass."""
    while neighbours := _neighbours(posterior, peak.whitening):
        yield from neighbours
        best = max(neighbours, key=lambda neighbour: neighbour.log_mass)
        if best.log_mass < peak.log_mass + 0.5:
            return
        peak = best


def _neighbours(posterior: LogPosterior, at: Whitening) -> list[Peak]:
    """The peaks with one conflict turned round."""
    if not at.basis.dense:
        return []
    starts = [*_flipped_coefficients(posterior.prior, at), *_flipped_rows(posterior, at)]
    return [posterior.climb(start, at.auxiliaries.mode) for start in starts]


def _flipped_coefficients(prior: SmoothPrior, at: Whitening) -> Iterator[FloatArray]:
    """Starts with one coefficient moved from its prior's peak to the data's, or back."""
    _, gradient, root = prior.at(at.mode)
    covariance = at.basis.vectors @ at.basis.vectors.T
    variance = np.diag(covariance)
    precision = 1 / variance - (root**2 if root.ndim == 1 else (root**2).sum(axis=0))
    for j, prior_peak, df, scale in prior.heavy_tailed():
        # A t prior and a normal likelihood have two peaks only if the likelihood is the flatter
        # somewhere, and lies far enough away.
        if not 0 < precision[j] < (df + 1) / (4 * df * scale**2):
            continue
        data_peak = at.mode[j] - gradient[j] / precision[j]
        if precision[j] * (data_peak - prior_peak) ** 2 > 2 * (df + 1):
            other = max(prior_peak, data_peak, key=lambda value: abs(value - at.mode[j]))
            yield at.mode + covariance[j] / variance[j] * (other - at.mode[j])


def _flipped_rows(posterior: LogPosterior, at: Whitening) -> Iterator[FloatArray]:
    """Starts that pass through one outlier, where few other rows stand against it."""
    if not posterior.family.has_outliers:
        return
    data, root = posterior.data, at.basis.vectors
    residual, variance = (
        data.y - data.offset - data.x @ at.mode,
        at.basis.fit_variance(posterior.data.x),
    )
    outlying = np.abs(residual) > _OUTLYING * at.noise
    rows = np.flatnonzero(outlying & (variance > _LOOSELY_HELD * at.noise**2))
    for row in rows[np.argsort(-variance[rows])][:_MOST_ROWS_TRIED]:
        yield at.mode + root @ (data.x[row] @ root) * residual[row] / variance[row]

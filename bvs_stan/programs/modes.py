"""The modes of a posterior under fixed priors, each with the whitening that suits it.

When the prior contradicts the data, there can be modes in which the data wins and modes in which
the prior does, with a heavy tail or a large sigma to absorb the conflict. Chains that all start in
a lesser one would agree on a wrong answer, so the search starts from both ends, and then tries
each doubtful coefficient on its other side.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bvs_stan.arrays import FloatArray
from bvs_stan.model import Model
from bvs_stan.model.priors import Correlated, Independent
from bvs_stan.programs.log_posterior import Peak, Surface
from bvs_stan.programs.penalties import Penalty
from bvs_stan.programs.whitening import Whitening

# Another mode counts if it is this many SDs away, and has this share of the first one's mass.
_APART, _SMALLEST_SHARE = 3.0, 0.01


def find_modes(model: Model) -> list[Whitening]:
    """The mode with the most mass, and after it any rivals."""
    penalty = penalty_of(model)
    surface = Surface(
        model.family, model.conditioning_data, penalty, model.priors.auxiliary.get("sigma")
    )
    unit = model.observations.prior_scale[1]
    if model.prior_only:
        return [surface.climb(penalty.location, unit).whitening]

    peaks = [_from_the_data(surface, unit)]
    if model.family.linear or not penalty.log_concave:
        rms = math.sqrt(surface.data.rss(penalty.location) / model.observations.n)
        peaks.append(surface.climb(penalty.location, rms or unit))
    if not penalty.log_concave:
        peaks += [better for peak in peaks for better in _improvements(surface, peak)]

    peaks.sort(key=lambda peak: -peak.log_mass)
    modes = [peaks[0].whitening]
    for rival, log_mass in peaks[1:]:
        distances = (np.linalg.norm(position(mode, rival, model.family.linear)) for mode in modes)
        if log_mass > peaks[0].log_mass + math.log(_SMALLEST_SHARE) and min(distances) > _APART:
            modes.append(rival)
    return modes


def penalty_of(model: Model) -> Penalty:
    """The stand-in for a model's fixed priors."""
    slopes = model.priors.slopes
    assert isinstance(slopes, Independent | Correlated)
    return Penalty(model.priors.intercept, slopes)


def position(whitening: Whitening, other: Whitening, linear: bool) -> FloatArray:
    """Where another mode lies in this whitening's coordinates."""
    sigma = np.array([other.sigma_mode]) if linear else None
    return whitening.whiten(other.mode[None], sigma)[0]


def _from_the_data(surface: Surface, unit: float) -> Peak:
    data, penalty = surface.data, surface.penalty
    theta = np.zeros(data.x.shape[1])
    sigma = math.sqrt(data.removed_rss / data.removed_rows) if data.removed_rss else 0.1 * unit
    if not penalty.log_concave:
        # A very wide normal lets the data speak, however narrow the real prior is.
        width = len(theta) - len(penalty.intercept.scale)
        reach = 100 * unit * math.sqrt(len(data.y) + data.removed_rows)
        norms = np.linalg.norm(data.x[:, len(theta) - width :], axis=0)
        slopes = Independent.of("normal", width, 0, reach / np.where(norms > 0, norms, 1))
        loose = Penalty(replace(penalty.intercept, kind="flat"), slopes)
        theta = replace(surface, penalty=loose).step(theta, sigma, 8)
    return surface.climb(theta, sigma)


def _improvements(surface: Surface, peak: Peak) -> Iterator[Peak]:
    """The peaks met by moving one coefficient at a time, for as long as that gains mass."""
    while True:
        at = peak.whitening
        neighbours = [surface.climb(start, at.sigma_mode) for start in _flips(surface.penalty, at)]
        yield from neighbours
        best = max(neighbours, key=lambda neighbour: neighbour.log_mass, default=peak)
        if best.log_mass < peak.log_mass + 0.5:
            return
        peak = best


def _flips(penalty: Penalty, at: Whitening) -> Iterator[FloatArray]:
    """Starts with one coefficient moved from its prior's peak to the data's, or back."""
    if not at.basis.dense:
        return
    _, gradient, root = penalty.at(at.mode)
    covariance = at.basis.vectors @ at.basis.vectors.T
    variance = np.diag(covariance)
    precision = 1 / variance - (root**2 if root.ndim == 1 else (root**2).sum(axis=0))
    for j, prior_peak, df, scale in penalty.heavy_tailed():
        # A t prior and a normal likelihood have two peaks only if the likelihood is the flatter
        # somewhere, and lies far enough away.
        if not 0 < precision[j] < (df + 1) / (4 * df * scale**2):
            continue
        data_peak = at.mode[j] - gradient[j] / precision[j]
        if precision[j] * (data_peak - prior_peak) ** 2 > 2 * (df + 1):
            other = max(prior_peak, data_peak, key=lambda value: abs(value - at.mode[j]))
            yield at.mode + covariance[j] / variance[j] * (other - at.mode[j])

"""Polya-Gamma draws (Polson, Scott and Windle 2013), which make a logit likelihood Gaussian."""

import math

from numpy.random import Generator

from bvs_stan.kernels.compiled import inlined, inner
from bvs_stan.kernels.variates import exponential, gamma

# The density of 4 PG(1, 2z) is an alternating series, of one form on each side of this point.
CUT = 0.64
LEVY_MASS = 2 * math.erfc(1 / math.sqrt(2 * CUT))
# On either side the series' second term is under 0.6% of its first.
SURELY_ACCEPTED = 0.994
MOST_SUMMED_TRIALS = 16
# With this share of their mean left to chance, the far terms have about their true skewness.
RANDOM_SHARE = 0.6


@inner
def polya_gamma(rng: Generator, trials: float, tilt: float) -> float:
    """A draw of PG(trials, tilt). Weights can make the trials any number from zero up."""
    z = abs(tilt) / 2
    if trials > MOST_SUMMED_TRIALS or trials != int(trials):
        return _gamma_series(rng, trials, z)
    total = 0.0
    for _ in range(int(trials)):
        total += _jacobi(rng, z)
    return total / 4


@inlined
def _jacobi(rng: Generator, z: float) -> float:
    """Devroye's exact sampler.

    The left envelope is left untilted for small z, and untruncated for large z. Either way its
    mass is elementary, which spares the two normal integrals of the usual algorithm.
    """
    rate = math.pi**2 / 8 + z * z / 2
    small = z * CUT < 1
    log_left = math.log(LEVY_MASS) if small else math.log(2) - z
    right_odds = math.pi / 2 / rate * math.exp(-rate * CUT - log_left)
    while True:
        if rng.random() * (1 + right_odds) < right_odds:
            x = CUT + exponential(rng) / rate
        elif small:
            x = _truncated_levy(rng)
            if exponential(rng) < z * z * x / 2:
                continue
        else:
            x = _inverse_gaussian(rng, 1 / z)
            if x > CUT:
                continue
        height = rng.random()
        if height < SURELY_ACCEPTED or height < _series(x):
            return x


@inlined
def _series(x: float) -> float:
    """The density over its envelope. The terms left out are under 1e-26."""
    decay = 2 / x if x <= CUT else math.pi**2 * x / 2
    return 1 - 3 * math.exp(-2 * decay) + 5 * math.exp(-6 * decay) - 7 * math.exp(-12 * decay)


@inlined
def _truncated_levy(rng: Generator) -> float:
    while True:
        excess = exponential(rng)
        if excess * excess * CUT <= 2 * exponential(rng):
            return CUT / (1 + CUT * excess) ** 2


@inlined
def _inverse_gaussian(rng: Generator, mean: float) -> float:
    w = mean * rng.standard_normal() ** 2
    x = mean / (1 + w / 2 + math.sqrt(w + w * w / 4))
    return x if rng.random() * (mean + x) <= mean else mean * mean / x


@inner
def _gamma_series(rng: Generator, trials: float, z: float) -> float:
    """The defining sum of gammas, at a cost free of the trials.

    One more gamma, shifted, stands for the far terms, with their exact mean and variance.
    """
    if z < 1e-2:
        mean, variance = (1 - z * z / 3 + 2 * z**4 / 15) / 4, 1 / 24 - z * z / 30 + 17 * z**4 / 840
    else:
        tanh = math.tanh(z)
        mean, variance = tanh / (4 * z), (tanh - z * (1 - tanh * tanh)) / (16 * z**3)
    total = 0.0
    for term in range(8 + int(min(z, 40.0))):
        weight = 1 / (2 * (math.pi * (term + 0.5)) ** 2 + 2 * z * z)
        total += weight * gamma(rng, trials)
        mean, variance = mean - weight, variance - weight * weight
    scale = variance / (RANDOM_SHARE * mean)
    far = scale * gamma(rng, trials * variance / scale**2)
    return total + far + (1 - RANDOM_SHARE) * trials * mean

"""Parameters and data drawn from the documented priors, with NumPy and SciPy alone."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import special, stats


@dataclass(frozen=True)
class Layout:
    """Predictors, and the model matrix that the formula should give, without its intercept."""

    formula: str
    frame: pd.DataFrame
    x: pd.DataFrame
    terms: dict[str, list[str]]
    trials: np.ndarray
    offset: np.ndarray
    options: dict[str, str] = field(default_factory=dict)

    @property
    def centre(self):
        return self.trials @ self.x / self.trials.sum()

    @property
    def spread(self):
        squares = self.trials @ (self.x - self.centre) ** 2
        return np.sqrt(squares.to_numpy() / (self.trials.sum() - 1))


def numbers(rows, columns=3, counts=False):
    """Correlated predictors, off centre and in unlike units; with trials and an offset if asked."""
    rng = np.random.default_rng([rows, columns])
    z = 0.8 * rng.normal(size=(rows, columns)) + 0.6 * rng.normal(size=(rows, 1))
    values = z * np.resize([1, 2, 0.5], columns) + np.resize([1, -2, 0.5], columns)
    x = pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(columns)])
    formula, terms = "y ~ " + " + ".join(x), {name: [name] for name in x}
    if not counts:
        return Layout(formula, x, x, terms, np.ones(rows, int), np.zeros(rows))
    # Beyond 16 trials, the Gibbs sampler draws its Pólya-Gamma weights by another method.
    trials, offset = np.resize([1, 3, 8, 25], rows), rng.normal(0, 0.5, rows)
    frame = x.assign(m=trials, o=offset)
    return Layout(formula, frame, x, terms, trials, offset, {"trials": "m", "offset": "o"})


def exposed(rows):
    """The predictors of `numbers`, with an offset."""
    plain = numbers(rows, counts=True)
    return replace(plain, trials=np.ones(rows, int), options={"offset": "o"})


def rare_events(rows):
    """Few events in very many trials, for which a search moves under its surrogate."""
    plain = numbers(rows, counts=True)
    trials, offset = 1000 * plain.trials, plain.offset - 9
    frame = plain.frame.assign(m=trials, o=offset)
    return replace(plain, frame=frame, trials=trials, offset=offset)


def wild(rows):
    """Two rows with extreme predictors, each of which ends the posterior at a wall."""
    plain = numbers(rows)
    x = plain.x.copy()
    x.iloc[0, 0], x.iloc[1, 1] = 300, -100
    return replace(plain, frame=x, x=x)


def crossed(rows):
    """Two numbers, a factor of three unequal levels, and its interaction with one of them."""
    plain = numbers(rows, 2)
    frame = plain.frame.assign(f=np.resize(list("aabcab"), rows))
    levels = {f"f[{level}]": 1.0 * (frame.f == level) for level in "bc"}
    products = {f"x1:{name}": frame.x1 * column for name, column in levels.items()}
    terms = plain.terms | {"f": [*levels], "x1:f": [*products]}
    x = plain.x.assign(**levels, **products)
    return Layout("y ~ x1 + x2 + f + x1:f", frame, x, terms, plain.trials, plain.offset)


# Each prior of the slopes is a function of (layout, sigma, rng). It returns the slopes and its
# own parameters by name. Sigma is 1 in a family without one.


def independent(distribution, per_sd=False):
    def draw(layout, sigma, rng):
        slopes = distribution.rvs(size=layout.x.shape[1], random_state=rng)
        return slopes / layout.spread if per_sd else slopes, {}

    return draw


def joint_normal(mean, cov):
    return lambda layout, sigma, rng: (rng.multivariate_normal(mean, cov), {})


def lasso(shape, rate, per_sd):
    def draw(layout, sigma, rng):
        penalty = rng.gamma(shape, 1 / rate)
        slopes = rng.laplace(0, sigma / np.sqrt(2 * penalty), layout.x.shape[1])
        return slopes / layout.spread if per_sd else slopes, {"lambda": penalty}

    return draw


def horseshoe(global_scale, per_sd):
    def draw(layout, sigma, rng):
        tau = stats.halfcauchy.rvs(scale=global_scale * sigma, random_state=rng)
        slab = np.sqrt(stats.invgamma.rvs(4 / 2, scale=4 * 2.5**2 / 2, random_state=rng))
        free = tau * stats.halfcauchy.rvs(size=layout.x.shape[1], random_state=rng)
        slopes = rng.normal(0, slab * free / np.hypot(slab, free))
        return slopes / layout.spread if per_sd else slopes, {"tau": tau, "slab": slab}

    return draw


def spike_and_slab(spike, slab, inclusion, per_sd=True):
    """`inclusion` is a probability, or the two parameters of its beta prior."""

    def draw(layout, sigma, rng):
        chance = rng.beta(*inclusion) if isinstance(inclusion, tuple) else inclusion
        centred = layout.x - layout.centre
        slopes, included = pd.Series(0.0, layout.x.columns), {}
        for term, own in layout.terms.items():
            parents = term.split(":") if ":" in term else []
            included[term] = all(included[name] for name in parents) and rng.random() < chance
            effect = rng.normal(0, slab if included[term] else spike, len(own))
            if per_sd:
                above = [column for name in parents for column in layout.terms[name]]
                overlap, covariance = _beyond(centred[own], centred[above], layout.trials)
                effect = np.linalg.cholesky(np.linalg.inv(covariance) / len(own)) @ effect
                slopes[above] -= overlap @ effect
            slopes[own] += effect
        return slopes.to_numpy(), {f"in({term})": flag for term, flag in included.items()}

    return draw


def _beyond(own, above, trials):
    """A term's regression on its parents, and the covariance of what that leaves."""
    own, above = (part.to_numpy() * np.sqrt(trials)[:, None] for part in (own, above))
    overlap = np.linalg.pinv(above) @ own
    rest = own - above @ overlap
    return overlap, rest.T @ rest / (trials.sum() - 1)


def _negative_binomial(eta, trials, reciprocal_dispersion):
    phi = np.minimum(reciprocal_dispersion, 1e8)  # Beyond this SciPy loses its digits.
    return stats.nbinom(phi, phi / (phi + np.exp(eta)))


# The response's distribution, from the linear predictor, the trials and the auxiliaries.
LIKELIHOODS = {
    "gaussian": lambda eta, trials, sigma: stats.norm(eta, sigma),
    "logit": lambda eta, trials: stats.binom(trials, special.expit(eta)),
    "probit": lambda eta, trials: stats.binom(trials, special.ndtr(eta)),
    "cloglog": lambda eta, trials: stats.binom(trials, stats.gumbel_l.cdf(eta)),
    "poisson": lambda eta, trials: stats.poisson(np.exp(eta)),
    "negative_binomial": _negative_binomial,
    "student_t": lambda eta, trials, sigma, nu: stats.t(nu, eta, sigma),
}
LINKS = ("logit", "probit", "cloglog")
TYPICAL = {
    "gaussian": {"sigma": 1},
    "negative_binomial": {"reciprocal_dispersion": 2},
    "student_t": {"sigma": 1, "nu": 4},
}


def respond(likelihood, eta, rng):
    """A response under typical auxiliaries, and the option with which to fit it."""
    y = LIKELIHOODS[likelihood](eta, 1, **TYPICAL.get(likelihood, {})).rvs(random_state=rng)
    return y, {"link" if likelihood in LINKS else "family": likelihood}


@dataclass(frozen=True)
class World:
    """A prior and a likelihood. `auxiliary` draws each of the family's parameters, by name."""

    layout: Layout
    slopes: object
    intercept: object
    likelihood: str = "logit"
    auxiliary: dict = field(default_factory=dict)

    def draw(self, rng):
        """True values by the fit's labels, and a response."""
        aux, trials = {name: draw(rng) for name, draw in self.auxiliary.items()}, self.layout.trials
        slopes, own = self.slopes(self.layout, aux.get("sigma", 1.0), rng)
        intercept = self.intercept.rvs(random_state=rng) - self.layout.centre @ slopes
        truth = {"(Intercept)": intercept, **dict(zip(self.layout.x, slopes, strict=True)), **own}
        eta = intercept + self.layout.x.to_numpy() @ slopes + self.layout.offset
        truth |= self.draw_effects(rng)
        eta += self.from_effects(pd.Series(truth, dtype=float))
        y = LIKELIHOODS[self.likelihood](eta, trials, **aux).rvs(random_state=rng)
        # One class alone cannot be fitted. Discarding by the response changes no posterior.
        varies = y.any() and (self.likelihood not in LINKS or (y < trials).any())
        return (truth | aux, y) if varies else self.draw(rng)

    def draw_effects(self, rng):
        """The true values of any group terms' parameters."""
        return {}

    def from_effects(self, values):
        """Their part of the linear predictor."""
        return 0.0

    def draws(self, fit):
        """A fit's draws, with a column for every true value but the indicators."""
        return fit.draws()

    def log_likelihood(self, values, y):
        """That of each row of a frame of parameters, up to a constant."""
        eta = values[self.layout.x.columns].to_numpy() @ self.layout.x.to_numpy().T
        eta += values[["(Intercept)"]].to_numpy() + self.layout.offset + self.from_effects(values)
        aux = {name: values[[name]].to_numpy() for name in self.auxiliary}
        response = LIKELIHOODS[self.likelihood](eta, self.layout.trials, **aux)
        return (response.logpdf if "sigma" in aux else response.logpmf)(y).sum(axis=1)

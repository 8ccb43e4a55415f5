"""Bayes factors and posterior odds, kept in logs so that they never overflow."""

import math
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from scipy.special import expit

from bvs_stan.arguments import number
from bvs_stan.comparison.candidates import title_of
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.comparison.program_rows import align_all
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.criteria.user_program import Bayesian, bridge_sampler
from bvs_stan.errors import with_warnings
from bvs_stan.user_programs import ProgramDraws

# Kass and Raftery (1995): the words for twice the log Bayes factor, from each bound upwards.
_SCALE = (
    (10, "very strong"),
    (6, "strong"),
    (2, "positive"),
    (0, "not worth more than a bare mention"),
)


def strength(log_bf: float) -> str:
    """The evidence in words, on Kass and Raftery's scale."""
    return next(words for bound, words in _SCALE if 2 * abs(log_bf) >= bound)


def from_log(log_value: float) -> str:
    """A positive number of any size, printed from its logarithm."""
    if abs(log_value) < 9:
        return f"{math.exp(log_value):.4g}"
    return f"{Decimal(log_value).exp(Context(Emin=MIN_EMIN, Emax=MAX_EMAX)):.1e}"


@dataclass(frozen=True, repr=False)
class BayesFactor:
    """The Bayes factor of the first model over the second, as a natural logarithm."""

    names: tuple[str, str]
    log_bf: float
    mcse: float
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def strength(self) -> str:
        """The evidence in words, on Kass and Raftery's scale."""
        return strength(self.log_bf)

    def __repr__(self) -> str:
        return with_warnings([*self._lines(), *self.notes], self.problems)

    def _lines(self) -> list[str]:
        return [
            f"Bayes factor of {self.names[0]!r} over {self.names[1]!r}: {from_log(self.log_bf)} "
            f"(log {self.log_bf:.2f}, Monte Carlo error {self.mcse:.2g})",
            f"The evidence for {self.names[self.log_bf < 0]!r} is {self.strength}.",
        ]


@dataclass(frozen=True, repr=False)
class PosteriorOdds(BayesFactor):
    """The Bayes factor times the prior odds of the first model over the second."""

    prior_odds: float

    @property
    def log_odds(self) -> float:
        return self.log_bf + math.log(self.prior_odds)

    @property
    def probability(self) -> float:
        """The posterior probability of the first model, if one of the two is true."""
        return float(expit(self.log_odds))

    def _lines(self) -> list[str]:
        return [
            *super()._lines(),
            f"With prior odds of {self.prior_odds:g}, the posterior odds are "
            f"{from_log(self.log_odds)}: {self.names[0]!r} has probability {self.probability:.3g}.",
        ]


def bayes_factor(a: Bayesian, b: Bayesian) -> BayesFactor:
    """The Bayes factor of `a` over `b`."""
    for fit in (a, b):
        if not isinstance(fit, ProgramDraws):
            check_posterior_fit(fit, "A Bayes factor")
    names = title_of(a), title_of(b)
    if names[0] == names[1]:
        names = f"{names[0]} (first)", f"{names[1]} (second)"
    rows = align_all({names[0]: a, names[1]: b})
    evidence = [bridge_sampler(a), bridge_sampler(b)]
    problems = tuple(
        f"{name!r}: {problem}"
        for name, fit, result in zip(names, (a, b), evidence, strict=True)
        for problem in (*cautions_of(fit), *result.problems)
    )
    mcse = math.hypot(evidence[0].mcse, evidence[1].mcse)
    first, second = (
        one.log_ml + rows.log_jacobian[name].sum()
        for name, one in zip(names, evidence, strict=True)
    )
    return BayesFactor(names, float(first - second), mcse, problems, rows.notes)


def posterior_odds(a: Bayesian, b: Bayesian, prior_odds: float = 1) -> PosteriorOdds:
    """The posterior odds of `a` over `b`."""
    prior_odds = number("prior_odds", prior_odds, above=0)
    return PosteriorOdds(**vars(bayes_factor(a, b)), prior_odds=prior_odds)

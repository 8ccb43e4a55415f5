"""The likelihood-ratio test of two nested maximum-likelihood estimates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from bvs_stan.arguments import listing
from bvs_stan.arrays import IntArray
from bvs_stan.comparison.same_data import align
from bvs_stan.errors import ComparisonError, printable
from bvs_stan.estimates.likelihood import MaximumLikelihood
from bvs_stan.model.observations import Observations

_OUTSIDE = 1e-7


@dataclass(frozen=True, repr=False)
class LikelihoodRatio:
    """Twice the gain in log likelihood, referred to chi-squared on `df` degrees of freedom.

    For Gaussian models `exact_p_value` is that of the F test, which then gives the verdict.
    """

    small: str
    large: str
    statistic: float
    df: int
    p_value: float
    exact_p_value: float | None = None

    def __repr__(self) -> str:
        values = [one for one in (self.p_value, self.exact_p_value) if one is not None]
        said = (f"p = {one:.3g}" if one > 1e-300 else "p < 1e-300" for one in values)
        verdict = "rejected" if values[-1] < 0.05 else "not rejected"
        return printable(
            f"Likelihood-ratio test\nsmall: {self.small}\nlarge: {self.large}\n"
            f"chi-squared {self.statistic:.2f} on {self.df} df, {'; exact F test, '.join(said)}: "
            f"the small model is {verdict} at the 5% level."
        )


def likelihood_ratio(small: MaximumLikelihood, large: MaximumLikelihood) -> LikelihoodRatio:
    """Test the small model against the large one, once it is known to be nested in it."""
    inner, outer = small.observations, large.observations
    rows = align({"small": inner, "large": outer})
    order, names = rows.order["large"], (inner.design.formula, outer.design.formula)
    if rows.scale or inner.family.describe() != outer.family.describe():
        raise ComparisonError(
            "The likelihood-ratio test needs one family, link and scale of the response. Compare "
            "these models by AIC or BIC, with compare."
        )
    if inner.pseudo:
        raise ComparisonError("The likelihood-ratio test needs weights that are whole numbers.")
    if outside := _beyond(inner, outer, order):
        cure = "Compare them by AIC or BIC, with compare."
        if not _beyond(outer, inner, np.argsort(order)):
            cure = "The second is nested in the first: pass the small model first."
        raise ComparisonError(
            f"{names[0]!r} is not nested in {names[1]!r}, whose columns cannot make "
            f"{listing(outside)}. {cure}"
        )
    df = large.parameters - small.parameters
    if not df:
        raise ComparisonError(
            f"{names[0]!r} and {names[1]!r} are the same model, so there is nothing to test."
        )
    statistic = max(0.0, 2 * (large.log_likelihood - small.log_likelihood))
    spare, exact = outer.count - len(outer.labels), None
    if outer.family.linear:
        exact = float(fdtrc(df, spare, np.expm1(statistic / outer.count) * spare / df))
    return LikelihoodRatio(*names, statistic, df, float(chdtrc(df, statistic)), exact)


def _beyond(inner: Observations, outer: Observations, order: IntArray) -> list[str]:
    """What of the inner model lies outside the space of the outer one's columns."""
    used = np.flatnonzero(inner.trials)
    wanted = np.column_stack([inner.x[used], inner.offset[used] - outer.offset[order[used]]])
    rounding = 1e-13 * np.linalg.norm(wanted, axis=0)
    if outer.design.intercept:
        # A large mean would hide the part of a column that matters.
        wanted -= wanted.mean(axis=0)
    elif inner.design.intercept:
        wanted[:, 1:-1] = inner.design.x[used]
    basis, _ = np.linalg.qr(outer.x[order[used]])
    left = np.linalg.norm(wanted - basis @ (basis.T @ wanted), axis=0)
    beyond = left > _OUTSIDE * np.linalg.norm(wanted, axis=0) + rounding
    return [(*inner.labels, "the offset")[j] for j in np.flatnonzero(beyond)]

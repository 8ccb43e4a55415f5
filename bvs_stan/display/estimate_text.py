"""Point estimates in words."""

import pandas as pd

from bvs_stan.display.fit_text import data_facts
from bvs_stan.display.page import MOST_ROWS, Page
from bvs_stan.display.rounding import rounded
from bvs_stan.estimates import Estimate
from bvs_stan.estimates.cross_validation import FOLDS
from bvs_stan.estimates.lasso import EbLasso
from bvs_stan.estimates.likelihood import MaximumLikelihood


def estimate_page(estimate: Estimate) -> Page:
    """What an estimate prints."""
    if isinstance(estimate, MaximumLikelihood):
        return _likelihood_page(estimate)
    assert isinstance(estimate, EbLasso)
    return _lasso_page(estimate)


def _likelihood_page(estimate: MaximumLikelihood) -> Page:
    summary = estimate.summary()
    table = rounded(summary).assign(
        z=summary["z"].map("{:z.2f}".format),
        p_value=[f"{p:.4f}" if p >= 1e-4 else "<0.0001" for p in summary["p_value"]],
    )
    remarks = [
        f"Log likelihood {estimate.log_likelihood:.2f}, AIC {estimate.aic:.2f}, BIC "
        f"{estimate.bic:.2f}. The intervals are Wald's, at 95%."
    ]
    df = f"; z is referred to Student's t on {estimate.df_residual:.10g} degrees of freedom"
    remarks += _auxiliaries(estimate, estimate.auxiliary_se, df)
    return _page(estimate, {"method": "maximum likelihood"}, table, remarks)


def _lasso_page(estimate: EbLasso) -> Page:
    """Of many columns, only those that are in are listed."""
    prior = f"a = {estimate.a:g}, b = {estimate.b:g}"
    if estimate.cross_validation is not None:
        prior += f", by {FOLDS}-fold cross-validation with seed {estimate.seed}"
    method = "empirical-Bayes Lasso (BLasso-NEG)" + ", columns not centred" * (not estimate.center)
    values = estimate.coefficients
    if len(values) > MOST_ROWS:
        values = values[values != 0]
    table = pd.DataFrame({"estimate": [f"{v:.4g}" if v else "out" for v in values]}, values.index)
    remarks = [
        f"{len(estimate.selected)} of {len(estimate.observations.design.columns)} columns are in. "
        "The estimates are a posterior mode after selection, and have no intervals."
    ]
    remarks += _auxiliaries(estimate, {})
    return _page(estimate, {"method": method, "prior": prior}, table, remarks)


def _auxiliaries(estimate: Estimate, errors: dict[str, float], of_sd: str = "") -> list[str]:
    if estimate.observations.family.linear:
        return [f"Residual SD {estimate.sigma:.4g}{of_sd}."]
    return [
        f"{name} is {value:.4g}" + (f" (SE {errors[name]:.2g})." if name in errors else ".")
        for name, value in estimate.auxiliary.items()
    ]


def _page(
    estimate: Estimate, facts: dict[str, str], table: pd.DataFrame, remarks: list[str]
) -> Page:
    notes = [f"Note: {note}" for note in estimate.notes]
    warnings = [f"Warning: {problem}" for problem in estimate.problems]
    return Page(data_facts(estimate.observations) | facts, [table], remarks + notes + warnings)

"""A fit's labelled tables. Nothing here is rounded."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bvs_stan import selection
from bvs_stan.arguments import number
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.display.rounding import PROB, percent
from bvs_stan.errors import UnavailableError
from bvs_stan.model import Model
from bvs_stan.model.groups import Covariances
from bvs_stan.posterior import Fitted, Posterior
from bvs_stan.posterior.long_tails import meanless
from bvs_stan.posterior.steps import Per, column_steps
from bvs_stan.posterior.summaries import interval_ends, medians_and_ends, moments_and_quantiles
from bvs_stan.selection.results import terms_and_selection

SUMMARY_PROBS = (0.025, 0.1, 0.5, 0.9, 0.975)


def draws(posterior: Posterior) -> pd.DataFrame:
    """Draws by parameters, the chains one after another."""
    values = posterior.parameters().reshape(posterior.size, -1)
    return pd.DataFrame(values, columns=posterior.labels, copy=True).rename_axis("draw")


def posterior_summary(posterior: Posterior, probs: tuple[float, ...]) -> pd.DataFrame:
    """Each parameter's moments, quantiles and diagnostics."""
    checked = [number("probs", prob, 0, 1) for prob in np.atleast_1d(probs).tolist()]
    named = {percent(prob): prob for prob in checked}
    return moments_and_quantiles(posterior, named).join(posterior.convergence)


def summary(fit: Fitted, probs: tuple[float, ...] = SUMMARY_PROBS) -> pd.DataFrame:
    """The same for a regression, in which a mean that does not exist is NaN."""
    posterior = fit.posterior
    table = posterior_summary(posterior, probs)
    if fit.model.selects and (rare := table["mcse"].isna().to_numpy()).any():
        # Stan gives no error for a coefficient that some chain never let in.
        table.loc[rare, "mcse"] = selection.mean_error(posterior.parameters()[..., rare])
    table.loc[meanless(fit), ["mean", "sd", "mcse"]] = np.nan
    return table


def brief(fit: Fitted, places: IntArray) -> pd.DataFrame:
    """These parameters' means and SDs, or medians if some mean does not exist, and intervals."""
    own = draws(fit.posterior).iloc[:, places]
    table = pd.DataFrame({"mean": own.mean(), "sd": own.std()})
    if meanless(fit):
        table = pd.DataFrame({"median": own.median(), "mad_sd": mad_sd(own)})
    for end in (1 - PROB) / 2, (1 + PROB) / 2:
        table[percent(end)] = own.quantile(end)
    pip = inclusion_by_parameter(fit)[places]
    return table if np.isnan(pip).all() else table.assign(pip=pip)


def intervals(fit: Fitted, prob: float, kind: str) -> pd.DataFrame:
    """Each parameter's central or highest-density interval."""
    ends = interval_ends(draws(fit.posterior).to_numpy(), prob, kind)
    return pd.DataFrame(ends, fit.posterior.labels, ["lower", "upper"])


def coefficient_draws(fit: Fitted) -> pd.DataFrame:
    """The draws without the parameters that follow the coefficients."""
    return draws(fit.posterior).iloc[:, : len(fit.model.layout.labels)]


def mad_sd(table: pd.DataFrame) -> pd.Series:
    """Each column's median absolute deviation, scaled to equal the SD of a normal."""
    return ((table - table.median()).abs().median() / ndtri(0.75)).rename("mad_sd")


def median_sigma(fit: Fitted) -> float:
    """The median of the errors' scale."""
    family = fit.model.family
    if not family.has_sigma:
        others = "".join(f" See {one.name} in its summary." for one in family.auxiliaries)
        raise UnavailableError(f"A {family.name} model has no sigma.{others}")
    return float(np.median(fit.posterior.blocks["sigma"]))


def ratios(fit: Fitted, ratio: str, prob: float, kind: str, per: Per = None) -> pd.DataFrame:
    """Each slope's median "odds" or "rate" ratio and interval; given inclusion, if it selects."""
    model = fit.model
    model.family.check_ratio(ratio)
    slopes = fit.posterior.pooled["theta"][:, int(model.design.intercept) :]
    included = np.ones(slopes.shape, bool)
    if model.selects:
        included = np.reshape(selection.given_inclusion(model, fit.posterior), slopes.shape)
    logs = medians_and_ends(slopes, included, prob, kind)
    if per is not None:
        sizes, words = column_steps(model.observations, per)
        logs *= sizes[:, None]
    with np.errstate(over="ignore"):
        table = pd.DataFrame(
            np.exp(logs), list(model.design.columns), [f"{ratio}_ratio", "lower", "upper"]
        )
    table = table if per is None else table.assign(per=words)
    return table.assign(draws_included=included.sum(axis=0)) if model.selects else table


def prior_summary(model: Model) -> pd.DataFrame:
    """Each parameter's prior, with its resolved values in raw units."""
    model.check_not_projected("prior_summary")
    priors, layout = model.priors, model.layout
    parts = [
        pd.DataFrame(priors.intercept.table(), layout.labels[: layout.intercept]),
        pd.DataFrame(priors.slopes.table(), model.design.columns),
    ]
    parts += [
        pd.DataFrame(one.table(), [layout.name(name)]) for name, one in priors.positive.items()
    ]
    if priors.groups:
        correlations = Covariances(model.design.coding.groups).cor_labels
        parts.append(
            pd.DataFrame({"distribution": "lkj", "shape": priors.groups.eta}, correlations)
        )
    return pd.concat([part for part in parts if len(part)])


def model_matrix(model: Model) -> pd.DataFrame:
    """The uncentred model matrix, with the intercept's column."""
    design = model.design
    x = np.column_stack([np.ones((len(design.x), int(design.intercept))), design.x])
    return pd.DataFrame(x, design.response.index, list(model.layout.labels), copy=False)


def inclusion_by_parameter(fit: Fitted, prior: bool = False) -> FloatArray:
    """The inclusion probability of each parameter's term; NaN where that is not in question."""
    by_parameter = np.full(len(fit.posterior.labels), np.nan)
    if fit.model.selects:
        terms, result = terms_and_selection(fit.model, fit.posterior)
        by_term = terms.prior.inclusion() if prior else result.pip
        first = int(fit.model.design.intercept)
        by_parameter[first : first + len(terms.owners)] = by_term[terms.owners]
    return by_parameter


def likeliest_first(fit: Fitted, table: pd.DataFrame) -> pd.DataFrame:
    """A table by parameter, in order of inclusion, after those that are in every model."""
    pip = pd.Series(inclusion_by_parameter(fit), fit.posterior.labels).reindex(table.index)
    return table.iloc[np.argsort(-pip.fillna(np.inf).to_numpy(), kind="stable")]

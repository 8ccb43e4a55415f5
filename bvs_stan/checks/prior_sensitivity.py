"""How inclusion moves with the two priors that the data cannot settle."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing
from bvs_stan.criteria.many_fits import each_fit
from bvs_stan.criteria.once_per_fit import remembered
from bvs_stan.errors import PriorError, with_warnings
from bvs_stan.inference import infer
from bvs_stan.model import Model, Settings
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.model.priors.selection.terms import Beta
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.selection import EVEN_ODDS, Selection
from bvs_stan.selection.results import terms_and_selection

AS_FITTED = "as fitted"
SCALES = (0.25, 0.5, 2.0, 4.0)
ODDS_FACTOR = 4.0
MOST_TERMS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """Inclusion probabilities under other priors.

    Attributes
    ----------
    table, mcse : DataFrame
        By term and prior, the fitted one first: the probabilities, and their Monte Carlo errors.
    problems : tuple of str
        Why some of the refits should not be trusted.
    """

    table: pd.DataFrame
    mcse: pd.DataFrame
    problems: tuple[str, ...] = ()

    @property
    def flips(self) -> dict[str, list[str]]:
        """The terms that cross 0.5, each with the priors under which it does."""
        inside = self.table > EVEN_ODDS
        crossed = inside.ne(inside[AS_FITTED], axis=0)
        crossed = crossed[crossed.any(axis=1)]
        return {term: list(row.index[row]) for term, row in crossed.iterrows()}

    def __repr__(self) -> str:
        shown = self.table.max(axis=1).nlargest(MOST_TERMS_SHOWN).index
        table = self.table[self.table.index.isin(shown)]
        lines = ["Inclusion probabilities under other priors", table.to_string(float_format="%.3f")]
        if len(table) < len(self.table):
            lines.append(f"({len(self.table) - len(table)} less likely terms are in .table)")
        for term, priors in self.flips.items():
            inside = self.table.at[term, AS_FITTED] > EVEN_ODDS
            fitted, other = ("in", "out") if inside else ("out", "in")
            lines.append(f"{term} flips: {fitted} as fitted, {other} under {listing(priors, 10)}.")
        if not self.flips:
            lines.append("No conclusion flips: every term stays on its side of 0.5.")
        return with_warnings(lines, self.problems)


def sensitivity(
    fit: Fitted,
    scales: Iterable[float] | None,
    inclusions: Iterable[float | Beta] | None,
) -> Sensitivity:
    """Refit with the slab's SD times each scale, and then with each prior of inclusion."""
    terms, _ = terms_and_selection(fit.model, fit.posterior)
    slopes = fit.model.priors.slopes
    assert isinstance(slopes, ExactZero)
    if scales is None:
        scales = [scale for scale in SCALES if scale * slopes.slab > slopes.spike]
    models = {f"slab x {scale:g}": _rescaled(fit.model, slopes, scale) for scale in scales}
    for name, prior in _model_priors(terms.prior, inclusions).items():
        changed = replace(slopes, terms=replace(terms, prior=prior))
        models[name] = fit.model.with_priors(slopes=changed)
    selections, problems = {AS_FITTED: fit.posterior.selection}, []
    settings = replace(fit.settings, algorithm="auto")
    found = each_fit(_selected, list(models.values()), settings, "Refitting")
    for name, (selection, own) in zip(models, found, strict=True):
        selections[name] = selection
        problems += [f"{name}: {problem}" for problem in own]
    index = pd.Index(terms.prior.names, name="term")
    table, mcse = (
        pd.DataFrame({name: getattr(one, column) for name, one in selections.items()}, index=index)
        for column in ("pip", "mcse")
    )
    return Sensitivity(table, mcse, tuple(problems))


@remembered
def usual_sensitivity(fit: Fitted) -> Sensitivity:
    """Under the default priors to try. A report's verdict and its plot share these refits."""
    return sensitivity(fit, None, None)


def _selected(model: Model, settings: Settings) -> tuple[Selection | None, list[str]]:
    posterior = infer(model, settings)
    return posterior.selection, posterior.problems


def _rescaled(model: Model, slopes: ExactZero, scale: float) -> Model:
    if scale * slopes.slab <= slopes.spike:
        raise PriorError(f"The slab times {scale:g} would be no wider than the spike.")
    intercept = model.priors.intercept
    if slopes.conjugate:
        intercept = replace(intercept, scale=intercept.scale * scale)
    return model.with_priors(slopes=replace(slopes, slab=slopes.slab * scale), intercept=intercept)


def _model_priors(
    prior: ModelPrior, inclusions: Iterable[float | Beta] | None
) -> dict[str, ModelPrior]:
    """Those asked for. By default, odds below and above the fitted ones, which suit any size."""
    if inclusions is None:
        return {
            f"inclusion odds x {factor:g}": replace(
                prior,
                chance=factor * prior.chance / (factor * prior.chance + (1 - prior.chance)),
                a=prior.a * max(factor, 1),
                b=prior.b * max(1 / factor, 1),
            )
            for factor in (1 / ODDS_FACTOR, ODDS_FACTOR)
        }
    priors = {}
    for one in inclusions:
        chance, shapes = (np.nan, vars(one)) if isinstance(one, Beta) else (one, {})
        priors[f"inclusion {one}"] = replace(
            prior, chance=np.where(prior.forced, 1.0, chance), **shapes
        )
    return priors

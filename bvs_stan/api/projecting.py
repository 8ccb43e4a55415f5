"""`project`, and the result that users hold."""

from dataclasses import dataclass
from typing import Any

from bvs_stan.api.fit import Fit
from bvs_stan.arguments import refusing_other_options
from bvs_stan.display import plots
from bvs_stan.display.page import Page, Printed
from bvs_stan.display.projection_text import projection_page
from bvs_stan.errors import SamplingWarning, warn
from bvs_stan.projection.submodel import projected
from bvs_stan.projection.validated import Validated, validate


@dataclass(frozen=True, eq=False, repr=False)
class Projection(Printed, Validated):
    """A validated forward search, from `project`.

    Attributes
    ----------
    path
        By size from 0: the `term` added, `elpd_diff` from the reference fit, its `se_diff`, and
        the `share` of folds whose first `size` terms hold that term.
    size, terms
        The smallest submodel that is at most one `se_diff` below the reference. Both are None if
        the search stopped before it found one.
    shares
        By term and size, the share of folds that had chosen the term.
    method, problems
        How the search was validated, and any reasons to distrust it.
    """

    def _page(self) -> Page:
        return projection_page(self)

    def submodel(self, size: int | None = None) -> Fit:
        """The reference's draws projected on the first `size` terms; by default, the suggested.

        It summarises, predicts and saves as any fit does, and needs only its own columns. It has
        no LOO, DIC or evidence: `path` says how well it predicts.
        """
        found = projected(self, size)
        return Fit(found.model, found.settings, found.posterior)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the path above each term's share of the folds, and return the matplotlib figure."""
        return plots.drawn_on(ax, lambda: plots.plot_projection(self))


@refusing_other_options
def project(fit: Fit, *, max_terms: int | None = None, seed: int | None = None) -> Projection:
    """Find the fewest terms that predict as well as a fit does.

    Terms are added one at a time, each after the terms that it contains, to come closest to the
    fit's own predictions. The whole search is repeated without each row, or by 10-fold
    cross-validation if the rows are many or their Pareto k fails.

    Parameters
    ----------
    fit
        The reference: a fit from `stan_glm` or `select`, without group terms.
    max_terms
        Where to stop. By default at 20 terms, or later if no size is yet enough, up to 100.
    seed
        Fixes the folds of k-fold cross-validation. By default it is the fit's own.

    Examples
    --------
    >>> found = project(stan_glm("default ~ .", credit))  # doctest: +SKIP
    >>> found.submodel().predict(applicants)  # doctest: +SKIP
    """
    found = validate(fit, max_terms, seed)
    for problem in found.problems:
        warn(problem, SamplingWarning)
    return Projection(**vars(found))

"""`report`."""

from os import PathLike
from pathlib import Path

from bvs_stan.arguments import one_of
from bvs_stan.comparison.table import Compared
from bvs_stan.errors import OptionError
from bvs_stan.formula import NewRows
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import UNSEEN
from bvs_stan.projection.validated import Validated
from bvs_stan.tables import atomic_write
from bvs_stan.tables.paths import file_path


def report(
    result: Fitted | Compared | Validated,
    path: str | PathLike[str],
    *,
    new: NewRows | None = None,
    unseen: str = "error",
) -> Path:
    """Write one self-contained HTML page about a fit, selection, projection or comparison.

    A fit's page opens with the verdict, effects and performance. The estimates, data, checks,
    priors, traces, seed and versions follow. What is unavailable is listed with its reason.

    Parameters
    ----------
    result
        From `stan_glm`, `select`, `load`, `project` or `compare`.
    path
        The file to create or replace, ending in .html or .htm. If writing fails, an older
        file stays whole.
    new, unseen
        Rows on which to score and check the predictions, as for `Fit.performance`.

    Returns
    -------
    Path
        The file written.
    """
    if not isinstance(result, Fitted | Compared | Validated):
        raise OptionError(
            "report takes a result of stan_glm, select, project or compare, and then a path. An "
            "estimate appears in the report of a comparison that includes it."
        )
    one_of("unseen", unseen, UNSEEN)
    target = file_path(path)
    # A slip must not replace the data or a saved fit with a page, or pass a page off as a PDF.
    if target.suffix.lower() not in (".html", ".htm"):
        raise OptionError(
            f"A report is a web page, so its path must end in .html, not {target.name!r}."
        )
    with atomic_write(target) as temporary:
        from bvs_stan.display.report import render

        temporary.write_text(render(result, new, unseen), encoding="utf-8")
    return target

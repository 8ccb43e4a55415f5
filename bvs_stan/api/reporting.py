"""`report`."""

from os import PathLike
from pathlib import Path

from bvs_stan.comparison.table import Compared
from bvs_stan.errors import OptionError
from bvs_stan.posterior import Fitted
from bvs_stan.projection.validated import Validated
from bvs_stan.tables import atomic_write
from bvs_stan.tables.paths import file_path


def report(result: Fitted | Compared | Validated, path: str | PathLike[str]) -> Path:
    """Write one self-contained HTML page about a fit, selection, projection or comparison.

    The page has the verdict, the data used and dropped, the priors, diagnostics, tables and
    plots, the seed and the versions. What is unavailable is listed with its reason.

    Parameters
    ----------
    result
        From `stan_glm`, `select`, `load`, `project` or `compare`.
    path
        The file to create or replace, ending in .html or .htm. If writing fails, an older
        file stays whole.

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
    target = file_path(path)
    # A slip must not replace the data or a saved fit with a page, or pass a page off as a PDF.
    if target.suffix.lower() not in (".html", ".htm"):
        raise OptionError(
            f"A report is a web page, so its path must end in .html, not {target.name!r}."
        )
    with atomic_write(target) as temporary:
        from bvs_stan.display.report import render

        temporary.write_text(render(result), encoding="utf-8")
    return target

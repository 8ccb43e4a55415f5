"""Opening a saved fit."""

from os import PathLike

from bvs_stan.api.fit import Fit
from bvs_stan.api.user_programs import ProgramFit
from bvs_stan.storage import read_fit
from bvs_stan.user_programs import ProgramDraws


def load(path: str | PathLike[str]) -> Fit | ProgramFit:
    """Open a fit that `save` wrote, in this release or an earlier one.

    Nothing is sampled again, and nothing in the file is run as code.

    Raises
    ------
    StorageError
        If the file is missing, damaged, not a saved fit, or from a later release.
    """
    saved = read_fit(path)
    if isinstance(saved, ProgramDraws):
        return saved.as_a(ProgramFit)
    return Fit(saved.model, saved.settings, saved.posterior, options=saved.options)

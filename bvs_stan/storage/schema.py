"""What a saved fit may hold, and how an older file is brought up to date.

Tags and field names are written into files, so after a release a change to either, or to what a
field means, is a change of format: raise VERSION, add a migration, and write new fixtures with
tests/storage/write_fixtures.py. A class may be renamed or moved freely.
"""

from collections.abc import Callable
from typing import Any

from bvs_stan.model import Layout, Model, Settings
from bvs_stan.model.families import FAMILIES, AuxiliaryPrior
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.default import OnPredictions
from bvs_stan.model.priors.resolved import Correlated, Independent, Priors
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.model.priors.selection.resolved import ExactZero, Ssvs
from bvs_stan.model.priors.selection.terms import Basis, Terms
from bvs_stan.model.priors.shear import Shear
from bvs_stan.model.priors.shrinkage import Horseshoe, Lasso
from bvs_stan.posterior import Fitted, Posterior, Selection
from bvs_stan.storage.migrations import to_named_blocks

VERSION = 2

# The dataclasses that are saved field by field. A file can make no other.
RECORDS: dict[str, type] = {
    "fit": Fitted,
    "model": Model,
    "settings": Settings,
    "posterior": Posterior,
    "layout": Layout,
    "selection": Selection,
    "observations": Observations,
    **FAMILIES,
    "priors": Priors,
    "independent_prior": Independent,
    "correlated_prior": Correlated,
    "default_prior": OnPredictions,
    "sigma_prior": AuxiliaryPrior,
    "lasso_prior": Lasso,
    "horseshoe_prior": Horseshoe,
    "shear": Shear,
    "exact_zero_prior": ExactZero,
    "ssvs_prior": Ssvs,
    "model_prior": ModelPrior,
    "terms": Terms,
    "basis": Basis,
}

# MIGRATIONS[v] turns the manifest of version v, as plain JSON, into that of version v + 1.
MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: to_named_blocks}


def migrate(manifest: Any, version: int) -> Any:
    """The manifest of this version, as the current version would have written it."""
    for step in range(version, VERSION):
        manifest = MIGRATIONS[step](manifest)
    return manifest

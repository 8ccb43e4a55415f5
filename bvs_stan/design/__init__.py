"""From a formula and a data frame to a model matrix, and the same coding for new rows."""

from bvs_stan.design.build import build_designs
from bvs_stan.design.coding import INTERCEPT, Term
from bvs_stan.design.design import Design, restore_design
from bvs_stan.design.missing import Dropped
from bvs_stan.design.rows import NewRows, Rows

__all__ = [
    "INTERCEPT",
    "Design",
    "Dropped",
    "NewRows",
    "Rows",
    "Term",
    "build_designs",
    "restore_design",
]

"""From a formula and a data frame to a model matrix, and the same coding for new rows."""

from bvs_stan.formula.build import build_designs
from bvs_stan.formula.coding import INTERCEPT, Term
from bvs_stan.formula.design import Design, restore_design
from bvs_stan.formula.grouping import GroupRows
from bvs_stan.formula.missing import Dropped
from bvs_stan.formula.rows import NewRows, Rows

__all__ = [
    "INTERCEPT",
    "Design",
    "Dropped",
    "GroupRows",
    "NewRows",
    "Rows",
    "Term",
    "build_designs",
    "restore_design",
]

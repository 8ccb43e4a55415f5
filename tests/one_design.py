"""The design of a single formula."""

from bvs_stan.formula import build_designs


def build_design(formula, data, **options):
    return build_designs([formula], data, **options)[0]

"""Models with group terms, as glmer.stan sees them."""

from bvs_stan.programs.groups.target import GroupTarget

__all__ = ["GroupTarget"]

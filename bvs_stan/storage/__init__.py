"""Saved fits, which every later release opens. See docs/contributing/saved-format.md."""

from bvs_stan.storage.fits import read_fit, save

__all__ = ["read_fit", "save"]

"""Bayesian variable selection and model comparison for regression.

The public names are listed in __init__.pyi. Each loads when it is first used, so that importing
the package is instant.
"""

import lazy_loader

from bvs_stan import r_names

__version__ = "0.8.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in r_names.FUNCTIONS and name not in __all__:
        raise AttributeError(f"bvs_stan has no {name!r}. {r_names.FUNCTIONS[name]}")
    return _load(name)

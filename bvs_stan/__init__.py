"""Bayesian variable selection and model comparison for logistic and Gaussian regression.

The public names are listed in __init__.pyi. Each loads when it is first used, so that importing
the package is instant.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Plots. Each call returns a matplotlib figure of which pyplot knows nothing.

The names in __init__.pyi load when they are first used, since matplotlib is slow to import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Generators of the lesson's data and of the thesis's simulation design."""

import numpy as np
import pandas as pd

from bvs_stan.arguments import whole_number

Seed = int | np.random.Generator | None

_THESIS_RANGES = {
    "x2": (1, 5),
    "x3": (6, 10),
    "x4": (8, 12),
    "x5": (15, 20),
    "x6": (1, 10),
    "x7": (7, 9),
    "x8": (11, 14),
}


def lesson(n: int = 1000, seed: Seed = 1) -> pd.DataFrame:
    """Data from y = 2 + 5 x1 + 3 x2 + N(0, 1), with x1 ~ N(0, 1) and x2 ~ t(5).

    Parameters
    ----------
    n : int
        Number of rows.
    seed : int, Generator or None
        The same seed gives the same data; None gives new data on every call.

    Returns
    -------
    DataFrame
        Columns `y`, `x1` and `x2`.

    References
    ----------
    P. L. V. da Costa (2025). Aula de Modelos Lineares I.
    """
    n, rng = whole_number("n", n), _generator(seed)
    x1, x2, noise = rng.standard_normal(n), rng.standard_t(5, n), rng.standard_normal(n)
    return pd.DataFrame({"y": 2 + 5 * x1 + 3 * x2 + noise, "x1": x1, "x2": x2})


def thesis_design(n: int = 1000, seed: Seed = 1) -> pd.DataFrame:
    """The seven discrete uniform predictors of the thesis's simulation study.

    Parameters
    ----------
    n : int
        Number of rows.
    seed : int, Generator or None
        The same seed gives the same design; None gives a new one on every call.

    Returns
    -------
    DataFrame
        Columns `x2` to `x8` (the thesis's x1 is the intercept), uniform on 1-5, 6-10, 8-12,
        15-20, 1-10, 7-9 and 11-14. Centre them before using the thesis's coefficients, which
        otherwise give no events.

    References
    ----------
    A. A. Machado (2018). Seleção de Variáveis em Modelos de Regressão Logística. UFF.
    """
    n, rng = whole_number("n", n), _generator(seed)
    return pd.DataFrame(
        {name: rng.integers(*ends, size=n, endpoint=True) for name, ends in _THESIS_RANGES.items()}
    )


def _generator(seed: Seed) -> np.random.Generator:
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("seed", seed, least=0))

"""Polynomial and spline bases, from formulaic.

formulaic evaluates formula text with builtins, drops incomplete rows and codes an unseen level as
the reference. So it is never shown a user's text or frame: only float arrays.
"""

from collections.abc import Sequence

import numpy as np

from bvs_stan.arrays import FloatArray


def learn_polynomial(x: FloatArray, degree: int) -> list[float]:
    """The recurrence coefficients of the polynomials orthonormal on `x`: alphas, then norms."""
    from formulaic.transforms import poly

    state: dict[str, dict[int, float]] = {}
    poly(x, degree, _state=state)
    return [float(state[part][k]) for part in ("alpha", "norms2") for k in sorted(state[part])]


def polynomial(x: FloatArray, degree: int, learnt: Sequence[float]) -> FloatArray:
    """The learnt polynomials at `x`, one a column."""
    from formulaic.transforms import poly

    return np.asarray(poly(x, degree, _state={"alpha": learnt[:degree], "norms2": learnt[degree:]}))


def spline(x: FloatArray, degree: int, knots: Sequence[float]) -> FloatArray:
    """B-splines without the first, extended past the outer two `knots` as R extends them."""
    from formulaic.transforms import basis_spline

    basis = basis_spline(
        x,
        knots=knots[1:-1],
        degree=degree,
        lower_bound=knots[0],
        upper_bound=knots[-1],
        extrapolation="extend",
        _state={},
    )
    return np.column_stack(list(basis.values()))

"""Moving a learnt slab's width between the sweeps of a search, given the coefficients.

The kernels know only fixed priors, so they are handed the prior's matrices at the present width.
"""

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray
from bvs_stan.kernels.gibbs_sweep import Data
from bvs_stan.kernels.moves import Regression
from bvs_stan.kernels.surrogate_state import Surrogate
from bvs_stan.selection.problem import Problem
from bvs_stan.selection.searching.surrogate import root_of

# A new width means new matrices, which among many columns cost as much as many sweeps.
FEWEST_SWEEPS, COLUMNS_PER_SWEEP = 6, 20


class WidthStep:
    """One chain's width. It scales the whole precision: a flat intercept's stays as good as 0."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.width = problem, 1.0
        self.sweeps = max(FEWEST_SWEEPS, len(problem.columns) // COLUMNS_PER_SWEEP)
        self._surrogates: dict[int, tuple[Surrogate, Surrogate]] = {}

    def move(self, rng: np.random.Generator, model: BoolArray, values: FloatArray) -> None:
        assert self.problem.width is not None
        lengths = self.problem.slope_lengths(model[None], values[None])
        self.width, self._surrogates = float(self.problem.width.given(rng, *lengths)[0]), {}

    def applied(self, data: Data, fit: Regression) -> tuple[Data, Regression]:
        """The data and factors of width 1, at the present width."""
        prior, posterior, gain = fit.prior, fit.posterior, 1 / self.width - 1
        posterior = posterior._replace(
            weights=posterior.weights + gain * prior.weights, ridge=data.ridge / self.width
        )
        if not self.problem.logistic:  # whose sweeps work out their own Gram matrix
            posterior = posterior._replace(gram=posterior.gram + gain * prior.gram)
        scaled = {name: getattr(prior, name) / self.width for name in ("weights", "gram", "ridge")}
        return (
            data._replace(coupling=data.coupling / self.width, ridge=data.ridge / self.width),
            fit._replace(posterior=posterior, prior=prior._replace(**scaled)),
        )

    def surrogate(self, plain: Surrogate) -> Surrogate:
        """The same for a surrogate."""
        # The plain one is kept beside it so that its id cannot pass to another.
        if id(plain) not in self._surrogates:
            problem = self.problem
            gram = plain.gram + (1 / self.width - 1) * problem.coupling * problem.gram
            root = root_of(gram, problem.ridge / self.width)
            self._surrogates[id(plain)] = plain, plain._replace(gram=gram, root=root)
        return self._surrogates[id(plain)][1]

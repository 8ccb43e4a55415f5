"""`select`, and the sensitivity of a selection to its priors."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bvs_stan.api.calls import select_call
from bvs_stan.api.fit import Fit, fit_model
from bvs_stan.arguments import number, one_or_several
from bvs_stan.checks import prior_sensitivity
from bvs_stan.display import plots
from bvs_stan.errors import OptionError, PriorError
from bvs_stan.model.priors.selection.slabs import Slab
from bvs_stan.model.priors.selection.terms import Beta, Inclusion


class Sensitivity(prior_sensitivity.Sensitivity):
    """The `table` and `mcse` of inclusion by term and prior, and the conclusions in `flips`."""

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the table, framed where a term changes sides, and return the figure."""
        return plots.drawn_on(ax, lambda: plots.plot_sensitivity(self))


def select(
    formula: str,
    data: pd.DataFrame,
    *,
    slab: float | Slab | None = None,
    inclusion: Inclusion | None = None,
    by: str = "term",
    always: str | Iterable[str] | None = None,
    heredity: bool = True,
    target_mcse: float | None = None,
    **options: Any,
) -> Fit:
    """Select among the terms of a regression of any family, with exact zeros.

    A small space of models is enumerated. A larger one is searched until every inclusion
    probability has a Monte Carlo error under 0.003, or beyond 30 terms 0.01 (0.005 if g is learnt).

    Parameters
    ----------
    formula, data
        The largest model, as for `stan_glm`.
    slab : float, chipman() or g_prior(), optional
        The prior of the terms that are in. A number is the SD of a normal prior, per SD of the
        term, and times the response's SD if Gaussian. The default is 1 per an SD that wild values
        and rare levels do not sway.
    inclusion : float, dict or beta(a, b), optional
        The prior probability that a term is in. The default, for p terms and n observations, is
        `beta(1, 1 + max(0, p - n / 2))`. Terms left out of a dict keep the default.
    by : {"term", "column"}
        Whether a factor's columns enter together or one by one.
    always : str or list of str, optional
        Terms that are in every model.
    heredity : bool
        Whether an interaction or a power may enter only with its lower terms.
    target_mcse : float, optional
        The Monte Carlo error of inclusion at which to stop. Halving it takes four times as long.
    **options
        Those of `stan_glm`, but for `prior`. `algorithm="gibbs"` searches even a small space.

    Returns
    -------
    Fit
        The average over models. See its `inclusion`, `top_models`, `median_model` and `refit`.
    """
    options["target_mcse"] = target_mcse
    return fit_model(*select_call(formula, data, slab, inclusion, by, always, heredity, **options))


def sensitivity(
    fit: Fit,
    *,
    scales: Iterable[float] | None = None,
    inclusions: Iterable[float | Beta] | None = None,
) -> Sensitivity:
    """Repeat a selection under other priors, and name the conclusions that flip.

    Parameters
    ----------
    fit : Fit
        From `select`, or from `stan_glm` with an `ssvs` prior.
    scales : list of float, optional
        Multiples of the slab's SD. By default 1/4, 1/2, 2 and 4.
    inclusions : list of float or beta(a, b), optional
        Priors of inclusion. By default the fitted prior odds, divided and multiplied by 4.

    Returns
    -------
    Sensitivity
        With `.table` and `.mcse` by term and prior, `.flips` and `.plot()`.
    """
    if not isinstance(fit, Fit):
        raise OptionError("sensitivity needs a fit from stan_glm or select.")
    if scales is not None:
        scales = [
            number("A scale", scale, above=0, error=PriorError) for scale in one_or_several(scales)
        ]
    if inclusions is not None:
        inclusions = [
            one if isinstance(one, Beta) else number("An inclusion", one, 0, 1, PriorError)
            for one in one_or_several(inclusions)
        ]
    return Sensitivity(**vars(prior_sensitivity.sensitivity(fit, scales, inclusions)))

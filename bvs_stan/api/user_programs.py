"""`stan_program` and `from_cmdstanpy`, and the fit that they return."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bvs_stan.api.frames import Summary, summary_of
from bvs_stan.arguments import refuse_unknown, refusing_other_options
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.display import plots, tables
from bvs_stan.display.program_text import program_page
from bvs_stan.display.rounding import PROB
from bvs_stan.errors import SamplingWarning, warn
from bvs_stan.model import Settings
from bvs_stan.posterior import arviz
from bvs_stan.user_programs import Program, ProgramDraws
from bvs_stan.user_programs.arviz_layout import program_groups
from bvs_stan.user_programs.program import DEFAULT_LOG_LIK

Data = Mapping[str, Any] | str | PathLike[str]


class ProgramFit(ProgramDraws):
    """A Stan program of your own with its draws, from `stan_program`, `from_cmdstanpy` or `load`.

    Tables are labelled as in Stan: `sigma`, `beta[1]`, `L[2,1]`. `variables` has each variable's
    draws as an array, shaped (chain, draw, *shape).
    """

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self, probs: tuple[float, ...] = tables.SUMMARY_PROBS) -> Summary:
        """The mean, SD, quantiles and diagnostics of every variable but the log likelihood."""
        return summary_of(
            tables.posterior_summary(self.reported, probs), partial(program_page, self)
        )

    def draws(self) -> pd.DataFrame:
        """Draws by those variables, the chains one after another."""
        return tables.draws(self.reported)

    @property
    def problems(self) -> list[str]:
        """Failed diagnostics, in words and with what to do; empty if there are none."""
        return cautions_of(self)

    def to_arviz(self) -> Any:
        """An ArviZ data tree, with the log likelihood if the program has one."""
        copies = {
            group: {name: np.array(values) for name, values in variables.items()}
            for group, variables in program_groups(self).items()
        }
        return arviz.data_tree(copies, {}, {})

    def plot(
        self, kind: str = "intervals", pars: Any = None, prob: float = PROB, *, ax: Any = None
    ) -> Any:
        """Draw "intervals", "densities", "trace", "autocorrelation" or "pareto_k"."""
        return plots.drawn_on(ax, lambda: plots.plot_fit(self, kind, pars, prob))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the draws, the program and its data to a file that `load` and ArviZ can open."""
        from bvs_stan.storage import save

        save(self, path)


def stan_program(
    file: str | PathLike[str],
    data: Data,
    *,
    observed: str | Sequence[str],
    log_lik: str | None = DEFAULT_LOG_LIK,
    **settings: Any,
) -> ProgramFit:
    """Sample a Stan program of your own by NUTS, for `loo`, `bridge_sampler` and `compare`.

    Parameters
    ----------
    file
        The Stan file. Files that it includes are looked for beside it.
    data
        Its data, as a dict of numbers and arrays, or the path of a JSON file.
    observed
        The name of the data that the likelihood scores, or several names.
    log_lik
        The variable that holds each observation's log likelihood. Without one there is no LOO.
    **settings
        `chains`, `iter`, `warmup`, `thin`, `cores`, `seed`, `adapt_delta`, `max_treedepth`,
        `progress` and `engine`, as in `stan_glm`.
    """
    from bvs_stan.user_programs.running import sample_program

    refuse_unknown(
        "stan_program has",
        settings,
        [name for name in Settings.names() if name not in ("algorithm", "target_mcse")],
    )
    chosen = Settings.of(**settings)
    return _reported(sample_program(Program.read(file, data, observed, log_lik), chosen))


@refusing_other_options
def from_cmdstanpy(
    fit: Any,
    file: str | PathLike[str],
    data: Data,
    *,
    observed: str | Sequence[str],
    log_lik: str | None = DEFAULT_LOG_LIK,
) -> ProgramFit:
    """Take over `fit`, the result of cmdstanpy's `sample`, without sampling again.

    `file` and `data` must be those that were sampled, which is checked. The other arguments are
    those of `stan_program`.
    """
    from bvs_stan.user_programs.running import adopt_draws

    return _reported(adopt_draws(Program.read(file, data, observed, log_lik), fit))


def _reported(draws: ProgramDraws) -> ProgramFit:
    fit = draws.as_a(ProgramFit)
    for problem in fit.problems:
        warn(problem, SamplingWarning)
    return fit

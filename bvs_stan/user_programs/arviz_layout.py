"""A program's draws in ArviZ's layout, which an exported fit and a saved one share."""

import numpy as np

from bvs_stan.user_programs.program_draws import ProgramDraws


def program_groups(fit: ProgramDraws) -> dict[str, dict[str, np.ndarray]]:
    """The variables by group. They are the fit's own arrays, not copies."""
    program = fit.program
    drawn = {name: values for name, values in fit.variables.items() if values.size}
    groups = {
        "posterior": {name: one for name, one in drawn.items() if name != program.log_lik},
        "sample_stats": fit.stats,
        "observed_data": {name: np.atleast_1d(program.data[name]) for name in program.observed},
    }
    if program.log_lik in drawn:
        name, values = program.observed[0], fit.log_likelihood
        observed = groups["observed_data"][name]
        if values.shape[2] == observed.size:
            groups["log_likelihood"] = {name: values.reshape(*values.shape[:2], *observed.shape)}
        else:
            groups["log_likelihood"] = {program.log_lik: values}
    return groups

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
        shape = groups["observed_data"][program.observed[0]].shape
        values = fit.log_likelihood
        if values.shape[2] == np.prod(shape):
            groups["log_likelihood"] = {
                program.observed[0]: values.reshape(*values.shape[:2], *shape)
            }
        else:
            groups["log_likelihood"] = {program.log_lik: values}
    return groups

"""A user's own Stan program: its draws, and whether its evidence can be known.

The evidence needs every constant that `~` drops. `syntax` and `terms` find the program's densities,
`prior_rules` and `audit` establish that they make a proper prior, `likelihood_mass` does the same
for an unusual likelihood, and `normalising` checks the whole against the program as it was written.
"""

from bvs_stan.user_programs.program import Program
from bvs_stan.user_programs.program_draws import ProgramDraws

__all__ = ["Program", "ProgramDraws"]

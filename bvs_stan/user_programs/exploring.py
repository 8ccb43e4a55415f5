"""Looking beyond the draws, for what would make an evidence wrong though they look sound."""

import re
from contextlib import suppress

import numpy as np

from bvs_stan import engines
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import EngineError, UnavailableError
from bvs_stan.user_programs.program_draws import ProgramDraws
from bvs_stan.user_programs.terms import Terms

# Beyond this the chains are not merely slow: they are in different places.
HIGHEST_R_HAT = 1.1
_PROBES, _SCOUTS = 40, 12
# Stan's words where a value only overflowed or was rounded, far out in the tails.
_OVERFLOW = re.compile(r"(is|=) (-?inf|-?0|1)(?![.\de])|positive definite|not symmetric")


def check_support(fit: ProgramDraws, terms: Terms, draws: FloatArray) -> None:
    """Refuse a program that rejects values which its declarations allow: that cuts its prior."""
    program, rng = fit.program, fit.settings.rng("support")
    some, centre = rng.choice(draws, _PROBES), draws.mean(axis=0)
    near = [rng.uniform(-2, 2, some.shape), some * rng.choice([-1, 1], some.shape)]
    far = [centre + stretch * (some - centre) for stretch in (4, 16)]
    far += [rng.uniform(-8, 8, some.shape)]
    for place, point in enumerate(np.vstack(near + far)):
        try:
            program.density.model.log_density(point)
        except RuntimeError as error:
            said = str(error).strip()
            if not (_OVERFLOW.search(said) or ("nan" in said and place >= _PROBES)):
                program.refuse(
                    _line_behind(terms, said),
                    f"Stan rejects some values that the parameters' declarations allow ({said}), "
                    "which cuts an unknown share from the prior. Declare bounds that rule them "
                    "out, such as `real<lower=0>` for a scale.",
                )


def check_modes(fit: ProgramDraws) -> None:
    """Refuse draws that miss a mode, as those of a mixture do when its labels can be swapped."""
    program, posterior = fit.program, fit.posterior
    cure = (
        "Raise iter if the chains are only slow. If the posterior has several modes, as a mixture "
        "with interchangeable labels does, build the model so that it has one."
    )
    if not posterior.convergence["r_hat"].max(skipna=False) <= HIGHEST_R_HAT:
        raise UnavailableError(f"The evidence is refused, because the chains disagree. {cure}")
    seed = int(fit.settings.rng("modes").integers(2**31))
    run = engines.NutsRun(
        _SCOUTS, 100, 20, 1, fit.settings.cores, seed, max_treedepth=6, progress=False
    )
    # A program that cannot start at random leaves nothing to learn here.
    with suppress(EngineError), program.as_file() as path:
        scouts = engines.sample("embedded", path, program.data, [], run, list(program.parameters))
        as_high = np.median(scouts.stats["lp"], axis=1) > np.quantile(fit.stats["lp"], 0.05)
        as_high &= np.isfinite(scouts.stats["lp"]).all(axis=1)
        for name, found in scouts.variables.items():
            known = fit.variables[name]
            margin = known.std(axis=(0, 1)) + 1e-6 * np.abs(known).max(axis=(0, 1))
            low, high = known.min(axis=(0, 1)) - margin, known.max(axis=(0, 1)) + margin
            if ((found < low) | (found > high))[as_high].all(axis=1).any():
                program.refuse(
                    program.parameters[name].name.line,
                    f"further chains found other, equally probable values of `{name}`, which the "
                    f"draws miss. {cure}",
                )


def _line_behind(terms: Terms, said: str) -> int:
    """Stan's message names a distribution or a variable, but no line."""
    words, program = re.findall(r"\w+", said), terms.program
    lines = [t.statement.line for t in terms.in_target if f"{t.distribution}_{t.suffix}" in words]
    transformed = program.blocks["transformed parameters"].declarations
    lines += [one.name.line for name, one in transformed.items() if name in words]
    return lines[-1] if lines else next(iter(program.parameters.values())).name.line

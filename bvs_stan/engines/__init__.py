"""Running Stan programs: on CmdStan, or on the embedded engine, which needs no compiler."""

from bvs_stan.engines.compiling import compile_programs, standalone_copy
from bvs_stan.engines.density import Density
from bvs_stan.engines.engine_choice import choose_engine, sample
from bvs_stan.engines.installation import cmdstan_environment, doctor, install_cmdstan
from bvs_stan.engines.nuts_run import NutsRun, StanDraws
from bvs_stan.engines.stan_files import program_path
from bvs_stan.engines.toolchain import cache_folder

__all__ = [
    "Density",
    "NutsRun",
    "StanDraws",
    "cache_folder",
    "choose_engine",
    "cmdstan_environment",
    "compile_programs",
    "doctor",
    "install_cmdstan",
    "program_path",
    "sample",
    "standalone_copy",
]

"""Interrupts, a full disk, a read-only install and a shared empty cache, as a user meets them.

Each check asserts, and returns what it saw.
"""

import os
import shutil
import signal
from contextlib import ExitStack
from functools import partial
from importlib.resources import files
from pathlib import Path

from children import command, finish, group, leftovers, run, scratch, script, started, watch

import bvs_stan as bvs

# Every interrupted job has far more than this left to do.
MOST_CPU_TO_STOP = 3
ENDLESS = "iter=4_000_000, warmup=1000, thin=1000, progress=True"
FIT = "bvs.stan_glm('default ~ account + months', credit, seed=1, engine='embedded')"
SEARCH = "bvs.select('default ~ account + sex', credit[:200], algorithm='gibbs', seed=1)"
STUDY = "bvs.study(credit[['months']] / 10, [0, -0.2], seed=1, {})"
COMMAND = ("fit", "example:credit", "default ~ months", "--save", "fit.nc", "--report", "fit.html")


def interrupt(words, status=-signal.SIGINT, after=0.5, silent=False):
    """Press Ctrl-C, as a terminal does, `after` seconds of CPU into the long work.

    That starts at the first carriage return on standard error, with which a progress bar begins.
    """
    with scratch() as folder, started(words, folder) as child:
        while child.stderr.read(1) not in (b"\r", b""):
            pass
        watch(child, after)
        assert group(child), f"ended unasked: {child.stderr.read().decode()[-400:]}"
        os.killpg(child.pid, signal.SIGINT)
        used = watch(child, MOST_CPU_TO_STOP)
        assert not group(child), f"still running after {used:.1f} s of CPU"
        out, err = finish(child, status)
        assert not out, "printed a result"
        assert not (silent and "Traceback" in err), "stopped, but printed a traceback"
        left = [*leftovers(folder), *folder.iterdir(), *Path("/dev/shm").glob(f"*-{child.pid}-*")]
        assert not left, f"left {left}"
    return f"stopped within {used:.1f} s of CPU"


def _contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def full_disk_under_the_command():
    with scratch() as folder:
        run(command(*COMMAND, "--seed", "1"), folder)
        before = _contents(folder)
        out, err = run(command(*COMMAND, "--seed", "2"), folder, status=1, largest_file=20_000)
        assert "months" in out, "the result was not printed"
        assert err.count("error: Could not write") == 2 and "Traceback" not in err, err
        assert _contents(folder) == before and not leftovers(folder), "the files changed"
    return "both old files whole, two errors, and the result printed"


def full_disk_under_a_study():
    study = STUDY.format
    options = "methods=[bvs.mle], criteria=[], workers=1, replications=40"
    code = f"""
import resource
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
{study("methods=[bvs.mle], criteria=[], workers=1, replications=5, path='study'")}
resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
try:
    {study(options + ", path='study'")}
except bvs.errors.StorageError:
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    print(str({study(options + ", path='study'")}) == str({study(options)}))
"""
    with scratch() as folder:
        assert run(script(code), folder)[0] == "True\n", "no error, or another result on resuming"
    return "an error; resumed to the same result"


def full_disk_under_cmdstan():
    fit = FIT.replace("embedded", "cmdstan")
    code = f"try:\n    {fit}\nexcept bvs.BvsError as error:\n    print(type(error).__name__)"
    with scratch() as folder:
        run(script(fit), folder)
        out, _ = run(script(code), folder, largest_file=50_000)
        assert out, "a fit came of output that was cut short"
        assert not leftovers(folder), f"left {leftovers(folder)}"
    return f"`{out.strip()}`, and no temporary file"


def full_disk_under_numba():
    code = script(f"print({SEARCH}.inclusion())")
    with scratch() as folder:
        found, _ = run(code, folder, largest_file=20_000, NUMBA_CACHE_DIR=folder / "numba")
        assert found == run(code, folder)[0], "another result"
    return "the same result, without the cache"


def read_only_install(call, home_is_writable):
    code = f"""
import os, sys
assert bvs.__file__.startswith(sys.argv[1]), bvs.__file__
assert not os.access(os.path.dirname(bvs.__file__), os.W_OK), "the install is writable"
fit = {call}
fit.save("fit.nc")
bvs.report(bvs.load("fit.nc"), "fit.html")
print(fit.draws().mean().tolist())
"""
    # Root obeys a folder's permissions only once it has given up the right to override them.
    drop = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    with scratch() as folder:
        site, home = folder / "site", folder / "home"
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(bvs.__file__).parent, site / "bvs_stan", ignore=skipped)
        stan = (files("bvs_stan.stan") / "glm.stan").parent
        shutil.copytree(stan, site / "bvs_stan" / "stan", dirs_exist_ok=True)
        home.mkdir(0o755 if home_is_writable else 0o555)
        for path in (site, *site.rglob("*")):
            path.chmod(0o555)
        places = {"HOME": home, "XDG_CACHE_HOME": home, "XDG_CONFIG_HOME": home}
        places |= {"BVS_STAN_CACHE": home / "bvs_stan", "NUMBA_CACHE_DIR": "", "PYTHONPATH": site}
        found, _ = run(
            [*(drop if os.geteuid() == 0 else []), *script(code), site], folder, **places
        )
        expected, _ = run(script(f"print({call}.draws().mean().tolist())"), folder)
        assert found == expected, "another result"
        assert any(home.rglob("*.nbi")) == home_is_writable, "the kernels were not cached"
    return "the same draws" + ("; kernels cached in the home folder" if home_is_writable else "")


def four_processes(call):
    words = script(f"print({call}.draws().mean().tolist(), {FIT}.stan_file.read_text())")
    with scratch() as folder, ExitStack() as stack:
        caches = {"BVS_STAN_CACHE": folder / "ours", "NUMBA_CACHE_DIR": folder / "numba"}
        children = [stack.enter_context(started(words, folder, **caches)) for _ in range(4)]
        outputs = {finish(child)[0] for child in children}
        kernels = _contents(folder / "numba")
        outputs.add(run(words, folder, **caches)[0])
        assert len(outputs) == 1, "the results differ"
        assert _contents(folder / "numba") == kernels, "a fifth process compiled again"
        assert not leftovers(folder), f"left {leftovers(folder)}"
    return "the same draws in all, and in a fifth from their cache"


def _interrupting(code, **options):
    return partial(interrupt, script(code), **options)


def _interrupting_command(*words, **options):
    return partial(interrupt, command(*words, "--progress"), status=130, **options)


def _endless_fit(options):
    return _interrupting(f"bvs.stan_glm('default ~ .', credit, {ENDLESS}, {options})")


LONG_RUN = ("--iter", "4000000", "--warmup", "1000", "--thin", "1000")
FAULTS = {
    "Ctrl-C: NUTS, embedded": _endless_fit("algorithm='nuts', engine='embedded'"),
    "Ctrl-C: NUTS, CmdStan": _endless_fit("engine='cmdstan'"),
    "Ctrl-C: independence sampler, one core": _interrupting(
        "bvs.stan_glm('y ~ .', noise(20_000, 5), iter=100_000, cores=1, progress=True, "
        "algorithm='independence')"
    ),
    "Ctrl-C: HMC": _endless_fit("algorithm='hmc'"),
    "Ctrl-C: wide horseshoe": _interrupting(
        "wide = dict(formula='y ~ .', data=noise(40, 400), prior=bvs.horseshoe())\n"
        "import warnings; warnings.simplefilter('ignore')\n"
        "bvs.stan_glm(**wide, iter=20, progress=False)\n"
        f"bvs.stan_glm(**wide, {ENDLESS})"
    ),
    "Ctrl-C: Metropolis": _endless_fit("algorithm='metropolis'"),
    "Ctrl-C: search": _interrupting(f"{SEARCH}\nbvs.select('y ~ .', noise(500, 50), {ENDLESS})"),
    "Ctrl-C: group terms": _interrupting(
        f"bvs.stan_glm('default ~ months + (1 | account)', credit, {ENDLESS})"
    ),
    "Ctrl-C: project": _interrupting(
        "fit = bvs.stan_glm('y ~ .', noise(3000, 80), progress=False)\n"
        "import os; os.write(2, b'\\r'); bvs.project(fit, max_terms=80)",
        after=3,
    ),
    "Ctrl-C: loo": _interrupting(
        "fit = bvs.stan_glm('x0 ~ x1', noise(1_000_000, 2), progress=False)\n"
        "import os; os.write(2, b'\\r'); bvs.loo(fit)"
    ),
    "Ctrl-C: study, two workers": _interrupting(
        STUDY.format("replications=10_000, workers=2, progress=True"), after=5
    ),
    "Ctrl-C: `bvs-stan fit --save --report`": _interrupting_command(
        *COMMAND, *LONG_RUN, silent=True
    ),
    "Ctrl-C: `bvs-stan reproduce thesis`, as its workers start": _interrupting_command(
        "reproduce", "thesis", "--workers", "2", silent=True
    ),
    "Full disk: `bvs-stan fit --save --report`": full_disk_under_the_command,
    "Full disk: a study's folder": full_disk_under_a_study,
    "Full disk: CmdStan's output": full_disk_under_cmdstan,
    "Full disk: numba's cache": full_disk_under_numba,
    "Read-only install and home: fit, save, report": partial(read_only_install, FIT, False),
    "Read-only install: search, save, report": partial(read_only_install, SEARCH, True),
    "Four processes, empty cache: fit": partial(four_processes, FIT),
    "Four processes, empty cache: search": partial(four_processes, SEARCH),
}

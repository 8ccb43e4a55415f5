import ctypes
import gc
import os
import signal
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit
from numba.core.errors import NumbaError
from scipy import stats

from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.compiled import announcing_compilation, inner
from bvs_stan.kernels.polya_gamma import polya_gamma
from bvs_stan.progress import progress_bar
from bvs_stan.selection.batch_means import BatchMeans


@njit
def draws_of(rng, trials, tilt, out):
    for i in range(len(out)):
        out[i] = polya_gamma(rng, trials, tilt)


@pytest.mark.slow
@pytest.mark.parametrize("trials", [0.1, 1, 2, 2.5, 16, 17, 5000])
@pytest.mark.parametrize("tilt", [0, 1e-3, 1.5, -3.1, 3.2, 12, 180, 5000])
def test_polya_gamma_has_its_mean_variance_and_transform(trials, tilt):
    draws = np.empty(100_000 if trials in (0.1, 1, 2) else 20_000)
    draws_of(np.random.default_rng(1), float(trials), float(tilt), draws)
    z = abs(tilt) or 1e-3
    mean = trials * np.tanh(z / 2) / (2 * z)
    variance = trials * (2 * np.tanh(z / 2) - z * (1 - np.tanh(z / 2) ** 2)) / (4 * z**3)
    t, root = 1 / np.sqrt(variance), np.sqrt(z**2 / 4 + 1 / np.sqrt(variance) / 2)
    log_transform = trials * (np.logaddexp(z / 2, -z / 2) - np.logaddexp(root, -root))
    checks = [
        (draws, mean),
        ((draws - mean) ** 2, variance),
        (np.exp(-t * draws - log_transform), 1),
    ]
    for values, expected in checks:
        assert abs(values.mean() - expected) < 4.5 * stats.sem(values)


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_errors_from_batches_match_an_autoregression(memory):
    series = np.random.default_rng(0).normal(size=(4, 2048, 300)) * np.sqrt(1 - memory**2)
    series[:, 0] /= np.sqrt(1 - memory**2)
    for step in range(1, series.shape[1]):
        series[:, step] += memory * series[:, step - 1]
    expected = np.sqrt((1 + memory) / (1 - memory) / (4 * 2048))
    assert np.sqrt(np.mean(BatchMeans.of_draws(series).mcse ** 2)) == pytest.approx(
        expected, rel=0.15
    )


@pytest.mark.filterwarnings("error")
def test_one_chain_has_its_error_too():
    errors = BatchMeans.of_draws(np.random.default_rng(0).normal(size=(1, 1024, 300))).mcse
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(1 / 32, rel=0.25)


def test_a_stuck_indicator_never_looks_converged():
    draws = np.zeros((4, 1000, 3), dtype=bool)
    draws[:2, :, 0] = draws[0, :, 1] = draws[..., 2] = True
    tally = BatchMeans.of_draws(draws)
    assert (tally.r_hat[:2] > 10).all()
    assert (tally.mcse[:2] > 0.2).all()
    assert np.isnan(tally.r_hat[2])
    assert tally.mcse[2] > 0


def test_inner_functions_are_compiled_without_numbas_runtime():
    """The option is private to numba. While it works, such a function cannot allocate."""
    allocating = inner(lambda size: len(np.zeros(size)))
    with pytest.raises(NumbaError, match="NRT"):
        njit(lambda size: allocating(size))(3)


@pytest.mark.slow
def test_small_spaces_do_not_load_numba():
    code = (
        "import sys, bvs_stan as bvs; bvs.select('default ~ .', bvs.datasets.german_credit());"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_kernels_compile_where_nothing_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "probe.py").write_text(
        "from bvs_stan.kernels.compiled import entry\n"
        "def twice(x):\n    return 2 * x\n"
        "assert entry(twice)(2) == 4\n"
    )
    nowhere = str(tmp_path / "__pycache__" / "below_a_file")
    environment = os.environ | {"XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": nowhere}
    subprocess.run([sys.executable, tmp_path / "probe.py"], check=True, env=environment)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_an_emptied_file_of_the_cache_is_replaced(tmp_path, ending):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    (tmp_path / "probe.py").write_text(
        "from bvs_stan.kernels.compiled import entry\n"
        "def twice(x):\n    return 2 * x\n"
        "assert entry(twice)(2) == 4\n"
    )
    subprocess.run([sys.executable, tmp_path / "probe.py"], check=True, env=environment)
    (cached,) = tmp_path.rglob(f"probe.twice*.{ending}")
    cached.write_bytes(b"")
    subprocess.run([sys.executable, tmp_path / "probe.py"], check=True, env=environment)
    assert cached.stat().st_size


def test_compiling_is_announced(capsys):
    with progress_bar(None, "Sampling", True) as bar, announcing_compilation(bar):
        njit(lambda x: x)(1)
    assert "Compiling" in capsys.readouterr().err


def test_ctrl_c_ends_compiling_even_if_it_comes_in_a_callback_from_c():
    callback = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))
    kernel, before = njit(lambda x: x), signal.signal(signal.SIGINT, signal.default_int_handler)

    def compile_after_it():
        with progress_bar(None, "Sampling", False) as bar, announcing_compilation(bar):
            callback()
            kernel(1)

    try:
        with pytest.raises(KeyboardInterrupt):
            compile_after_it()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert not kernel.signatures
    assert gc.isenabled()
    assert kernel(1) == 1


@bundle
class Inside(NamedTuple):
    values: np.ndarray
    scale: float | None


@bundle
class Outside(NamedTuple):
    inside: Inside
    total: np.ndarray


def test_a_bundle_is_read_as_its_tuple_is_and_leaves_no_reference_behind():
    @njit
    def add(outside):
        for value in outside.inside.values:
            outside.total[0] += value * outside.inside.scale

    values, total = np.arange(4.0), np.zeros(1)
    references = sys.getrefcount(values), sys.getrefcount(total)
    for _ in range(3):
        add(Outside(Inside(values, 2.0), total))
    add(Outside(Inside(values[::2].astype(np.float32), 0.5), total))
    gc.collect()
    assert total[0] == 3 * 12 + 1
    assert (sys.getrefcount(values), sys.getrefcount(total)) == references

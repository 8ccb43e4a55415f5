import subprocess
import sys

import pytest

import bvs_stan as bvs

SLOW_TO_LOAD = {"scipy.stats", "scipy.optimize", "matplotlib", "arviz_stats", "numba", "joblib"}


@pytest.mark.slow
def test_the_fit_command_loads_no_slow_library_that_it_does_not_use(tmp_path):
    bvs.datasets.german_credit().to_csv(tmp_path / "credit.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "bvs_stan", "fit", "credit.csv"]
    done = subprocess.run(
        [*command, "default ~ months"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pandas" in loaded
    assert not [name for name in loaded for slow in SLOW_TO_LOAD if name.startswith(slow)]

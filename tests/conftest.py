import os
from pathlib import Path

import pandas as pd
import pytest
from engine_fixtures import cmdstan, engine, plain_cmdstanpy  # noqa: F401
from hypothesis import settings

import bvs_stan

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def outside_data():
    """Reads a data set that the project may not ship, from the folder in BVS_STAN_TEST_DATA."""

    def read(name, **options):
        """A name with its own ending is read as users would read it."""
        folder = os.environ.get("BVS_STAN_TEST_DATA")
        if not folder:
            pytest.skip(f"{name} is not shipped: set BVS_STAN_TEST_DATA to its folder")
        if Path(name).suffix:
            return bvs_stan.read_table(Path(folder) / name, **options)
        return pd.read_csv(Path(folder) / f"{name}.csv")

    return read

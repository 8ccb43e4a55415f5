import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    """Sixty rows in which every cell of the factors a, b and g is filled."""
    rng = np.random.default_rng(7)
    return pd.DataFrame(
        {
            "y": rng.uniform(1, 2, 60),
            "x": rng.uniform(1, 5, 60),
            "z": rng.normal(size=60),
            "a": np.tile(["w", "u", "v"], 20),
            "b": np.repeat(["q", "p"], 30),
            "g": np.tile(["k", "l"], 30),
        },
        index=[f"r{i}" for i in range(60)],
    )

"""Fixtures for tests that run Stan."""

import os

import pytest
from filelock import FileLock

from bvs_stan.engines import choose_engine
from bvs_stan.errors import EngineError


@pytest.fixture(scope="session")
def cmdstan():
    """Skips the test where CmdStan is absent, except in CI, where that is a failure."""
    try:
        return choose_engine("cmdstan")
    except EngineError as error:
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(f"CI must run both engines. {error}")
        pytest.skip(str(error))


@pytest.fixture(
    scope="session", params=["embedded", pytest.param("cmdstan", marks=pytest.mark.slow)]
)
def engine(request):
    """Each engine's name in turn."""
    if request.param == "cmdstan":
        request.getfixturevalue("cmdstan")
    return request.param


@pytest.fixture
def plain_cmdstanpy(cmdstan, tmp_path_factory):
    """cmdstanpy compiles beside a program without a lock, so its tests take turns."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "cmdstanpy.lock"):
        yield cmdstan

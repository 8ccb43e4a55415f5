"""Folds and formulas on joblib's workers."""

import joblib
import pytest
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import bvs_stan as bvs
from bvs_stan.criteria.many_fits import each_fit
from bvs_stan.model import Settings


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_give_the_same_comparison(backend):
    def table():
        data, formulas = bvs.datasets.german_credit().head(300), ["default ~ months", "default ~ 1"]
        return bvs.compare(formulas, data=data, criteria="kfold", k=3, seed=1).table

    alone = table()
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert_frame_equal(table(), alone, check_exact=True)


def test_fits_in_threads_have_one_blas_thread_and_leave_the_users_number():
    def counts(*_):
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    with threadpool_limits(2), joblib.parallel_config(backend="threading", n_jobs=2):
        before = counts()
        assert set().union(*each_fit(counts, range(8), Settings(), "Fitting")) <= {1}
        assert counts() == before

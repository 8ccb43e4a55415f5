"""A loaded fit is the fit that was saved."""

import datetime as dt
import enum
import pickle
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray
from dateutil import tz
from storage.results import results
from storage.write_fixtures import LABELS, NEW, SHORT, fits, sample_data

import bvs_stan as bvs
from bvs_stan.api.calls import build_model
from bvs_stan.errors import DataWarning, StorageError
from bvs_stan.formula.missing import Dropped
from bvs_stan.model.observations import observe
from bvs_stan.posterior import Posterior

pytestmark = pytest.mark.filterwarnings("ignore::bvs_stan.errors.BvsWarning")
N = 24
CODES = np.arange(N) % 3


@pytest.fixture(scope="module")
def originals():
    return fits()


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(fit):
        fit.save(tmp_path / "fit.nc")
        loaded = bvs.load(tmp_path / "fit.nc")
        assert_same(loaded, fit)
        return loaded

    return through_a_file


def assert_same(a, b):
    assert type(a) is type(b)
    if isinstance(a, Dropped):
        assert (a.count, a.by_column) == (b.count, b.by_column)
    elif is_dataclass(a):
        for field in fields(a):
            if field.name != "frame":  # The columns that a model does not use are never saved.
                assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b, check_exact=True)
    elif isinstance(a, pd.Series):
        pd.testing.assert_series_equal(a, b, check_exact=True)
    elif isinstance(a, dict):
        assert_same(tuple(a.items()), tuple(b.items()))
    elif isinstance(a, tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(a, b, strict=True)


def small_fit(formula="y ~ x", index=None, options=None, **columns):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.normal(size=N), "x": rng.normal(size=N)} | columns)
    data = data if index is None else data.set_axis(index)
    return bvs.stan_glm(formula, data, **SHORT | {"iter": 220} | (options or {}))


@pytest.mark.slow
def test_every_result_is_identical_in_a_new_process(originals, tmp_path):
    kinds = sorted(originals.keys() - {"types"})
    for kind in kinds:
        originals[kind].save(tmp_path / f"{kind}.nc")
    command = [sys.executable, "-m", "storage.results", tmp_path]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[1])
    there = pickle.loads((tmp_path / "results").read_bytes())
    for kind in kinds:
        assert_same(there[kind], results(originals[kind]))


@pytest.mark.slow
def test_every_field_of_every_kind_survives_even_thinned_and_saved_twice(originals, reloaded):
    for fit in originals.values():
        reloaded(reloaded(fit).thin(3))


def test_a_loaded_fit_compares_with_an_unsaved_one(originals, reloaded):
    a, b = originals["logit"], originals["refit"]
    mixed, unsaved = bvs.compare({"a": a, "b": reloaded(b)}), bvs.compare({"a": a, "b": b})
    assert_same(mixed.table, unsaved.table)
    assert "post-selection" in repr(mixed)
    assert bvs.bayes_factor(reloaded(a), a).log_bf == 0


@pytest.mark.slow
def test_arviz_opens_the_file(originals, tmp_path):
    from arviz_stats import summary

    fit = originals["horseshoe"]
    fit.save(tmp_path / "fit.nc")
    with xarray.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        for group in ("posterior", "sample_stats", "observed_data"):
            xarray.testing.assert_equal(tree[group].dataset, fit.to_arviz(False)[group].dataset)
        means = summary(tree, kind="stats", round_to="none")["mean"]
    assert means["beta[g[high]]"] == pytest.approx(fit.draws()["g[high]"].mean())


DAYS = pd.date_range("2024-10-20", periods=N)
INDEXES = {
    "range": pd.RangeIndex(100, 100 - 2 * N, -2, name="id"),
    "huge": pd.Index(np.arange(N, dtype=np.uint64) + 2**63),
    "float": pd.Index([np.nan, *np.arange(N - 1) / 7]),
    "repeated": pd.Index(CODES),
    "text": pd.Index(["", "nan", "a\0b", "é😀", *map(str, range(N - 4))], name=("a", 1)),
    "days": DAYS,
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "offset": DAYS.tz_localize(dt.timezone(dt.timedelta(hours=-3.5))),
    "dates": pd.Index(DAYS.date),
    "arrow times": pd.Index(DAYS, pd.ArrowDtype(pa.timestamp("us"))),
    "arrow dates": pd.Index(DAYS.date, pd.ArrowDtype(pa.date32())),
    "periods": DAYS.to_period("D"),
    "durations": DAYS - DAYS[0],
    "intervals": pd.interval_range(0, N),
    "categories": pd.CategoricalIndex(list("abcdefghijklmnopqrstuvwx")[::-1], ordered=True),
    "nullable": pd.Index([None, *range(N - 1)], dtype="Int64"),
    "multi": pd.MultiIndex.from_arrays([["a", None, "b"] * (N // 3), DAYS], names=["g", None]),
    "tuples": pd.Index([(i, "a") for i in range(N)], tupleize_cols=False),
    "mixed": pd.Index([*LABELS, "last"], dtype=object, tupleize_cols=False),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", INDEXES)
def test_rows_keep_their_identity(kind, reloaded):
    fit = small_fit(index=INDEXES[kind])
    loaded = reloaded(fit)
    assert list(map(repr, loaded.fitted().index)) == list(map(repr, INDEXES[kind]))
    assert bvs.compare({"a": fit, "b": loaded}, criteria="loo").table["se_diff"].max() == 0


NUMBERS = ["int8", "uint64", "float16", "float32", "longdouble", "bool", "object", "Sparse[int]"]
NUMBERS += ["UInt8", "Float32", "boolean", "int32[pyarrow]", "double[pyarrow]", "bool[pyarrow]"]
WORDS = pd.Series(["b", "a", "c"])[CODES].reset_index(drop=True)
COLUMNS = {dtype: pd.Series(CODES % 2).astype(dtype) for dtype in NUMBERS} | {
    "decimal": pd.Series([Decimal(int(code)) / 10 for code in CODES]),
    "ordered": WORDS.astype(pd.CategoricalDtype(["c", "unused", "a", "b"], ordered=True)),
    "numbered": pd.Series(pd.Categorical(CODES, [2, 0, 1])),
    "binned": pd.Series(pd.cut(CODES, 3)),
    "mixed": pd.Series(["a", "b", 2.5] * (N // 3)),
    "gaps": WORDS.mask(WORDS.index == 1),
    "object gaps": pd.Series([None, np.nan, pd.NA, *WORDS[3:]], dtype=object),
    "nullable gaps": pd.Series([None, *CODES[1:]], dtype="Int64"),
    **{f"words {kind}": WORDS.astype(kind) for kind in ("str", "string", "string[pyarrow]", "O")},
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", COLUMNS)
def test_columns_keep_their_types(kind, reloaded):
    fit = small_fit("y ~ v", v=COLUMNS[kind], options={"missing": "indicator"})
    assert_same(reloaded(fit).predict({"v": COLUMNS[kind]}), fit.fitted())


@pytest.mark.parametrize("dtype", [pa.string(), pa.dictionary(pa.int8(), pa.string())])
def test_arrow_columns_keep_their_values(dtype, tmp_path):
    fit = small_fit("y ~ v", v=pd.arrays.ArrowExtensionArray(pa.array(list(WORDS), dtype)))
    fit.save(tmp_path / "fit.nc")
    assert_same(bvs.load(tmp_path / "fit.nc").fitted(), fit.fitted())


@pytest.mark.parametrize(
    "classes",
    [[False, True], [1, 2], [0.0, 1.0], ["0", "1"], pd.Categorical(list("ba"), list("ba"))],
)
def test_the_event_keeps_its_type(classes, reloaded):
    fit = small_fit(y=pd.Series(classes)[np.arange(N) % 2].reset_index(drop=True))
    data = fit.model.design.data
    assert_same(reloaded(fit).performance(data).confusion, fit.performance(data).confusion)


def test_odd_names_stay_names(reloaded):
    names = ["sigma", "a/b", "$", "chain", "âge 😀", "1", "a\0b", 'q"\n', "__import__('os')"]
    rng = np.random.default_rng(1)
    fit = small_fit("y ~ .", **{name: rng.normal(size=N) for name in names})
    assert set(names) < set(reloaded(fit).draws().columns)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0 + g", "log(z) ~ poly(x, 2) + C(m > 3)"])
def test_unusual_models(formula, reloaded):
    fit = bvs.stan_glm(formula, sample_data(), **SHORT)
    assert_same(reloaded(fit).predict(NEW), fit.predict(NEW))


def test_a_prior_only_fit_stays_so(reloaded):
    assert reloaded(small_fit(options={"prior_only": True})).model.prior_only


def test_values_of_a_foreign_type_are_saved_as_text_with_a_warning(tmp_path):
    colours = list(enum.Enum("Colour", "RED GREEN BLUE"))
    fit = small_fit("y ~ v", v=[colours[code] for code in CODES])
    with pytest.warns(DataWarning, match="'Colour'.*saved as text"):
        fit.save(tmp_path / "fit.nc")
    assert_same(bvs.load(tmp_path / "fit.nc").predict(fit.model.design.data), fit.fitted())


def test_a_fit_that_could_not_be_loaded_is_not_saved(tmp_path):
    fit = small_fit("y ~ C(v)", v=DAYS.tz_localize(tz.tzoffset("odd", 3600))[CODES])
    with pytest.raises(StorageError, match=r"'tzoffset'.*Convert them"):
        fit.save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("share", "most"), [(1, 1.3), (0.01, 0.3)])
def test_a_wide_fit_stores_its_draws_once_and_its_zeros_hardly_at_all(share, most, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20, 501))).add_prefix("x")
    model = build_model(observe("x0 ~ .", data))
    theta = rng.normal(size=(2, 200, 501)) * (rng.random((2, 200, 501)) < share)
    fit = replace(
        small_fit(), model=model, posterior=Posterior(model.layout, {"theta": theta}, "nuts")
    )
    fit.save(tmp_path / "fit.nc")
    assert (tmp_path / "fit.nc").stat().st_size < most * theta.nbytes
    assert_same(bvs.load(tmp_path / "fit.nc"), fit)

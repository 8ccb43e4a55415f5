"""Files that earlier releases wrote still open, and the format cannot change by accident."""

import inspect
import json
from dataclasses import dataclass, is_dataclass

import pandas as pd
import pytest
from storage.write_fixtures import FIXTURES, criteria, numbers, typed_data

import bvs_stan as bvs
from bvs_stan.comparison.candidates import title_of
from bvs_stan.errors import StorageError
from bvs_stan.model.families import Family
from bvs_stan.model.priors.resolved import CoefficientPrior, Prior
from bvs_stan.model.priors.selection.slabs import NormalSlab, Selecting
from bvs_stan.storage import migrations, schema
from bvs_stan.storage.records import Record

VERSIONS = range(1, schema.VERSION + 1)
# Figures that a better estimator gives from the same draws. LOO integrates out more rows' effects
# than when -89.71 was recorded; long runs of that model give -90.08.
REVISED = {(2, "groups", "elpd_loo"): -89.85}


def recorded(version, name):
    return json.loads((FIXTURES / f"v{version}" / f"{name}.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "kind"), [(v, kind) for v in VERSIONS for kind in recorded(v, "expected")]
)
def test_a_fixture_gives_its_numbers(version, kind):
    fit = bvs.load(FIXTURES / f"v{version}" / f"{kind}.nc")
    expected, found, measured = recorded(version, "expected")[kind], numbers(fit), criteria(fit)
    assert found["labels"] == expected["numbers"].pop("labels")
    for name, value in expected["numbers"].items():
        assert found[name] == pytest.approx(value, rel=1e-9), name
    for name, (value, allowance) in expected["criteria"].items():
        wanted = REVISED.get((version, kind, name), value)
        assert measured[name][0] == pytest.approx(wanted, abs=allowance), name
    assert title_of(fit) in repr(fit)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_fixture_keeps_the_types_of_its_data(version):
    data = bvs.load(FIXTURES / f"v{version}" / "types.nc").model.design.data
    pd.testing.assert_frame_equal(data, typed_data(), check_column_type=False)


@pytest.mark.parametrize("tag", schema.records())
def test_a_record_holds_every_field_of_its_class(tag):
    schema.records()[tag].check()


def test_a_record_reads_the_keys_that_files_have_and_needs_no_others():
    for tag, keys in recorded(schema.VERSION, "fields").items():
        record = schema.records()[tag]
        assert set(record.always.split()) <= set(keys) <= set(record.field_by_key), tag


def test_every_older_version_has_its_migration():
    assert set(migrations.MIGRATIONS) == set(VERSIONS[:-1])


def test_every_family_and_prior_has_a_tag():
    def concrete(base):
        below = {kind for child in base.__subclasses__() for kind in concrete(child)}
        ours = base.__module__.startswith("bvs_stan") and not inspect.isabstract(base)
        return below | {base} if ours else below

    for name in bvs.__all__:
        getattr(bvs, name)  # so that every subclass has been defined
    tagged = {record.kind for record in schema.records().values()}
    assert concrete(Family) | concrete(CoefficientPrior) <= tagged
    # What users write is saved too, for `update`. `select` makes these two from its options.
    assert set(filter(is_dataclass, concrete(Prior))) - tagged == {NormalSlab, Selecting}


@dataclass
class Later:
    """A class that files knew with the one field `size`."""

    count: int
    link: str = "probit"
    twice: int = 0


ADDED = {"link": "logit", "twice": lambda saved: 2 * saved["size"]}
LATER = Record(Later, "size", added=ADDED, renamed={"size": "count"})


def test_fields_may_be_added_and_renamed_without_a_migration():
    assert LATER.build({"size": 3}) == Later(3, "logit", 6)
    assert LATER.values_of(Later(1, "log", 5)) == {"size": 1, "link": "log", "twice": 5}
    assert LATER.build(LATER.values_of(Later(1, "log", 5))) == Later(1, "log", 5)


def test_no_value_is_lost_in_silence():
    with pytest.raises(StorageError, match=r"'weights'.*Upgrade"):
        LATER.build({"size": 3, "weights": 2})
    with pytest.raises(StorageError, match="twice"):
        Record(Later, "count link").values_of(Later(1))

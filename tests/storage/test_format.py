"""Files that earlier releases wrote still open, and the format cannot change by accident."""

import inspect
import json
from pathlib import Path

import pandas as pd
import pytest
from storage.write_fixtures import FIXTURES, criteria, numbers, saved_fields, typed_data

import bvs_stan as bvs
from bvs_stan.model.families import Family
from bvs_stan.model.priors.resolved import CoefficientPrior
from bvs_stan.storage import schema

VERSIONS = range(1, schema.VERSION + 1)


def recorded(version, name):
    return json.loads((FIXTURES / f"v{version}" / f"{name}.json").read_text())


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
        assert measured[name][0] == pytest.approx(value, abs=allowance), name
    assert fit.model.design.formula in repr(fit)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_fixture_keeps_the_types_of_its_data(version):
    data = bvs.load(FIXTURES / f"v{version}" / "types.nc").model.design.data
    pd.testing.assert_frame_equal(data, typed_data(), check_column_type=False)


def test_the_saved_classes_have_the_fields_of_the_current_format():
    assert saved_fields() == recorded(schema.VERSION, "fields"), (
        "A saved class changed. Raise VERSION and add a migration in bvs_stan/storage/schema.py, "
        "then run tests/storage/write_fixtures.py."
    )


def test_every_older_version_has_its_migration():
    assert set(schema.MIGRATIONS) == set(VERSIONS[:-1])


def test_every_family_and_resolved_prior_has_a_tag():
    def concrete(base):
        below = {kind for child in base.__subclasses__() for kind in concrete(child)}
        ours = base.__module__.startswith("bvs_stan") and not inspect.isabstract(base)
        return below | {base} if ours else below

    for name in bvs.__all__:
        getattr(bvs, name)  # so that every subclass has been defined
    assert concrete(Family) | concrete(CoefficientPrior) <= set(schema.RECORDS.values())


def test_every_tag_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "saving.md").read_text(encoding="utf-8")
    assert [tag for tag in schema.RECORDS if f"`{tag}`" not in manual] == []


def test_an_older_file_passes_through_each_migration_in_turn(monkeypatch):
    def reseed(step):
        def migration(manifest):
            manifest["settings"]["seed"] = step(manifest["settings"]["seed"])
            return manifest

        return migration

    now = schema.VERSION
    steps = {now: reseed(lambda seed: seed + 1), now + 1: reseed(lambda seed: seed * 10)}
    monkeypatch.setattr(schema, "MIGRATIONS", steps)
    monkeypatch.setattr(schema, "VERSION", now + 2)
    assert bvs.load(FIXTURES / f"v{now}" / "logit.nc").settings.seed == 20

import pytest
from numpy.testing import assert_allclose

from bvs_stan.errors import OptionError
from bvs_stan.studies import reproduce


@pytest.fixture(scope="module")
def thesis():
    return reproduce("thesis", replications=2, workers=1, progress=False)


def table(result, start):
    (found,) = (table for title, table in result.tables.items() if title.startswith(start))
    return found


def sides(table):
    return (table.xs(source, level="source") for source in ("published", "recomputed"))


@pytest.mark.slow
def test_the_lesson_agrees_within_the_error_of_another_sample():
    lesson = reproduce("lesson")
    published, ours = sides(lesson.tables["Leave-one-out cross-validation"])
    assert (abs(published["elpd_loo"] - ours["elpd_loo"]) < 4 * 2**0.5 * ours["se"]).all()
    assert_allclose(list(sides(lesson.tables["DIC"]))[1]["dic"], ours["looic"], atol=4)
    published, ours = sides(lesson.tables["95% central intervals"])
    assert (
        abs(published - ours).max(axis=1) < 4 * 2**0.5 * ours.diff(axis=1)["97.5%"] / 3.92
    ).all()
    assert table(lesson, "Bayes factors")["recomputed log"].between(1200, 1800).all()
    assert not any(table.isna().any(axis=None) for table in lesson.tables.values())


@pytest.mark.slow
def test_the_credit_tables_agree_where_the_thesis_has_no_slip(thesis):
    published, ours = sides(table(thesis, "Table 7"))
    assert_allclose(ours[["ML", "EB Lasso"]], published[["ML", "EB Lasso"]], atol=5e-4)
    assert_allclose(ours["SSVS"], published["SSVS"], atol=0.06)
    assert_allclose(ours["flat"], published["skew-normal"], atol=0.06)
    assert ours.loc["account[good]", "skew-normal"] == pytest.approx(-0.890, abs=0.02)
    assert_allclose(*table(thesis, "Table 8").to_numpy().T, atol=5e-4)
    assert_allclose(*sides(table(thesis, "Table 9")), atol=5e-4)


def test_the_simulation_tables_are_the_studys_own_figures(thesis):
    summary = thesis.study.summary()
    for start, name in (("Table 2", "coverage"), ("Table 3", "covers_zero")):
        for method, column in list(sides(table(thesis, start)))[1].items():
            assert_allclose(column, 100 * summary.loc[method, name])
    assert_allclose(table(thesis, "Table 6")["recomputed"], 100 * thesis.study.criteria()["rate"])
    assert_allclose(table(thesis, "Table 4")["mcse"], 100 * summary.loc["ML", "covers_zero_mcse"])
    published, ours = sides(table(thesis, "Table 1"))
    assert_allclose(ours["ML"], published["ML"], atol=1.2)


def test_every_table_is_shown_with_its_note(thesis):
    assert all(table(thesis, f"Table {number}:").size for number in range(1, 10))
    text, html, markdown = str(thesis), thesis._repr_html_(), thesis.markdown()
    for title, note in thesis.notes.items():
        assert title in text and title in html
        assert f"### {title}" in markdown and note in markdown
    assert "| (Intercept) | published | 3.0917 |" in markdown


def test_an_unknown_document():
    with pytest.raises(OptionError, match="'lesson', 'thesis'"):
        reproduce("book")

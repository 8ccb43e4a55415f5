import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run

import bvs_stan as bvs


@pytest.fixture
def fit(loans):
    assert run("fit", "loans.csv", "paid ~ x + city", "--seed", 1, "--save", "fit.nc").status == 0
    return bvs.load("fit.nc")


def predict(text, *options):
    Path("new.csv").write_text(text, encoding="utf-8")
    return run("predict", "fit.nc", "new.csv", *options)


def cells(ran):
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out), dtype=str, keep_default_na=False)


def test_predictions_are_the_librarys_in_every_form(fit, loans):
    words = ("predict", "fit.nc", "loans.csv", "--interval", 0.8)
    printed = run(*words)
    assert list(cells(printed)) == ["prediction", "lower", "upper"]
    assert np.allclose(cells(printed).astype(float), fit.predict(loans, interval=0.8), rtol=1e-12)
    assert np.allclose(
        pd.DataFrame(run(*words, "--json").document["rows"]), cells(printed).astype(float)
    )
    assert run(*words, "--output", "out.csv").out == ""
    assert Path("out.csv").read_text() == printed.out
    assert "overwrite an input" in run(*words, "--output", "fit.nc").error


@pytest.mark.usefixtures("fit")
def test_no_row_is_dropped_and_ids_are_copied_as_written():
    text = "id,x,city\n009,1,東京\n007,,東京\n1e3,1,Rio\n001,1,東京\n"
    assert "--unseen nan" in predict(text).error
    ran = predict(text, "--keep", "id", "--unseen", "nan")
    assert cells(ran)["id"].tolist() == ["009", "007", "1e3", "001"]
    assert (cells(ran)["prediction"] == "").tolist() == [False, True, True, False]
    assert "'Rio'" in ran.err
    assert len(cells(predict(text, "--unseen", "nan"))) == 4
    assert predict(text, "--unseen", "nan", "--json").document["rows"][1] == {"prediction": None}


@pytest.mark.usefixtures("fit")
def test_kept_columns_stay_text_and_are_never_overwritten():
    text = ",prediction,x,city\nAna,=1+1,0,東京\nRui,@a,1,東京\n"
    out = cells(predict(text, "--keep", "."))
    assert list(out) == ["row", "prediction", "x", "city", "prediction_"]
    assert out["row"].tolist() == ["Ana", "Rui"]
    assert out["prediction"].tolist() == ["'=1+1", "'@a"]
    assert "Did you mean 'city'" in predict(text, "--keep", "citty").error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("levels", "term"),
    [
        (["01", "1", "A", "B", "C"], "g"),
        (["1.10", "1.1", "A", "B", "C"], "g"),
        (["true", "FALSE", "maybe"], "g"),
        (["2024-01-31", "2024-02-29", "never"], "g"),
        (["?", "10%", "A", "B"], "g"),
        (["10%", "20%", "30%", "other"], "C(g)"),
        (["01", "02", "03"], "C(g)"),
        (["TRUE", "FALSE"], "g"),
    ],
)
def test_levels_match_when_the_new_file_has_only_those_that_look_typed(loans, levels, term):
    group = np.arange(len(loans)) % len(levels)
    data = pd.DataFrame({"y": 10 * group + loans["z"] / 10, "g": np.array(levels)[group]})
    data.to_csv("groups.csv", index=False)
    assert run("fit", "groups.csv", f"y ~ {term}", "--seed", 1, "--save", "fit.nc").status == 0
    out = cells(predict(f"id,g\n1,{levels[1]}\n2,{levels[0]}\n3,{levels[1]}\n"))
    assert out["prediction"].astype(float).tolist() == pytest.approx([10, 0, 10], abs=0.2)


def test_a_saved_fit_still_warns_of_its_sampling(loans):
    run("fit", "loans.csv", "y ~ x", "--iter", 40, "--seed", 1, "--save", "fit.nc")
    assert "warning: In 'fit.nc'" in predict("x\n1\n2\n").err


@pytest.mark.parametrize(
    "text",
    [
        'x\n""\n1\n\n-1\n',
        "x,z\n,\n1,0\n,\n-1,0\n,\n,\n",
        'New loans\n\nx;note\n;\n1;"two\nlines"\n\n-1;b\n\nSource: the bank\n',
    ],
)
def test_an_empty_row_keeps_its_place(loans, text):
    run("fit", "loans.csv", "y ~ x", "--seed", 1, "--save", "fit.nc")
    rows = predict(text, "--json").document["rows"]
    expected = bvs.load("fit.nc").predict(pd.DataFrame({"x": [1, -1]})).tolist()
    assert [row["prediction"] for row in rows] == [None, expected[0], None, expected[1]]


@pytest.mark.parametrize(
    ("name", "write"), [("new.xlsx", "to_excel"), ("new.parquet", "to_parquet")]
)
def test_workbooks_and_parquet_are_predicted(fit, loans, name, write):
    new = loans.head(3).assign(id=["007", "008", "009"])
    getattr(new, write)(name, index=False)
    out = cells(run("predict", "fit.nc", name, "--keep", "id"))
    assert out["id"].tolist() == ["007", "008", "009"]
    assert np.allclose(out["prediction"].astype(float), fit.predict(new))


def test_a_level_is_not_taken_for_another_of_the_same_value(loans):
    data = loans.assign(g=np.resize(["1.1", "A", "B"], len(loans)), k=np.resize([1, 2], len(loans)))
    bvs.stan_glm("y ~ g + k", data.astype({"k": "category"}), seed=1).save("fit.nc")
    assert "level '1.10'" in predict("g,k\n1.10,1\n").error
    assert float(cells(predict("g,k\n1.1,2.0\n"))["prediction"][0]) == pytest.approx(
        bvs.load("fit.nc").predict({"g": ["1.1"], "k": [2]})[0]
    )


def test_errors_and_warnings_number_rows_as_the_file_does(fit):
    text = "New loans\n\nx,y,city\n1,2,東京\n\n{},3,東京\n3,1,東京\n"
    assert "in line 6" in predict(text.format("inf")).error
    assert "have no prediction (line 5, line 6)" in predict(text.format("")).err
    Path("new.csv").write_text(text.format(0), encoding="utf-8")
    assert "log(x) is infinite in line 6" in run("fit", "new.csv", "y ~ log(x)").error
    pd.DataFrame({"x": [1, 0, 3], "y": [2, 3, 1]}).to_parquet("new.parquet")
    assert "in row 2" in run("fit", "new.parquet", "y ~ log(x)").error


def test_an_empty_row_among_named_ones_goes_by_its_line(fit):
    text = '"","x","city"\n"a",1,東京\n,,\n"c",,東京\n"d",2,東京\n'
    assert "have no prediction (line 3, 'c')" in predict(text).err


@pytest.mark.parametrize("first", [0, 1, 101])
def test_row_names_are_used_even_if_they_only_count_the_rows(fit, loans, first):
    rows = loans.assign(n=loans["x"].abs()).set_axis(loans.index + first)
    rows.loc[first + 2, ["x", "n"]] = np.nan, 0
    ran = predict(rows.to_csv())
    assert cells(ran)["row"].tolist() == list(map(str, rows.index))
    assert f"no prediction (row {first + 2})" in ran.err
    assert f"in row {first + 2}." in run("fit", "new.csv", "y ~ log(n)").error


@pytest.mark.slow
def test_a_saved_fit_labels_its_rows_as_one_made_in_python(loans):
    loans.loc[3, "x"] = np.nan
    loans.to_csv("gap.csv", index=False)
    run("fit", "gap.csv", "y ~ x", "--seed", 1, "--save", "fit.nc")
    assert bvs.load("fit.nc").fitted().index.equals(loans.index.drop(3))

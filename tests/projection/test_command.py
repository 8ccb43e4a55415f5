"""`bvs-stan project`, and a projection's report."""

import pandas as pd
import pytest
from command_line import run

import bvs_stan as bvs

QUICK = ("--seed", 1, "--cores", 1)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    data = bvs.datasets.lesson(seed=1).head(80)
    data["<b>noise</b>"] = data["x1"].to_numpy()[::-1]
    path = tmp_path_factory.mktemp("project") / "data.csv"
    data.to_csv(path, index=False)
    return path


@pytest.mark.slow
def test_the_command_prints_saves_and_reports(file, tmp_path):
    saved, page, new = tmp_path / "small.nc", tmp_path / "path.html", tmp_path / "new.csv"
    ran = run("project", file, "y ~ .", *QUICK, "--save", saved, "--report", page)
    assert "Suggested size: 2 of the 3 terms" in ran.out, ran.err
    html = page.read_text("utf-8")
    assert "Suggested size: 2" in html and "the suggested submodel" in html
    assert "&lt;b&gt;noise" in html and "<b>noise" not in html
    new.write_text("x1,x2\n1,0\n")
    predicted = float(run("predict", saved, new).out.split()[-1].split(",")[-1])
    assert predicted == pytest.approx(7, abs=0.5)
    assert run("report", saved, "--output", page).status == 0
    assert "these draws are projected" in page.read_text("utf-8")


def test_a_saved_fit_gives_the_numbers_of_the_call(file, tmp_path):
    fit = bvs.stan_glm("y ~ .", pd.read_csv(file), seed=1, cores=1)
    fit.save(tmp_path / "full.nc")
    document = run("project", tmp_path / "full.nc", "--size", 1, "--json").document
    path = pd.DataFrame(document["path"]).set_index("size")
    pd.testing.assert_frame_equal(path, bvs.project(fit).path)
    assert (document["size"], document["submodel"]["formula"]) == (2, f"y ~ {path.term[1]}")
    assert "--prior" in run("project", tmp_path / "full.nc", "--prior", "horseshoe").error
    assert "overwrite" in run("project", tmp_path / "full.nc", "--save", tmp_path / "full.nc").error


def test_bad_options_are_refused_before_fitting(file):
    assert "--max-terms" in run("project", file, "y ~ .", "--max-terms", -1).error
    assert "one formula" in run("project", file, "y ~ x1", "y ~ x2").error
    assert "--mle" in run("project", file, "y ~ .", "--mle").error

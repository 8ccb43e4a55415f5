import base64
import os
import re
import shutil
import subprocess
from html import escape, unescape
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.image import imread

import bvs_stan as bvs
from bvs_stan.display import report as reports
from bvs_stan.display.page import Page
from bvs_stan.errors import OptionError, StorageError

SCRIPT = "<script>document.title='run'</script>"
OFFLINE = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def words(markup):
    return " ".join(unescape(re.sub("<[^>]*>", " ", markup)).split())


def written(result, folder):
    return bvs.report(result, folder / "page.html").read_text(encoding="utf-8")


def pictures(markup):
    found = re.findall(r'alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]*)"', markup)
    return {title: ElementTree.fromstring(base64.b64decode(data)) for title, data in found}


@pytest.fixture(scope="module")
def awkward_report(fits, tmp_path_factory):
    return bvs.report(fits("awkward"), tmp_path_factory.mktemp("rapport été") / "page.html")


@pytest.fixture
def chromium(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [program, *OFFLINE.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * root

    def run(path, *flags):
        options = {"capture_output": True, "encoding": "utf-8", "timeout": 120, "check": True}
        return subprocess.run([*command, *flags, path.as_uri()], **options).stdout

    return run


def test_a_notebook_fragment_escapes_rounds_and_cuts_short():
    table = pd.DataFrame({"mean": 1.23456, "sd": 0.25, SCRIPT: SCRIPT}, [SCRIPT, *range(99)])
    markup = Page({SCRIPT: SCRIPT}, [table], [SCRIPT]).html()
    assert "<script" not in markup
    assert markup.count(escape(SCRIPT)) == 2 + 1 + 1 + 60 + 1
    assert f"{SCRIPT} 1.23 0.25" in words(markup)
    assert "... and 40 more rows" in markup


def test_a_notebook_shows_what_the_terminal_does(fits):
    compared = bvs.compare({"flat": fits("flat"), "<b>": fits("lesson")})
    for result in (fits("awkward"), compared):
        printed = [word.removesuffix(":") for word in repr(result).split()]
        assert [word.removesuffix(":") for word in words(result._repr_html_()).split()] == printed


@pytest.mark.slow
def test_a_fits_report_has_its_numbers_seed_and_versions(fits, tmp_path):
    fit = fits("credit")
    markup = written(fit, tmp_path)
    months, odds = fit.summary().loc["months"], fit.odds_ratios().loc["amount", "odds_ratio"]
    expected = [
        "1000 used, 300 events",
        "differs by 'account'",
        f"months {months['mean']:.4f} {months['sd']:.4f}",
        f"amount {odds:.6f}",
        f"elpd_loo {bvs.loo(fit).elpd:.1f}",
        f"DIC {bvs.dic(fit).dic:.1f}",
        f"log marginal likelihood {bvs.bridge_sampler(fit).log_ml:.2f}",
        f"AUC {fit.performance().auc:.3f}",
        f"highest R-hat {fit.summary()['r_hat'].max():.3f}",
        "intercept prior normal(location 0, scale 2.5)",
        "Pareto k flags no row",
        "seed 1",
        f"bvs_stan {bvs.__version__}",
        f"pandas {pd.__version__}",
    ]
    assert [part for part in expected if part not in words(markup)] == []
    assert len(pictures(markup)) == 8


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bvs_stan.errors.SamplingWarning")
def test_pareto_k_is_plotted_when_it_flags_a_row(tmp_path):
    data = bvs.datasets.lesson(n=30, seed=1)
    data.loc[0, ["x1", "y"]] = 10, -200
    markup = written(bvs.stan_glm("y ~ x1", data, seed=1), tmp_path)
    assert "Pareto k of leave-one-out" in pictures(markup) and "flags no row" not in markup


@pytest.mark.slow
def test_a_selections_report_has_the_median_model_and_the_rows_dropped(fits, awkward_report):
    markup = awkward_report.read_text(encoding="utf-8")
    assert f"keeps 1 of the 6 terms: {SCRIPT!r}" in words(markup)
    assert "dropped 2, missing âge (2)" in words(markup)
    assert f"âge {fits('awkward').inclusion().loc['âge', 'pip']:.3f}" in words(markup)
    labels = set(pictures(markup)["Inclusion probabilities"].itertext())
    assert {r"cost $\oops{$", "_private", "âge"} <= labels


def test_a_report_needs_no_other_file_and_has_no_script(awkward_report):
    markup = awkward_report.read_text(encoding="utf-8")
    assert not re.search(r'<script|<link|href=|url\(|@import|https?://|src="(?!data:)', markup)


def test_a_comparisons_report_has_the_verdict_every_column_and_each_models_seed(fits, tmp_path):
    estimate = bvs.mle("y ~ x2", bvs.datasets.lesson(n=200, seed=1))
    compared = bvs.compare({SCRIPT: fits("lesson"), "flat": fits("flat"), "ml": estimate})
    markup = written(compared, tmp_path)
    assert "<script" not in markup
    assert f"agree on {SCRIPT!r}" in words(markup)
    assert "Not available for 'flat': The evidence is undefined" in words(markup)
    assert all(f">{column}</th>" in markup for column in compared.table)
    assert f"flat {compared.table.loc['flat', 'dic']:.1f}" in words(markup)
    assert markup.count("seed 1") == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("flat", ["evidence Not available. The evidence is undefined"]),
        ("prior_only", ["LOO Not available. loo needs a posterior", "No 'residuals' plot."]),
        ("tall", ["too long for a report: call loo(fit)", "random 10,000 of the 200,000 rows"]),
    ],
)
def test_what_is_unavailable_shows_its_reason(fits, tmp_path, name, reasons):
    markup = written(fits(name), tmp_path)
    assert [reason for reason in reasons if reason not in words(markup)] == []
    assert len(markup) < 2_000_000


def test_a_bad_call_is_refused_before_any_work(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "render", lambda _: pytest.fail("the page was made"))
    with pytest.raises(StorageError, match="there is no folder"):
        bvs.report(fits("lesson"), tmp_path / "absent" / "page.html")
    with pytest.raises(OptionError, match=r"must end in \.html"):
        bvs.report(fits("lesson"), tmp_path / "data.csv")
    with pytest.raises(OptionError, match="and then a path"):
        bvs.report("page.html", fits("lesson"))
    assert list(tmp_path.iterdir()) == []


def test_an_interrupt_leaves_the_old_report_whole(fits, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    path = tmp_path / "page.html"
    path.write_text("old")
    monkeypatch.setattr("bvs_stan.display.report_parts.plot_fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        bvs.report(fits("lesson"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.slow
def test_chromium_shows_the_names_as_text_and_draws_the_plots(chromium, awkward_report, tmp_path):
    shot = tmp_path / "shot.png"
    dom = chromium(awkward_report, "--dump-dom", f"--screenshot={shot}", "--window-size=1000,2400")
    assert "<script" not in dom
    assert f">{escape(SCRIPT, quote=False)}</th>" in dom
    assert "<title>Variable selection" in dom
    # Only the plots are blue.
    red, _, blue = imread(shot)[..., :3].transpose(2, 0, 1)
    assert (blue - red > 0.4).sum() > 10_000

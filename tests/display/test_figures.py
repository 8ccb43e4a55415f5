import gc
import itertools
import os
import subprocess
import sys
import weakref

import nbformat
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient

import bvs_stan as bvs
from bvs_stan.errors import OptionError, UnavailableError


def names(figure):
    titles = [axes.get_title() for axes in figure.axes if axes.get_title()]
    return titles or [label.get_text() for axes in figure.axes for label in axes.get_yticklabels()]


def test_pars_takes_labels_and_terms_in_the_order_given(fits):
    figure = fits("credit").plot("dens", pars=["sex[male]", "account", "account[bad]"])
    assert names(figure) == ["sex[male]", "account[good]", "account[bad]"]
    assert names(fits("selected").plot("inclusion", pars=["sex[male]", "account"])) == [
        "sex",
        "account",
    ]


@pytest.mark.parametrize(
    ("name", "options", "error", "words"),
    [
        ("credit", {"kind": "tarce"}, OptionError, "Did you mean 'trace'"),
        ("credit", {"kind": None}, OptionError, "no plot of kind None"),
        ("credit", {"pars": "month"}, OptionError, "Did you mean 'months'"),
        ("credit", {"pars": []}, OptionError, "pars is empty"),
        ("credit", {"pars": [["months"]]}, OptionError, "not among the parameters"),
        ("credit", {"prob": 90}, OptionError, "prob must be"),
        ("credit", {"kind": "roc", "pars": "months"}, OptionError, "leave pars out"),
        ("credit", {"kind": "inclusion"}, UnavailableError, "Use select"),
        ("credit", {"kind": "top_models"}, UnavailableError, "Use select"),
        ("credit", {"kind": "sensitivity"}, UnavailableError, "Use select"),
        ("selected", {"kind": "inclusion", "pars": "(Intercept)"}, OptionError, "among the terms"),
        ("lesson", {"kind": "roc"}, UnavailableError, "needs a binomial model"),
        ("lesson", {"kind": "calibration"}, UnavailableError, "needs a binomial model"),
        ("prior_only", {"kind": "residuals"}, UnavailableError, "prior_only"),
        ("prior_only", {"kind": "prior_posterior"}, UnavailableError, "prior_only"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(fits, name, options, error, words):
    with pytest.raises(error, match=words):
        fits(name).plot(**options)


def test_a_prior_that_scales_with_an_improper_one_is_not_made_up():
    fit = bvs.select("y ~ x1", bvs.datasets.lesson(n=50), slab=bvs.g_prior(50), seed=1)
    with pytest.raises(UnavailableError, match="scales with sigma"):
        fit.plot("prior_posterior")


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["intervals", "trace", "prior_posterior", "inclusion", "sensitivity"]
)
def test_names_stay_text_distinct_and_on_the_figure(fits, kind):
    figure = fits("awkward").plot(kind)
    figure.draw_without_rendering()
    shown = names(figure)
    assert {r"cost $\oops{$", "_private", "âge"} <= set(shown)
    assert len(set(shown)) == len(shown) >= 6
    box = figure.get_tightbbox()
    assert min(box.x0, box.y0) >= 0
    assert box.x1 <= figure.get_figwidth()


@pytest.mark.parametrize("pars", [None, [f"x{j}" for j in range(200)]], ids=["default", "all"])
def test_the_rows_of_200_terms_do_not_overlap(fits, pars):
    figure = fits("wide").plot("inclusion", pars=pars)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == (200 if pars else 30)
    assert all(above.y0 > below.y1 for above, below in itertools.pairwise(boxes))


@pytest.mark.slow
def test_a_figure_goes_with_its_last_reference(fits):
    figure = fits("lesson").plot("trace", pars="x1")
    assert isinstance(figure, Figure)
    reference = weakref.ref(figure)
    del figure
    # One pass frees ArviZ's trees, which hold the axes, and the next frees the figure.
    gc.collect()
    gc.collect()
    assert reference() is None


@pytest.mark.slow
def test_plotting_needs_no_display_and_leaves_matplotlib_as_it_was(tmp_path):
    script = """
import matplotlib
from matplotlib import pyplot
before = dict(dict.items(matplotlib.rcParams))
import bvs_stan as bvs
fit = bvs.stan_glm("y ~ x1", bvs.datasets.lesson(n=50), seed=1)
fit.plot("acf").savefig("acf.png")
bvs.report(fit, "fit.html")
assert dict(dict.items(matplotlib.rcParams)) == before
assert pyplot.get_fignums() == []
pyplot.switch_backend("agg")
figure, shown = fit.plot(), []
pyplot.show = lambda: shown.append(pyplot.gcf())
figure.show()
assert shown == [figure] and pyplot.get_fignums() == []
"""
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    environment["MPLBACKEND"] = "tkagg"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "acf.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_notebook_shows_each_figure_once_before_and_after_pyplot_is_used(tmp_path):
    cells = [
        "import bvs_stan as bvs\nfit = bvs.stan_glm('y ~ x1', bvs.datasets.lesson(n=50), seed=1)",
        "fit.plot()",
        "fit.plot('trace')",
        "from matplotlib import pyplot\npyplot.plot([1, 2]);",
        "fit.plot('trace')",
        "figure = fit.plot()",
        "figure.show()",
        "fit",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [[output.get("data", {}) for output in cell.outputs] for cell in notebook.cells]
    assert [sum("image/png" in data for data in cell) for cell in shown] == [0, 1, 1, 1, 1, 0, 1, 0]
    assert "<table" in shown[-1][0]["text/html"]

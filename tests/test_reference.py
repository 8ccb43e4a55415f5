"""The manual's API page and its size limits agree with the source."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import bvs_stan as bvs

DOCS = Path(__file__).parents[1] / "docs"
API = (DOCS / "api.md").read_text("utf-8")

# For each module of constants: the one page that states them, and its words around each.
LIMITS = {
    "inference": ("limits.md", ["in a fit | {MOST_DRAWN_VALUES} |"]),
    "sampling.independence": ("limits.md", ["in a fit | {MOST_PROPOSED_VALUES} |"]),
    "programs.shared_data": ("limits.md", ["share) | {MOST_STAN_VALUES} |"]),
    "checks.replicates": ("limits.md", ["`predictive_check` | {MOST_OBSERVATIONS} |"]),
    "posterior.prediction": ("limits.md", ["`log_lik` | {MOST_VALUES} |"]),
    "kernels.limits": ("limits.md", ["one model of a search | {MOST_INCLUDED} |"]),
    "selection.limits": ("limits.md", ["nor logistic | {MOST_GRAM_COLUMNS} |"]),
    "selection.grouped": ("limits.md", ["selection with group terms | {MOST_COLUMNS} |"]),
    "studies.running": ("studies.md", ["may be at most {MOST_ESTIMATES}"]),
    "tables.limits": (
        "data.md",
        [
            "unpacked | {MAX_BYTES} | {MAX_WORKBOOK_BYTES} |",
            "Cells | {MAX_CELLS} | {MAX_WORKBOOK_CELLS}",
            "Columns | {MAX_COLUMNS} | {MAX_COLUMNS} |",
        ],
    ),
    "formula.limits": (
        "formulas.md",
        [
            "model matrix | {MAX_COLUMNS} |",
            "Rows times columns | {MAX_CELLS} ",
            "one interaction | {MAX_ORDER} |",
            "`^` | {MAX_EXPANSION_STEPS} |",
            "function call | {MAX_TOKENS}; {MAX_EXPRESSION_TOKENS} |",
            "parentheses | {MAX_DEPTH} |",
            "Effects of group terms | {MAX_GROUP_EFFECTS} |",
            "one grouping factor | {MAX_GROUP_COLUMNS} |",
            "`degree` is at most {MAX_DEGREE} and `df` at most {MAX_SPLINE_COLUMNS}",
        ],
    ),
}
ZEROS = {",": "", " million": "000000", " MB": "000000", " GB": "000000000", "\n": " "}


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_api_page_names_everything_public():
    classes = [name for name, value in vars(bvs.errors).items() if hasattr(value, "with_traceback")]
    expected = {
        *bvs.__all__,
        *classes,
        *inspect.signature(bvs.stan_glm).parameters.keys() - {"formula", "data", "unknown"},
        *(f"datasets.{name}" for name in bvs.datasets.__all__),
        *(f"fit.{name}" for name in public(vars(bvs.Fit))),
    }
    assert public(expected) - set(re.findall(r"`([\w.]+)[`(]", API)) == set()


@pytest.mark.parametrize(("name", "arguments"), re.findall(r"`(\w[\w.]*)\(([\w, =]*)\)`", API))
def test_the_api_page_shows_real_calls(name, arguments):
    call = bvs
    for part in name.replace("fit.", "Fit.").split("."):
        call = getattr(call, part)
    parameters = [one for one in inspect.signature(call).parameters if one != "self"]
    positional = re.findall(r"\w+\b(?!=)", arguments)
    assert positional == parameters[: len(positional)]
    assert set(re.findall(r"(\w+)=", arguments)) <= set(parameters)


@pytest.mark.parametrize("module", LIMITS)
def test_stated_limits_are_the_constants(module):
    page, phrases = LIMITS[module]
    text = (DOCS / page).read_text("utf-8")
    for words, digits in ZEROS.items():
        text = text.replace(words, digits)
    constants = vars(import_module(f"bvs_stan.{module}"))
    for phrase in phrases:
        assert re.search(re.escape(phrase.format_map(constants)) + r"(?<!\d(?=\d))", text), phrase
    assert page == "limits.md" or f"]({page}#" in (DOCS / "limits.md").read_text("utf-8")


def test_every_refusal_for_size_has_a_stated_limit():
    root = Path(bvs.__file__).parent
    refusing = [
        path.relative_to(root).with_suffix("").parts
        for path in root.rglob("*.py")
        if "raise LimitError" in path.read_text("utf-8")
    ]
    assert refusing
    for parts in refusing:
        assert {".".join(parts), f"{parts[0]}.limits"} & LIMITS.keys(), parts

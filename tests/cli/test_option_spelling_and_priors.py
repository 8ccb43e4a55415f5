import pytest

import bvs_stan as bvs
from bvs_stan.cli.option_spelling import in_options
from bvs_stan.cli.priors import parse_prior
from bvs_stan.errors import PriorError


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ('Pass missing="drop" to drop them', "Pass --missing drop to drop them"),
        ("with decimal='.' or decimal=','.", "with --decimal '.' or --decimal ','."),
        ("with sheet=, such as sheet='Q1 2024'.", "with --sheet, such as --sheet 'Q1 2024'."),
        ("Pass header=False, or header=3.", "Pass --header False, or --header 3."),
        ("pass sep= or header=.", "pass --sep or --header."),
        ("Lower iter, or raise thin.", "Lower --iter, or raise --thin."),
        ("imprecise. Raise\n  iter.", "imprecise. Raise\n  --iter."),
        ("Raise adapt_delta above 0.8", "Raise --adapt-delta above 0.8"),
        ("seed must be below 2**32", "--seed must be below 2**32"),
        ("the model's levels. Pass unseen='nan'", "the model's levels. Pass --unseen nan"),
    ],
)
def test_keywords_become_options(python, shell):
    assert in_options(python) == shell


@pytest.mark.parametrize(
    "message",
    [
        "The column 'a seed=3 prior_aux' holds dates.",
        "Use ssvs(spike=0.1, heredity=False).",
        "LOO prefers y ~ iter + thin.",
        "runs/seed=3/prior_only.csv: No such file or directory.",
        "prior_only.csv: No such file or directory.",
        "seed.csv: No such file or directory.",
    ],
)
def test_the_users_own_text_is_left_alone(message):
    assert in_options(message) == message


@pytest.mark.parametrize(
    ("keyword", "text", "expected"),
    [
        ("prior", " student_t(3, -1, 1e-1) ", lambda: bvs.student_t(3, -1, 0.1)),
        ("prior", "normal(scale=[1, 2], autoscale=TRUE)", lambda: bvs.normal(0, [1, 2], True)),
        ("prior", "normal(0, {x: 1, 'g[b]': 2})", lambda: bvs.normal(0, {"x": 1, "g[b]": 2})),
        ("prior", "ssvs", lambda: bvs.ssvs()),
        ("prior", "horseshoe(3)", lambda: bvs.horseshoe(3)),
        (
            "prior",
            "ssvs(inclusion=beta(1, 4), by=column)",
            lambda: bvs.ssvs(inclusion=bvs.beta(1, 4), by="column"),
        ),
        ("prior_aux", "inv_gamma(2, 3)", lambda: bvs.inv_gamma(2, 3)),
        ("slab", "g_prior(100)", lambda: bvs.g_prior(100)),
        ("slab", "0.5", lambda: 0.5),
        ("inclusion", "{months: 0.9}", lambda: {"months": 0.9}),
    ],
)
def test_text_gives_the_prior_that_python_would(keyword, text, expected):
    assert parse_prior(keyword, text) == expected()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nromal(0, 1)", "Did you mean 'normal'"),
        ("normal(0, 1", "values in brackets"),
        ("", "values in brackets"),
        ("2.5", "values in brackets"),
        ("normal(sd=1)", r"normal\(location, scale, autoscale\)"),
        ("normal(scale=1, scale=2)", "twice"),
        ("normal(0, -1)", "above 0"),
        ("normal(0, 2**9)", "plain numbers"),
        ("normal(*[0, 1])", "plain numbers"),
        ("normal(**{'scale': 1})", "The form is"),
        ("normal(" + "[" * 500 + "]" * 500 + ")", "values in brackets"),
        ("read_table('data.csv')", "no such prior"),
    ],
)
def test_bad_text_names_the_option_and_the_cause(text, cause):
    with pytest.raises(PriorError, match=f"^--prior .*{cause}"):
        parse_prior("prior", text)


@pytest.mark.parametrize("template", ["{}", "normal({})", "normal(scale=[{}])", "normal({}.x)"])
def test_text_is_never_run(template, tmp_path):
    with pytest.raises(PriorError):
        parse_prior("prior", template.format(f"open({str(tmp_path / 'ran')!r}, 'w')"))
    assert not list(tmp_path.iterdir())

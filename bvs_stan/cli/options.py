"""The options that commands share. Each has the name of the Python keyword that it sets."""

import argparse
import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Group:
    """Options under a heading of the help, as `add_argument` takes them, by keyword."""

    title: str
    options: dict[str, dict[str, Any]]

    def add_to(self, parser: argparse.ArgumentParser) -> None:
        section = parser.add_argument_group(self.title)
        for keyword, settings in self.options.items():
            section.add_argument(flag(keyword), default=None, **settings)


def given(args: argparse.Namespace, *groups: Group) -> dict[str, Any]:
    """The options of these groups that the user gave. The library has the others' defaults."""
    values = {name: getattr(args, name, None) for group in groups for name in group.options}
    return {keyword: value for keyword, value in values.items() if value is not None}


def flag(keyword: str) -> str:
    """The option that sets a keyword."""
    return "--" + keyword.replace("_", "-")


def _words(text: str) -> list[str]:
    """A list, split at the commas that are outside brackets and backticks."""
    pieces = re.findall(r"(?:`[^`]*`|\([^()]*\)|\[[^\]]*\]|[^,])+", text)
    return [piece.strip() for piece in pieces]


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in _words(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"give numbers such as 0.8,0.2, not {text!r}") from None


def _header(text: str) -> int | bool:
    if text.lower() in ("none", "false"):
        return False
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a line number or none, not {text!r}")
    return int(text)


def _value(metavar: str, about: str, kind: Any = str) -> dict[str, Any]:
    return {"metavar": metavar, "help": about, "type": kind}


def _list(metavar: str, about: str) -> dict[str, Any]:
    return _value(f"{metavar},...", about, _words) | {"action": "extend"}


def _choice(choices: str, about: str) -> dict[str, Any]:
    return {"choices": choices.split(), "help": about}


def _switch(about: str) -> dict[str, Any]:
    return {"action": "store_true", "help": about}


def _toggle(about: str) -> dict[str, Any]:
    return {"action": argparse.BooleanOptionalAction, "help": about}


READING = Group(
    "reading the file (an error names the option, if one is needed)",
    {
        "sheet": _value("NAME", "a workbook's sheet, an R object or a file in a zip"),
        "sep": _value("CHARACTER", "the character between fields, tab or whitespace"),
        "decimal": _value("MARK", "the decimal mark: . or ,"),
        "encoding": _value("NAME", "if it is not UTF-8, Windows-1252 or UTF-16"),
        "header": _value("LINE", "the line of column names, counting from 1, or none", _header),
        "na": _list("CODE", "values that stand for missing, such as -99 or age=999"),
    },
)
DATA = Group(
    "the response and the rows",
    {
        "family": _value("NAME", "gaussian, binomial, poisson, negative_binomial or student_t"),
        "link": _choice("logit probit cloglog", "of a binomial model, logit by default"),
        "event": _value("VALUE", "the event: by default 1, true or yes, else the last value"),
        "trials": _value("COLUMN", "the number of trials, if the response counts events"),
        "offset": _value("COLUMN", 'added to the linear predictor; or such as "log(days)"'),
        "weights": _value("COLUMN", "how many times each row counts"),
        "subset": _value("TEST", 'use only the rows that pass, such as "earn > 0"'),
        "missing": _choice("drop indicator", "needed if over 10%% of the rows are incomplete"),
    },
)
SLOPES = Group(
    "the slopes",
    {
        "prior": _value("PRIOR", 'such as "student_t(3, 0, 1)", ssvs, lasso or horseshoe'),
        "mle": _switch("maximum likelihood, with no priors and no sampling"),
    },
)
SELECTION = Group(
    "selection",
    {
        "slab": _value("PRIOR", 'an SD (about 1 by default), chipman, "g_prior(zellner-siow)"'),
        "inclusion": _value("PRIOR", 'a probability, "beta(1, 1)" or "{months: 0.9}"'),
        "always": _list("TERM", "terms that are in every model"),
        "by": _choice("term column", "whether a factor enters whole (default) or by column"),
        "target_mcse": _value("E", "the error of inclusion at which a search stops", float),
        "heredity": _toggle("an interaction needs the terms that it contains (default)"),
    },
)
PRIORS = Group(
    "other priors",
    {
        "prior_intercept": _value("PRIOR", "of the intercept, with the predictors centred"),
        "prior_aux": _value("PRIOR", 'of sigma or reciprocal_dispersion: "exponential(1)"'),
        "prior_nu": _value("PRIOR", 'of student_t\'s nu, such as "gamma(2, 0.1)", or a number'),
        "prior_sd": _value("PRIOR", 'of the SDs of group terms, such as "normal(0, 1)"'),
        "prior_cor": _value("PRIOR", 'of their correlations, such as "lkj(2)"'),
        "prior_only": _switch("sample the prior, ignoring the response"),
    },
)
SAMPLER = Group(
    "the sampler",
    {
        "chains": _value("N", "4 by default", int),
        "iter": _value("N", "a chain's iterations, warm-up included; by default as needed", int),
        "warmup": _value("N", "half of --iter by default", int),
        "thin": _value("N", "keep every Nth draw", int),
        "cores": _value("N", "all by default; the result does not depend on it", int),
        "adapt_delta": _value("P", "NUTS's target acceptance rate", float),
        "max_treedepth": _value("N", "NUTS's deepest tree", int),
        "engine": _choice("auto cmdstan embedded", "what runs NUTS"),
        "algorithm": _choice("auto nuts independence hmc metropolis gibbs", "auto by default"),
    },
)
COMPARISON = Group(
    "comparison",
    {
        "criteria": _list("NAME", "of loo, dic, evidence (the default three), kfold, aic, bic"),
        "prior_probs": _value("P,...", "the models' prior probabilities, in order", _numbers),
        "k": _value("N", "the folds of kfold, 10 by default", int),
        "folds": _value("COLUMN", "compare by kfold, leaving out whole values of this column"),
        "refit": _switch("LOO refits without each row whose Pareto k is high"),
        "names": _list("NAME", "the models' names, in order"),
    },
)
VIEWS = Group(
    "what to print",
    {
        "summary": _switch("each parameter's quantiles and diagnostics"),
        "effects": _choice(
            "difference ratio", "each variable's average effect on the expected response"
        ),
        "odds_ratios": _switch("odds ratios"),
        "rate_ratios": _switch("the same for counts"),
        "per": _value("RISE", 'for effects and ratios: sd, a number or "{age: 10}"'),
        "new": _value("FILE", "score the predictions of these rows, in any report too"),
        "unseen": _choice("error nan", "nan passes over its rows with a new level"),
    },
)
PROJECTION = Group(
    "the projection",
    {
        "max_terms": _value("N", "where to stop; by default at 20, or when a size is enough", int),
        "size": _value("N", "the submodel to print and save; by default the suggested one", int),
    },
)
PREDICTION = Group(
    "prediction",
    {
        "interval": _value("P", "add the ends of an interval, such as 0.9", float),
        "predictive": _switch("the interval is for a new response, not for its expectation"),
        "unseen": _choice("error nan", "a level that the fit never saw: stop, or leave a gap"),
        "groups": _toggle("use the group effects (default), or set them to zero"),
        "keep": _list("COLUMN", "columns of FILE to copy, such as an id; . for all"),
    },
)
STUDY = Group(
    "the simulation study",
    {
        "replications": _value("N", "how many data sets to simulate", int),
        "workers": _value("N", "processes; the result does not depend on it", int),
        "path": _value("PATH", "keep finished replications here, and resume from them"),
    },
)
SEED = Group("randomness", {"seed": _value("N", "the same seed gives the same result", int)})
PROGRESS = Group("progress", {"progress": _toggle("by default a bar shows on long work")})

RUNNING = (SEED, PROGRESS)
FITTING = (PRIORS, DATA, SEED, SAMPLER, READING)
_GROUPS = (*FITTING, SLOPES, SELECTION, COMPARISON, PROJECTION, PREDICTION, STUDY)
KEYWORDS = tuple(keyword for group in _GROUPS for keyword in group.options)

"""`fit`, `select`, `compare`, `report` and `demo`: from a file or saved fits to a result."""

from argparse import Namespace
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

import bvs_stan as bvs
from bvs_stan.cli import options
from bvs_stan.cli.files import check_outputs, check_saves, numbered, read_data, refuse
from bvs_stan.cli.options import given
from bvs_stan.cli.outcome import Outcome
from bvs_stan.cli.priors import with_priors
from bvs_stan.cli.result_json import plain, result_document
from bvs_stan.cli.result_text import result_text
from bvs_stan.cli.rows import row_labels
from bvs_stan.cli.views import Views
from bvs_stan.comparison.table import Compared, checked_criteria, checked_prior_probs
from bvs_stan.errors import ComparisonError, OptionError, SamplingWarning, warn
from bvs_stan.tables.paths import file_path

DEMO_MODELS = {
    "small": "default ~ account + months",
    "medium": "default ~ account + months + history + purpose",
    "full": "default ~ account + months + history + purpose + amount + sex + lives_alone",
}
DEMO_SEED = 1


def fit(args: Namespace) -> Outcome:
    """`fit` and `select`."""
    return _from_data(args.file, [args.formula], args)


def compare(args: Namespace) -> Outcome:
    file, models = sources(args.models)
    if len(models) < 2:
        raise ComparisonError("compare needs a file and two formulas or more, or two saved fits.")
    return _from_saved(models, args) if file is None else _from_data(file, models, args)


def report(args: Namespace) -> Outcome:
    file, models = sources(args.models)
    if args.mle and len(models) == 1:
        refuse(["mle"], "the report of a single model")
    return _from_saved(models, args) if file is None else _from_data(file, models, args)


def demo(args: Namespace) -> Outcome:
    saves = checked_saves(args, len(DEMO_MODELS), [])
    settings: dict[str, Any] = {"seed": DEMO_SEED} | given(args, *options.RUNNING)
    data, index = numbered_rows("example:credit", args)
    result = bvs.compare(DEMO_MODELS, data=data, engine="embedded", **settings)
    return _outcome(result, Views(args), _saving(result, saves, index))


def load_fit(name: str, args: Namespace) -> Any:
    """A saved fit, with the warnings that its sampling gave, and this run's seed and progress."""
    saved = bvs.load(name)
    if not isinstance(saved, bvs.Fit):
        raise OptionError(f"{name!r} holds a Stan program's fit. Open it in Python, with load.")
    for problem in saved.problems:
        warn(f"In {name!r}: {problem}", SamplingWarning)
    running: dict[str, Any] = {"progress": None} | given(args, *options.RUNNING)
    return replace(saved, settings=replace(saved.settings, **running))


def sources(words: list[str]) -> tuple[str | None, list[str]]:
    """The data file and its formulas, or None and the saved fits."""
    formulas = ["~" in word and not _is_file(word) for word in words]
    if not any(formulas[1:]):
        return None, words
    if not all(formulas[1:]):
        raise OptionError(
            f"{words[formulas.index(False, 1)]!r} is not a formula. Give one data file and then "
            "formulas, each in quotes, or else only saved fits."
        )
    return words[0], words[1:]


def _is_file(word: str) -> bool:
    try:
        return file_path(word).is_file()
    except OSError:  # A formula may be longer than any file's name.
        return False


def _from_data(file: str, formulas: list[str], args: Namespace) -> Outcome:
    comparing = _comparison_options(args, formulas)
    settings = model_options(args, len(formulas))
    saves = checked_saves(args, len(formulas), [file, *filter(None, [args.new])])
    views = Views.of(args, len(formulas))
    data, index = numbered_rows(file, args)
    mle, names = settings.pop("mle", False), comparing.pop("names", None)
    result: Any
    if len(formulas) == 1:
        method = bvs.mle if mle else bvs.select if args.select else bvs.stan_glm
        result = method(formulas[0], data, **settings)
    elif mle:
        result = bvs.compare(_named(names, _estimates(formulas, data, settings)), **comparing)
    else:
        result = bvs.compare(_named(names, formulas), data=data, **comparing, **settings)
    return _outcome(result, views, _saving(result, saves, index))


def _from_saved(files: list[str], args: Namespace) -> Outcome:
    comparing = _comparison_options(args, files)
    of_new_rows = options.READING.options if args.new else ()
    refuse([*fitting_options(args, but=of_new_rows), *["save"] * bool(args.save)], "saved fits")
    check_outputs([args.report], [*files, *filter(None, [args.new])])
    views = Views.of(args, len(files))
    fits = [load_fit(file, args) for file in files]
    if len(fits) == 1:
        return _outcome(fits[0], views)
    names = comparing.pop("names", files)
    return _outcome(bvs.compare(_named(names, fits), **comparing), views)


def model_options(args: Namespace, count: int) -> dict[str, Any]:
    """The keywords of the call that fits, once any that it would ignore are refused."""
    slopes, selecting = given(args, options.SLOPES), given(args, options.SELECTION)
    if args.select:
        refuse(slopes, "a selection")
        refuse(["select"] * (count > 1), "several formulas; save each selection, and give those")
    else:
        refuse(selecting, f"{args.command} without --select")
    data, bayesian = given(args, options.DATA), given(args, options.PRIORS, options.SAMPLER)
    if slopes.pop("mle", False):
        files = ["save"] * (args.save is not None) + ["report"] * bool(args.report and count == 1)
        refuse([*slopes, *bayesian, *files], "maximum likelihood")
        return data | {"mle": True}
    return with_priors(slopes | selecting | bayesian) | data | given(args, *options.RUNNING)


def fitting_options(args: Namespace, but: Container[str]) -> list[str]:
    """The options given that say how to fit, for which a saved fit has no use."""
    fitting = given(args, *options.FITTING, options.SLOPES, options.SELECTION)
    return [name for name in fitting if name not in but] + ["select"] * args.select


def _comparison_options(args: Namespace, models: list[str]) -> dict[str, Any]:
    comparing = given(args, options.COMPARISON)
    if len(models) == 1:
        refuse(comparing, "a single model")
    if len(comparing.get("names", models)) != len(models):
        raise OptionError(f"--names must hold one name for each of the {len(models)} models.")
    checked_prior_probs(comparing.get("prior_probs"), models)
    implied = "kfold" if "folds" in comparing else None
    if "kfold" not in (checked_criteria(comparing.get("criteria", implied)) or ()):
        refuse(comparing.keys() & {"k", "folds"}, "criteria other than kfold")
    return comparing


def _named(names: list[str] | None, models: Sequence[Any]) -> Any:
    if names is None:
        return models
    if len(set(names)) < len(names):
        raise OptionError("Two models have the same name. Give each its own with --names.")
    return dict(zip(names, models, strict=True))


def _estimates(formulas: list[str], data: Any, settings: dict[str, Any]) -> list[Any]:
    """Maximum likelihood for each formula, on the rows that all of them can use."""
    from bvs_stan.api.classical import mle_of
    from bvs_stan.model.observations import observe_together

    together = observe_together(formulas, data, **settings)
    return [mle_of(one, settings.get("family")) for one in together]


def checked_saves(args: Namespace, count: int, inputs: list[str]) -> list[str]:
    saves = [] if args.save is None else numbered(args.save, count)
    check_outputs([*saves, args.report], inputs)
    check_saves(saves)
    return saves


def numbered_rows(file: str, args: Namespace) -> tuple[pd.DataFrame, pd.Index]:
    """The data labelled as its file shows it, for messages; and the index of `read_table`."""
    table = read_data(file, args)
    return table.frame.set_axis(row_labels(table, table.lines)), table.frame.index


def _saving(result: Any, saves: list[str], index: pd.Index) -> list[Callable[[], None]]:
    fits = result.models.values() if isinstance(result, Compared) else [result]
    return [partial(save_fit, one, name, index) for one, name in zip(fits, saves, strict=False)]


def save_fit(fit: Any, name: str, index: pd.Index) -> None:
    # Rows are matched by label, and a fit made in Python from the same file must match this one.
    observations = replace(fit.model.observations, design=fit.model.design.relabelled(index))
    replace(fit, model=replace(fit.model, observations=observations)).save(name)


def _outcome(result: Any, views: Views, saving: Sequence[Callable[[], None]] = ()) -> Outcome:
    args, viewed = views.args, replace(views, result=result)
    reporting = [lambda: bvs.report(result, args.report, **viewed.holdout)] * bool(args.report)
    return Outcome(
        lambda: "\n\n".join([result_text(result, args.summary), *viewed.text()]),
        lambda: result_document(result) | plain(viewed.document()),
        [*saving, *reporting],
    )

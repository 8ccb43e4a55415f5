"""`predict`: a row of CSV for each row of a file."""

import io
from argparse import Namespace
from collections.abc import Container
from functools import partial
from typing import Any

import pandas as pd

from bvs_stan.arguments import suggestion
from bvs_stan.cli.analyses import load_fit
from bvs_stan.cli.files import check_outputs, holds_fit, read_data
from bvs_stan.cli.options import PREDICTION, given
from bvs_stan.cli.outcome import Outcome
from bvs_stan.cli.result_json import describe_data, plain
from bvs_stan.cli.rows import as_values, as_written
from bvs_stan.errors import OptionError
from bvs_stan.tables import write_csv

EVERY_COLUMN = "."


def predict(args: Namespace) -> Outcome:
    check_outputs([args.output], [args.saved, args.file])
    if args.output and holds_fit(args.output):
        raise OptionError(f"--output would overwrite the saved fit {args.output!r}.")
    fit = load_fit(args.saved, args)
    new, options = read_data(args.file, args), given(args, PREDICTION)
    names = _kept_columns(options.pop("keep", []), new.frame)
    kept = as_written(new, names, row_names=_unused("row", names))
    table = _joined(kept, fit.predict(as_values(new, fit.model.design), **options))

    def document() -> dict[str, Any]:
        model = describe_data(fit.model.observations)
        return plain({"model": model, "seed": fit.settings.seed, "rows": table.to_dict("records")})

    if args.output is None:
        return Outcome(partial(_csv, table), document, is_data=True)
    return Outcome(lambda: "", document, [partial(write_csv, table, args.output, index=False)])


def _kept_columns(names: list[str], new: pd.DataFrame) -> list[str]:
    if EVERY_COLUMN in names:
        return list(new)
    kept = list(dict.fromkeys(name if name in new else name.strip("`") for name in names))
    for name in kept:
        if name not in new:
            raise OptionError(f"--keep: the file has no column {name!r}. {suggestion(name, new)}")
    return kept


def _joined(kept: pd.DataFrame, predicted: pd.Series | pd.DataFrame) -> pd.DataFrame:
    results = pd.DataFrame(predicted).to_numpy().T
    named = zip(("prediction", "lower", "upper"), results, strict=False)
    return kept.assign(**{_unused(name, kept): values for name, values in named})


def _unused(name: str, taken: Container[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _csv(table: pd.DataFrame) -> str:
    write_csv(table, buffer := io.StringIO(), index=False)
    return buffer.getvalue()

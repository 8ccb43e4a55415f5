"""`project`: from a file or a saved fit to the fewest terms that predict as well."""

from argparse import Namespace
from functools import partial
from typing import Any

import pandas as pd

import bvs_stan as bvs
from bvs_stan.arguments import whole_number
from bvs_stan.cli import analyses, options
from bvs_stan.cli.files import refuse
from bvs_stan.cli.options import given
from bvs_stan.cli.outcome import Outcome
from bvs_stan.cli.result_json import projection_document
from bvs_stan.cli.result_text import result_text
from bvs_stan.errors import OptionError


def project(args: Namespace) -> Outcome:
    searching = given(args, options.PROJECTION)
    for name, value in searching.items():
        whole_number(options.flag(name), value, least=0)
    size = searching.pop("size", None)
    reference, index = _reference(args)
    found = bvs.project(reference, **searching)
    # Only a submodel that is to be saved cannot be done without.
    wanted = size is not None or args.save is not None
    submodel = found.submodel(size) if wanted or found.size else None
    files: list[Any] = [partial(bvs.report, found, args.report)] * (args.report is not None)
    if submodel and args.save is not None:
        saving = partial(analyses.save_fit, submodel, args.save, index)
        files.append(partial(submodel.save, args.save) if index is None else saving)
    document = partial(projection_document, found, submodel)
    return Outcome(partial(_text, found, submodel), document, files)


def _reference(args: Namespace) -> tuple[Any, pd.Index | None]:
    """The fit and, if it was made here, the index that a saved submodel's rows are to have."""
    file, models = analyses.sources(args.models)
    if len(models) != 1:
        raise OptionError("project needs a file and one formula, or one saved fit.")
    refuse(["mle"] * bool(args.mle), "a projection")
    analyses.checked_saves(args, 1, [file or models[0]])
    if file is None:
        refuse(analyses.fitting_options(args, but=["seed"]), "a saved fit")
        return analyses.load_fit(models[0], args), None
    settings = analyses.model_options(args, 1)
    data, index = analyses.numbered_rows(file, args)
    return (bvs.select if args.select else bvs.stan_glm)(models[0], data, **settings), index


def _text(found: Any, submodel: Any) -> str:
    text = result_text(found)
    return f"{text}\n\nThe submodel:\n\n{result_text(submodel)}" if submodel else text

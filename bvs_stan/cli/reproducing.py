"""`reproduce`."""

from argparse import Namespace
from typing import Any

from bvs_stan import studies
from bvs_stan.cli.files import refuse
from bvs_stan.cli.options import PROGRESS, SEED, STUDY, given
from bvs_stan.cli.outcome import Outcome
from bvs_stan.cli.result_json import plain, records


def reproduce(args: Namespace) -> Outcome:
    if args.document == "lesson":
        refuse(given(args, STUDY), "the lesson, which has no simulation study")
    result = studies.reproduce(args.document, **given(args, STUDY, SEED, PROGRESS))

    def document() -> dict[str, Any]:
        tables = [
            {"title": title, "rows": records(table), "note": result.notes[title]}
            for title, table in result.tables.items()
        ]
        return plain({"document": args.document, "facts": result.facts, "tables": tables})

    return Outcome(lambda: str(result), document)

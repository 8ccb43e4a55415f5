"""The commands, with their arguments and help."""

import argparse
import difflib
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from bvs_stan import __version__
from bvs_stan.cli import options as shared

MISUSED = 2

_FILE = (
    "a text, Excel, Parquet, Stata, SPSS, SAS or R file; - for standard input; or example:credit, "
    "example:statlog, example:lesson"
)
_FORMULA = 'in quotes, such as "y ~ x1 + log(x2) + a * b", or "y ~ ." for every other column'
_MODELS = "a data file and then formulas, or fits from --save"
_EXAMPLES = {
    "demo": ["demo", "demo --report credit.html"],
    "fit": [
        'fit example:credit "default ~ ." --seed 1 --save credit.nc',
        'fit example:credit "default ~ account + months" --prior "student_t(3, 0, 1)"',
        'fit example:lesson "y ~ x1 + x2" --mle --json',
    ],
    "select": [
        'select example:credit "default ~ ." --always months',
        'select example:lesson "y ~ x1 * x2" --slab "g_prior(100)" --inclusion "beta(1, 1)"',
    ],
    "compare": [
        'compare example:lesson "y ~ x1" "y ~ x1 + x2" --prior-probs 0.8,0.2',
        "compare small.nc large.nc --criteria loo,evidence",
    ],
    "project": [
        'project example:credit "default ~ ." --seed 1 --save small.nc',
        "project credit.nc --max-terms 5 --report path.html",
    ],
    "predict": ["predict credit.nc applicants.csv --keep id --interval 0.9 --output risk.csv"],
    "report": [
        "report credit.nc --output credit.html",
        'report example:lesson "y ~ x1" "y ~ x1 + x2" --output lesson.html',
    ],
    "reproduce": ["reproduce lesson", "reproduce thesis --replications 20"],
    "install-cmdstan": ["install-cmdstan"],
    "doctor": ["doctor"],
}


class Parser(argparse.ArgumentParser):
    """A parser whose errors are one line."""

    def __init__(self, *, examples: Sequence[str], **settings: Any) -> None:
        super().__init__(
            epilog="examples:" + "".join(f"\n  bvs-stan {example}" for example in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **settings,
        )
        # As from Python 3.14, so that `--na -99,-999` is not taken for two options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"error: {message.rstrip('.')}. See `{self.prog} --help`.\n")


def parse(argv: list[str]) -> argparse.Namespace:
    """The arguments, in which `run` names the command's function. Help and errors exit here."""
    parser = Parser(
        prog="bvs-stan",
        description="Bayesian variable selection and model comparison for regression.\n"
        "Each command has its own --help.",
        examples=[_EXAMPLES[name][0] for name in ("demo", "fit", "select", "compare", "predict")],
    )
    parser.add_argument("--version", action="version", version=f"bvs-stan {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _add_commands(commands)
    if not argv or argv[0] not in commands.choices:
        return parser.parse_args(argv or ["--help"])
    # Only a command's own parser can take options among its list of formulas.
    command = commands.choices[argv[0]]
    args, extra = command.parse_known_intermixed_args(argv[1:])
    if extra:
        command.error(_unexpected(extra, args))
    return args


def _add_commands(commands: Any) -> None:
    add = partial(_command, commands)
    demo = add("demo", "analyses:demo", "compare three models of the German credit data")
    _add_files(demo, "keep the fits, as FILE-1.nc and so on")
    _add_groups(demo, shared.SEED)

    for name, about, group in [
        ("fit", "fit one regression", shared.SLOPES),
        ("select", "find which terms belong in a regression", shared.SELECTION),
    ]:
        one = add(name, "analyses:fit", about, "FILE FORMULA")
        one.add_argument("file", metavar="FILE", help=_FILE)
        one.add_argument("formula", metavar="FORMULA", help=_FORMULA)
        shared.VIEWS.add_to(one)
        one.set_defaults(select=name == "select")
        _add_files(one, "keep the fit, with its data, for predict, compare and report")
        _add_groups(one, group, *shared.FITTING)

    several = "FILE FORMULA FORMULA... | SAVED SAVED..."
    compare = add("compare", "analyses:compare", "say which model the data favours", several)
    compare.add_argument("models", nargs="+", metavar="MODELS", help=_MODELS)
    _add_files(compare, "keep the fits, as FILE-1.nc and so on")
    _add_groups(compare, shared.COMPARISON, shared.SLOPES, *shared.FITTING)

    about = "find the fewest terms that predict as well as the full fit"
    project = add("project", "projecting:project", about, "FILE FORMULA | SAVED")
    project.add_argument("models", nargs="+", metavar="MODEL", help=_MODELS)
    project.add_argument("--select", action="store_true", help="make the full fit by selection")
    _add_files(project, "keep the submodel, for predict and report")
    _add_groups(project, shared.PROJECTION, shared.SLOPES, shared.SELECTION, *shared.FITTING)

    predict = add("predict", "predicting:predict", "predict each row of a file", "SAVED FILE")
    predict.add_argument("saved", metavar="SAVED", help="a fit from --save")
    predict.add_argument("file", metavar="FILE", help=_FILE)
    predict.add_argument("-o", "--output", metavar="FILE.csv", help="in place of standard output")
    _add_groups(predict, shared.PREDICTION, shared.SEED, shared.READING)

    any_number = "--output PAGE.html FILE FORMULA... | SAVED..."
    report = add("report", "analyses:report", "write an HTML page to hand in", any_number)
    report.add_argument("models", nargs="+", metavar="MODELS", help=_MODELS)
    report.add_argument(
        "-o",
        "--output",
        dest="report",
        metavar="PAGE.html",
        type=_page,
        required=True,
        help="the page to write",
    )
    shared.VIEWS.add_to(report)
    report.add_argument("--save", metavar="FILE.nc", help="as for fit or compare")
    report.add_argument("--select", action="store_true", help="select among one formula's terms")
    _add_groups(report, shared.COMPARISON, shared.SLOPES, shared.SELECTION, *shared.FITTING)

    about = "recompute the tables of the lesson or the thesis"
    reproduce = add("reproduce", "reproducing:reproduce", about, "{lesson,thesis}")
    reproduce.add_argument(
        "document", choices=["lesson", "thesis"], help="da Costa (2025) or Machado (2018)"
    )
    _add_groups(reproduce, shared.SEED, shared.STUDY)

    _add_groups(add("install-cmdstan", "installation:install", "set up CmdStan, which is optional"))
    add("doctor", "installation:doctor", "say which engines this machine has")


def _command(commands: Any, name: str, run: str, about: str, usage: str = "") -> Parser:
    parser = commands.add_parser(
        name,
        prog=f"bvs-stan {name}",
        usage=f"%(prog)s [options] {usage}".rstrip(),
        help=about,
        description=f"{about[0].upper()}{about[1:]}.",
        examples=_EXAMPLES[name],
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document, unrounded")
    parser.set_defaults(command=name, run=run, select=False, **dict.fromkeys(shared.VIEWS.options))
    return parser


def _add_files(parser: Parser, about_save: str) -> None:
    parser.add_argument("--save", metavar="FILE.nc", help=about_save)
    parser.add_argument("--report", metavar="PAGE.html", type=_page, help="also write an HTML page")


def _page(name: str) -> str:
    if not name.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"a report's name must end in .html, not {name!r}")
    return name


def _add_groups(parser: Parser, *groups: shared.Group) -> None:
    for group in (*groups, shared.PROGRESS):
        group.add_to(parser)


def _unexpected(words: list[str], args: argparse.Namespace) -> str:
    option = next((word.partition("=")[0] for word in words if word.startswith("--")), None)
    if option is None:
        return f"Too many arguments: {' '.join(words)!r}. Put quotes around a formula or a prior"
    known = [shared.flag(name) for name in vars(args) if name in (*shared.KEYWORDS, "save", "json")]
    near = "".join(
        f" (the nearest is {one})" for one in difflib.get_close_matches(option, known, 1)
    )
    return f"{args.command} has no option {option}{near}"

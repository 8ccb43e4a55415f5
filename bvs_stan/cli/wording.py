"""The library's messages, in the command line's words."""

import re

from bvs_stan.cli.options import KEYWORDS, flag

# Advice that names a Python call, and its equal here.
_PHRASES = {
    "Use select, or stan_glm with prior=ssvs()": "Use `bvs-stan select`, or --prior ssvs",
    "Use stan_glm with an ssvs prior, or refit() for the chosen model": "Use fit --prior ssvs",
    "use eb_lasso, select or stan_glm": "leave out --mle",
    "use stan_glm": "use a Bayesian fit (without --mle)",
    "Use stan_glm": "Use a Bayesian fit (without --mle)",
    "need a maximum-likelihood estimate": "need --mle",
    "give it to select(..., slab=)": "give it to `bvs-stan select` as --slab",
    "with always=": "with ssvs(always=...)",
    "loo(fit, refit=True) refits without each of them": "Use compare --criteria kfold",
    "Use kfold(fit)": "Use compare --criteria kfold",
    "Score new data, or use kfold": "Use compare --criteria kfold",
    "Pass formulas with data=": "Give the data file and the formulas",
    ", or load it with pandas and pass the frame": "",
    ", and convert the column with pandas.to_numeric": "",
    "convert it with pandas.to_numeric, or read": "store it as numbers, or read",
    "convert the column with pandas.to_numeric": "store the column as numbers",
    "row line ": "line ",
    "give NaN (index line ": "have no prediction (line ",
    "give NaN (index": "have no prediction (row",
    "header (a line number)": "--header",
    "path must be the name of a file": "A file needs a name",
    "header=False": "--header none",
}
_NAME = "|".join(KEYWORDS)
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_PATTERN = re.compile(
    "|".join(
        [
            # Printed remarks are wrapped, so any space may have become a line break.
            "(?P<phrase>{})".format(
                "|".join(r"\s+".join(map(re.escape, phrase.split(" "))) for phrase in _PHRASES)
            ),
            # The user's own text stays as it is: quotations, and calls such as ssvs(by="term").
            rf"(?<!\w)(?:{_QUOTED})|\w+\([^()]*\)",
            rf"(?<![^\s(])(?P<keyword>{_NAME})=(?P<value>{_QUOTED}|\w+(?:\.\d+)?)?",
            rf"(?P<lead>^|\b(?:[Rr]aise|[Ll]ower)\s+)(?P<subject>{_NAME})"
            r"(?=[.,](?!\w)|\s+(?:must|above|names|is empty)\b)",
            rf"(?<![\w/-])(?P<compound>{'|'.join(name for name in KEYWORDS if '_' in name)})"
            r"(?![\w/]|\.\w)",
        ]
    )
)


def in_options(message: str) -> str:
    """The message, with `missing="drop"` as `--missing drop`, and so on."""
    return _PATTERN.sub(_translation, message)


def _translation(found: re.Match[str]) -> str:
    if found["phrase"]:
        return _PHRASES[re.sub(r"\s+", " ", found["phrase"])]
    if found["keyword"]:
        value = re.sub(r"""^['"]([\w-]+)['"]$""", r"\1", found["value"] or "")
        return f"{flag(found['keyword'])} {value}".rstrip()
    if found["subject"]:
        return found["lead"] + flag(found["subject"])
    return flag(found["compound"]) if found["compound"] else found[0]

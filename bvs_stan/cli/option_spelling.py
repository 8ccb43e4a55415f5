"""Python's keywords in a message, spelt as the command's options."""

import re

from bvs_stan.cli.options import KEYWORDS, flag

_NAME = "|".join(KEYWORDS)
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_PATTERN = re.compile(
    "|".join(
        [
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
    if found["keyword"]:
        value = re.sub(r"""^['"]([\w-]+)['"]$""", r"\1", found["value"] or "")
        return f"{flag(found['keyword'])} {value}".rstrip()
    if found["subject"]:
        return found["lead"] + flag(found["subject"])
    return flag(found["compound"]) if found["compound"] else found[0]

"""A comparison in words: its tables, what each criterion says, and the verdict."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from bvs_stan.comparison.candidates import Candidate, observations_of, size_of, title_of
from bvs_stan.comparison.rankings import Verdict, simplest
from bvs_stan.comparison.table import CRITERIA, Compared
from bvs_stan.criteria.dic import CONDITIONAL
from bvs_stan.display.fit_text import data_facts, slope_prior
from bvs_stan.display.page import WIDTH, Page, table_text
from bvs_stan.display.program_text import observed_text
from bvs_stan.display.rounding import rounded
from bvs_stan.posterior import Fitted
from bvs_stan.user_programs import ProgramDraws

# These ask which model is the more probable. The other criteria ask which predicts best.
_STERN = ("evidence", "bic")
# A longer formula is too much to repeat in every sentence.
_LONGEST_NAME = 24

Sizes = Mapping[str, float]


def comparison_page(compared: Compared) -> Page:
    """What a comparison prints. A table too wide for a terminal is cut between criteria."""
    labels = _short_labels(compared)
    labelled = replace(
        compared,
        table=compared.table.rename(index=labels),
        models={labels[name]: model for name, model in compared.models.items()},
    )
    tables: list[pd.DataFrame] = []
    for part in criterion_tables(labelled).values():
        joined = pd.concat([*tables[-1:], part], axis=1)
        if tables and table_text(joined).index("\n") <= WIDTH:
            tables[-1] = joined
        else:
            tables.append(part)
    quoted = {repr(name): repr(label) for name, label in labels.items()}
    names = re.compile("|".join(map(re.escape, quoted)))
    remarks = [names.sub(lambda name: quoted[name[0]], one) for one in comparison_remarks(compared)]
    return Page(comparison_facts(labelled), tables, remarks)


def _short_labels(compared: Compared) -> dict[str, str]:
    """M1, M2 and so on for models that are named by long formulas, and otherwise their names."""
    models = compared.models
    unnamed = all(name.startswith(title_of(model)) for name, model in models.items())
    long = unnamed and max(map(len, models)) > _LONGEST_NAME
    return {name: f"M{number}" if long else name for number, name in enumerate(models, 1)}


def criterion_tables(compared: Compared) -> dict[str, pd.DataFrame]:
    """Each criterion's columns of the table, as text, by its key."""
    table = rounded(compared.table, decimals=1)
    keys = {criterion.column: key for key, criterion in CRITERIA.items()}
    owners = pd.Series(table.columns.map(keys), table.columns).ffill()
    return {key: table.loc[:, owners == key] for key in owners.unique()}


def comparison_facts(compared: Compared) -> dict[str, str]:
    """The data that the models share, and what stands behind each name."""
    models = compared.models
    regressions = {name: one for name, one in models.items() if not isinstance(one, ProgramDraws)}
    facts = _regression_facts(regressions, len(regressions) == len(models)) if regressions else {}
    return facts | {
        f"model {name}": f"Stan program {one.program.name}, of {observed_text(one)}"
        for name, one in models.items()
        if isinstance(one, ProgramDraws)
    }


def _regression_facts(models: Mapping[str, Candidate], alone: bool) -> dict[str, str]:
    """Their family is stated once if it is that of every model: they are alike, and `alone`."""
    observations = {name: observations_of(model) for name, model in models.items()}
    families = {name: one.family.describe() for name, one in observations.items()}
    alike = alone and len(set(families.values())) == 1
    shared = data_facts(next(iter(observations.values())))
    facts = ({"family": shared["family"]} if alike else {}) | {"rows": shared["rows"]}
    specified = [(one.design.formula, families[name]) for name, one in observations.items()]
    for (name, model), (formula, family) in zip(models.items(), specified, strict=True):
        parts = [formula] + [family] * (not alike)
        twin = specified.count((formula, family)) > 1
        if twin and isinstance(model, Fitted) and model.model.design.columns:
            parts.append(f"slopes {slope_prior(model.model)}")
        if parts != [name]:
            facts[f"model {name}"] = ", ".join(parts)
    return facts


def comparison_remarks(compared: Compared) -> list[str]:
    """What each criterion says, whether they agree, and what not to trust."""
    sizes = {name: size_of(model) for name, model in compared.models.items()}
    remarks = list(compared.notes)
    fits = (one for one in compared.models.values() if isinstance(one, Fitted))
    if "dic" in compared.verdicts and any(one.model.design.groups for one in fits):
        remarks.append(CONDITIONAL)
    remarks += [_of_criterion(key, verdict, sizes) for key, verdict in compared.verdicts.items()]
    doubt = " Read the cautions below first." * bool(compared.verdicts and compared.cautions)
    remarks.append(f"Verdict: {_overall(compared.verdicts, sizes)}{doubt}")
    remarks += _by_reason("Not available for", compared.unavailable)
    if "evidence" in compared.verdicts and compared.table["post_prob"].hasnans:
        remarks.append("post_prob is shared among the models that have an evidence.")
    return remarks + _by_reason("Do not trust, for", compared.cautions)


def _of_criterion(key: str, verdict: Verdict, sizes: Sizes) -> str:
    title = CRITERIA[key].title
    if verdict.near_tie:
        return (
            f"{_near_tie(title, verdict.tied)} ({verdict.reason}). {_advice(verdict.tied, sizes)}"
        )
    return f"{title[0].upper()}{title[1:]} prefers {verdict.model!r}, {verdict.reason}."


def _near_tie(subject: str, tied: Sequence[str]) -> str:
    return f"{_names(tied)} are in a near tie: {subject} cannot separate them"


def _advice(tied: Sequence[str], sizes: Sizes) -> str:
    if len({round(sizes[name]) for name in tied}) == 1:
        return "They are equally simple, so choose on other grounds."
    return f"Take the {'simpler' if len(tied) == 2 else 'simplest'}, {simplest(tied, sizes)!r}."


def _overall(verdicts: Mapping[str, Verdict], sizes: Sizes) -> str:
    """Criteria disagree only if each of their best models is clearly behind by some criterion."""
    if not verdicts:
        return "none, because no criterion could measure two of the models."
    best = dict.fromkeys(name for verdict in verdicts.values() for name in verdict.tied)
    left = [name for name in best if not any(name in one.behind for one in verdicts.values())]
    if not left:
        sides = {key: one for key, one in verdicts.items() if best.keys() & one.behind}
        return f"the criteria disagree ({_sides(sides)}).{_usual_reason(sides, sizes)}"
    judges = {key: one for key, one in verdicts.items() if set(left) <= set(one.tied)}
    if not judges:
        return f"no one criterion could measure all the best models ({_sides(verdicts)})."
    if len(left) > 1:
        return f"{_near_tie(_titles(judges), left)}. {_advice(left, sizes)}"
    (model,) = left
    sure = [key for key, one in judges.items() if not one.near_tie]
    if not sure:
        return f"only {model!r} is among the best by every criterion."
    words = f"{_titles(sure)} {'agree on' if len(sure) > 1 else 'prefers'} {model!r}"
    if unsure := [key for key in judges if key not in sure]:
        rivals = dict.fromkeys(name for key in unsure for name in judges[key].tied if name != model)
        words += f"; {_titles(unsure)} cannot separate it from {_names(rivals, 'or')}"
    return f"{words}."


def _sides(verdicts: Mapping[str, Verdict]) -> str:
    backers: dict[str, list[str]] = {}
    for key, verdict in verdicts.items():
        backers.setdefault(_names(sorted(verdict.tied), "or"), []).append(key)
    return "; ".join(f"{_titles(keys)} for {models}" for models, keys in backers.items())


def _usual_reason(verdicts: Mapping[str, Verdict], sizes: Sizes) -> str:
    """Why criteria disagree, if a stern one chose a smaller model than a lenient one did."""
    stern = {key: sizes[one.model] for key, one in verdicts.items() if key in _STERN}
    lenient = {key: sizes[one.model] for key, one in verdicts.items() if key not in _STERN}
    if not (stern and lenient and min(stern.values()) < max(lenient.values())):
        return ""
    wide = ", the more so under wide priors" * ("evidence" in stern)
    return (
        f" Which model predicts best ({_titles(lenient)}) and which is the more probable "
        f"({_titles(stern)}) are two questions. The second charges more for extra terms{wide}."
    )


def _by_reason(lead: str, notes: Mapping[str, list[str]]) -> list[str]:
    return [f"{lead} {_names(names)}: {reason}" for reason, names in notes.items()]


def _titles(keys: Iterable[str]) -> str:
    return _joined((CRITERIA[key].title for key in keys), "and")


def _names(models: Iterable[str], conjunction: str = "and") -> str:
    return _joined(map(repr, models), conjunction)


def _joined(words: Iterable[str], conjunction: str) -> str:
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last

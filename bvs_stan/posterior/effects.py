"""Each variable's average effect on the expected response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bvs_stan.arguments import listing, one_of, one_or_several
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import DataWarning, OptionError, warn
from bvs_stan.formula import Design, NewRows
from bvs_stan.formula.names import find_name
from bvs_stan.formula.predictors import Predictor, predictors_of
from bvs_stan.model.blocks import some_draws
from bvs_stan.posterior.aliased_effects import aliased_effects
from bvs_stan.posterior.averages import Population, Scenarios, averages, population_of
from bvs_stan.posterior.contrasts import Contrasts, class_values, contrasts_of
from bvs_stan.posterior.long_tails import tamed
from bvs_stan.posterior.posterior import Fitted
from bvs_stan.posterior.steps import Per, steps_by_name
from bvs_stan.posterior.summaries import interval_ends

# Beyond this many expected responses, which take several seconds, only some draws are used.
MOST_VALUES, FEWEST_DRAWS = 3_000_000_000, 400


@dataclass(frozen=True, eq=False)
class Effects:
    """Draws by effect; and for each effect, its variable and what is compared, in words.

    `capped` has a row of the same draws for each effect, with any huge ones capped.
    """

    draws: pd.DataFrame
    capped: FloatArray
    variables: list[str]
    changes: list[str]
    kind: str
    rows: str
    notes: list[str]

    @property
    def null(self) -> float:
        """The value that means no effect."""
        return float(self.kind == "ratio")

    def table(self, prob: float) -> pd.DataFrame:
        """Each effect's mean and SD, with any huge draws capped, and its central interval."""
        lower, upper = interval_ends(self.draws.to_numpy(), prob, "central").reshape(-1, 2).T
        moments = {"mean": self.capped.mean(axis=1), "sd": self.capped.std(axis=1, ddof=1)}
        return pd.DataFrame(moments | {"lower": lower, "upper": upper}, self.draws.columns)


def average_effects(
    fit: Fitted,
    terms: object = None,
    *,
    kind: str = "difference",
    new: NewRows | None = None,
    per: Per = None,
    most_values: int = MOST_VALUES,
) -> Effects:
    """The effects of the variables, terms or levels named, or of every variable."""
    ratio = one_of("kind", kind, ("difference", "ratio")) == "ratio"
    observations, design = fit.model.observations, fit.model.design
    predictors = predictors_of(design)
    chosen = named_predictors(design, predictors, terms)
    steps = _steps(per, predictors, ratio)
    population = population_of(fit, new)
    every = [
        one
        for name in chosen
        for one in contrasts_of(
            design, predictors[name], population, steps.get(name), observations.frequency
        )
    ]
    draws, notes = _draws(fit, population, every, ratio, most_values)
    labels = [(one.predictor.name, *pair) for one in every for pair in one.changes.items()]
    kept = [j for j, (name, label, _) in enumerate(labels) if chosen[name] & {name, label}]
    variables, index, changes = ([labels[j][part] for j in kept] for part in range(3))
    notes = list(dict.fromkeys([*(note for one in every for note in one.notes), *notes]))
    if varying := [n for n in chosen if set(predictors[n].variables) & set(design.coding.varying)]:
        notes.append(
            f"The effect of {listing(varying)} varies by group. This is its average in the groups "
            "of these rows; the coefficient's wider interval is for groups in general."
        )
    table = pd.DataFrame(draws[kept].T, columns=pd.Index(index, dtype=str))
    if lost := table.columns[table.isna().any()].tolist():
        warn(f"No effect for {listing(lost)}. {' '.join(notes)}", DataWarning)
    if aliased := [one for one in aliased_effects(fit.model, every, ratio) if one in index]:
        notes.append(
            f"The data cannot determine the effect of {listing(aliased)}, which rests on the "
            "prior. It needs a combination of values that no fitted row has, such as an empty "
            "cell of an interaction. Drop a term, or merge levels."
        )
        warn(notes[-1], DataWarning)
    gaps, cut = tamed(draws[kept] - ratio)
    if capped := table.columns[cut].tolist():
        notes.append(
            f"A few huge draws would make the mean and SD of {listing(capped)}, so they were "
            "capped. Such a mean says little: look at the interval."
        )
        warn(notes[-1], DataWarning)
    values = np.where(cut[:, None], ratio + gaps, draws[kept])
    rows = "the fitted rows" if new is None else "the new rows"
    return Effects(table, values, variables, changes, kind, rows, notes)


def named_predictors(
    design: Design, predictors: Mapping[str, Predictor], terms: object, option: str = "terms"
) -> dict[str, set[str]]:
    """The predictors that `terms` names, each with its own name or the labels asked for."""
    if terms is None:
        return {name: {name} for name in predictors}
    listed = one_or_several(terms)
    if not listed:
        raise OptionError(f"{option} is empty. Name some variables, or leave it out.")
    known = {name: [(name, name)] for name in predictors}
    if not all(isinstance(name, str) and name in known for name in listed):
        for term, owner in zip(design.terms, design.coding.products, strict=True):
            read = (name for i in owner for name in design.coding.variables[i].expression.columns)
            known.setdefault(term.name, [(name, name) for name in read])
        for name, one in predictors.items():
            for label in map(one.label, list(class_values(one))[bool(one.classes) :]):
                known.setdefault(label, [(name, label)])
    chosen: dict[str, set[str]] = {}
    for asked in listed:
        for name, label in known[find_name(option, asked, known, otherwise="not a predictor")]:
            chosen.setdefault(name, set()).add(label)
    return chosen


def _steps(per: Per, predictors: Mapping[str, Predictor], ratio: bool) -> dict[str, float | str]:
    if per is None and not ratio:
        return {}
    numbers = [name for name, one in predictors.items() if not one.classes]
    if isinstance(per, Mapping):
        steps = steps_by_name(per, [n for n, one in predictors.items() if one.is_number])
    else:
        steps = steps_by_name(per, numbers)
    return dict.fromkeys(numbers * ratio, 1.0) | steps


def _draws(
    fit: Fitted, population: Population, every: Sequence[Contrasts], ratio: bool, most_values: int
) -> tuple[FloatArray, list[str]]:
    """The effects by draw, and notes on them."""
    link, size, notes = fit.model.family.link, fit.posterior.size, []
    wanted = [_where_included(fit, one.scenarios) for one in every if one.scenarios]
    work = len(population.weights) * size * (1 + sum(map(_passes, wanted))) * (link != "identity")
    every_so = max(1, min(int(np.ceil(work / most_values)), size // FEWEST_DRAWS))
    used = slice(None, None, every_so)
    parameters = some_draws(fit.posterior.pooled, used)
    if every_so > 1:
        wanted = [w if w.draws is None else replace(w, draws=w.draws[used]) for w in wanted]
        notes.append(
            f"The data is large, so {len(parameters['theta']):,} of the {size:,} draws were used. "
            "Naming fewer variables uses more."
        )
    found = zip(
        wanted, averages(population, link, parameters, wanted, fit.settings.cores), strict=True
    )
    effects: list[FloatArray] = [np.empty((0, len(parameters["theta"])))]
    for one in every:
        if one.scenarios is None:
            effects.append(np.full((len(one.changes), effects[0].shape[1]), np.nan))
            continue
        scenarios, means = next(found)
        if ratio and (means <= 0).any():
            notes.append("A ratio needs an expected response that is positive on average.")
            means[:] = np.nan
        own = means if scenarios.slope else means[1:] / means[0] if ratio else means[1:] - means[0]
        if scenarios.draws is not None:
            own[:, ~scenarios.draws] = float(ratio)
        effects.append(own)
    return np.vstack(effects), notes


def _where_included(fit: Fitted, scenarios: Scenarios) -> Scenarios:
    """In a selection, a variable has no effect in the draws that leave out all its terms."""
    parts = [*scenarios.added, *filter(None, [scenarios.removed])]
    if not fit.model.selects or any(part.groups or part.offset.any() for part in parts):
        return scenarios
    columns = np.unique(np.concatenate([part.columns for part in parts]))
    theta = fit.posterior.pooled["theta"][:, columns + fit.model.design.intercept]
    return replace(scenarios, draws=np.asarray(theta.any(axis=1)))


def _passes(scenarios: Scenarios) -> float:
    """About how many times the scenarios go through every row and draw."""
    share = 1.0 if scenarios.draws is None else float(scenarios.draws.mean())
    varying = sum(part.pattern is not None for part in scenarios.added)
    return share * (varying if scenarios.slope else len(scenarios.added) + 2 * varying)

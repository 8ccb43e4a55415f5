"""The process that generates a study's data."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from bvs_stan.arguments import flag, listing, number, one_of
from bvs_stan.arrays import FloatArray
from bvs_stan.errors import DataError, OptionError
from bvs_stan.formula import INTERCEPT, Design, build_designs
from bvs_stan.formula.columns import as_frame, is_table
from bvs_stan.formula.missing_codes import SIMULATED
from bvs_stan.formula.names import by_known_name
from bvs_stan.model.families import FAMILIES, Family, with_link

RESPONSE = "y"
FULL_MODEL = f"{RESPONSE} ~ ."
# A class is too rare if it is expected in fewer rows than this, and under this share of them.
FEWEST_EVENTS, SMALLEST_SHARE = 5, 0.1
LARGEST_COUNT = 1e9

Source: TypeAlias = pd.DataFrame | Callable[[np.random.Generator], pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Truth:
    """`predictors` is the design, or the first that `draw` gives; `eta` its linear predictor."""

    draw: Callable[[np.random.Generator], pd.DataFrame] | None
    predictors: pd.DataFrame
    eta: FloatArray
    beta: pd.Series
    family: Family
    auxiliary: dict[str, float]
    center: bool

    @classmethod
    def of(
        cls,
        source: Source,
        beta: Any,
        family: Family,
        auxiliary: dict[str, float],
        center: bool,
        rng: np.random.Generator,
    ) -> Self:
        """The checked process."""
        center = flag("center", center)
        draw = source if callable(source) else None
        predictors = _prepared(draw(rng) if draw else source, center)
        design = design_of(FULL_MODEL, predictors)
        beta = _labelled(beta, [INTERCEPT, *design.columns])
        truth = cls(draw, predictors, _eta(design, beta), beta, family, auxiliary, center)
        if family.discrete:
            truth._check_events()
        return truth

    def simulate(self, rng: np.random.Generator) -> pd.DataFrame:
        """One data set: the predictors, and the response `y`."""
        predictors, eta = self.predictors, self.eta
        if self.draw:
            predictors = _prepared(self.draw(rng), self.center)
            eta = _eta(design_of(FULL_MODEL, predictors), self.beta)
        aux = {name: np.array([value]) for name, value in self.auxiliary.items()}
        y = self.family.simulate(rng, np.ones(len(eta)), eta, aux)
        return predictors.assign(**{RESPONSE: y.astype(int) if self.family.discrete else y})

    def describe(self) -> str:
        """The family, any link but its usual one, and its parameters."""
        values = (f", {key} {value:g}" for key, value in self.auxiliary.items())
        return self.name + "".join(values)

    @property
    def name(self) -> str:
        """The family's, with any link but its usual one."""
        family = self.family
        return family.name + f" ({family.link} link)" * (family.link != type(family).link)

    def digest(self) -> str:
        """A fingerprint of the design."""
        rows = pd.util.hash_pandas_object(self.predictors, index=False).to_numpy()
        return f"{'drawn' if self.draw else 'fixed'} {hashlib.sha256(rows.tobytes()).hexdigest()}"

    def _check_events(self) -> None:
        rows = len(self.eta)
        events = self.family.mean(self.eta).sum()
        others = rows - events if self.family.has_events else np.inf
        cure = "Move" if self.center else "Pass center=True to centre the predictors, or move"
        if events > LARGEST_COUNT * rows:
            raise DataError(
                f"This design gives counts of {events / rows:.2g} on average, with a linear "
                f"predictor of up to {self.eta.max():.3g}. {cure} the intercept."
            )
        if min(events, others) < min(FEWEST_EVENTS, SMALLEST_SHARE * rows):
            rare = "events" if events < others else "non-events"
            raise DataError(
                f"This design gives almost no {rare}: {min(events, others):.2g} are expected in "
                f"{rows} rows, with a linear predictor that averages {self.eta.mean():.3g}. {cure} "
                "the intercept."
            )


def true_family(
    name: str | None, link: str | None, given: dict[str, float | None]
) -> tuple[Family, dict[str, float]]:
    """The family and its parameters. Unnamed, it is the first that has all those given."""
    values = {key: number(key, value, above=0) for key, value in given.items() if value is not None}
    owned = {key: {one.name for one in kind().auxiliaries} for key, kind in FAMILIES.items()}
    if name is None:
        suitable = (key for key, own in owned.items() if values and values.keys() <= own)
        name = next(suitable, "binomial")
    own = owned[one_of("family", name, FAMILIES)]
    if foreign := sorted(values.keys() - own):
        raise OptionError(f"The {name} family has no {foreign[0]}: leave it out.")
    if "sigma" in own:
        values = {"sigma": 1.0} | values
    if lacking := sorted(own - values.keys()):
        raise OptionError(f"A {name} study needs the true value of {lacking[0]}=.")
    return with_link(FAMILIES[name](), link), values


def design_of(formula: str, predictors: pd.DataFrame) -> Design:
    """The formula applied to the predictors, before there is a response."""
    return build_designs([formula], predictors.assign(**{RESPONSE: 0.0}))[0]


def _prepared(predictors: Any, center: bool) -> pd.DataFrame:
    if not is_table(predictors):
        raise OptionError(
            "design must be a data frame of predictors, or a function that makes one from a "
            f"NumPy generator, but this gives a {type(predictors).__name__}."
        )
    predictors = as_frame(predictors)
    if predictors.empty:
        raise DataError("The design is empty: it needs rows, and a column for each predictor.")
    if RESPONSE in predictors:
        raise DataError(f"The study simulates {RESPONSE!r}: drop or rename that column of design.")
    if len(incomplete := predictors.columns[predictors.isna().any()]):
        raise DataError(f"The design has missing values in {listing(incomplete)}: fill them in.")
    predictors = predictors.copy()
    # Whatever the design holds is the truth, so a 99 in it is never a code for a missing value.
    predictors.attrs[SIMULATED] = True
    if center:
        numbers = predictors.select_dtypes("number").astype(float)
        predictors[numbers.columns] = numbers - numbers.mean()
    return predictors


def _labelled(beta: Any, labels: list[str]) -> pd.Series:
    if isinstance(beta, pd.Series) and isinstance(beta.index, pd.RangeIndex):
        beta = beta.tolist()
    if hasattr(beta, "keys"):
        beta = by_known_name("beta", dict(beta), labels, otherwise="no column")
        beta = [beta.get(label, 0.0) for label in labels]
    values = list(beta) if isinstance(beta, Iterable) else [beta]
    if len(values) != len(labels):
        raise OptionError(
            f"beta has {len(values)} values and needs {len(labels)}, with the intercept first: "
            f"{listing(labels, 12)}. Or give a dict by those names."
        )
    return pd.Series([number("beta", value) for value in values], labels, name="truth")


def _eta(design: Design, beta: pd.Series) -> FloatArray:
    if design.columns != tuple(beta.index[1:]):
        raise DataError(
            f"The design function gave the columns {listing(design.columns)}, after first giving "
            f"{listing(beta.index[1:])}."
        )
    return beta.iloc[0] + design.x @ beta.to_numpy()[1:]

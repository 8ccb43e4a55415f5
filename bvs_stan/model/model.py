"""The model: observations and resolved priors."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.errors import UnavailableError
from bvs_stan.formula import Design
from bvs_stan.model.families import Family, LogScale, Reduced
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors import Priors

MOST_COLUMNS_EXAMINED = 300


@dataclass(frozen=True, eq=False)
class Layout:
    """How to read `theta`: its labels, and the centre at which its intercept applies."""

    labels: tuple[str, ...]
    centre: FloatArray
    intercept: bool

    def uncentre(self, theta: FloatArray) -> FloatArray:
        """The coefficients as reported, with the intercept at predictors of zero."""
        if not self.intercept:
            return theta
        coefficients = theta.copy()
        coefficients[..., 0] -= theta[..., 1:] @ self.centre
        return coefficients

    def name(self, parameter: str) -> str:
        """A parameter's label, bracketed if a predictor already has its name."""
        return self.name(f"({parameter})") if parameter in self.labels else parameter


@dataclass(frozen=True, eq=False)
class Model:
    """`selected_from` is the model whose selection, on these same data, chose this one's terms."""

    observations: Observations
    priors: Priors
    prior_only: bool = False
    selected_from: "Model | None" = None

    @property
    def design(self) -> Design:
        return self.observations.design

    @property
    def family(self) -> Family:
        return self.observations.family

    @property
    def log_scale(self) -> LogScale:
        """The family's auxiliaries on the log scale, with their priors."""
        return LogScale(self.family, self.priors.auxiliary)

    @property
    def structure(self) -> str:
        """The kind of prior on the slopes, which decides how the model is sampled."""
        return self.priors.slopes.structure

    @property
    def kind(self) -> str:
        """`structure`, unless there are group terms, which have methods of their own."""
        if not self.observations.groups:
            return self.structure
        return "groups_select" if self.selects else "groups"

    @property
    def selects(self) -> bool:
        """Whether the prior takes terms in and out."""
        return self.structure in ("ssvs", "select")

    @property
    def projected(self) -> bool:
        """Whether its draws are another fit's, projected, and so no posterior of its own."""
        return self.structure == "projected"

    def check_not_projected(self, wanted: str) -> None:
        """Refuse what only a model with its own prior and posterior has."""
        if self.projected:
            raise UnavailableError(
                f"{wanted} needs a model's own prior and posterior, and these draws are projected "
                "from another fit. The projection's path says how well the submodel predicts; or "
                "score it on new data."
            )

    @property
    def separated(self) -> bool:
        """Whether the data is known to be separated. Wide data is not examined."""
        return self.examinable and bool(self.observations.separating)

    @property
    def examinable(self) -> bool:
        """Whether looking for separation and aliasing is informative, and cheap beside a fit."""
        width, rows = len(self.observations.labels), self.observations.copies.sum()
        return not self.prior_only and bool(width <= min(MOST_COLUMNS_EXAMINED, rows))

    @property
    def conditioning_data(self) -> Reduced:
        """The reduced data that the posterior is conditioned on: none, if `prior_only`."""
        if not self.prior_only:
            return self.observations.reduced
        nothing = np.zeros(0)
        x = np.zeros((0, len(self.observations.labels)))
        groups = tuple(one.take(slice(0)) for one in self.observations.groups)
        return Reduced(x, nothing, nothing, nothing, 0.0, groups=groups)

    @property
    def layout(self) -> Layout:
        return Layout(self.observations.labels, self.observations.centre, self.design.intercept)

    @property
    def improper(self) -> tuple[str, ...]:
        """The parameters whose priors are improper."""
        priors, labels = self.priors, self.observations.labels
        return (
            (() if priors.intercept.proper else labels[:1])
            + (() if priors.slopes.proper else self.design.columns)
            + tuple(
                self.layout.name(name) for name, one in priors.positive.items() if not one.proper
            )
        )

    def take(self, rows: IntArray, copies: FloatArray | None = None) -> Self:
        """The same model, with the same resolved priors, of these rows."""
        source = self.selected_from and self.selected_from.take(rows, copies)
        return replace(
            self, observations=self.observations.take(rows, copies), selected_from=source
        )

    def with_priors(self, **priors: Any) -> Self:
        """The model with another resolved `intercept`, `slopes` or `auxiliary` prior."""
        return replace(self, priors=replace(self.priors, **priors))

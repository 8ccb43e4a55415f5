"""The thesis's simulation study and its analysis of the German credit data."""

from functools import partial
from typing import Any

import pandas as pd

from bvs_stan import datasets
from bvs_stan.api.classical import eb_lasso, mle, side_by_side
from bvs_stan.api.fitting import stan_glm
from bvs_stan.api.selection import select
from bvs_stan.model.families import Binomial
from bvs_stan.model.priors.fixed import flat, normal, skew_normal, student_t
from bvs_stan.model.priors.selection.written import chipman
from bvs_stan.studies.plan import Method, checked_methods
from bvs_stan.studies.reproductions import published_thesis as published
from bvs_stan.studies.reproductions.sections import Reproduction, Section, beside
from bvs_stan.studies.results import Study
from bvs_stan.studies.running import study

_PRIORS = {"normal": normal(0, 1), "t(3)": student_t(3, 0, 1), "skew-normal": skew_normal(5, 0, 1)}
_CREDIT_MODEL = "default ~ ."
_OTHER_DATA = "Our design and responses are not the thesis's, which came from R's generator."
_NO_SHRINKAGE = (
    "The thesis's normal, t and skew-normal columns show no shrinkage: they are a flat prior's."
)


def methods(coefficients: int) -> dict[str, Method]:
    """The thesis's six methods, for a model with so many coefficients."""
    return checked_methods(
        {
            "ML": mle,
            **{
                name: partial(stan_glm, prior=prior, prior_intercept=prior)
                for name, prior in _PRIORS.items()
            },
            # The thesis states 0.5, but its figures are those of its package's default.
            "SSVS": partial(
                select, slab=chipman(center=False), inclusion=1 / coefficients, by="column"
            ),
            "EB Lasso": partial(eb_lasso, a=0.01, b=0.01, center=False),
        },
        Binomial(),
    )


def recompute(seed: int, **options: Any) -> Reproduction:
    """The thesis's nine tables. The options are `study`'s."""
    found = study(
        datasets.thesis_design(seed=seed),
        published.BETA,
        family="binomial",
        methods=methods(len(published.BETA)),
        criteria=["aic", "bic", "lr_test", "dic", "evidence"],
        center=True,
        interval="hpd",
        seed=seed,
        **options,
    )
    facts = {
        "source": "A. A. Machado (2018), Seleção de Variáveis em Modelos de Regressão Logística",
        "study": f"{found.count} replications of 1000 rows, seed {seed}; the thesis has 1000",
        "truth": ", ".join(f"{label} {value:g}" for label, value in published.BETA.items()),
        "design": "centred, because as printed it has a linear predictor near -23 and no events",
        "SSVS": "select with chipman(center=False), and inclusion 1 / the number of coefficients",
        "mcse": "the Monte Carlo standard error of the recomputed rate; at 1000 replications the "
        "published one has about the same",
        "failures and warnings": " ".join(found.troubles()) or "none",
    }
    sections = *_estimates_and_intervals(found), *_tests_and_choices(found), *_credit(seed)
    return Reproduction("The thesis", facts, sections, found)


def _estimates_and_intervals(found: Study) -> list[Section]:
    percent = 100 * found.summary().unstack("method")

    def rates(figures: pd.DataFrame, name: str) -> pd.DataFrame:
        ours, mcse = (percent[key][figures.columns] for key in (name, f"{name}_mcse"))
        return beside(figures, recomputed=ours, mcse=mcse)

    first = _first_estimates(found)[published.FIRST_ESTIMATES.columns]
    return [
        Section(
            "Table 1: estimates in the first replication",
            beside(published.FIRST_ESTIMATES, recomputed=first),
            f"{_OTHER_DATA} {_NO_SHRINKAGE} Ours are the posteriors under the stated priors.",
            4,
        ),
        Section(
            "Table 2: 95% intervals that cover the truth, in percent",
            rates(published.COVERAGE, "coverage"),
            f"{_NO_SHRINKAGE} The stated priors do shrink, and cover less where they contradict "
            "the truth: N(0, 1) for an intercept of 3, and above all the skew-normal, which has "
            "almost no mass below -0.5, for the negative slopes. It then drags the other large "
            "coefficients down with them. Posterior intervals are highest-density.",
            1,
        ),
        Section(
            "Table 3: 95% intervals that cover zero, in percent",
            rates(published.COVERS_ZERO, "covers_zero"),
            "For x4 to x7 these are the rates of Table 2. The thesis prints 0.001% for the SSVS "
            "intercept, for one replication in 1000, which is 0.1%. Its sampler could drop the "
            "intercept, and ours always keeps it.",
            1,
        ),
    ]


def _tests_and_choices(found: Study) -> list[Section]:
    wald = found.summary().loc["ML"]
    wald = wald.assign(rate=wald["wald_not_rejected"], mcse=wald["wald_not_rejected_mcse"])
    return [
        Section(
            "Table 4: Wald tests at 5% that do not reject zero, in percent",
            _rates(published.WALD_NOT_REJECTED, wald),
            "Theory gives 95% for x4 to x7. Both columns have Monte Carlo error.",
            1,
        ),
        Section(
            "Table 5: the EB Lasso in the first replication",
            _figures(published.FIRST_LASSO, _first_estimates(found)["EB Lasso"]),
            f"{_OTHER_DATA} A zero is a column that is out.",
            4,
        ),
        Section(
            "With Table 5: replications that select exactly x2, x3 and x8, in percent",
            _rates(published.LASSO_SELECTS_RIGHTLY, found.selections()),
            "The thesis gives this rate in its text. With a = b = 0.01 a column needs a z of about "
            "5 to enter, which noise almost never reaches and these effects usually pass.",
            1,
        ),
        Section(
            "Table 6: the true model preferred to the full one, in percent",
            _rates(published.PREFERS_TRUE_MODEL, found.criteria()),
            "With four needless columns, theory gives AIC 90.8% and the likelihood-ratio test 95%. "
            "DIC is close to AIC when the data outweigh the prior, so the published 100% cannot "
            "be right; the thesis's formulas for it are garbled. The thesis's posterior odds are "
            "set beside the evidence, from bridge sampling, with equal prior odds.",
            1,
        ),
    ]


def _credit(seed: int) -> list[Section]:
    credit, figures = datasets.german_credit(), published.CREDIT_ESTIMATES
    fits = {name: fit(_CREDIT_MODEL, credit, seed) for name, fit in methods(len(figures)).items()}
    fits["flat"] = stan_glm(_CREDIT_MODEL, credit, prior=flat(), prior_intercept=flat(), seed=seed)
    improper = eb_lasso(_CREDIT_MODEL, credit, a=-0.8, b=0.1, center=False)
    wald = fits["ML"].summary()[published.CREDIT_WALD.columns]
    return [
        Section(
            "Table 7: estimates for the German credit data",
            beside(figures, recomputed=side_by_side(fits)),
            f"{_NO_SHRINKAGE} Compare them with the last column. The thesis states an inclusion "
            "probability of 0.5, but its SSVS column is that of 1/9, its package's default, which "
            "we use. Posterior means have Monte Carlo errors of up to about 0.01, and the thesis "
            "rounds ML to four digits.",
            4,
        ),
        Section(
            "Table 8: the EB Lasso with a = -0.8 and b = 0.1",
            _figures(published.CREDIT_IMPROPER_LASSO, improper.coefficients),
            "The same data and method: only the tolerance at which the search stops differs.",
            4,
        ),
        Section(
            "Table 9: Wald tests for the German credit data",
            beside(published.CREDIT_WALD, recomputed=wald),
            "The same data and method. The thesis rounds estimates to four digits, and its "
            "p-values for history and amount are cut short at four decimals, where ours are "
            "rounded. Its level of 0.05% means 5%.",
            4,
        ),
    ]


def _first_estimates(found: Study) -> pd.DataFrame:
    first = found.replications[found.replications["replication"] == 0]
    return first.pivot(index="parameter", columns="method", values="estimate")


def _figures(figures: pd.Series, ours: pd.Series) -> pd.DataFrame:
    return figures.to_frame("published").assign(recomputed=ours)


def _rates(figures: pd.Series, ours: pd.DataFrame) -> pd.DataFrame:
    return _figures(figures, 100 * ours["rate"]).assign(mcse=100 * ours["mcse"])

"""The lesson's three Gaussian models, fitted and compared as it does."""

import numpy as np
import pandas as pd

from bvs_stan import datasets
from bvs_stan.api.comparing import compare
from bvs_stan.api.criteria import bayes_factor, loo
from bvs_stan.api.fit import Fit
from bvs_stan.api.fitting import stan_glm
from bvs_stan.model.priors.fixed import exponential, normal
from bvs_stan.posterior.prediction import mean_ppd
from bvs_stan.studies.reproductions import published_lesson as published
from bvs_stan.studies.reproductions.sections import Reproduction, Section, beside

_OTHER_DATA = "The lesson sets no seed, so ours is another sample of 1000 rows from the same model."


def recompute(seed: int) -> Reproduction:
    """The lesson's tables, on data simulated with this seed."""
    data = datasets.lesson(seed=seed)
    fits = {
        formula: stan_glm(
            formula,
            data,
            prior=normal(0, 1000),
            prior_intercept=normal(0, 1000),
            prior_aux=exponential(1),
            chains=2,
            iter=2500,
            warmup=500,
            seed=seed,
        )
        for formula in published.MODELS
    }
    facts = {
        "source": "P. L. V. da Costa (2025), Aula de Modelos Lineares I",
        "data": f"1000 rows of y = 2 + 5 x1 + 3 x2 + N(0, 1), seed {seed}",
        "priors": "normal(0, 1000) on the coefficients and exponential(1) on sigma, as in its "
        "code; its text has a variance of 1000, and the exponential on sigma squared",
        "draws": "2 chains of 2000, after 500 of warm-up",
    }
    return Reproduction("The lesson", facts, (*_posteriors(fits), *_comparisons(fits)))


def _posteriors(fits: dict[str, Fit]) -> list[Section]:
    summaries = {formula: _summary(fit) for formula, fit in fits.items()}
    ours = pd.concat(summaries)
    ours.index = ours.index.map(": ".join)

    return [
        Section(
            "Posterior summaries",
            _beside(published.SUMMARIES, ours),
            f"{_OTHER_DATA} Estimates from two samples differ by about 1.4 posterior SDs, and "
            "mean_PPD follows each sample's mean of y, whose standard error is 0.2. The "
            "lesson prints one decimal. Its y ~ x1 has an SD of 0.3 for the intercept, over twice "
            "sigma / sqrt(n): that run had not mixed, as its ESS shows.",
            2,
        ),
        Section(
            "95% central intervals",
            _beside(published.INTERVALS, ours),
            f"{_OTHER_DATA} In a model that lacks a predictor, sigma takes up that predictor's "
            "share of the variance, so its interval is far from 1.",
            3,
        ),
        Section(
            "Sampler diagnostics",
            _beside(published.DIAGNOSTICS, ours),
            "These describe the sampler, not the model. Ours runs on whitened parameters, and its "
            "ESS is the bulk ESS. The lesson also lists mean_PPD and the log posterior, which are "
            "not parameters and have no diagnostics here.",
            (3, 2, 0),
        ),
    ]


def _summary(fit: Fit) -> pd.DataFrame:
    table, ppd = pd.DataFrame(fit.summary()).rename(columns={"ess_bulk": "ess"}), mean_ppd(fit)
    simulated = pd.Series(ppd).describe([0.1, 0.5, 0.9]).rename({"std": "sd"})
    table.loc["mean_PPD"] = simulated.reindex(table.columns)
    return table


def _comparisons(fits: dict[str, Fit]) -> list[Section]:
    ours = compare(dict(fits), criteria=["loo", "dic"]).table
    loos = {formula: loo(fit) for formula, fit in fits.items()}
    ours["looic"] = pd.Series({formula: one.looic for formula, one in loos.items()})
    ours["mcse"] = pd.Series({formula: one.mcse for formula, one in loos.items()})
    ours["k above 0.7"] = pd.Series({f: np.sum(one.pareto_k > 0.7) for f, one in loos.items()})
    *smaller, full = fits
    log_bf = [bayes_factor(fits[full], fits[formula]) for formula in smaller]
    factors = pd.DataFrame(
        {
            "published": np.inf,
            "recomputed log": [factor.log_bf for factor in log_bf],
            "mcse": [factor.mcse for factor in log_bf],
        },
        pd.Index(smaller, name="against"),
    )

    return [
        Section(
            "Leave-one-out cross-validation",
            _beside(published.LOO, ours),
            f"{_OTHER_DATA} ELPDs of two samples differ by about 1.4 times se. The published "
            "p_loo of 7.8, for three parameters, comes from the run that had not mixed.",
            (1, 1, 1, 1, 2, 0),
        ),
        Section("LOO comparison", _beside(published.LOO_COMPARISON, ours), _OTHER_DATA, 1),
        Section(
            "DIC",
            _beside(published.DIC, ours),
            f"{_OTHER_DATA} With so many rows DIC is close to looic, and varies as much.",
            1,
        ),
        Section(
            f"Bayes factors for {full}",
            factors,
            "The lesson's factors overflow, as any does whose logarithm is above 710. Ours are "
            "natural logarithms. On Kass and Raftery's scale, above 5 is very strong evidence.",
            (0, 1, 3),
        ),
    ]


def _beside(figures: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    return beside(figures, recomputed=ours[figures.columns])

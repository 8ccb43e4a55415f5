"""The Statlog German credit data."""

from importlib.resources import files

import pandas as pd

from bvs_stan.arguments import flag

# Statlog's own order, which keeps the bands of an amount together.
_LEVELS = {
    "checking_status": ["<0", "0<=X<200", ">=200", "no checking"],
    "credit_history": [
        "no credits/all paid",
        "all paid",
        "existing paid",
        "delayed previously",
        "critical/other existing credit",
    ],
    "purpose": [
        "new car",
        "used car",
        "furniture/equipment",
        "radio/tv",
        "domestic appliance",
        "repairs",
        "education",
        "retraining",
        "business",
        "other",
    ],
    "savings_status": ["<100", "100<=X<500", "500<=X<1000", ">=1000", "no known savings"],
    "employment": ["unemployed", "<1", "1<=X<4", "4<=X<7", ">=7"],
    "personal_status": ["male div/sep", "female div/dep/mar", "male single", "male mar/wid"],
    "other_parties": ["none", "co applicant", "guarantor"],
    "property_magnitude": ["real estate", "life insurance", "car", "no known property"],
    "other_payment_plans": ["bank", "stores", "none"],
    "housing": ["rent", "own", "for free"],
    "job": [
        "unemp/unskilled non res",
        "unskilled resident",
        "skilled",
        "high qualif/self emp/mgmt",
    ],
    "own_telephone": ["none", "yes"],
    "foreign_worker": ["yes", "no"],
}


def german_credit(full: bool = False) -> pd.DataFrame:
    """One thousand loans, 300 of which were bad risks.

    Parameters
    ----------
    full : bool
        Give all 20 Statlog predictors, in place of the seven of Machado (2018).

    Returns
    -------
    DataFrame
        `default` (0 or 1), then `account`, `months`, `history`, `purpose`, `amount`, `sex` and
        `lives_alone`. Factors are categoricals with the reference level first.

    Notes
    -----
    Statlog's labels are known to be miscoded. The seven predictors follow Machado's reading of
    them, so they cannot be matched to the full data by label.

    References
    ----------
    H. Hofmann (1994). Statlog (German Credit Data). UCI Machine Learning Repository. CC BY 4.0.

    A. A. Machado (2018). Seleção de Variáveis em Modelos de Regressão Logística. UFF.
    """
    statlog = _statlog()
    return statlog if flag("full", full) else _seven_predictors(statlog)


def _statlog() -> pd.DataFrame:
    factors = {name: pd.CategoricalDtype(levels) for name, levels in _LEVELS.items()}
    with files(__package__).joinpath("german_credit.csv").open("rb") as file:
        frame = pd.read_csv(file, dtype=factors)
    frame.insert(0, "default", frame.pop("class").eq("bad").astype("int64"))
    return frame


def _seven_predictors(statlog: pd.DataFrame) -> pd.DataFrame:
    status = statlog["personal_status"]
    return pd.DataFrame(
        {
            "default": statlog["default"],
            "account": _regroup(
                statlog["checking_status"], "none", good=["no checking"], bad=["0<=X<200", ">=200"]
            ),
            "months": statlog["duration"],
            "history": _regroup(
                statlog["credit_history"], "good", bad=["no credits/all paid", "all paid"]
            ),
            "purpose": _regroup(
                statlog["purpose"], "private", professional=["new car", "business", "other"]
            ),
            "amount": statlog["credit_amount"],
            "sex": _regroup(status, "female", male=["male single", "male div/sep"]),
            "lives_alone": _regroup(status, "no", yes=["male div/sep", "female div/dep/mar"]),
        }
    )


def _regroup(column: pd.Series, reference: str, **groups: list[str]) -> pd.Categorical:
    """Merge levels into the named groups; those left over form the reference level."""
    group_of = {level: group for group, levels in groups.items() for level in levels}
    merged = [group_of.get(level, reference) for level in column]
    return pd.Categorical(merged, categories=[reference, *groups])

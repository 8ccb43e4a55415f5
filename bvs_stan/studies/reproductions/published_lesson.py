"""The figures printed in P. L. V. da Costa (2025), Aula de Modelos Lineares I."""

import pandas as pd

MODELS = ("y ~ x1", "y ~ x2", "y ~ x1 + x2")


def _by_parameter(columns: list[str], *models: dict[str, list[float]]) -> pd.DataFrame:
    rows = {
        f"{formula}: {parameter}": figures
        for formula, model in zip(MODELS, models, strict=True)
        for parameter, figures in model.items()
    }
    return pd.DataFrame(rows.values(), pd.Index(rows, name="parameter"), columns)


def _by_model(columns: dict[str, list[float]]) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.Index(MODELS, name="model"))


SUMMARIES = _by_parameter(
    ["mean", "sd", "10%", "50%", "90%"],
    {
        "(Intercept)": [2.0, 0.3, 1.8, 2.0, 2.2],
        "x1": [5.0, 0.1, 4.9, 5.0, 5.2],
        "sigma": [4.1, 0.1, 4.0, 4.1, 4.2],
        "mean_PPD": [2.0, 0.3, 1.8, 2.0, 2.3],
    },
    {
        "(Intercept)": [2.0, 0.2, 1.8, 2.0, 2.2],
        "x2": [3.1, 0.1, 2.9, 3.1, 3.2],
        "sigma": [5.0, 0.1, 4.9, 5.0, 5.2],
        "mean_PPD": [2.0, 0.2, 1.7, 2.0, 2.3],
    },
    {
        "(Intercept)": [2.0, 0.0, 2.0, 2.0, 2.0],
        "x1": [5.0, 0.0, 4.9, 5.0, 5.0],
        "x2": [3.0, 0.0, 3.0, 3.0, 3.0],
        "sigma": [1.0, 0.0, 1.0, 1.0, 1.0],
        "mean_PPD": [2.0, 0.0, 1.9, 2.0, 2.1],
    },
)
INTERVALS = _by_parameter(
    ["2.5%", "97.5%"],
    {"(Intercept)": [1.713424, 2.264], "x1": [4.785733, 5.299947], "sigma": [3.927059, 4.316453]},
    {
        "(Intercept)": [1.726394, 2.360089],
        "x2": [2.859945, 3.323756],
        "sigma": [4.838432, 5.271319],
    },
    {
        "(Intercept)": [1.9407681, 2.070654],
        "x1": [4.8997797, 5.025167],
        "x2": [2.9672695, 3.05969],
        "sigma": [0.9701407, 1.05723],
    },
)
DIAGNOSTICS = _by_parameter(
    ["mcse", "r_hat", "ess"],
    {"(Intercept)": [0, 1, 176], "x1": [0, 1, 3804], "sigma": [0, 1, 239]},
    {"(Intercept)": [0, 1, 1295], "x2": [0, 1, 4191], "sigma": [0, 1, 1773]},
    {"(Intercept)": [0, 1, 1203], "x1": [0, 1, 4087], "x2": [0, 1, 3892], "sigma": [0, 1, 976]},
)
LOO = _by_model(
    {
        "elpd_loo": [-2836.9, -3041.1, -1433.7],
        "se": [33.8, 22.1, 22.6],
        "p_loo": [7.8, 2.9, 4.1],
        "looic": [5673.8, 6082.2, 2867.4],
        "mcse": [0.2, 0.0, 0.0],
        "k above 0.7": [0, 0, 0],
    }
)
LOO_COMPARISON = _by_model({"elpd_diff": [-1403.2, -1607.4, 0.0], "se_diff": [39.5, 30.4, 0.0]})
DIC = _by_model({"dic": [5673.751, 6082.149, 2867.368]})

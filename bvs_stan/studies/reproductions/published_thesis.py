"""The figures printed in A. A. Machado (2018), Seleção de Variáveis em Modelos de Regressão
Logística. A column that the Lasso left out is 0 here, and rates are in percent."""

import pandas as pd

from bvs_stan.formula import INTERCEPT

_SIMULATED = pd.Index([INTERCEPT, *(f"x{j}" for j in range(2, 9))], name="coefficient")
_CREDIT = pd.Index(
    [
        INTERCEPT,
        "account[good]",
        "account[bad]",
        "months",
        "history[bad]",
        "purpose[professional]",
        "amount",
        "sex[male]",
        "lives_alone[yes]",
    ],
    name="coefficient",
)

BETA = pd.Series([3, 1.5, -0.7, 0, 0, 0, 0, -2], _SIMULATED)

FIRST_ESTIMATES = pd.DataFrame(
    {
        "ML": [3.0917, 1.2321, -0.5854, -0.0423, 0.0496, 0.0171, -0.0427, -1.8224],
        "normal": [3.0890, 1.2512, -0.5899, -0.0398, 0.0533, 0.0188, -0.0389, -1.8491],
        "t(3)": [3.1507, 1.2553, -0.5931, -0.0387, 0.0492, 0.0162, -0.0466, -1.8604],
        "skew-normal": [3.1870, 1.2518, -0.5998, -0.0477, 0.0539, 0.0158, -0.0476, -1.8552],
        "SSVS": [3.1873, 1.2372, -0.5897, 0, -0.0001, 0, 0, -1.8413],
    },
    _SIMULATED,
)
COVERAGE = pd.DataFrame(
    {
        "ML": [94.5, 94.4, 94.7, 96.5, 95.1, 92.9, 94.8, 95.4],
        "normal": [93.7, 92.7, 93.2, 95.0, 92.3, 91.7, 93.3, 92.9],
        "t(3)": [93.5, 92.4, 92.9, 95.3, 92.4, 91.9, 92.9, 93.1],
        "skew-normal": [93.5, 92.1, 92.6, 95.1, 92.3, 92.7, 92.4, 91.9],
        "SSVS": [95.8, 94.3, 94.6, 100, 100, 100, 100, 95.8],
    },
    _SIMULATED,
)
COVERS_ZERO = pd.DataFrame(
    {
        "ML": [0, 0, 0, 96.5, 95.1, 92.9, 94.8, 0],
        "normal": [0, 0, 0, 95.0, 92.3, 91.7, 93.3, 0],
        "t(3)": [0, 0, 0, 95.3, 92.4, 91.9, 92.9, 0],
        "skew-normal": [0, 0, 0, 95.1, 92.3, 92.7, 92.4, 0],
        "SSVS": [0.1, 0, 0, 100, 100, 100, 100, 0],
    },
    _SIMULATED,
)
WALD_NOT_REJECTED = pd.Series([0, 0, 0, 96.5, 95.1, 93.1, 94.8, 0], _SIMULATED)
FIRST_LASSO = pd.Series([3.0139, 1.1840, -0.5466, 0, 0, 0, 0, -1.7673], _SIMULATED)
LASSO_SELECTS_RIGHTLY = pd.Series({"EB Lasso": 100.0}).rename_axis("method")
PREFERS_TRUE_MODEL = pd.Series(
    {
        ("ML", "aic"): 89.4,
        ("ML", "bic"): 100,
        ("ML", "lr_test"): 94.3,
        ("normal", "dic"): 100,
        ("normal", "evidence"): 99.0,
        ("t(3)", "dic"): 100,
        ("t(3)", "evidence"): 99.5,
        ("skew-normal", "dic"): 100,
        ("skew-normal", "evidence"): 98.7,
    }
).rename_axis(["method", "criterion"])

CREDIT_ESTIMATES = pd.DataFrame(
    {
        "ML": [-1.1780, -1.9520, -0.6346, 0.0350, 0.9884, 0.4744, 0, -0.2235, 0.3854],
        "normal": [-1.1750, -1.9770, -0.6442, 0.0350, 1.0200, 0.4699, 0, -0.2361, 0.3666],
        "t(3)": [-1.1750, -1.9560, -0.6405, 0.0351, 0.9803, 0.4718, 0, -0.2410, 0.3733],
        "skew-normal": [-1.1830, -1.9860, -0.6466, 0.0353, 1.0110, 0.4850, 0, -0.2277, 0.3717],
        "SSVS": [-1.1921, -1.7026, -0.0925, 0.0364, 0.8648, 0.0097, 0, -0.0038, 0.0394],
        "EB Lasso": [-1.0909, -1.6379, 0, 0.0345, 0, 0, 0, 0, 0],
    },
    _CREDIT,
)
CREDIT_IMPROPER_LASSO = pd.Series(
    [-1.2801, -1.8648, -0.5231, 0.0368, 0.9086, 0.3804, 0, 0, 0.4487], _CREDIT
)
CREDIT_WALD = pd.DataFrame(
    {
        "estimate": CREDIT_ESTIMATES["ML"],
        "p_value": [0, 0, 0.0003, 0, 0, 0.0031, 0.3309, 0.3115, 0.0789],
    }
)

"""What to tell the user about a posterior with separate modes."""

from typing import NamedTuple


class Rivalry(NamedTuple):
    """Why there are such modes, and what to do about it."""

    cause: str
    advice: str

    @property
    def unweighed(self) -> str:
        return f"{self.cause}, and the chains cannot be trusted to weigh them. {self.advice}"

    @property
    def weighed(self) -> str:
        return (
            f"{self.cause}. Each has its due share of the draws, but a mean or an interval can "
            f"fall between them. {self.advice}"
        )


ROWS_DISAGREE = Rivalry(
    "The posterior has separate modes, which take different rows for the outliers",
    "Look at the residuals: for two humps, and for those of rows with extreme predictors or of "
    "levels with few rows.",
)
PRIOR_DISAGREES = Rivalry(
    "The prior contradicts the data, so the posterior has separate modes",
    "Check the prior's location and units, or use autoscale=True.",
)
SHRINKAGE_DISAGREES = Rivalry(
    "The data asks for slopes far larger than the prior allows for, so the posterior has two modes",
    "Look for nearly equal columns whose difference matters, or for autoscale=False on unsuitable "
    "units.",
)
LEVELS_DISAGREE = Rivalry(
    "The posterior has separate modes, with a small and a large group SD",
    "A predictor may have one slope within the groups and another between them: add its mean in "
    "each group as a predictor. Or a prior may contradict the data.",
)

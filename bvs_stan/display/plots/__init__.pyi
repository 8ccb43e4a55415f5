from .canvas import drawn_on
from .comparison import plot_comparison
from .kinds import plot_fit
from .projection import plot_projection
from .replicates import plot_statistic
from .selection import plot_sensitivity

__all__ = [
    "drawn_on",
    "plot_comparison",
    "plot_fit",
    "plot_projection",
    "plot_sensitivity",
    "plot_statistic",
]

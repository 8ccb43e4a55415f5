"""Each Stan program's side in Python: its data, its whitening, and the way back from its draws."""

from bvs_stan.model import Model
from bvs_stan.programs.glm import GlmTarget
from bvs_stan.programs.groups import GroupTarget
from bvs_stan.programs.horseshoe import HorseshoeTarget
from bvs_stan.programs.lasso import LassoTarget
from bvs_stan.programs.shared_data import check_stan_size, common_data
from bvs_stan.programs.target import Target

__all__ = ["TARGETS", "Target", "check_stan_size", "common_data", "target_of"]

# By `Model.kind`.
TARGETS: dict[str, type[Target]] = {
    "glm": GlmTarget,
    "lasso": LassoTarget,
    "horseshoe": HorseshoeTarget,
    "groups": GroupTarget,
}


def target_of(model: Model) -> Target:
    """The model as its Stan program sees it."""
    return TARGETS[model.kind].of(model)

"""Which program and which sampler a model gets."""

from bvs_stan.errors import OptionError
from bvs_stan.model import Model, Settings
from bvs_stan.posterior import Posterior
from bvs_stan.programs.glm import GlmTarget
from bvs_stan.programs.horseshoe import HorseshoeTarget
from bvs_stan.programs.lasso import LassoTarget
from bvs_stan.programs.target import Target
from bvs_stan.sampling.hamiltonian import hamiltonian, hamiltonian_if_it_fits
from bvs_stan.sampling.independence import independence, independence_if_it_fits
from bvs_stan.sampling.metropolis import metropolis
from bvs_stan.sampling.nuts import nuts

TARGETS: dict[str, type[Target]] = {
    target.name: target for target in (GlmTarget, LassoTarget, HorseshoeTarget)
}
# The samplers that run in Python, on Stan's density.
OWN_SAMPLERS = {"independence": independence, "hmc": hamiltonian, "metropolis": metropolis}


def target_of(model: Model) -> Target:
    """The model as its Stan program sees it."""
    return TARGETS[model.structure](model)


def sample(model: Model, settings: Settings) -> Posterior:
    """Sample by the algorithm that the settings name, or else by the fastest that fits."""
    target = target_of(model)
    if settings.algorithm in OWN_SAMPLERS:
        refuse_options_of_nuts(settings)
        return OWN_SAMPLERS[settings.algorithm](target, settings)
    # A linear family's data reduces to so few rows that gradients cost NUTS next to nothing.
    if not settings.automatic or model.family.linear:
        return nuts(target, settings)
    return (
        independence_if_it_fits(target, settings)
        or hamiltonian_if_it_fits(target, settings)
        or nuts(target, settings, skewed=True)
    )


def refuse_options_of_nuts(settings: Settings) -> None:
    """For a sampler that would have to ignore them."""
    if options := settings.options_of_nuts:
        raise OptionError(
            f"algorithm={settings.algorithm!r} does not run on Stan's sampler, and {options[0]} "
            "belongs to algorithm='nuts'."
        )

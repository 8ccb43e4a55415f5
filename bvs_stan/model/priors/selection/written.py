"""The priors that select terms, as users write them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bvs_stan.arguments import flag, number, one_of
from bvs_stan.errors import OptionError, PriorError, PriorWarning, warn
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.resolved import Prior
from bvs_stan.model.priors.selection.basis import scaled, slab_measure, slab_unit, whitened
from bvs_stan.model.priors.selection.resolved import Ssvs
from bvs_stan.model.priors.selection.scales import standard_error
from bvs_stan.model.priors.selection.slabs import (
    DEFAULT_SLAB,
    PRIORS_ON_G,
    Chipman,
    GPrior,
    NormalSlab,
    Slab,
)
from bvs_stan.model.priors.selection.terms import Beta, Candidates, Inclusion
from bvs_stan.model.priors.values import positive

SPIKE_IN_STANDARD_ERRORS = 0.1


def ssvs(
    spike: float | None = None,
    slab: float | None = None,
    inclusion: Inclusion | None = None,
    by: str = "term",
    *,
    autoscale: bool = True,
    always: str | Iterable[str] | None = None,
    heredity: bool = True,
) -> "SpikeAndSlab":
    """Stochastic search variable selection (George and McCulloch 1993), for `stan_glm`.

    A term's coefficients come from a wide normal slab if it is in, and a narrow spike if not.

    Parameters
    ----------
    spike, slab : float, optional
        The two SDs, per SD of the term, and times the response's SD if Gaussian. The defaults are
        a tenth of a standard error, and 1. If neither is given, the term's SD is one that wild
        values and rare levels do not sway.
    inclusion : float, dict or beta(a, b), optional
        The prior probability that a term is in. The default, for p terms and n observations, is
        `beta(1, 1 + max(0, p - n / 2))`. Terms left out of a dict keep the default.
    by : {"term", "column"}
        Whether a factor's columns enter together or one by one.
    autoscale : bool
        If False, `spike` and `slab` are the SDs of each coefficient in raw units.
    always : str or list of str, optional
        Terms that are in every model.
    heredity : bool
        Whether an interaction or a power may enter only with its lower terms.
    """
    slab = None if slab is None else positive("slab", slab)
    widest = slab or DEFAULT_SLAB
    if spike is not None and (spike := positive("spike", spike)) >= widest:
        raise PriorError(f"The spike ({spike:g}) must be narrower than the slab ({widest:g}).")
    return SpikeAndSlab(
        spike,
        slab,
        candidates(inclusion, by, always, heredity),
        flag("autoscale", autoscale, PriorError),
    )


def chipman(kappa: float = 0.01, shrinkage: float = 0.5, center: bool = True) -> Chipman:
    """The slab of Chipman, George and McCulloch (2001), for `select`; it covers the intercept.

    Parameters
    ----------
    kappa : float
        How many observations the prior is worth.
    shrinkage : float
        From 0 to 1: how far the prior's precision is moved from X'X to its diagonal.
    center : bool
        If False the columns are taken as they are, and the result depends on their origins.
    """
    if not 0 <= number("shrinkage", shrinkage, error=PriorError) <= 1:
        raise PriorError(f"shrinkage must be from 0 to 1, not {shrinkage!r}.")
    return Chipman(positive("kappa", kappa), float(shrinkage), flag("center", center, PriorError))


def g_prior(g: float | str | None = None) -> GPrior:
    """Zellner's slab, for `select`, with a flat intercept.

    `g` is a number, by default that of the rows, or a prior under which the data sets it:
    "zellner-siow" or "hyper-g/n".
    """
    if isinstance(g, str):
        if (name := g.lower().replace("_", "-")) not in PRIORS_ON_G:
            raise PriorError(f"g must be a number, 'zellner-siow' or 'hyper-g/n', not {g!r}.")
        return GPrior(name)
    return GPrior(None if g is None else positive("g", g))


def beta(a: float = 1, b: float = 1) -> Beta:
    """A beta prior on the terms' common probability of inclusion, which is then learnt."""
    return Beta(positive("a", a), positive("b", b))


def candidates(inclusion: object, by: str, always: object, heredity: bool) -> Candidates:
    """The checked options that say which models there are, and how likely each is."""
    if hasattr(inclusion, "items"):
        inclusion = {name: _chance(f"inclusion[{name!r}]", p) for name, p in inclusion.items()}
    elif not isinstance(inclusion, Beta | None):
        inclusion = _chance("inclusion", inclusion)
    if isinstance(always, str | None):
        always = () if always is None else (always,)
    if isinstance(always, Mapping) or not isinstance(always, Iterable):
        raise OptionError(f"always must be a term's name or a list of names, not {always!r}.")
    by = one_of("by", by, ("term", "column"))
    return Candidates(
        inclusion, by, tuple(map(str, always)), flag("heredity", heredity, PriorError)
    )


@dataclass(frozen=True)
class SpikeAndSlab(Prior):
    """What `ssvs` returns."""

    spike: float | None
    slab: float | None
    candidates: Candidates
    autoscale: bool

    needs_stan = False

    @property
    def default_scales(self) -> bool:
        return self.autoscale and self.spike is None and self.slab is None

    def resolve(self, observations: Observations) -> Ssvs:
        terms = self.candidates.resolve(observations)
        error = standard_error(observations)
        if self.autoscale:
            unit = slab_unit(observations)
            basis = whitened(observations, terms.prior, self.default_scales)
        else:
            unit, basis = 1.0, scaled(observations.design, terms.prior, None)
            error /= observations.spread.max()
        slab = (self.slab or DEFAULT_SLAB) * unit
        spike = self.spike * unit if self.spike else SPIKE_IN_STANDARD_ERRORS * min(error, slab)
        if spike > error:
            warn(
                f"The spike ({spike / unit:.3g}) is wider than a standard error "
                f"({error / unit:.3g}), so effects that the data show clearly can count as out. "
                "Leave spike unset to ask whether an effect is there at all.",
                PriorWarning,
            )
        scale = (
            slab_measure(observations, self.default_scales) if self.autoscale else "in raw units"
        )
        return Ssvs(terms, basis, slab, scale, spike=spike, wide=bool(spike > error))


def as_slab(slab: object) -> Slab:
    """A slab from what the user gave."""
    if slab is None:
        return NormalSlab(None)
    if isinstance(slab, Prior) and not isinstance(slab, Slab):
        raise PriorError(f"slab must be a number, chipman() or g_prior(), not {slab!r}.")
    return slab if isinstance(slab, Slab) else NormalSlab(positive("slab", slab))


def _chance(name: str, value: object) -> float:
    try:
        return number(name, value, 0, 1, PriorError)
    except PriorError as error:
        raise PriorError(f"{error} To force a term in, name it in always=.") from None

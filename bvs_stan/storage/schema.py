"""What a saved fit may hold: the format's tags and keys, and the class that each tag stands for.

Tags and keys are written into files, so they never change. A new field is one entry in `added`,
and a renamed one is one entry in `renamed`. See docs/contributing/saved-format.md.
"""

from bvs_stan.model import Layout, Model, Settings
from bvs_stan.model.families import FAMILIES, AuxiliaryPrior, Binomial
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.default import OnPredictions
from bvs_stan.model.priors.fixed import Distribution, MultiNormal, OnPositive
from bvs_stan.model.priors.groups import Lkj
from bvs_stan.model.priors.resolved import Correlated, GroupPriors, Independent, Priors, Projected
from bvs_stan.model.priors.selection.basis import Basis
from bvs_stan.model.priors.selection.models import ModelPrior
from bvs_stan.model.priors.selection.resolved import ExactZero, Ssvs
from bvs_stan.model.priors.selection.slabs import Chipman, GPrior
from bvs_stan.model.priors.selection.terms import Beta, Candidates, Terms
from bvs_stan.model.priors.selection.written import SpikeAndSlab
from bvs_stan.model.priors.shear import Shear
from bvs_stan.model.priors.shrinkage import Horseshoe, HorseshoePrior, Lasso, LassoPrior
from bvs_stan.posterior import Fitted, Posterior, Selection
from bvs_stan.storage.records import Record
from bvs_stan.user_programs import Program, ProgramDraws

VERSION = 2

_SPIKE_AND_SLAB = "terms basis slab spike centred conjugate rows shrinkage label"

_RECORDS = {
    "fit": Record(Fitted, "model settings posterior", added={"options": None}),
    "settings": Record(
        Settings,
        "chains iter warmup thin cores seed adapt_delta max_treedepth progress engine algorithm",
        added={"target_mcse": None},
    ),
    # The posterior
    "posterior": Record(
        Posterior, "layout blocks algorithm engine stats tuning cautions selection"
    ),
    "layout": Record(Layout, "labels centre intercept"),
    "selection": Record(
        Selection,
        "method pip mcse r_hat log_odds effort budget copies models log_joint variance",
        added={"weighed": ()},
    ),
    # The model
    "model": Record(Model, "observations priors prior_only selected_from"),
    "observations": Record(Observations, "design family y centre spread"),
    "binomial": Record(Binomial, "event other", added={"link": "logit"}),
    # Its priors
    "priors": Record(Priors, "intercept slopes auxiliary", added={"groups": None}),
    "group_priors": Record(GroupPriors, "sd eta centre"),
    "sigma_prior": Record(AuxiliaryPrior, "kind location scale df shape", added={"lower": 0.0}),
    "independent_prior": Record(Independent, "kind location scale df shape"),
    "correlated_prior": Record(Correlated, "mean cholesky"),
    "default_prior": Record(OnPredictions, "mean cholesky scale"),
    "projected_prior": Record(Projected, "reference"),
    "lasso_prior": Record(Lasso, "shape rate unit units", added={"shear": None}),
    "horseshoe_prior": Record(
        Horseshoe, "expected global_scale slab_df slab_scale unit units", added={"shear": None}
    ),
    "shear": Record(Shear, "lower upper shares"),
    # Priors as written, among a fit's options
    "written_distribution": Record(Distribution, "kind location scale df shape autoscale"),
    "written_multi_normal": Record(MultiNormal, "mean cov labels"),
    "written_positive": Record(OnPositive, "prior autoscale"),
    "written_lkj": Record(Lkj, "eta"),
    "written_lasso": Record(LassoPrior, "shape rate autoscale"),
    "written_horseshoe": Record(HorseshoePrior, "expected autoscale"),
    "written_ssvs": Record(SpikeAndSlab, "spike slab candidates autoscale"),
    "written_candidates": Record(Candidates, "inclusion by always heredity"),
    "written_beta": Record(Beta, "a b"),
    "written_chipman": Record(Chipman, "kappa shrinkage center"),
    "written_g_prior": Record(GPrior, "g"),
    # Priors that select
    "exact_zero_prior": Record(ExactZero, _SPIKE_AND_SLAB, added={"g_prior": None}),
    "ssvs_prior": Record(Ssvs, f"{_SPIKE_AND_SLAB} wide", added={"g_prior": None}),
    "model_prior": Record(ModelPrior, "names parents chance a b"),
    "terms": Record(Terms, "columns prior"),
    "basis": Record(Basis, "starts slopes coordinates values"),
    # A user's own program
    "program_fit": Record(ProgramDraws, "program settings variables engine stats tuning cautions"),
    "program": Record(Program, "name lines data observed log_lik"),
}


def records() -> dict[str, Record]:
    """Every record by its tag. A file can make no other class.

    A family's tag is its name. It needs an entry above only once its fields have changed.
    """
    return {name: Record.of_all_fields(kind) for name, kind in FAMILIES.items()} | _RECORDS

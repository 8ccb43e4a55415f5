"""A projected submodel, as a model and draws like those of any fit."""

import numpy as np

from bvs_stan.arguments import whole_number
from bvs_stan.arrays import FloatArray, blocks
from bvs_stan.checks.conflict import prior_conflict
from bvs_stan.errors import OptionError, UnavailableError
from bvs_stan.inference import one_blas_thread
from bvs_stan.model import Model
from bvs_stan.model.blocks import some_draws
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors import Independent, Priors
from bvs_stan.model.priors.resolved import Projected
from bvs_stan.posterior import Fitted, Posterior
from bvs_stan.posterior.prediction import all_etas
from bvs_stan.projection.draws import ProjectedDraws
from bvs_stan.projection.references import distinct_cases, whole_data
from bvs_stan.projection.validated import Validated

_VALUES_AT_ONCE = 2**21


def projected(found: Validated, size: int | None) -> Fitted:
    """Every draw of the reference, projected on the path's first terms."""
    reference, names = found.reference, _first_terms(found, size)
    full, posterior = reference.model.observations, reference.posterior
    terms = [place for place, term in enumerate(full.design.terms) if term.name in names]
    if len(terms) == len(full.design.terms):
        kept = ("theta", *(one.name for one in full.family.auxiliaries))
        observations, draws = full, {name: posterior.pooled[name] for name in kept}
    else:
        observations = Observations.of(full.design.keep_terms(terms), full.family)
        if not observations.labels:
            raise UnavailableError(
                "Without an intercept, a submodel of size 0 has no coefficients."
            )
        with one_blas_thread():
            draws = _draws(reference, observations)
    intercept = Independent.of("flat", int(observations.design.intercept))
    model = Model(observations, Priors(intercept, Projected(full.design.formula), {}))
    by_chain = {name: one.reshape(*posterior.shape, *one.shape[1:]) for name, one in draws.items()}
    doubts = posterior.problems + prior_conflict(reference)
    cautions = tuple(f"In the full fit: {doubt}" for doubt in doubts)
    own = Posterior(model.layout, by_chain, "projection", cautions=cautions)
    return Fitted(model, reference.settings, own)


def _first_terms(found: Validated, size: int | None) -> list[str]:
    last = len(found.path) - 1
    if size is None and found.size is None:
        raise OptionError(f"No size is suggested, so give one from 0 to {last}.")
    size = whole_number("size", found.size if size is None else size, least=0)
    if size > last:
        raise OptionError(f"The search stopped at {last} terms, so there is no size {size}.")
    return found.path["term"].iloc[1 : size + 1].tolist()


def _draws(reference: Fitted, observations: Observations) -> dict[str, FloatArray]:
    family, objective = observations.family, whole_data(reference).objective
    cases = distinct_cases(reference)[0]
    x = observations.x[reference.model.observations.distinct[0]]
    whitening, parts = objective.whitening(x), []
    x = x @ whitening
    for part in blocks(reference.posterior.size, len(x), _VALUES_AT_ONCE):
        own = some_draws(reference.posterior.pooled, part)
        eta = all_etas(cases, own).T.copy()
        aux = {one.name: own[one.name][:, None] for one in family.auxiliaries}
        draws = ProjectedDraws.of(family, objective, x, eta, aux)
        widened = {name: values[:, 0] for name, values in draws.auxiliaries().items()}
        parts.append({"theta": draws.coefficients @ whitening.T, **widened})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

"""Whether a model has a posterior at all, and what a reader must know about it."""

import numpy as np

from bvs_stan.arguments import listing
from bvs_stan.errors import DataError, PriorError
from bvs_stan.model.model import Model
from bvs_stan.model.observations import Observations, aliased_columns, separating_columns
from bvs_stan.model.observations.separation import completely_separated
from bvs_stan.model.priors import Independent
from bvs_stan.model.priors.selection.resolved import ExactZero

PSEUDO_POSTERIOR = (
    "Some weights are not whole numbers, so this is a pseudo-posterior: its intervals depend on "
    "the weights' total, and do not allow for a survey's design."
)


def check_model(model: Model) -> None:
    """Refuse a model whose posterior does not exist."""
    if not model.observations.labels:
        raise DataError("The model has no coefficients: it needs an intercept or a predictor.")
    _check_slab(model)
    check_weights(model.observations)
    if model.prior_only:
        if model.improper:
            raise PriorError(
                f"prior_only needs proper priors, but that of {listing(model.improper)} is flat."
            )
        return
    _check_flat_coefficients(model)
    _check_flat_group_sds(model)
    if model.family.linear:
        _check_sigma(model)


def model_notes(model: Model) -> list[str]:
    """What the data leaves undetermined, in sentences."""
    observations = model.observations
    notes = list(model.design.notes)
    for name in model.priors.auxiliary:
        if (label := model.layout.name(name)) != name:
            notes.append(
                f"A predictor is called {name!r}, so the model's own is labelled {label!r}."
            )
    wide = len(observations.labels) > observations.copies.sum()
    if wide and not (model.prior_only or model.selects):
        notes.append("There are more coefficients than rows, so the prior sets their size.")
    if observations.pseudo:
        notes.append(PSEUDO_POSTERIOR)
    if model.examinable and observations.aliased:
        notes.append(
            f"Other columns determine {listing(observations.aliased)} exactly, so only the prior "
            "tells their coefficients apart."
        )
    if model.separated:
        notes.append(
            f"Separation: {listing(_slopes_first(model, observations.separating))} can predict "
            "some rows perfectly, so the prior, not the data, sets the coefficients' size."
        )
    if meanless := without_mean(model):
        notes.append(
            f"The posterior of {listing(meanless)} has its prior's heavy tail, and so no mean: "
            "use the median."
        )
    return notes


def without_mean(model: Model) -> tuple[str, ...]:
    """The coefficients whose posterior has no mean.

    That is so under a Cauchy or heavier prior when the likelihood does not bound the coefficient
    on its own (Ghosh, Li and Mitra 2018). The reported intercept inherits it through the centring.
    """
    observations, priors = model.observations, model.priors
    width = len(model.design.columns)
    heavy = np.concatenate(
        [_heavy(priors.intercept, len(priors.intercept.df)), _heavy(priors.slopes, width)]
    )
    if heavy.any() and not model.prior_only:
        data = observations.reduced
        side = model.family.open_side(data.y)[data.weights > 0, None]
        sign = np.sign(data.x[data.weights > 0])
        heavy &= ((sign == 0) | (sign == side)).all(0) | ((sign == 0) | (sign == -side)).all(0)
    if model.design.intercept:
        heavy[0] |= (np.abs(observations.centre) > 1e-12 * observations.spread)[heavy[1:]].any()
    return tuple(label for label, lacks in zip(observations.labels, heavy, strict=True) if lacks)


def _heavy(prior: object, size: int) -> np.ndarray:
    if isinstance(prior, Independent) and prior.kind == "student_t":
        return prior.df <= 1
    return np.zeros(size, bool)


def _slopes_first(model: Model, labels: tuple[str, ...]) -> list[str]:
    return [label for label in labels if label in model.design.columns] or list(labels)


def check_weights(observations: Observations) -> None:
    """Refuse weights so small that the data would count for less than the model needs."""
    width, count = len(observations.labels), observations.count
    if observations.pseudo and count < (width + 1 if observations.n > width else 2):
        raise DataError(
            f"The weights add up to {count:.3g}, so the {observations.n} rows would count as that "
            "many observations, too few for this model. Divide the weights by their mean."
        )


def _check_slab(model: Model) -> None:
    """Refuse a slab that inverts X'X, where that is singular."""
    slopes, observations = model.priors.slopes, model.observations
    if not isinstance(slopes, ExactZero) or slopes.shrinkage:
        return
    data, labels = observations.reduced, observations.labels
    cure = "Use a number for slab, or chipman()."
    if len(labels) >= observations.count:
        raise PriorError(
            f"{slopes.label} needs more rows than columns, but {len(labels)} columns in "
            f"{observations.count:g} rows are collinear or fit exactly. {cure}"
        )
    if len(aliased := aliased_columns(data.x[data.weights > 0])):
        raise PriorError(
            f"{slopes.label} is undefined for collinear columns: "
            f"{listing(labels[j] for j in aliased)} is constant or determined by others. "
            f"Drop it. {cure}"
        )
    # The intercept's range grows with the slopes, faster than either prior on g falls.
    learnt = slopes.g_prior and model.design.intercept and model.separated
    if learnt and completely_separated(model.family, data):
        raise PriorError(
            f"{slopes.label} has no posterior here: the terms predict every response perfectly, "
            "so nothing stops g from growing. Give g or slab as a number."
        )


def _check_flat_coefficients(model: Model) -> None:
    labels, improper = model.observations.labels, set(model.improper)
    flat = np.flatnonzero([label in improper for label in labels])
    if not len(flat):
        return
    data = model.observations.reduced
    if len(aliased := flat[aliased_columns(data.x[np.ix_(data.weights > 0, flat)])]):
        raise PriorError(
            f"A flat prior gives no posterior here: {listing(labels[j] for j in aliased)} is "
            "constant or determined by other columns. Drop it, or use a proper prior."
        )
    if len(separating := separating_columns(model.family, data, flat)):
        names = _slopes_first(model, tuple(labels[j] for j in separating))
        raise PriorError(
            f"A flat prior gives no posterior under separation: {listing(names)} can predict some "
            "rows perfectly. Use a proper prior, such as the default."
        )


def _check_flat_group_sds(model: Model) -> None:
    """Each group that bounds its effect adds a power of the SD to the likelihood's decay."""
    observations, improper = model.observations, set(model.improper)
    labels = iter(model.priors.groups.sd if model.priors.groups else ())
    side, needed = model.family.open_side(observations.rate), len(improper) + 3
    for one in observations.groups:
        for column, label in zip(one.x.T, labels, strict=False):
            if label not in improper:
                continue
            informs, pull = (column != 0) & (observations.frequency > 0), side * np.sign(column)
            bounded = np.intersect1d(*(one.level[informs & (pull != way)] for way in (1, -1)))
            if len(bounded) < needed:
                raise PriorError(
                    f"A flat prior on {label} needs at least {needed} groups whose rows bound "
                    f"their effect, and there are {len(bounded)}. Use a proper prior_sd."
                )


def _check_sigma(model: Model) -> None:
    observations, prior = model.observations, model.priors.auxiliary["sigma"]
    # With fewer rows, the coefficients' posterior is a t too heavy to have a mean and an SD.
    needed = len(model.improper) + 2 + (prior.kind == "flat")
    if not prior.proper and observations.count < needed:
        raise PriorError(
            f"These flat priors need at least {needed} rows, and there are {observations.count:g}. "
            "Use a proper prior_aux."
        )
    if prior.kind == "inv_gamma" or observations.count <= len(observations.labels):
        return
    # Crossed factors, or groups with no row to spare, leave no residual that is the noise's alone.
    rows = max(observations.n, observations.count)
    if len(observations.groups) > 1 or len(observations.reduced.y) >= rows:
        observations = observations.without_groups()
    if observations.reduced.fits_exactly:
        if not observations.without_groups().reduced.fits_exactly:
            raise DataError(
                f"With the group terms the model gives {model.design.response.name!r} exactly, so "
                "sigma has no posterior. Is it the same in all of a group's rows, or are those too "
                "few for the effects that vary, and merely repeated or weighted?"
            )
        raise DataError(
            f"The predictors give the response {model.design.response.name!r} exactly, so sigma "
            "has no posterior. Is the response, or a copy of it, among the predictors?"
        )

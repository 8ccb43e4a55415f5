"""The forward search on all the data, beside the same search in every fold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bvs_stan.arguments import whole_number
from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.criteria.elpd import standard_error_of_sum
from bvs_stan.criteria.once_per_fit import check_posterior_fit
from bvs_stan.errors import UnavailableError
from bvs_stan.inference import one_blas_thread
from bvs_stan.model.blocks import Blocks
from bvs_stan.model.families import Family, per_trial
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.prediction import Cases
from bvs_stan.progress import progress_bar
from bvs_stan.projection.columns import TermColumns
from bvs_stan.projection.draws import ProjectedDraws
from bvs_stan.projection.references import Folds, distinct_cases, validation, whole_data
from bvs_stan.projection.search import next_terms

# Without `max_terms` a search goes this far, and then on until some size is enough.
USUAL_TERMS, MOST_TERMS = 20, 100
# Of more columns than rows, a submodel has at most this many for each row. Near one a row it can
# copy any reference, whose other columns then leak into the scores of the rows left out.
MOST_COLUMNS_A_ROW = 0.5
# A difference in ELPD under this is small, whatever its error.
SMALL_LOSS = 4
# A row's log density that differs from the reference's by less than this is the same.
_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class Validated:
    """A validated search. `Projection` is this with methods for users, and describes it."""

    reference: Fitted
    path: pd.DataFrame
    shares: pd.DataFrame
    method: str
    seed: int
    problems: tuple[str, ...]

    @property
    def size(self) -> int | None:
        """The fewest terms at most one `se_diff` below the reference; None if no size is."""
        enough = self.path.index[self.path["elpd_diff"] + self.path["se_diff"] >= 0]
        return int(enough[0]) if len(enough) else None

    @property
    def terms(self) -> list[str] | None:
        """The terms of that size, in the order in which they were chosen."""
        return None if self.size is None else self.path["term"].iloc[1 : self.size + 1].tolist()


def validate(fit: Fitted, max_terms: int | None, seed: int | None) -> Validated:
    """Search, and score each size on rows that neither the search nor the reference saw."""
    _check_reference(fit)
    observations, names = fit.model.observations, [term.name for term in fit.model.design.terms]
    last = MOST_TERMS if max_terms is None else whole_number("max_terms", max_terms, 0)
    last = min(last, len(names))
    seed = whole_number("seed", fit.settings.seed if seed is None else seed, 0)
    usual = min(last, USUAL_TERMS) if max_terms is None else last
    with one_blas_thread():
        columns = TermColumns.of(observations, observations.distinct[0])
        whole, (cases, copies) = whole_data(fit), distinct_cases(fit)
        folds, method, problems = validation(fit, whole, np.random.default_rng(seed))
        searches = [_search(fit.model.family, one, columns, cases) for one in (whole, *folds)]
        added, scores, width = [], [], columns.starts[0]
        wide = columns.starts[-1] > copies.sum()
        with progress_bar(usual + 1, "Searching", fit.settings.progress, "term") as bar:
            for size in range(last + 1):
                terms, differences = zip(*map(next, searches), strict=True)
                width += columns.widths[terms[0]].sum() if size else 0
                if size and wide and width > MOST_COLUMNS_A_ROW * copies.sum():
                    break
                total = np.sum(differences, axis=0)
                added.append(np.concatenate(terms))
                scores.append((total.sum(), standard_error_of_sum(total, copies)))
                bar.update()
                if size >= usual and max(map(sum, scores)) >= 0:
                    break
    counts = np.concatenate([one.counts for one in folds])
    path, shares = _tables(names, np.array(added)[1:], counts / counts.sum(), scores)
    if max(map(sum, scores)) < 0:
        problems += (_none_is_enough(path, last),)
    return Validated(fit, path, shares, method, seed, problems)


def first_small_loss(path: pd.DataFrame) -> str:
    """A sentence to append, if any size loses little."""
    close = path.index[path["elpd_diff"] >= -SMALL_LOSS]
    return f" Size {close[0]} is the first to lose under {SMALL_LOSS}." if len(close) else ""


def _none_is_enough(path: pd.DataFrame, last: int) -> str:
    reached, cure = len(path) - 1, "The rows are too few to validate more terms, so"
    if reached == last:
        cure = f"Raise max_terms above {last}, or"
    return (
        f"No submodel of up to {reached} terms predicts as well as the full fit, so no size is "
        f"suggested. {cure} choose a size from the path.{first_small_loss(path)}"
    )


def _check_reference(fit: Fitted) -> None:
    check_posterior_fit(fit, "project")
    if fit.model.design.groups:
        raise UnavailableError("project needs a fit without group terms such as (1 | g).")
    if not fit.model.design.terms:
        raise UnavailableError(f"{fit.model.design.formula!r} has no terms to choose among.")
    if fit.model.selected_from is not None:
        raise UnavailableError(
            "Every row helped to choose this refit's terms, so none is left to validate a search "
            "among them. Project the selection itself."
        )


def _search(
    family: Family, folds: Folds, columns: TermColumns, cases: Cases
) -> Iterator[tuple[IntArray, FloatArray]]:
    """For sizes from 0: the term that each fold has just added, and each row's ELPD difference."""
    reference = _log_densities(
        family, folds, cases, slice(None), folds.eta[:, folds.scored], folds.aux
    )
    chosen = np.zeros((len(folds.targets), 0), np.int64)
    while True:
        members: dict[frozenset[int], list[int]] = defaultdict(list)
        for fold, order in enumerate(chosen.tolist()):
            members[frozenset(order)].append(fold)
        differences, bases = np.zeros(len(cases)), {}
        for terms, which in members.items():
            x = columns.of_submodel(terms)
            bases[terms] = folds.objective.whitening(x)
            own = np.flatnonzero(np.isin(folds.fold, which))
            # With every term, the submodel is the reference.
            if len(own) and len(terms) < len(columns.parents):
                eta, aux = _predicted(family, folds, own, x, bases[terms])
                gain = _log_densities(family, folds, cases, own, eta, aux) - reference[own]
                gain[np.abs(gain) <= _ROUNDING] = 0
                differences[folds.scored[own]] = folds.copies[own] * gain
        yield (chosen[:, -1] if chosen.size else np.full(len(chosen), -1)), differences
        chosen = np.pad(chosen, ((0, 0), (0, 1)))
        for terms, which in members.items():
            x = columns.of_submodel(terms) @ bases[terms]
            chosen[which, -1] = next_terms(folds, np.array(which), columns, terms, x)


def _predicted(
    family: Family, folds: Folds, own: IntArray, x: FloatArray, whitening: FloatArray
) -> tuple[FloatArray, Blocks]:
    """By draw, a submodel's linear predictor and auxiliaries at some of the scored rows."""
    objective, rows = folds.objective, folds.scored[own]
    draws = ProjectedDraws.of(family, objective, x @ whitening, folds.eta, folds.aux)
    eta, aux = draws.without(rows, folds.removed[folds.fold[own]])
    if not objective.weights[rows].all():
        # Of a level that only these rows have, the submodel knows what the reference's prior does.
        unseen = objective.unseen(x, rows)
        eta += (folds.eta[:, rows] - eta) @ unseen @ unseen.T
    return eta, aux


def _log_densities(
    family: Family, folds: Folds, cases: Cases, own: IntArray | slice, eta: FloatArray, aux: Blocks
) -> FloatArray:
    """The log predictive density of some scored rows, less their constants."""
    rows = folds.scored[own]
    assert cases.y is not None and cases.trials is not None
    y, trials = cases.y[rows], cases.trials[rows]
    log_lik = trials * family.kernel(per_trial(y, trials)[None], eta, aux)
    if cases.power is not None:
        log_lik *= cases.power[rows]
    return logsumexp(log_lik + folds.log_chances[:, own], axis=0) if len(rows) else np.zeros(0)


def _tables(
    names: list[str], added: IntArray, weights: FloatArray, scores: list[tuple[float, float]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From the terms added, by size from 1 and by fold, with the search on all the data first."""
    order, by_fold = added[:, 0], added[:, 1:]
    entering = [np.bincount(terms, weights, len(names)) for terms in by_fold]
    shares = np.vstack([np.zeros(len(names)), *entering]).cumsum(axis=0).round(12)
    path = pd.DataFrame(scores, columns=["elpd_diff", "se_diff"]).rename_axis("size")
    path.insert(0, "term", ["", *(names[term] for term in order)])
    path["share"] = [1.0, *shares[np.arange(1, len(shares)), order]]
    others = np.setdiff1d(by_fold, order)
    listed = [*order, *others[np.argsort(-shares.sum(axis=0)[others], kind="stable")]]
    index = pd.Index([names[term] for term in listed], name="term")
    return path, pd.DataFrame(shares[1:, listed].T, index, path.index[1:])

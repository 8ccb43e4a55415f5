"""Rows that keep a term out of a selection single-handed.

Without such a row the term would be likely. The draws hardly hold the term, so their importance
ratios can give no sign of that. Each unlikely column is added in turn to the likely ones, and least
squares says by how much its odds would rise if a row were left out.
"""

import math

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, blocks
from bvs_stan.model.observations import Observations
from bvs_stan.model.priors.selection.resolved import ExactZero
from bvs_stan.posterior import Fitted, Selection
from bvs_stan.posterior.long_tails import central_draw
from bvs_stan.posterior.prediction import all_etas, cases_of

# A term with lower odds than this changes a row's ELPD too little to matter.
LEAST_ODDS = 0.25
# The draws cannot follow odds that rise by more than this factor, or a row of higher leverage.
MOST_RISE, MOST_LEVERAGE = 100, 0.7
_TINY = 1e-15


def vetoing_rows(fit: Fitted) -> BoolArray:
    """Whether each row is one. None is, unless the fit is a selection."""
    observations, prior = fit.model.observations, fit.model.priors.slopes
    found = np.zeros(observations.n, bool)
    if fit.posterior.selection is None or not isinstance(prior, ExactZero):
        return found
    family, draw, lead = observations.family, central_draw(fit), [np.inf] * observations.x.intercept
    log_odds = np.append(lead, _log_odds(fit.posterior.selection)[prior.terms.owners])
    unit = draw["sigma"] if prior.conjugate and family.linear else 1
    sds = np.append(lead, unit * prior.slope_sds)
    likely, unlikely = (np.flatnonzero(own & (sds > 0)) for own in (log_odds > 0, log_odds <= 0))

    draw = {**draw, "theta": draw["theta"] * (log_odds > 0)}
    eta = all_etas(cases_of(observations), draw)[:, 0]
    score, weight = family.score_and_curvature(observations.rate, observations.frequency, eta, draw)
    root = np.sqrt(np.maximum(weight, 1e-100))[:, None]
    z = observations.x.columns(likely) * root
    upper = np.linalg.qr(np.vstack([z, np.diag(1 / sds[likely])]), mode="r")
    basis = z @ np.linalg.pinv(upper)
    residual = score[:, None] / root
    residual -= basis @ (basis.T @ residual)
    leverage = np.vecdot(basis, basis)[:, None]
    before = _surprise(observations, residual, leverage)

    for part in blocks(len(unlikely), observations.n):
        columns = unlikely[part]
        added = observations.x.columns(columns) * root
        left = added - basis @ (basis.T @ added)
        left /= np.sqrt(np.abs(np.vecdot(left.T, added.T)) + sds[columns] ** -2.0)
        higher = leverage + left**2
        rise = _surprise(observations, residual - left * (residual.T @ left), higher) - before
        unseen = rise > math.log(MOST_RISE)
        unseen |= higher > MOST_LEVERAGE * observations.copies[:, None]
        found |= (unseen & (log_odds[columns] + rise > math.log(LEAST_ODDS))).any(axis=1)
    return found


def _log_odds(selection: Selection) -> FloatArray:
    """Each term's; or if sampling could not tell them, the highest that it allows."""
    chance = np.minimum(selection.pip + selection.mcse, 1)
    with np.errstate(divide="ignore"):
        highest = np.log(chance) - np.log1p(-chance)
    return np.where(np.isnan(selection.log_odds), highest, selection.log_odds)


def _surprise(
    observations: Observations, residuals: FloatArray, leverage: FloatArray
) -> FloatArray:
    """Minus the log density of one copy of each row given the rest, in each column's regression."""
    copies = observations.copies[:, None]
    room = np.maximum(1 - leverage / copies, _TINY)
    squares = residuals**2 / (copies * room)
    if observations.family.linear:
        # Sigma falls without the row.
        shares = squares / (np.vecdot(residuals.T, residuals.T) + _TINY)
        squares = -observations.count * np.log1p(-np.minimum(shares, 1 - _TINY))
    return (squares - np.log(room)) / 2

"""The parameters' intervals and densities, and their priors."""

import numpy as np
from matplotlib.axes import Axes

from bvs_stan.arrays import FloatArray, IntArray
from bvs_stan.criteria.user_program import Bayesian
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, MAIN, REFERENCE, Plot, probability_text
from bvs_stan.display.plots.marginals import GRID_POINTS, Marginal, prior_marginals
from bvs_stan.display.plots.subsets import PANELS, ROWS, choose_parameters
from bvs_stan.display.rounding import percent
from bvs_stan.display.tables import inclusion_by_parameter
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.summaries import interval_ends

# Parameters share an axis while their sizes are within this ratio of each other.
SHARED_SCALE = 15.0
# A prior is shown whole unless that would widen the posterior's window more than this.
WIDEST_WINDOW = 8.0

_ZEROS = "A stem shows the draws of exactly zero. It is as tall as the curve if they are half."


def intervals(fit: Bayesian, pars: object, prob: float) -> Plot:
    """Medians and central intervals in raw units, on as many axes as there are scales."""
    shown = choose_parameters(fit, pars, ROWS)
    inner_prob = min(0.5, prob)
    outer, inner = (interval_ends(shown.pooled.T, one, "central") for one in (prob, inner_prob))
    median = np.median(shown.pooled, axis=1)
    groups = [np.arange(len(outer))] if canvas.on_one_axes() else _by_scale(outer, shown.terms)
    names, pip = canvas.row_names(shown.labels), shown.pip
    plot, grid = canvas.new_plot(
        f"{shown.source} medians and {percent(prob)} intervals",
        canvas.rows_height(names) + 0.35 * len(groups),
        len(groups),
        height_ratios=[len(group) for group in groups],
    )
    for axes, group in zip(grid, groups, strict=True):
        rows = np.arange(len(group))
        axes.hlines(rows, *outer[group].T, color=MAIN, linewidth=1.2, label="outer")
        axes.hlines(rows, *inner[group].T, color=MAIN, linewidth=3.5, label="inner")
        axes.plot(median[group], rows, "o", color=MAIN, mfc="white", ms=4.5, label="median")
        canvas.name_rows(axes, [names[j] for j in group])
        # Showing zero must not shrink the intervals to dots.
        if np.ptp(outer[group]) >= np.abs(outer[group]).max() / 50:
            axes.axvline(0, **REFERENCE)
        for row in rows[~np.isnan(pip[group])]:
            canvas.beside_row(axes, row, probability_text(pip[group][row]))
    canvas.add_notes(
        plot,
        f"Central intervals; the thick ones hold {percent(inner_prob)}.",
        "Each panel has its own scale." * (len(groups) > 1),
        "Averaged over models; on the right, inclusion probabilities." * (not np.isnan(pip).all()),
        shown.note,
    )
    return plot


def densities(fit: Bayesian, pars: object, prob: float) -> Plot:
    """Each parameter's density, shaded over its central interval."""
    shown = choose_parameters(fit, pars, PANELS)
    plot, grid = canvas.panels(f"{shown.source} densities", shown.labels)
    ends = interval_ends(shown.pooled.T, prob, "central")
    for axes, draws, interval, share in zip(grid, shown.pooled, ends, shown.pip, strict=True):
        _draw(axes, Marginal.of(draws), None, interval)
        if not np.isnan(share):
            _caption(axes, f"inclusion {probability_text(share)}")
    zeros = _ZEROS * bool((shown.draws == 0).any())
    canvas.add_notes(plot, f"Shaded: the central {percent(prob)} interval.", zeros, shown.note)
    return plot


def prior_posterior(fit: Fitted, pars: object, prob: float) -> Plot:
    """Each parameter's posterior density over its prior's."""
    shown = choose_parameters(fit, pars, PANELS)
    labels, pooled = list(shown.labels), shown.pooled.copy()
    if fit.model.design.intercept:
        for j in np.flatnonzero(shown.places == 0).tolist():
            labels[j], pooled[j] = f"{labels[j]}, centred", fit.posterior.pooled["theta"][:, 0]
    plot, grid = canvas.panels("Prior and posterior", labels, height=1.8)
    priors, ends = prior_marginals(fit, shown.places), interval_ends(pooled.T, prob, "central")
    for j in shown.logged:
        priors[j] = _in_logarithms(priors[j])
    before, after = inclusion_by_parameter(fit, prior=True)[shown.places], shown.pip
    for j, axes in enumerate(grid):
        _draw(axes, Marginal.of(pooled[j]), priors[j], ends[j])
        if np.isnan(after[j]):
            _caption(axes, _prior_interval(priors[j], prob))
        else:
            change = f"inclusion from {probability_text(before[j])} to {probability_text(after[j])}"
            _caption(axes, change + "\nimproper prior" * (priors[j] is None))
    canvas.add_notes(
        plot,
        f"Solid: the posterior, shaded over its central {percent(prob)}. Dashed: the prior, which "
        "looks flat where it is much the wider.",
        "The intercept is at the predictors' means, where its prior applies."
        * (labels != shown.labels),
        _ZEROS * bool((pooled == 0).any()),
        shown.note,
    )
    return plot


def _in_logarithms(prior: Marginal | None) -> Marginal:
    assert prior and prior.density and prior.quantile
    density, quantile = prior.density, prior.quantile
    return Marginal(
        lambda grid: density(10**grid) * 10**grid * np.log(10),
        lambda probs: np.log10(quantile(probs)),
    )


def _by_scale(ends: FloatArray, terms: IntArray) -> list[IntArray]:
    """The parameters in groups of like size, the largest first. A term is never parted."""
    size = np.where(terms[:, None] == terms, np.abs(ends).max(axis=1), 0).max(axis=1)
    groups, left = [], size > 0
    while left.any():
        groups.append(left & (size >= size[left].max() / SHARED_SCALE))
        left &= ~groups[-1]
    groups = groups or [left]
    # An interval of exactly zero suits any scale.
    max(reversed(groups), key=np.count_nonzero)[size == 0] = True
    return [np.flatnonzero(group) for group in groups]


def _draw(axes: Axes, posterior: Marginal, prior: Marginal | None, interval: FloatArray) -> None:
    stem = 1.0
    if posterior.density:
        low, high = _window(posterior, prior)
        x = np.linspace(low, high, GRID_POINTS)
        y, within = posterior.density(x), np.clip(x, *interval)
        axes.plot(x, y, color=MAIN, label="posterior")
        axes.fill_between(within, np.interp(within, x, y, 0, 0), color=MAIN, alpha=0.25, lw=0)
        if prior and prior.density:
            axes.plot(x, prior.density(x), "--", color=ACCENT, clip_on=False, label="prior")
        stem = y.max() * posterior.zero / (1 - posterior.zero)
    else:
        axes.set_xticks(np.unique([*interval, *[0] * (posterior.zero > 0)]))
    if posterior.zero:
        axes.plot([0, 0], [0, stem], "-o", color=MAIN, markevery=[1], ms=4, label="zero")
    axes.set(yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)


def _caption(axes: Axes, caption: str) -> None:
    # Set low enough to clear the axis's power of ten.
    axes.set_xlabel(caption, fontsize=8, labelpad=9)


def _window(posterior: Marginal, prior: Marginal | None) -> FloatArray:
    """The posterior's span, widened towards the bulk of the prior as far as stays legible."""
    low, high = span = posterior.span()
    if not (prior and prior.quantile):
        return span
    room = (high - low) * (WIDEST_WINDOW - 1) / 2
    lower, upper = np.clip(prior.quantile([0.01, 0.99]), low - room, high + room)
    return np.array([min(low, lower), max(high, upper)])


def _prior_interval(prior: Marginal | None, prob: float) -> str:
    if not (prior and prior.quantile):
        return "improper prior" * (prior is None)
    lower, upper = prior.quantile([(1 - prob) / 2, (1 + prob) / 2])
    digits = 3 + max(0, int(np.log10(max(abs(lower), abs(upper)) / (upper - lower))))
    return f"prior {percent(prob)}: {lower:.{digits}g} to {upper:.{digits}g}"

"""What a selection found, and how that depends on its priors."""

from collections import Counter
from dataclasses import replace

import numpy as np

from bvs_stan import selection
from bvs_stan.checks import prior_sensitivity
from bvs_stan.display.plots import canvas
from bvs_stan.display.plots.canvas import ACCENT, LITERAL, MAIN, MUTED, REFERENCE, Plot
from bvs_stan.display.plots.subsets import ROWS, choose_terms
from bvs_stan.posterior import Fitted
from bvs_stan.posterior.selection import EVEN_ODDS

MODELS = 10


def inclusion(fit: Fitted, pars: object) -> Plot:
    """Each term's inclusion probability, with its error and its prior."""
    places, note = choose_terms(fit, pars)
    table = selection.inclusion(fit.model, fit.posterior).iloc[places]
    rows, pip, error = np.arange(len(table)), table["pip"].to_numpy(), 2 * table["mcse"].to_numpy()
    plot, axes = canvas.labelled_rows("Inclusion probabilities", table.index)
    axes.barh(rows, pip, 0.7, color=np.where(pip > EVEN_ODDS, MAIN, MUTED), label="pip")
    axes.hlines(rows, *np.clip([pip - error, pip + error], 0, 1), color="black", linewidth=1)
    axes.plot(
        table["prior"], rows, "D", color=ACCENT, ms=4.5, mec="white", label="prior", clip_on=False
    )
    axes.axvline(0.5, **REFERENCE)
    for row, one in enumerate(pip):
        canvas.beside_row(axes, row, canvas.probability_text(one))
    axes.set(xlim=(0, 1), xlabel="Probability that the term is in the model")
    key = "Diamonds: the prior probability. Black lines, where visible: two Monte Carlo errors."
    canvas.add_notes(plot, key, note)
    return plot


def top_models(fit: Fitted) -> Plot:
    """The most probable models: a bar for each, over a grid of their terms."""
    table = selection.top_models(fit.model, fit.posterior, MODELS)
    weights: Counter[str] = Counter()
    for members, probability in zip(table["terms"], table["probability"], strict=True):
        weights.update(dict.fromkeys(members, probability))
    terms = [term for term, _ in weights.most_common(ROWS[0])]
    names = canvas.row_names(terms or ["(no terms)"])
    title, height = "The most probable models", canvas.rows_height(names)
    plot, (bars, grid) = canvas.new_plot(
        title, height + 1.5, 2, sharex=True, height_ratios=[1.3, height]
    )
    drawn = bars.bar(table.index, table["probability"], 0.8, color=MAIN, label="probability")
    bars.bar_label(drawn, fmt="{:.2g}", fontsize=8)
    bars.set_ylabel("Probability")
    bars.margins(y=0.15)
    inside = np.array([[term in members for members in table["terms"]] for term in terms])
    rows, columns = np.nonzero(inside.reshape(len(terms), len(table)))
    grid.barh(rows, 0.8, 0.8, left=columns + 0.6, color=MAIN, label="in")
    canvas.name_rows(grid, names)
    grid.set(xticks=table.index, xlim=(0.4, len(table) + 0.6), xlabel="Rank")
    canvas.add_notes(
        plot,
        f"A filled cell is a term in the model. These {len(table)} models hold "
        f"{table['probability'].sum():.1%} of the probability.",
        f"Showing the likeliest {len(terms)} of their {len(weights):,} terms."
        * (len(terms) < len(weights)),
    )
    return plot


def sensitivity(fit: Fitted, pars: object) -> Plot:
    """Refit under other priors, and draw the result."""
    places = choose_terms(fit, pars)[0]
    result = prior_sensitivity.usual_sensitivity(fit)
    if pars is None:
        return plot_sensitivity(result)
    named = replace(result, table=result.table.iloc[places], mcse=result.mcse.iloc[places])
    return plot_sensitivity(named, ROWS[1])


def plot_sensitivity(result: prior_sensitivity.Sensitivity, most: int = ROWS[0]) -> Plot:
    """Inclusion by term and prior, framed where a term changes sides."""
    flips, highest = result.flips, result.table.max(axis=1)
    kept = result.table.index.isin(highest.nlargest(most).index)
    table = result.table[kept].sort_values(result.table.columns[0], ascending=False, kind="stable")
    priors = list(table.columns)
    plot, axes = canvas.labelled_rows(
        "Inclusion probabilities under other priors", table.index, 0.4
    )
    cells = np.arange(len(priors) + 1) - 0.5, np.arange(len(table) + 1) - 0.5
    axes.pcolormesh(*cells, table.to_numpy(), cmap="Blues", vmin=0, vmax=1)
    for (row, column), pip in np.ndenumerate(table.to_numpy()):
        share, colour = canvas.probability_text(pip), "white" if pip > 0.6 else "black"
        axes.text(column, row, share, ha="center", va="center", size=8, color=colour)
        if priors[column] in flips.get(table.index[row], ()):
            axes.bar(column, 0.9, 0.96, row - 0.45, fill=False, edgecolor=ACCENT, linewidth=2)
    axes.set_xticks(range(len(priors)), canvas.shortened(priors, 12), **LITERAL)
    axes.set_xlim(-0.5, len(priors) - 0.5)
    canvas.add_notes(
        plot,
        "Framed: on the other side of 0.5 than as fitted." if flips else "No term crosses 0.5.",
        f"Showing the {len(table)} of {len(kept):,} terms that reach highest." * (not kept.all()),
        "Warning: some refits failed their diagnostics; print the result of sensitivity()."
        * bool(result.problems),
    )
    return plot

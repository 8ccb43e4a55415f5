"""A projection in words."""

from bvs_stan.arguments import listing
from bvs_stan.comparison.cautions import cautions_of
from bvs_stan.display.fit_text import data_facts, slope_prior
from bvs_stan.display.page import Page
from bvs_stan.display.rounding import rounded
from bvs_stan.projection.validated import SMALL_LOSS, Validated, first_small_loss

# A term that fewer folds than this chose could as well have been another.
STABLE_SHARE = 0.8
MOST_NAMED = 20


def projection_page(found: Validated) -> Page:
    """What a projection prints."""
    facts = data_facts(found.reference.model.observations) | search_facts(found)
    return Page(facts, [rounded(found.path, decimals=2)], projection_remarks(found))


def search_facts(found: Validated) -> dict[str, str]:
    """The reference, and how the search was validated."""
    return {
        "full fit's prior": slope_prior(found.reference.model),
        "validation": f"{found.method}; the search is repeated in every fold",
        "seed": str(found.seed),
    }


def projection_remarks(found: Validated) -> list[str]:
    """The suggested submodel, how firm the choice is, and any warnings."""
    doubts = [f"In the full fit: {one}" for one in cautions_of(found.reference)]
    warnings = [f"Warning: {doubt}" for doubt in (*found.problems, *doubts)]
    return [*_suggestion(found), *_dips(found), *warnings]


def _suggestion(found: Validated) -> list[str]:
    if (terms := found.terms) is None:
        return []
    total = len(found.reference.model.design.terms)
    remarks = [
        f"Suggested size: {len(terms)} of the {total:,} terms ({listing(terms, MOST_NAMED)}). It "
        "is the smallest whose elpd_diff is at most one se_diff below zero."
        if terms
        else "Suggested size: 0. The full fit is not clearly better than a model with no terms."
    ]
    if (loss := -found.path.at[len(terms), "elpd_diff"]) > SMALL_LOSS:
        uncertain = f"Its estimated loss of {loss:.0f} is not small, only uncertain."
        remarks.append(uncertain + first_small_loss(found.path))
    if unstable := [term for term in terms if found.shares.at[term, len(terms)] < STABLE_SHARE]:
        remarks.append(
            f"At that size, under {STABLE_SHARE:.0%} of the folds chose "
            f"{listing(unstable, MOST_NAMED)}: other terms would serve about as well."
        )
    return remarks


def _dips(found: Validated) -> list[str]:
    """A row that favours one of two close rivals hands its own fold to the other."""
    path = found.path
    falling = path["elpd_diff"].diff() < -path["se_diff"]
    dips = path.index[falling & (path["share"] < 1) & (path["elpd_diff"] < 0)]
    if not found.method.startswith("leave-one-out") or not len(dips):
        return []
    return [
        f"The path dips at size {listing(dips)}, where terms nearly tie. Leaving out a row "
        "then tips the choice to the term that suits that row less, so elpd_diff is too low there."
    ]

"""The indicators of one chain, and the change in their prior when one of them flips."""

from typing import NamedTuple

import numpy as np

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.compiled import inner

INCLUDED, ELIGIBLE, ORPHANS = 0, 1, 2


@bundle
class Indicators(NamedTuple):
    """Term t owns the columns `starts[t]:starts[t + 1]`; those before `starts[0]` always stay.

    A term is eligible when its parents are in, and an orphan when it is in and they are not.
    """

    on: BoolArray
    starts: IntArray
    child_starts: IntArray
    children: IntArray
    absent_parents: IntArray
    shared: BoolArray  # whether the term's probability is the common one, with a beta prior
    log_chance: FloatArray  # the others' log probability of being out (column 0) and in
    log_gamma: FloatArray  # of a + i, b + i and a + b + i, in three rows
    counts: IntArray  # the shared terms that are included, and eligible; all the orphans


@inner
def toggle(state: Indicators, term: int) -> float:
    """Flip one indicator, and return the change in the log prior, orphans aside."""
    # For literals, numba would compile `_tally` twice.
    leaving, joining = np.int64(-1), np.int64(1)
    change = -_log_beta(state) + _tally(state, term, leaving)
    state.on[term] = not state.on[term]
    change += _tally(state, term, joining)
    for place in range(state.child_starts[term], state.child_starts[term + 1]):
        child = state.children[place]
        change += _tally(state, child, leaving)
        state.absent_parents[child] += -1 if state.on[term] else 1
        change += _tally(state, child, joining)
    return change + _log_beta(state)


@inner
def _tally(state: Indicators, term: int, sign: int) -> float:
    """Add a term to the counts, or take it out; return its own part of the log prior, signed."""
    on = 1 if state.on[term] else 0
    if state.absent_parents[term]:
        state.counts[ORPHANS] += sign * on
    elif state.shared[term]:
        state.counts[INCLUDED] += sign * on
        state.counts[ELIGIBLE] += sign
    else:
        return sign * state.log_chance[term, on]
    return 0.0


@inner
def _log_beta(state: Indicators) -> float:
    included, eligible, table = state.counts[INCLUDED], state.counts[ELIGIBLE], state.log_gamma
    return table[0, included] + table[1, eligible - included] - table[2, eligible]

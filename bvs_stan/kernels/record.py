"""A chain's position, and where sweeps leave their results."""

from typing import NamedTuple

from bvs_stan.arrays import BoolArray, FloatArray, IntArray
from bvs_stan.kernels.bundles import bundle
from bvs_stan.kernels.compiled import inner


@bundle
class Position(NamedTuple):
    """The continuous part of a chain's state, and its working space."""

    values: FloatArray  # the coefficients, the coefficient of `ones`, and the auxiliaries' logs
    predictor: FloatArray
    parts: FloatArray  # the coefficients' spike parts
    spiked: FloatArray  # Z parts
    weights: FloatArray
    residual: FloatArray  # times the weights
    chances: FloatArray
    terms: IntArray


@bundle
class Record(NamedTuple):
    """The draws that are kept, and sums over all the sweeps."""

    slots: IntArray  # for each sweep, the row that keeps its draw, or -1
    values: FloatArray
    models: BoolArray
    sums: FloatArray  # of the estimates of inclusion, and of their squares


@inner
def keep(record: Record, slot: int, values: FloatArray, on: BoolArray, chances: FloatArray) -> None:
    """Count one sweep."""
    for term in range(len(on)):
        record.sums[0, term] += chances[term]
        record.sums[1, term] += chances[term] ** 2
    if slot >= 0:
        for term in range(len(on)):
            record.models[slot, term] = on[term]
        for column in range(len(values)):
            record.values[slot, column] = values[column]

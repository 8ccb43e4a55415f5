"""The parts of the validation, each in its full and its short form."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import calibration
import invariance
import oversize
import spread
from cases import CASES, WRONG
from faults import FAULTS

REPLICATIONS, QUICK_REPLICATIONS = 200, 50
# The first 200 replications of this case are rejected by chance; with 800 more they are not.
MORE_REPLICATIONS = {"poisson: ssvs; enumeration": 1000}
QUICK_CASES = (
    "Gaussian: normal; t sigma; Gibbs",
    "Gaussian: lasso(); NUTS",
    "Gaussian: select, beta, heredity; enumeration",
    "logit: t; independence",
    "logit: horseshoe; NUTS",
    "logit: ssvs, beta, counts, offset; search",
    "cloglog: Laplace; NUTS",
    "negative_binomial: Laplace; NUTS",
)
QUICK_WRONG = ("Gaussian: the slopes' SD is doubled", "logit: inclusion is 0.4 for 0.7")
QUICK_MODELS = [name for name in invariance.MODELS if name.startswith(("gaussian", "logit"))]
QUICK_FITS = ("Gaussian: defaults", "logit: defaults", "logit: select, enumeration")
# Those that compile nothing, and that no other test shows.
QUICK_FAULTS = (
    "Ctrl-C: independence sampler, one core",
    "Ctrl-C: loo",
    "Ctrl-C: `bvs-stan reproduce thesis`, as its workers start",
    "Full disk: `bvs-stan fit --save --report`",
    "Full disk: a study's folder",
    "Read-only install and home: fit, save, report",
)
QUICK_LIMITS = (
    "250 million cells of a model",
    "250 million values drawn",
    "500 million values predicted",
    "50 million cells of text",
)


@dataclass(frozen=True)
class Part:
    """A table. `row(name, quick)` runs one check, and gives its cells and whether it `passed`."""

    title: str
    row: Callable[[str, bool], dict]
    full: Iterable[str]
    quick: Iterable[str]

    def names(self, quick):
        return list(self.quick if quick else self.full)


def _calibrated(name, quick):
    full = MORE_REPLICATIONS.get(name, REPLICATIONS)
    return calibration.calibrate(name, QUICK_REPLICATIONS if quick else full)


def _caught(name, quick):
    return calibration.calibrate(name, REPLICATIONS // 2 if quick else REPLICATIONS)


def _observed(heading, check):
    """The row of a check that asserts, and returns what it saw."""

    def row(name, quick):
        try:
            return {heading: name, "Seen": check(name, quick), "passed": True}
        except AssertionError as error:
            return {heading: name, "Seen": " ".join(str(error).split()), "passed": False}

    return row


PARTS = {
    "calibration": Part("Right priors", _calibrated, CASES, QUICK_CASES),
    "wrong": Part("Wrong priors", _caught, WRONG, QUICK_WRONG),
    "errors": Part(
        "Spread over reported error",
        lambda name, quick: spread.compare_errors(name),
        spread.FITS,
        QUICK_FITS,
    ),
    "invariance": Part(
        "Rewritten data",
        _observed("Model", lambda name, quick: invariance.check(name, 2 if quick else 6)),
        invariance.MODELS,
        QUICK_MODELS,
    ),
    "faults": Part(
        "Faults", _observed("Fault", lambda name, quick: FAULTS[name]()), FAULTS, QUICK_FAULTS
    ),
    "limits": Part(
        "Limits",
        _observed("Limit", lambda name, quick: oversize.refuse(name)),
        oversize.LIMITS,
        QUICK_LIMITS,
    ),
}

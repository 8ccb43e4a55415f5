"""The jobs: their data, goals and sides, and how long each side runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import inputs
import thesis
from measures import EssRate, GroupEssRate, Memory, Time, TimeToError

import bvs_stan as bvs

# A side's script, and the variable that names its interpreter if that is not this Python.
PROGRAMS = {
    "ours": ("ours.py", None),
    "lstsq": ("peers/with_lstsq.py", None),
    "rstanarm": ("peers/with_rstanarm.R", "BVS_STAN_RSCRIPT"),
    "MCMCpack": ("peers/with_mcmcpack.R", "BVS_STAN_RSCRIPT"),
    "BoomSpikeSlab": ("peers/with_boom.R", "BVS_STAN_RSCRIPT"),
    "R": ("peers/thesis_study.R", "BVS_STAN_RSCRIPT"),
    "projpred": ("peers/with_projpred.R", "BVS_STAN_PROJPRED_RSCRIPT"),
    "lme4": ("peers/with_lme4.R", "BVS_STAN_RSCRIPT"),
    "a tenth of the groups": ("ours.py", None),
    "bambi": ("peers/with_bambi.py", "BVS_STAN_BAMBI_PYTHON"),
    "millipede": ("peers/with_millipede.py", "BVS_STAN_MILLIPEDE_PYTHON"),
}
BURN_IN = 0.1


@dataclass(frozen=True)
class Side:
    """Timed runs of a call, after an untimed one with the changes in `warm_up`, unless None."""

    name: str
    runs: int
    settings: dict = field(default_factory=dict)
    warm_up: dict | None = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """`goal` is our least advantage over the best peer or, with no peer, our greatest figure."""

    title: str
    call: str
    data: Callable
    measure: Time
    goal: float
    sides: list[Side]


def all_jobs(quick):
    """The jobs by name. `quick` shrinks them, to test the harness; its figures mean nothing."""

    def size(full, small):
        return small if quick else full

    def simulated(n, p, family="binomial"):
        return partial(inputs.simulated, size(n, min(n, 400)), size(p, min(p, 24)), family)

    def lesson(title, call, measure, goal):
        settings = {"iter": 2500}
        ours = Side("ours", size(7, 1), settings)
        peer = Side("rstanarm", size(3, 1), settings, size({}, None))
        return Job(title, call, bvs.datasets.lesson, measure, goal, [ours, peer])

    def logit(title, data, goal, runs, chains, walk):
        runs, chains, draws = size(runs, 1), size(chains, 2), size(1000, 50)
        sides = [
            Side("ours", size(runs + 2, 1)),
            Side("rstanarm", runs, {"chains": chains, "iter": 2 * draws}, {"iter": 10}),
            Side("bambi", runs, {"chains": chains, "draws": draws}, {"draws": 10, "tune": 10}),
            Side("MCMCpack", runs, {"iter": size(walk, 2000)}, {"iter": 100}),
        ]
        return Job(f"Logit: {title}", "logit", data, EssRate(), goal, sides)

    def by_bambi(settings, draws, runs=1):
        lengths = {"chains": 2, "draws": size(draws, 50)}
        return Side("bambi", size(runs, 1), settings | lengths, {"draws": 10, "tune": 10})

    def any_family(title, data, family, link, formula="y ~ .", coefficients=21, iter=600, runs=1):
        settings = {"formula": formula, "family": family, "link": link}
        peer = Side("rstanarm", 1, settings | {"iter": size(iter, 100)}, {"iter": 10})
        ours = Side("ours", size(3 * runs, 1), settings)
        sides = [ours, peer, by_bambi(settings, iter // 2, runs)]
        if family == "student_t":  # which rstanarm lacks
            sides.remove(peer)
        measure = GroupEssRate(0, coefficients)
        return Job(f"{family}, {link} link: {title}", "any_family", data, measure, 10, sides)

    def roaches(family):
        formula = "y ~ x1 + x2 + x3 + offset(o)"
        # Each run takes a fraction of a second, so one alone would be mostly the machine's noise.
        return any_family("roaches", inputs.roaches, family, "log", formula, 4, iter=4000, runs=9)

    def large(family, link):
        return any_family("n 20,000, p 20", simulated(20_000, 20, family), family, link)

    def horseshoe(title, data, chains=2, warmup=300, draws=300):
        run = {"chains": chains, "warmup": size(warmup, 10), "draws": size(draws, 10)}
        sides = [Side("ours", 1, {}, None), Side("rstanarm", 1, run, None)]
        return Job(f"Horseshoe: {title}", "horseshoe", data, EssRate(), 10, sides)

    def selection(title, data, inclusion, runs, call="select", **lengths):
        prior = {"inclusion": inclusion}
        sides = [Side("ours", size(runs, 2), prior)]
        for name, length in lengths.items():
            settings = prior | {"iter": size(length, length // 20), "burn_in": BURN_IN}
            sides.append(Side(name, size(4, 2), settings, {"iter": 20}))
        return Job(f"Selection: {title}", call, data, TimeToError(), 10, sides)

    def projection(title, data, family, goal):
        settings = {"family": family}
        sides = [Side("ours", size(5, 1), settings), Side("projpred", 1, settings)]
        return Job(f"Projection: {title}", "project", data, Time(), goal, sides)

    def groups(name, formula, family, coefficients):
        settings = {"formula": formula, "family": family}
        peer = Side("rstanarm", 1, settings | {"iter": size(1000, 100)}, {"iter": 10})
        sides = [Side("ours", size(5, 1), settings), peer, by_bambi(settings, 1000, runs=5)]
        measure = GroupEssRate(0, coefficients)
        return Job(f"Groups: {name}", "groups", partial(inputs.grouped, name), measure, 5, sides)

    def with_build(job):
        ours, *_, bambi = job.sides
        bambi = replace(bambi, runs=size(3, 1), settings=bambi.settings | {"build": True})
        return replace(job, title=f"{job.title}, with bambi's build", goal=10, sides=[ours, bambi])

    def memory(title, call, data):
        return Job(title, call, data, Memory(), 2000, [Side("ours", 1, warm_up=None)])

    crossed, intercepts = {"formula": "y ~ x1 + (1 | g) + (1 | h)"}, {"formula": "y ~ x1 + (1 | g)"}
    sleepstudy = groups("sleepstudy", "y ~ x1 + (x1 | g)", "gaussian", 2)
    replications = {"replications": size(20, 2)}
    return {
        "lesson": lesson("The whole lesson", "lesson", Time(0.3), 10),
        "lesson-fit": lesson("One lesson fit", "lesson_fit", EssRate(), 20),
        "logit-credit": logit("credit", inputs.credit, 10, runs=3, chains=4, walk=40_000),
        "logit-3000": logit("n 3000, p 4", simulated(3000, 4), 5, runs=3, chains=4, walk=20_000),
        "logit-20000": logit(
            "n 20,000, p 20", simulated(20_000, 20), 5, runs=1, chains=2, walk=20_000
        ),
        "logit-spambase": logit("spambase", inputs.spambase, 5, runs=1, chains=2, walk=10_000),
        "logit-lending": Job(
            "Logit: lending_club",
            "logit",
            inputs.lending,
            EssRate(),
            10,
            [Side("ours", size(3, 1)), by_bambi({}, 300)],
        ),
        "poisson-roaches": roaches("poisson"),
        "negative-binomial-roaches": roaches("negative_binomial"),
        "poisson-roaches-build": with_build(roaches("poisson")),
        "negative-binomial-roaches-build": with_build(roaches("negative_binomial")),
        "poisson-20000": large("poisson", "log"),
        "negative-binomial-20000": large("negative_binomial", "log"),
        "probit-20000": large("binomial", "probit"),
        "cloglog-20000": large("binomial", "cloglog"),
        "student-t-20000": any_family(
            "n 20,000, p 20", simulated(20_000, 20, "student_t"), "student_t", "identity"
        ),
        "horseshoe-10000": horseshoe("n 10,000, p 10", simulated(10_000, 10)),
        "horseshoe-ovarian": horseshoe("ovarian", inputs.ovarian, chains=4, warmup=400, draws=2000),
        "select-credit": selection(
            "credit", inputs.credit, 0.5, runs=12, BoomSpikeSlab=10_000, millipede=5000
        ),
        "select-200": selection(
            "n 1000, p 200",
            simulated(1000, 200),
            5 / 200,
            runs=8,
            BoomSpikeSlab=3000,
            millipede=4000,
        ),
        "select-counts": selection(
            "counts, n 1000, p 200",
            simulated(1000, 200, "poisson"),
            5 / 200,
            runs=8,
            call="select_counts",
            BoomSpikeSlab=1000,
        ),
        "select-ovarian": selection(
            "ovarian", inputs.ovarian, 5 / 1536, runs=6, BoomSpikeSlab=600, millipede=4000
        ),
        "select-spambase": selection("spambase", inputs.spambase, 0.5, runs=4, BoomSpikeSlab=1000),
        "select-lending": selection(
            "lending_club", inputs.lending, 0.05, runs=6, BoomSpikeSlab=1200
        ),
        "select-states": selection(
            "lending_club, int_rate + addr_state",
            partial(inputs.lending, ["int_rate", "addr_state"]),
            0.1,
            runs=8,
            BoomSpikeSlab=3000,
        ),
        "select-10000": memory("Selection: n 1000, p 10,000", "select", simulated(1000, 10_000)),
        "project-diabetes": projection("diabetes", inputs.diabetes, "gaussian", 10),
        "project-pima": projection("Pima", inputs.pima, "binomial", 2),
        "groups-exam": groups("exam", "y ~ x1 + x2 + (1 | g)", "gaussian", 3),
        "groups-sleepstudy": sleepstudy,
        "groups-sleepstudy-build": with_build(sleepstudy),
        "groups-cbpp": groups("cbpp", "cbind(y, m - y) ~ x1 + x2 + x3 + (1 | g)", "binomial", 4),
        "groups-contraception": groups(
            "contraception", "y ~ x1 + x2 + x3 + x4 + (1 | g)", "binomial", 5
        ),
        "groups-insteval": Job(
            "Groups: insteval",
            "group_means",
            lambda: inputs.grouped("insteval")[: size(None, 2000)],
            Time(size(0.005, 0.05)),
            1 / 20,
            [Side("ours", 1, crossed, None), Side("lme4", size(3, 1), crossed)],
        ),
        "groups-scaling": Job(
            "Groups: 5000 against 500",
            "group_means",
            partial(inputs.many_groups, size(5000, 200)),
            Time(size(0.2, 1)),
            1 / 15,
            [
                Side("ours", 1, intercepts),
                Side("a tenth of the groups", 3, intercepts | {"share": 0.1}),
            ],
        ),
        "gaussian": Job(
            "Gaussian: n 1,000,000, p 20",
            "gaussian",
            simulated(1_000_000, 20, "gaussian"),
            Time(size(0.0002, 0.01)),
            1 / 3,
            [Side("ours", 3), Side("lstsq", 3)],
        ),
        "compare": memory("Compare 3 logits: n 200,000, p 20", "compare", simulated(200_000, 20)),
        "study": Job(
            "The thesis's study, 20 replications",
            "study",
            partial(thesis.design_and_responses, **replications),
            Time(size(0.02, 0.2)),
            5,
            [
                Side("ours", size(3, 1), replications, {"replications": size(6, 2)}),
                Side("R", 1, replications | {"iter": size(10_000, 1000)}, None),
            ],
        ),
    }

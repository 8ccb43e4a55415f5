"""Simulation studies, and the two source documents recomputed."""

from bvs_stan.studies.reproductions.reproduce import reproduce
from bvs_stan.studies.reproductions.sections import Reproduction
from bvs_stan.studies.results import Study
from bvs_stan.studies.running import study

__all__ = ["Reproduction", "Study", "reproduce", "study"]

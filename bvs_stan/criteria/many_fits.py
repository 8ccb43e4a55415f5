"""Fits that do not depend on one another: in turn, or on the workers that joblib was given."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from bvs_stan.inference import one_blas_thread
from bvs_stan.model import Settings
from bvs_stan.progress import progress_bar

Task = TypeVar("Task")
Result = TypeVar("Result")


def each_fit(
    work: Callable[[Task, Settings], Result], tasks: Sequence[Task], settings: Settings, label: str
) -> list[Result]:
    """The work's result for each task, in order, and the same wherever it is done."""
    workers, results = _configured_workers(), {}
    own = replace(settings, progress=False, cores=settings.cores if workers == 1 else 1)

    def numbered(number: int) -> tuple[int, Result]:
        with one_blas_thread():
            return number, work(tasks[number], own)

    # Workers that are threads share this process's BLAS, and would undo one another's limit.
    with one_blas_thread(), progress_bar(len(tasks), label, settings.progress, "fit") as bar:

        def keep(found: tuple[int, Result]) -> None:
            results[found[0]] = found[1]
            bar.update()

        if workers == 1:
            for number in range(len(tasks)):
                keep(numbered(number))
        else:
            from bvs_stan.workers import in_parallel

            in_parallel(numbered, list(range(len(tasks))), workers, keep)
    return [results[number] for number in range(len(tasks))]


def _configured_workers() -> int:
    """One, outside `joblib.parallel_config`: most fits are over before a process could start."""
    joblib = sys.modules.get("joblib")
    return joblib.effective_n_jobs(None) if joblib else 1

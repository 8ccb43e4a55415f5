"""Taking turns with other processes at writing to the cache."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bvs_stan.errors import EngineError


@contextmanager
def turn_to_write(folder: Path) -> Iterator[None]:
    """Hold the lock beside `folder`. The system frees it if its holder is killed."""
    from filelock import FileLock, Timeout

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{folder}.lock")
        try:
            turn = lock.acquire(blocking=False)
        except Timeout:
            print(f"Waiting for another process to finish with {folder} ...", file=sys.stderr)
            turn = lock.acquire()
        with turn:
            yield
    except OSError as error:
        raise EngineError(
            f"Could not write to {folder}: {error}. "
            "Set BVS_STAN_CACHE to a writable folder with free space."
        ) from error

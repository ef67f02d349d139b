"""Pools of worker processes that report a crash and never outlive their parent."""

import gc
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# One thread each, because the workers already fill the cores; and a fixed hash seed, so that no
# library's iteration over a set can change a result.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONHASHSEED": "0",
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # The others keep what they free.
    # glibc would hand each training step's tensors back to the kernel, and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "LOGURU_DIAGNOSE": "NO",  # Or datatrove's logs would show variables, credentials included.
}


RANK_VARIABLE = "FINEWEB_LAB_RANK"
OBJECTS_PER_COLLECTION = 100_000
"""Python's own 700 spends an eighth of every import looking for garbage that is not there."""


def worker_rank() -> int:
    """Return this worker's number among those running the stage, which picks its GPU."""
    return int(os.environ.get(RANK_VARIABLE, "0"))


def available_cores() -> int:
    import loky

    return int(loky.cpu_count())


def new_pool(size: int, idle_seconds: float | None = None) -> Any:
    """Return a `concurrent.futures` executor whose processes start on first use."""
    from multiprocessing import resource_tracker as standard_tracker

    import loky
    from loky.backend import resource_tracker

    # The trackers free the semaphores of workers that we end, and would warn as they do.
    options, sys.warnoptions[:] = sys.warnoptions[:], ["ignore"]
    resource_tracker.ensure_running()
    standard_tracker.ensure_running()
    sys.warnoptions[:] = options
    return loky.ProcessPoolExecutor(
        size,
        timeout=idle_seconds,
        env=WORKER_ENVIRONMENT,
        initializer=_prepare_worker,
        initargs=(os.getpid(),),
    )


_spares: list[dict[int, Any]] = []


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Hand each finished pool to the next who asks, so that a multirun pays for imports once."""
    _spares.append({})
    try:
        yield
    finally:
        for pool in _spares.pop().values():
            pool.shutdown(kill_workers=True)


def borrow_pool(size: int) -> Any:
    return (_spares and _spares[-1].pop(size, None)) or new_pool(size)


def return_pool(size: int, pool: Any, is_idle: bool) -> None:
    if is_idle and _spares and size not in _spares[-1]:
        _spares[-1][size] = pool
    else:
        pool.shutdown(kill_workers=True)


def _prepare_worker(parent: int) -> None:
    import signal

    from loky import process_executor

    # loky takes growth of 300 MB for a leak and restarts the worker. Importing torch is no leak.
    process_executor._MAX_MEMORY_LEAK_SIZE = 1 << 40
    # Ctrl-C reaches the whole process group. The parent alone answers it, by ending the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    warnings.simplefilter("ignore")
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(1)

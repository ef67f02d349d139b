"""Pools of worker processes that report a crash and never outlive their parent."""

import os
import sys
import threading
import time
import warnings
from contextlib import suppress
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


def _prepare_worker(parent: int) -> None:
    import signal

    from loky import process_executor

    # loky takes growth of 300 MB for a leak and restarts the worker. Importing torch is no leak.
    process_executor._MAX_MEMORY_LEAK_SIZE = 1 << 40
    # Ctrl-C reaches the whole process group. The parent alone answers it, by ending the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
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

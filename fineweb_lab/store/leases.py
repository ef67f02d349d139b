"""Leases: claims that a dead holder loses."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

LEASE_SECONDS = 60
"""How long a silent holder on another host keeps its claim. A dead local one loses it at once."""
POLL_SECONDS = (0.02, 2.0)
"""The least and the most between a waiter's looks, which are a tenth of its wait apart."""


class BusyError(Exception):
    """Another process holds the lease."""


@contextmanager
def leased(path: Path, wait: bool = True, holders: int = 1) -> Iterator[None]:
    """Hold a lease that at most so many can have at once."""
    lease = _acquire([path, *(Path(f"{path}-{n}") for n in range(1, holders))], wait)
    try:
        yield
    finally:
        lease.release()


def _acquire(paths: Sequence[Path], wait: bool) -> Any:
    import filelock

    leases = [filelock.SoftFileLease(path, lease_duration=LEASE_SECONDS) for path in paths]
    started = time.monotonic()
    while True:
        for lease in leases:
            with suppress(filelock.Timeout):
                lease.acquire(timeout=0)
                return lease
        if not wait:
            raise BusyError(paths[0].name)
        # Each look is several calls to a file system that thousands may share.
        least, most = POLL_SECONDS
        time.sleep(min(max((time.monotonic() - started) / 10, least), most))

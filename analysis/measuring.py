"""Timing commands, and the memory of their processes."""

import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    """The resident size of the largest single process."""


def measure(command: Sequence[object]) -> Cost:
    started, peak = time.perf_counter(), 0
    arguments = [str(part) for part in command]
    with (
        tempfile.TemporaryFile() as log,
        psutil.Popen(arguments, stdout=log, stderr=log) as process,
    ):
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    peak = max(peak, member.memory_info().rss)
        if status:
            log.seek(0)
            raise SystemExit(
                f"{' '.join(arguments)} failed:\n{log.read()[-3000:].decode(errors='replace')}"
            )
    return Cost(time.perf_counter() - started, peak)


def build(source: Path, store: Path, *overrides: str) -> Cost:
    """Run `build` as a user would, with its output beside the store."""
    places = (f"source.path={source}", f"workdir={store}", f"out={store}-out")
    fixed = ("build", "source=files", "language_model=packaged")
    return measure([sys.executable, "-m", "fineweb_lab", *fixed, *places, *overrides])

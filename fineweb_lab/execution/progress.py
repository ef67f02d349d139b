"""Progress: tasks report it into a file, and the command draws it."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import ClassVar

LOG_INTERVAL_SECONDS = 20


@dataclass
class Meter:
    """The work that one worker has done in a stage, in units of task weight."""

    path: Path
    finished: float = 0
    current_weight: float = 0
    written_at: float = 0
    interval: ClassVar[float] = 0.2

    def write(self, fraction: float) -> None:
        if time.monotonic() - self.written_at > self.interval:
            with suppress(OSError):
                self.path.write_text(str(self.finished + fraction * self.current_weight))
            self.written_at = time.monotonic()


_meters: list[Meter] = []


@contextmanager
def metered(path: Path) -> Iterator[Meter]:
    """Send this process's reports to `path`."""
    _meters.append(Meter(path))
    try:
        yield _meters[-1]
    finally:
        _meters.pop()


def report(fraction: float) -> None:
    """Say how much of the running task is done. Cheap enough for an inner loop."""
    if _meters:
        _meters[-1].write(fraction)


@contextmanager
def following(title: str, weight: float) -> Iterator[Callable[[list[Path]], None]]:
    """Give a function that shows the progress which workers have reported into some folders."""
    done: dict[Path, float] = {}
    told_at = -math.inf

    def refresh(folders: list[Path]) -> None:
        nonlocal told_at
        if time.monotonic() - told_at > LOG_INTERVAL_SECONDS and _tell_notices(title, folders):
            told_at = time.monotonic()
        for path in (path for folder in folders for path in folder.glob("*.progress")):
            with suppress(OSError, ValueError):  # Caught between truncation and writing.
                done[path] = max(done.get(path, 0), float(path.read_text()))
        show(min(sum(done.values()) / (weight or 1), 1))

    with display(title) as show:
        yield refresh


def _tell_notices(title: str, folders: list[Path]) -> bool:
    """Print why workers are waiting, if any has said so since the last time."""
    lines = []
    for path in (path for folder in folders for path in folder.glob("*.notice")):
        with suppress(OSError):
            lines.append(path.read_text())
            path.unlink()
    if line := max(lines, default=""):
        others = f" {len(lines) - 1} more worker(s) had to retry." * (len(lines) > 1)
        print(f"{title}: {line}{others}", file=sys.stderr, flush=True)
    return bool(line)


@contextmanager
def display(title: str) -> Iterator[Callable[[float], None]]:
    """Show a stage's progress: a bar on a terminal, an occasional line in a log."""
    started = time.monotonic()
    with (_bar if sys.stderr.isatty() else _lines)(title) as update:
        yield update
    print(f"{title}: {time.monotonic() - started:.1f} s", file=sys.stderr, flush=True)


@contextmanager
def _bar(title: str) -> Iterator[Callable[[float], None]]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        "left",
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, speed_estimate_period=600
    ) as bar:
        row = bar.add_task(title, total=1)
        yield lambda fraction: bar.update(row, completed=fraction)


@contextmanager
def _lines(title: str) -> Iterator[Callable[[float], None]]:
    started = printed = time.monotonic()

    def update(fraction: float) -> None:
        nonlocal printed
        now = time.monotonic()
        if fraction > 0 and now - printed > max(LOG_INTERVAL_SECONDS, (now - started) / 10):
            left = timedelta(seconds=round((now - started) * (1 - fraction) / fraction))
            print(f"{title}: {fraction:.0%}, about {left} left", file=sys.stderr, flush=True)
            printed = now

    yield update

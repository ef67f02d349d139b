"""Timing commands, and the memory of their processes."""

import re
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    """The resident size of the largest single process."""
    stages: dict[str, "Cost"] = field(default_factory=dict)
    """Of a command of the lab, which prints a line as each stage ends."""


def measure(command: Sequence[object]) -> Cost:
    arguments, sizes, stages, said = [str(part) for part in command], [0], {}, []
    started, ended = time.perf_counter(), threading.Event()
    process = psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def watch() -> None:
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                sizes.append(max(member.memory_info().rss for member in family))

    threading.Thread(target=watch, daemon=True).start()
    first = 0
    for line in process.stdout:
        said.append(line)
        if found := re.fullmatch(r"([A-Z][a-z ]+): ([\d.]+) s\n", line):
            stages[found[1]], first = Cost(float(found[2]), max(sizes[first:])), len(sizes) - 1
    status = process.wait()
    ended.set()
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{''.join(said)[-3000:]}")
    return Cost(time.perf_counter() - started, max(sizes), stages)


def build(source: Path, store: Path, *overrides: str) -> Cost:
    """Run `build` as a user would, with its output beside the store."""
    places = (f"source.path={source}", f"workdir={store}", f"out={store}-out")
    fixed = ("build", "source=files", "language_model=packaged")
    return measure([sys.executable, "-m", "fineweb_lab", *fixed, *places, *overrides])

"""Timing commands, and the memory of their processes."""

import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    """Of every process together."""
    peak_bytes: int = 0
    """The resident size of the largest single process."""
    stages: dict[str, "Cost"] = field(default_factory=dict)
    """Of a command of the lab, which prints a line as each stage ends."""


def measure(command: Sequence[object]) -> Cost:
    arguments, sizes, said = [str(part) for part in command], [0], []
    used: dict[int, float] = {}
    stages: dict[str, Cost] = {}
    started, ended = time.perf_counter(), threading.Event()
    process = psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def look() -> float:
        with suppress(psutil.Error):
            for member in (process, *process.children(recursive=True)):
                used[member.pid] = sum(member.cpu_times()[:2])
                sizes.append(member.memory_info().rss)
        return sum(list(used.values()))

    def watch() -> None:
        # Less often as time goes on, since looking takes from the cores that are being timed.
        while not ended.wait(min(0.25 + (time.perf_counter() - started) / 60, 1)):
            look()

    threading.Thread(target=watch, daemon=True).start()
    first, before = 0, 0.0
    for line in process.stdout:
        said.append(line)
        if found := re.fullmatch(r"([A-Z][a-z ]+): ([\d.]+) s\n", line):
            earlier, now = stages.get(found[1], Cost()), look()
            stages[found[1]] = Cost(
                earlier.seconds + float(found[2]),
                earlier.cpu_seconds + now - before,
                max(earlier.peak_bytes, *sizes[first:]),
            )
            first, before = len(sizes) - 1, now
    cpu_seconds, status = look(), process.wait()
    ended.set()
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{''.join(said)[-3000:]}")
    return Cost(time.perf_counter() - started, cpu_seconds, max(sizes), stages)


def real_texts(path: str) -> list[str]:
    """Return the documents of any files that the lab reads."""
    from fineweb_lab.corpus.reading import whole_files
    from fineweb_lab.store.entries import Store

    with tempfile.TemporaryDirectory() as folder:
        shards = [shard for file in whole_files(Store.open(folder), path) for shard in file.shards]
        return [text for shard in shards for text in shard.read("text")[0].to_pylist()]


def build(source: Path, store: Path, *overrides: str) -> Cost:
    """Run `build` as a user would, with its output beside the store."""
    places = (f"source.path={source}", f"workdir={store}", f"out={store}-out")
    fixed = ("build", "source=files", "language_model=packaged")
    return measure([sys.executable, "-m", "fineweb_lab", *fixed, *places, *overrides])

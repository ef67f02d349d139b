"""The store's record of submitted jobs, by which a later command picks them up."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fineweb_lab.execution.slurm import cluster
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.disk import write_atomically
from fineweb_lab.store.entries import ATTEMPT, STARTED, Store

RECORD = "job.json"
SUBMITTING = "jobs"
"""The lease under which jobs are submitted, and records without a job are cleared."""
FIRST_ASK_SECONDS, LONGEST_PAUSE_SECONDS = 3.0, 60.0


@dataclass(frozen=True)
class Job:
    """One attempt at a stage. Slurm knows it by name, so no id can be lost in a crash."""

    folder: Path
    stage: str
    tasks: frozenset[str]
    started: float
    """When the command that submitted it began."""
    user: int | None = None
    ranks: int | None = None

    @property
    def name(self) -> str:
        return f"fineweb_lab-{self.folder.name}"

    @classmethod
    def create(cls, store: Store, stage: Stage, ranks: int = 1) -> "Job":
        folder = store.root / "jobs" / stage.new_name()
        folder.mkdir(parents=True)
        names = [task.name for task in stage.tasks]
        record = {"stage": stage.name, "tasks": names, "started": STARTED}
        record |= {"user": os.getuid(), "ranks": ranks}
        write_atomically(folder / RECORD, json.dumps(record))
        return cls.read(folder)

    @classmethod
    def read(cls, folder: Path) -> "Job":
        saved = json.loads((folder / RECORD).read_bytes())
        required = (saved["stage"], frozenset(saved["tasks"]), saved["started"])
        return cls(folder, *required, saved.get("user"), saved.get("ranks"))

    @property
    def is_ending(self) -> bool:
        """Whether every rank has said that it is about to leave the queue."""
        return len(list(self.folder.glob("*.ended"))) == self.ranks

    @property
    def failure(self) -> str | None:
        """Return what the first task that failed had to say."""
        return next((p.read_text(encoding="utf-8") for p in self.folder.glob("*.failed")), None)

    def retire(self, logs: Path) -> Path:
        """Move what is left of a job that has ended to the logs, and return its place there."""
        logs.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # Another command waited for it too.
            for private in self.folder.glob("*.pik"):
                private.unlink()
            (self.folder / "launch_script.slurm").unlink(missing_ok=True)
            shutil.move(self.folder, logs / self.folder.name)
        return logs / self.folder.name


def recorded(store: Store) -> list[Job]:
    found = []
    for name in store.names("jobs", ATTEMPT):
        with suppress(OSError, ValueError, KeyError, TypeError):
            found.append(Job.read(store.root / name))
    return found


def live(jobs: list[Job]) -> dict[Job, list[cluster.Queued]]:
    """Return the jobs that Slurm still has, each with its lines of the queue."""
    users = {job.user for job in jobs}
    lines = cluster.queue([job.name for job in jobs], users.pop() if len(users) == 1 else None)
    found = {job: [line for line in lines if line.name == job.name] for job in jobs}
    return {job: own for job, own in found.items() if own}


def watch(jobs: list[Job], refresh: Callable[[], None]) -> Iterator[list[cluster.Queued]]:
    """Yield the jobs' lines of the queue, until there are none.

    The controller serves the whole cluster, so it is asked ever more rarely. The jobs' own folders
    say when they are ending, and then it is asked at once.
    """
    started = since = time.monotonic()
    due, is_ending = FIRST_ASK_SECONDS, False
    while jobs:
        time.sleep(min(0.3 + (time.monotonic() - (since if is_ending else started)) / 30, 30))
        refresh()
        if not is_ending and all(job.is_ending for job in jobs):
            since, due, is_ending = time.monotonic(), 0.5, True
        if (waited := time.monotonic() - since) >= due:
            alive = live(jobs)
            jobs, due = list(alive), waited + min(waited, LONGEST_PAUSE_SECONDS)
            yield [line for lines in alive.values() for line in lines]

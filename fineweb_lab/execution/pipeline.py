"""A stage's tasks as a datatrove pipeline, which any of datatrove's executors can run."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from datatrove.executor.local import LocalPipelineExecutor
from datatrove.pipeline.base import PipelineStep

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.execution import progress, stopping
from fineweb_lab.execution.processes import OBJECTS_PER_COLLECTION, RANK_VARIABLE
from fineweb_lab.execution.stage import Stage
from fineweb_lab.io.downloads import telling_retries
from fineweb_lab.store.leases import BusyError
from fineweb_lab.store.tasks import Task

NEIGHBOURS = 15
"""The ranks that one helps. Looking at every other's tasks would swamp a shared file system."""


class TaskStep(PipelineStep):
    """Each rank does its share of the tasks, then takes over those that others have not begun."""

    type = "fineweb_lab"

    def __init__(
        self, stage: Stage, logs: Path, shares_gpus: bool = False, helps: bool = True
    ) -> None:
        self.name = stage.name
        super().__init__()
        self.tasks, self.logs, self.shares_gpus, self.helps = stage.tasks, logs, shares_gpus, helps
        self.computed: list[str] = []

    def run(self, data: None, rank: int = 0, world_size: int = 1) -> None:
        os.environ[RANK_VARIABLE] = str(rank if self.shares_gpus else 0)
        gc.set_threshold(OBJECTS_PER_COLLECTION)  # On a cluster, the process is not ours to set up.
        helped = range(1, min(world_size, NEIGHBOURS + 1) if self.helps else 0)
        others = [
            t for n in helped for t in self.tasks[(rank + n) % world_size :: world_size][::-1]
        ]
        with (
            progress.metered(self.logs / f"{rank}.progress") as meter,
            telling_retries((self.logs / f"{rank}.notice").write_text),
        ):
            busy = [t for t in self.tasks[rank::world_size] if not self._do(t, meter, wait=False)]
            for task in others:
                if not self._failure(task).exists():
                    self._do(task, meter, wait=False)
            for task in busy:
                self._do(task, meter, wait=True)

    def _do(self, task: Task, meter: progress.Meter, wait: bool) -> bool:
        meter.current_weight = task.weight
        try:
            with self.track_time():
                computed = task.ensure(wait)
        except BusyError:
            return False
        except Exception as error:
            message = str(error)
            if not isinstance(error, LabError):
                message = (
                    f"{self.name} failed on {task.label}: {first_line(error)}. Finished work is "
                    f"kept, so running again does only what is missing. The log is in {self.logs}."
                )
            with suppress(OSError):  # The disk may be full.
                self._failure(task).write_text(message, encoding="utf-8")
            raise LabError(message) from error
        if computed:
            print(f"Computed {task.name}", flush=True)
            self.computed.append(task.name)
            meter.finished += task.weight
            meter.write(0)
        stopping.raise_if_asked()
        return True

    def _failure(self, task: Task) -> Path:
        return self.logs / f"{task.key}.failed"


class Ranks(LocalPipelineExecutor):
    """datatrove's local executor, with its ranks on workers that the caller owns.

    Upstream's own pool waits forever for a worker that was killed, pays every import again at each
    stage, and with one worker runs in the caller, whose terminal then gets every library's log.
    """

    def __init__(self, step: TaskStep, ranks: int) -> None:
        super().__init__([step], tasks=ranks, logging_dir=str(step.logs), skip_completed=False)
        self.step = step

    def run_rank(self, rank: int) -> list[str]:
        with _output_to(self.step.logs / f"{rank}.log"):
            self._run_for_rank(rank)
        return self.step.computed


@contextmanager
def _output_to(path: Path) -> Iterator[None]:
    """Point this worker's output at a file, for native libraries and child processes too."""
    with path.open("ab") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()

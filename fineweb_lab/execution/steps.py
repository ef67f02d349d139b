"""A stage's tasks as a datatrove pipeline, which any of datatrove's executors can run."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from datatrove.executor.local import LocalPipelineExecutor
from datatrove.pipeline.base import PipelineStep

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.execution import progress
from fineweb_lab.execution.processes import RANK_VARIABLE
from fineweb_lab.store import BusyError, Task


class TaskStep(PipelineStep):
    """Each rank does its share of the tasks, then takes over those that others have not begun."""

    type = "fineweb_lab"

    def __init__(self, name: str, tasks: Sequence[Task], logs: Path) -> None:
        self.name = name
        super().__init__()
        self.tasks = tasks
        self.logs = logs
        self.computed: list[str] = []

    def run(self, data: None, rank: int = 0, world_size: int = 1) -> None:
        os.environ[RANK_VARIABLE] = str(rank)
        others = [task for i, task in enumerate(self.tasks) if i % world_size != rank]
        with progress.metered(self.logs / f"{rank}.progress") as meter:
            busy = [t for t in self.tasks[rank::world_size] if not self._do(t, meter, wait=False)]
            for task in reversed(others):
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
        except LabError:
            raise
        except Exception as error:
            raise LabError(
                f"{self.name} failed on {task.label}: {first_line(error)}. Finished work is kept, "
                f"so running again does only what is missing. The log is in {self.logs}."
            ) from error
        if computed:
            self.computed.append(task.name)
            meter.finished += task.weight
            meter.write(0)
        return True


class WarmLocalExecutor(LocalPipelineExecutor):
    """datatrove's local executor, with its ranks on a pool that the caller owns.

    Upstream's own pool waits forever for a worker that was killed, pays every import again at each
    stage, and with one worker runs in the caller, whose terminal then gets every library's log.
    """

    def __init__(self, step: TaskStep, ranks: int) -> None:
        super().__init__([step], tasks=ranks, logging_dir=str(step.logs), skip_completed=False)
        self.step = step

    def submit(self, pool: Any) -> list[Any]:
        """Start every rank and return their futures."""
        return [pool.submit(self._run_logged, rank) for rank in range(self.world_size)]

    def _run_logged(self, rank: int) -> list[str]:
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
        sys.stdout.flush()
        sys.stderr.flush()

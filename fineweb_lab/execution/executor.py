"""The executor: runs whichever of a stage's tasks the store lacks."""

import importlib
import math
import pickle
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any, Self

from fineweb_lab.errors import LabError
from fineweb_lab.execution import gpus, processes, progress
from fineweb_lab.execution.choice import Machine
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import NotStoredError, Store
from fineweb_lab.store.tasks import Task


class Executor:
    """Runs stages on this machine's cores. Workers start on first use and stay warm."""

    def __init__(self, store: Store, workers: int | None = None) -> None:
        self.store = store
        self.workers = workers or processes.available_cores()
        self.seconds: dict[str, float] = defaultdict(float)
        """Wall time per stage."""
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release(is_idle=True)

    @property
    def machine(self) -> Machine:
        import psutil

        return Machine(gpus.memories(), self.workers, psutil.virtual_memory().total)

    def share_cores(self, tasks: int, most: int) -> tuple[int, int]:
        """For tasks that can each use `most` cores, return how many run at once, on how many."""
        at_once = min(max(tasks, 1), math.ceil(self.workers / most))
        return at_once, self.workers // at_once

    def warm_up(self, module: str) -> None:
        """Have the workers import a module now, while this process is busy with other things."""
        self._pool = self._pool or processes.borrow_pool(self.workers)
        for _ in range(self.workers):
            self._pool.submit(_import, "fineweb_lab.execution.pipeline", module)

    def run(self, name: str, tasks: Iterable[Task], at_once: int | None = None) -> set[str]:
        return self.run_all([Stage(name, list(tasks), at_once)])

    def run_all(self, stages: Sequence[Stage]) -> set[str]:
        """Leave every task's entry in the store. Each stage follows the one before.

        Return the names of those that were computed here, and not by another process meanwhile.
        """
        computed: set[str] = set()
        for stage in map(Stage.unfinished, stages):
            if stage.tasks:
                computed |= self._run(stage)
        return computed

    def _run(self, stage: Stage) -> set[str]:
        if self.store.read_only:
            raise NotStoredError(stage.tasks[0].name)
        logs = self.store.root / "logs" / stage.new_name()
        logs.mkdir(parents=True)
        try:
            computed = self._await(stage, self._start(stage, logs), logs)
        except BaseException:
            self._release(is_idle=False)
            raise
        if stage.wants_gpu:  # Only ending the workers ends their hold on the GPUs.
            self._release(is_idle=False)
        keep_only_logs(logs, logs.parent)
        return computed

    def _start(self, stage: Stage, logs: Path) -> list["futures.Future[list[str]]"]:
        from loky.backend import reduction

        fitting = stage.at_once or (stage.wants_gpu and len(gpus.memories())) or self.workers
        count = min(len(stage.tasks), fitting, self.workers)
        self._pool = self._pool or processes.borrow_pool(self.workers)
        packed = bytes(reduction.dumps(stage))  # Once, and not for each worker.
        return [self._pool.submit(_run_packed, packed, logs, rank, count) for rank in range(count)]

    def _await(
        self, stage: Stage, ranks: list["futures.Future[list[str]]"], logs: Path
    ) -> set[str]:
        started, running = time.monotonic(), set(ranks)
        computed: set[str] = set()
        with progress.following(stage.name, sum(task.weight for task in stage.tasks)) as refresh:
            while running:
                finished, running = futures.wait(running, 0.2, futures.FIRST_EXCEPTION)
                for future in finished:
                    if error := future.exception():
                        raise self._explain(error, stage, logs) from None
                    computed.update(future.result())
                refresh([logs])
        self.seconds[stage.name] += time.monotonic() - started
        return computed

    def _explain(self, error: BaseException, stage: Stage, logs: Path) -> BaseException:
        if not isinstance(error, futures.BrokenExecutor):
            return error
        return LabError(
            f"{stage.name}: a worker was killed, most often for lack of memory. Finished work is "
            "kept; run again, with fewer executor.workers= if memory was short. "
            f"The log is in {logs}."
        )

    def _release(self, is_idle: bool) -> None:
        if self._pool:
            processes.return_pool(self.workers, self._pool, is_idle)
            self._pool = None


def run_rank(stage: Stage, logs: Path, rank: int, ranks: int, shares_gpus: bool) -> list[str]:
    """Do a worker's part of a stage. Only workers wait for datatrove to load."""
    from fineweb_lab.execution.pipeline import Ranks, TaskStep

    return Ranks(TaskStep(stage, logs, shares_gpus), ranks).run_rank(rank)


def _run_packed(stage: bytes, logs: Path, rank: int, ranks: int) -> list[str]:
    return run_rank(pickle.loads(stage), logs, rank, ranks, True)


def keep_only_logs(folder: Path, logs: Path) -> None:
    """Fold a finished stage's folder into one file, to keep the store's file count low."""
    logs.mkdir(exist_ok=True)
    with (logs / f"{folder.name}.log").open("wb") as merged:
        for path in sorted(folder.glob("*.log")):
            merged.write(path.read_bytes())
    shutil.rmtree(folder, ignore_errors=True)


def _import(*modules: str) -> None:
    for module in modules:
        importlib.import_module(module)

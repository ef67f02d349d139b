"""The executor: runs whichever of a stage's tasks the store lacks."""

import importlib
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any, Self

from fineweb_lab.errors import LabError
from fineweb_lab.execution import processes, progress
from fineweb_lab.store import NotStoredError, Store, Task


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

    def warm_up(self, module: str) -> None:
        """Have the workers import a module now, while this process is busy with other things."""
        self._pool = self._pool or processes.borrow_pool(self.workers)
        for _ in range(self.workers):
            self._pool.submit(_import, "fineweb_lab.execution.steps", module)

    def restart_workers(self) -> None:
        """End the workers, and with them their hold on any GPU. The next stage starts new ones."""
        self._release(is_idle=False)

    def run(self, stage: str, tasks: Iterable[Task], at_once: int | None = None) -> set[str]:
        """Leave every task's entry in the store, computing at most `at_once` at a time.

        Return the names of those that were computed here, and not by another process meanwhile.
        """
        missing = [task for task in {t.name: t for t in tasks}.values() if not task.find()]
        if not missing:
            return set()
        if self.store.read_only:
            raise NotStoredError(missing[0].name)
        started = time.monotonic()
        logs = self.store.root / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        logs.mkdir(parents=True)
        try:
            computed = self._dispatch(
                stage, missing, min(len(missing), at_once or self.workers), logs
            )
        except BaseException:
            self._release(is_idle=False)
            raise
        _keep_only_logs(logs, stage)
        self.seconds[stage] += time.monotonic() - started
        return computed

    def _dispatch(self, stage: str, tasks: Sequence[Task], ranks: int, logs: Path) -> set[str]:
        from fineweb_lab.execution.steps import TaskStep, WarmLocalExecutor

        self._pool = self._pool or processes.borrow_pool(self.workers)
        total, done = sum(task.weight for task in tasks) or 1, 0.0
        computed: set[str] = set()
        with progress.display(stage) as show:
            step = TaskStep(stage, tasks, logs)
            running = set(WarmLocalExecutor(step, min(ranks, self.workers)).submit(self._pool))
            while running:
                finished, running = futures.wait(running, 0.2, futures.FIRST_EXCEPTION)
                try:
                    for future in finished:
                        computed.update(future.result())
                except futures.BrokenExecutor:
                    raise LabError(
                        f"{stage}: a worker was killed, most often for lack of memory. Finished "
                        "work is kept; run again, with fewer executor.workers= if memory was "
                        f"short. The log is in {logs}."
                    ) from None
                done = max(done, progress.work_done(logs))
                show(min(done / total, 1))
        return computed

    def _release(self, is_idle: bool) -> None:
        if self._pool:
            processes.return_pool(self.workers, self._pool, is_idle)
            self._pool = None


def _import(*modules: str) -> None:
    for module in modules:
        importlib.import_module(module)


def _keep_only_logs(folder: Path, stage: str) -> None:
    """Fold a finished stage's folder into one file, to keep the store's file count low."""
    merged = folder.with_name(f"{folder.name}-{stage.split()[0].lower()}.log")
    merged.write_bytes(b"".join(path.read_bytes() for path in sorted(folder.glob("*.log"))))
    shutil.rmtree(folder, ignore_errors=True)

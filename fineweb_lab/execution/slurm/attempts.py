"""One attempt of one job of an array: when it is stopped, and whether it is requeued."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fineweb_lab.execution import stopping
from fineweb_lab.execution.pipeline import TaskStep
from fineweb_lab.execution.slurm import cluster


class Attempt:
    """Slurm sends USR1 before the time limit, and TERM when it cancels or pre-empts."""

    def __init__(self, step: TaskStep, rank: int, saves: bool, warning: float) -> None:
        self.step, self.saves, self.warning = step, saves, warning
        self._request, self._stalled, self._failed, self._ended = (
            step.logs / f"{rank}.{kind}" for kind in ("stop", "stalled", "failed", "ended")
        )
        self._had_stalled = self._stalled.exists()
        self._signals: list[int] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        stopping.listen_at(self._request)
        for number in (signal.SIGUSR1, signal.SIGTERM):
            signal.signal(number, self._stop)
        try:
            yield
        except stopping.Stopped:
            print("Stopping, with all that could be saved.", flush=True)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if signal.SIGTERM not in self._signals:  # Or Slurm itself decides what comes next.
                self._requeue_or_fail()
            elif self._has_advanced:
                self._stalled.unlink(missing_ok=True)
            sys.exit(1)
        except Exception:
            self._ended.touch()
            raise
        self._ended.touch()

    @property
    def _has_advanced(self) -> bool:
        return bool(self.step.computed) or stopping.has_saved()

    def _stop(self, number: int, _: object) -> None:
        self._signals.append(number)
        if not self.saves:
            raise stopping.Stopped
        stopping.ask()
        if number == signal.SIGUSR1:  # An older checkpoint is better than no requeue.
            last_chance = threading.Timer(0.9 * self.warning, self._requeue_or_fail)
            last_chance.daemon = True
            last_chance.start()

    def _requeue_or_fail(self) -> None:
        """One attempt that gets nowhere may be a slow node. A second is the time limit."""
        if self._has_advanced:
            for mark in (self._stalled, self._failed):
                mark.unlink(missing_ok=True)
        elif self._had_stalled:
            kind = "gpu" if self.saves else "cpu.hours= or executor.gpu"
            self._failed.write_text(
                f"{self.step.name} does not fit its time limit: twice in a row a job ran out of "
                f"time without finishing or saving anything. Raise executor.{kind}.hours=. "
                "Finished work is kept.",
                encoding="utf-8",
            )
            self._ended.touch()
            return
        else:
            self._stalled.touch()
        element = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
        cluster.call("scontrol", "requeue", element)

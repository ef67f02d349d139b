"""`executor=ray`: each rank of a stage is a Ray task, on a running cluster or a local one."""

import logging
import os
import socket
from concurrent import futures
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.execution import processes
from fineweb_lab.execution.choice import ExecutorChoice, Machine
from fineweb_lab.execution.executor import Executor, run_rank
from fineweb_lab.execution.stage import Stage
from fineweb_lab.io.downloads import without_credentials
from fineweb_lab.store.entries import Store

CONNECT_SECONDS = 15
RETRIES = 3
"""For a rank whose worker or node dies. A task's own error is not retried."""


class RayExecutor(Executor):
    def __init__(self, store: Store, choice: ExecutorChoice) -> None:
        super().__init__(store, choice.workers)
        self.choice, self.address = choice, choice.address or os.environ.get("RAY_ADDRESS")
        self._running: list[Any] = []
        self._is_ours = False

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        if self._is_ours:
            self._ray.shutdown()

    @property
    def machine(self) -> Machine:
        asked, own = self.choice.gpu, super().machine
        if not self.address:
            return Machine(own.gpu_memories[: asked.gpus], asked.cpus or 1, own.memory)
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        count = int(max(node.get("GPU", 0) for node in nodes)) if asked.gpus is None else asked.gpus
        memory = 1e9 * asked.memory_gb if asked.memory_gb else max(n["memory"] for n in nodes)
        return Machine((int(asked.gpu_memory_gb * 1e9),) * count, asked.cpus or 1, int(memory))

    def share_cores(self, tasks: int, most: int) -> tuple[int, int]:
        return tasks, self.choice.cpu.cpus or 1

    def warm_up(self, module: str) -> None:
        pass

    def check(self, stage: Stage) -> str:
        """Say how many of the stage's ranks fit, or raise if none can."""
        room = self._request(stage)[1]
        return f"fits {room} time(s) at once" if room else "would wait for the autoscaler"

    def _start(self, stage: Stage, logs: Path) -> list["futures.Future[list[str]]"]:
        if stage.needs_network:
            return super()._start(stage, logs)
        count, _, options = self._request(stage)
        shared = self._ray.put(stage)
        # A worker that has used a GPU keeps its memory there, and that device, until it exits.
        declare = self._ray.remote(max_calls=int(stage.wants_gpu), max_retries=RETRIES)
        remote = declare(run_rank).options(name=stage.name, **options)
        self._running = [remote.remote(shared, logs, rank, count, False) for rank in range(count)]
        return [reference.future() for reference in self._running]

    def _request(self, stage: Stage) -> tuple[int, int, dict[str, Any]]:
        """Return the number of ranks, how many the cluster has room for, and what each declares."""
        if stage.nodes > 1:
            raise LabError("On Ray a run uses one node. For devices.nodes=, use executor=slurm.")
        asked = self.choice.gpu if stage.runs_models or stage.wants_gpu else self.choice.cpu
        needs = {
            "CPU": (asked.cpus or 1) * stage.processes,
            "GPU": stage.processes * stage.wants_gpu,
            "memory": int(1e9 * (asked.memory_gb or 0)),
        }
        wanted = {name: amount for name, amount in (needs | asked.custom).items() if amount}
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        room = int(sum(min(node.get(k, 0) // v for k, v in wanted.items()) for node in nodes))
        # A number of workers given for a running cluster may be for its autoscaler to find.
        count = asked.workers or self.choice.workers or room
        if not (count if self.address else room):
            raise LabError(
                f"{stage.name} needs {wanted} on one node, which no node of the cluster has. "
                "Ask for less in executor.cpu or executor.gpu."
            )
        options = {"num_cpus": needs["CPU"], "num_gpus": needs["GPU"], "resources": asked.custom}
        return min(count, len(stage.tasks)), room, options | {"memory": needs["memory"] or None}

    def _explain(self, error: BaseException, stage: Stage, logs: Path) -> BaseException:
        cause = getattr(error, "cause", error)
        if isinstance(cause, LabError):
            return LabError(str(cause))
        return LabError(
            f"{stage.name} failed on Ray: {first_line(cause)}. Finished work is kept. Check that "
            f"every node has fineweb_lab and sees {self.store.root}. The log is in {logs}."
        )

    def _release(self, is_idle: bool) -> None:
        super()._release(is_idle)
        for reference in () if is_idle else self._running:
            with suppress(ValueError, self._ray.exceptions.RayError):
                self._ray.cancel(reference, force=True)
        self._running = []

    @cached_property
    def _ray(self) -> Any:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        if not self.address:  # Whatever its name, this keeps a local cluster on the loopback.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        try:
            import ray
        except ImportError:
            raise LabError("executor=ray needs Ray. Run `pip install ray`.") from None
        if ray.is_initialized():
            return ray
        options: dict[str, Any] = {"num_cpus": self.workers, "include_dashboard": False}
        try:
            _reach(self.address or "local")
            ray.init(
                self.address or "local",
                runtime_env={"env_vars": processes.WORKER_ENVIRONMENT},
                log_to_driver=False,
                logging_level=logging.ERROR,
                **({} if self.address else options),
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise LabError(
                f"Cannot use Ray at {without_credentials(self.address or 'this machine')}: "
                f"{first_line(error)}. Check executor.address=."
            ) from None
        self._is_ours = True
        return ray


def _reach(address: str) -> None:
    """Ray itself would try for many minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.hostname and place.port:
        socket.create_connection((place.hostname, place.port), CONNECT_SECONDS).close()

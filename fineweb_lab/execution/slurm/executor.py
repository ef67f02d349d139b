"""Running stages as Slurm jobs. The command only submits and waits, so it may be interrupted."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fineweb_lab.errors import LabError, unknown
from fineweb_lab.execution import progress
from fineweb_lab.execution.choice import ExecutorChoice, Machine, Resources
from fineweb_lab.execution.executor import Executor, keep_only_logs
from fineweb_lab.execution.slurm import cluster, jobs
from fineweb_lab.execution.slurm.jobs import Job
from fineweb_lab.execution.slurm.reasons import Waiting
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Store

DEFAULT_WORKERS = 100
LAUNCHER = ("srun", "--ntasks-per-node=1")


class SlurmExecutor(Executor):
    def __init__(self, store: Store, choice: ExecutorChoice) -> None:
        super().__init__(store, 1)
        self.choice = choice
        self._submitted: list[Job] = []

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        # A job can end while no command follows it.
        if not any(details) and not self.store.read_only:
            with self.store.lease(jobs.SUBMITTING):
                self._live_jobs()

    @property
    def machine(self) -> Machine:
        asked, nodes = self.choice.gpu, self._model_nodes
        count = nodes.gpus if asked.gpus is None else asked.gpus
        memory = int(1e9 * asked.memory_gb) if asked.memory_gb else nodes.memory
        return Machine((int(asked.gpu_memory_gb * 1e9),) * count, asked.cpus or 1, memory, LAUNCHER)

    def share_cores(self, tasks: int, most: int) -> tuple[int, int]:
        return tasks, self.choice.cpu.cpus or 1

    def warm_up(self, module: str) -> None:
        pass

    def run_all(self, stages: Sequence[Stage]) -> set[str]:
        if self.store.read_only or any(stage.needs_network for stage in stages):
            return super().run_all(stages)  # Compute nodes are often offline.
        missing = [stage for stage in map(Stage.unfinished, stages) if stage.tasks]
        if not missing:
            return set()
        try:
            with self.store.lease(jobs.SUBMITTING):
                plan = self._submit(missing)
            for stage, covering in plan:
                self._follow(stage, covering)
        except KeyboardInterrupt:
            cluster.cancel([job.name for job in self._submitted])
            if jobs.live(jobs.recorded(self.store)).keys() - set(self._submitted):
                print("Jobs from earlier commands go on; `cancel` stops them.", file=sys.stderr)
            raise
        return {task.name for stage in missing for task in stage.tasks}

    def check(self, stage: Stage) -> str:
        """Say when Slurm expects that a job of the stage would start, or raise its refusal."""
        from fineweb_lab.execution.slurm.arrays import JobArray

        with tempfile.TemporaryDirectory() as folder:
            job, asked = Job.create(Store(Path(folder)), stage), self._resources(stage)
            array = JobArray(job, stage, asked, 1, self._longest_array, [])
            try:
                said = array.test()
            except LabError as error:
                raise LabError(f"{stage.name} is refused. {error}") from None
        found = re.search(r"to start at (\S+).* in partition (\S+)", said)
        if not found:
            return "is accepted"
        # Slurm's test leaves this out. A QOS may lift the partition's limit.
        if (
            asked.hours
            and not asked.qos
            and asked.hours > (most := cluster.longest_hours(found[2]))
        ):
            raise LabError(
                f"{stage.name} asks for {asked.hours:g} hours, and the time limit of partition "
                f"{found[2]} is {most:.3g}. Lower hours= in executor.cpu or executor.gpu."
            )
        return f"would start by {found[1]} in partition {found[2]}"

    def _submit(self, stages: list[Stage]) -> list[tuple[Stage, list[Job]]]:
        """Submit what no live job covers, each stage to follow the one before."""
        from fineweb_lab.execution.slurm.arrays import JobArray

        alive = self._live_jobs()
        plan: list[tuple[Stage, list[Job]]] = []
        for stage in stages:
            names = {task.name for task in stage.tasks}
            covering = [job for job in alive if job.tasks & names]
            if covering:
                print(f"{stage.name}: picking up {len(covering)} Slurm job(s).", file=sys.stderr)
            names = names.difference(*(job.tasks for job in covering))
            rest = replace(stage, tasks=[t for t in stage.tasks if t.name in names]).unfinished()
            if rest.tasks:
                before = jobs.live(plan[-1][1]) if plan else {}
                after = sorted({line.array for lines in before.values() for line in lines})
                asked = self._resources(stage)
                ranks = min(
                    len(rest.tasks), asked.workers or self.choice.workers or DEFAULT_WORKERS
                )
                job = Job.create(self.store, rest, ranks)
                self._submitted.append(job)
                JobArray(job, rest, asked, ranks, self._longest_array, after).submit()
                covering.append(job)
            plan.append((stage, covering))
        return plan

    def _live_jobs(self) -> list[Job]:
        """Retire the recorded jobs that have ended, and return the others. Hold the lease."""
        known = jobs.recorded(self.store)
        alive = list(jobs.live(known))
        for ended in set(known) - set(alive):
            ended.retire(self.store.root / "logs")
        return alive

    def _follow(self, stage: Stage, covering: list[Job]) -> None:
        started, weight = time.monotonic(), sum(task.weight for task in stage.tasks)
        waiting = Waiting(stage)
        with progress.following(stage.name, weight) as refresh:
            for lines in jobs.watch(covering, lambda: refresh([job.folder for job in covering])):
                try:
                    waiting.look_at(lines)
                except LabError:
                    cluster.cancel([job.name for job in (*covering, *self._submitted)])
                    raise
            self._conclude(stage, covering)
        self.seconds[stage.name] += time.monotonic() - started

    def _conclude(self, stage: Stage, covering: list[Job]) -> None:
        # Opening a folder makes NFS look again for entries that it remembers as absent.
        for kind in {task.name.partition("/")[0] for task in stage.tasks}:
            with suppress(FileNotFoundError):
                os.scandir(self.store.root / kind).close()
        logs, left = self.store.root / "logs", stage.unfinished().tasks
        with self.store.lease(jobs.SUBMITTING):
            if not left:
                for job in covering:
                    if job.folder.exists():
                        keep_only_logs(job.folder, logs)
                return
            job = next(job for job in covering if left[0].name in job.tasks)
            place = job.retire(logs)
        message = replace(job, folder=place).failure or (
            f"{stage.name} ended without {left[0].label}. Its job was "
            "cancelled, or ran out of memory or time. Running again does only what is missing."
        )
        message = message.replace(str(job.folder), str(place))
        raise LabError(message if str(place) in message else f"{message} The log is in {place}.")

    def _resources(self, stage: Stage) -> Resources:
        if not stage.runs_models and not stage.wants_gpu:
            return self.choice.cpu
        return replace(
            self.choice.gpu, partition=self.choice.gpu.partition or self._model_nodes.name
        )

    @cached_property
    def _model_nodes(self) -> cluster.Partition:
        """The partition named, or else the default if it has GPUs, or else any that has."""
        known, asked = cluster.partitions(), self.choice.gpu
        named = [p for p in known if not asked.partition or p.name in asked.partition.split(",")]
        if not named:
            raise unknown("partition", asked.partition, (partition.name for partition in known))
        return max(named, key=lambda p: (p.gpus > 0 and asked.gpus != 0, p.is_default, p.gpus))

    @cached_property
    def _longest_array(self) -> int:
        return self.choice.max_array or cluster.longest_array()

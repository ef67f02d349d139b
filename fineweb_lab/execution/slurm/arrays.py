"""A stage as a job array, through datatrove's Slurm executor."""

import math
import os
import pickle
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from datatrove.executor import slurm

from fineweb_lab.errors import LabError
from fineweb_lab.execution import processes, progress
from fineweb_lab.execution.choice import Resources
from fineweb_lab.execution.pipeline import TaskStep
from fineweb_lab.execution.slurm import cluster
from fineweb_lab.execution.slurm.attempts import Attempt
from fineweb_lab.execution.slurm.jobs import Job
from fineweb_lab.execution.stage import Stage

WARNING_SECONDS = 300
"""How long before its time limit a job is told to save. A short job gets a quarter of its time."""
CPUS_PER_GPU = 4


class JobArray(slurm.SlurmPipelineExecutor):
    """Unlike upstream's, it leaves null options to the cluster, and saves before it is requeued."""

    def __init__(
        self, job: Job, stage: Stage, asked: Resources, ranks: int, longest: int, after: list[str]
    ) -> None:
        gpus = stage.processes * stage.wants_gpu
        self.folder, self.saves = job.folder, stage.saves_when_stopped
        self.warning = round(min(WARNING_SECONDS, 900 * (asked.hours or math.inf)))
        self.options = {
            "mem-per-cpu": None,
            "gpus": None,
            "mem": asked.memory_gb and f"{math.ceil(asked.memory_gb * 1000)}M",
            "gres": f"gpu:{gpus}" if gpus else None,
            "ntasks-per-node": 1,
            "account": asked.account,
            "signal": f"B:USR1@{self.warning}",
            "open-mode": "append",
            **dict.fromkeys(("output", "error"), f"{str(job.folder).replace('%', '%%')}/%A_%a.log"),
            **{name.lstrip("-"): value for name, value in asked.sbatch.items()},
            "job-name": job.name,
        }
        # A worker whose GPUs stood idle while it waited on another's task would waste them.
        step = TaskStep(stage, job.folder, helps=not stage.saves_when_stopped)
        # The tasks can hold the credentials in a source's URL.
        with open(self._step_path, "wb", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
            pickle.dump(step, file)
        super().__init__(
            [],
            tasks=ranks,
            time=asked.hours and str(math.ceil(60 * asked.hours)),
            partition=asked.partition,
            qos=asked.qos,
            cpus_per_task=(asked.cpus or (CPUS_PER_GPU if gpus else 1)) * stage.processes,
            nodes_per_task=stage.nodes,
            job_name=job.name,
            env_command=asked.setup,
            max_array_size=longest,
            depends_job_id=":".join(after) or None,
            run_on_dependency_fail=True,
            logging_dir=str(job.folder),
            slurm_logs_folder=str(job.folder),
            skip_completed=False,
            requeue_signals=None,
            with_srun=False,
        )

    @property
    def _step_path(self) -> Path:
        return self.folder / "step.pik"

    def submit(self) -> None:
        slurm.logger.disable("datatrove")
        slurm.launch_slurm_job = _sbatch
        self.launch_job()

    def test(self) -> str:
        """Return what Slurm would do with one of its jobs."""
        return _ask_sbatch(self.get_launch_file_contents(self.get_sbatch_args(), ""), "--test-only")

    def get_sbatch_args(self, max_array: int = 1) -> dict[str, Any]:
        arguments = super().get_sbatch_args(max_array) | self.options
        given = {name: v for name, v in arguments.items() if v is not None and v is not False}
        return dict(map(_directive, given, given.values()))

    def get_launch_file_contents(self, sbatch_args: dict[str, Any], run_script: str) -> str:
        """Upstream's script indents a set-up command wrongly, and leaves paths unquoted."""
        settings = processes.WORKER_ENVIRONMENT | {"SRUN_CPUS_PER_TASK": self.cpus_per_task}
        launch = (sys.executable, "-m", "datatrove.tools.launch_pickled_pipeline")
        lines = [
            "#!/bin/bash",
            *(f"#SBATCH --{name}={v}".removesuffix("=") for name, v in sbatch_args.items()),
            "set -e",
            "trap '' USR1",
            self.env_command or "",
            *(f"export {name}={value}" for name, value in settings.items()),
            # With exec, the warning before the time limit reaches Python.
            f"exec {shlex.join([*launch, str(self.folder / 'executor.pik')])}",
        ]
        return "\n".join(lines) + "\n"

    def launch_merge_stats(self) -> None:
        """Upstream's extra job would wait forever after a failure."""

    def save_executor_as_json(self) -> None:
        """It would copy the set-up command, which can hold a token, into the logs."""

    def _run_for_rank(self, rank: int, local_rank: int = 0, node_rank: int = -1) -> None:
        self.pipeline = [step := pickle.loads(self._step_path.read_bytes())]
        progress.Meter.interval = 5.0
        with Attempt(step, rank, self.saves, self.warning).running():
            super()._run_for_rank(rank, local_rank, node_rank)


def _sbatch(script: str, _: object, *arguments: str) -> str:
    """Upstream's lets Slurm's reason for a refusal go by, and leaves a bare exit status."""
    return _ask_sbatch(script, "--parsable", *arguments).split()[-1].partition(";")[0]


def _ask_sbatch(script: str, *arguments: str) -> str:
    try:
        return cluster.call("sbatch", *arguments, attempts=1, script=script)
    except LabError as error:
        raise LabError(f"{error} Check the settings under executor.cpu and executor.gpu.") from None


def _directive(name: str, value: object) -> tuple[str, str]:
    """Return an option in a form that stays one option. A switch has no value."""
    text = "" if value is True else str(value)
    if not re.fullmatch(r"[\w-]+", name) or "\n" in text:
        raise LabError(f"The sbatch option {name!r} must be one word, with a value of one line.")
    is_plain = re.fullmatch(r"[\w%@:,./=-]*", text)
    return name, text if is_plain else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'

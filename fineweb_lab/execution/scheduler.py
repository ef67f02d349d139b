"""Whether an executor's cluster would take an experiment's jobs, asked without running any."""

from dataclasses import dataclass

from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.ray import RayExecutor
from fineweb_lab.execution.slurm.executor import SlurmExecutor
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.tasks import Task


@dataclass(frozen=True)
class _Probe(Task):
    on_gpu: bool
    kind = "probes"

    @property
    def wants_gpu(self) -> bool:
        return self.on_gpu


def check(executor: Executor, wants_gpu: bool, processes: int = 1, nodes: int = 1) -> str:
    """Say how a corpus job and a run of `processes` on each of `nodes` would fare, or raise."""
    if not isinstance(executor, SlurmExecutor | RayExecutor):
        return f"This machine, with {executor.workers} worker(s)."
    corpus = Stage("A corpus job", [_Probe(executor.store, False)])
    tasks = [_Probe(executor.store, wants_gpu)]
    run = Stage("A run", tasks, runs_models=True, processes=processes, nodes=nodes)
    return " ".join(f"{stage.name} {executor.check(stage)}." for stage in (corpus, run))

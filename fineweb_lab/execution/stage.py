"""A stage: tasks of one kind that can run in any order."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from fineweb_lab.store.tasks import Task

MOST_LOOKED_UP = 1000


@dataclass(frozen=True)
class Stage:
    name: str
    tasks: Sequence[Task]
    at_once: int | None = None
    """How many tasks fit on one machine, if fewer than its cores or GPUs."""
    runs_models: bool = False
    """Whether it belongs on the machines for models, even if those have no GPU."""
    processes: int = 1
    """Of each task, on each node. With GPUs, each has one."""
    nodes: int = 1
    saves_when_stopped: bool = False
    needs_network: bool = False

    @property
    def wants_gpu(self) -> bool:
        return any(task.wants_gpu for task in self.tasks)

    def unfinished(self) -> "Stage":
        """Leave out the finished tasks, until so many are missing that workers had better look."""
        distinct = iter({task.name: task for task in self.tasks}.values())
        missing = list(islice((task for task in distinct if not task.is_settled), MOST_LOOKED_UP))
        return replace(self, tasks=[*missing, *distinct])

    def new_name(self) -> str:
        """Return a name for one attempt's logs."""
        word = self.name.split()[0].lower()
        return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}-{word}"

"""A training run as a task: one model, on one token order."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from fineweb_lab.execution import stopping
from fineweb_lab.execution.processes import worker_rank
from fineweb_lab.store.disk import write_atomically
from fineweb_lab.store.entries import Meta
from fineweb_lab.training.job import CHECKPOINT, Job
from fineweb_lab.training.trainer import train


@dataclass(frozen=True)
class Run(Job):
    kind = "runs"
    purpose = "scores"
    revision = 5
    libraries = ("torch", "nanotron")

    @property
    def label(self) -> str:
        return self.title

    @property
    def wants_gpu(self) -> bool:
        return self.numerics.kind == "cuda"

    @property
    def diverged(self) -> str | None:
        cause: str | None = self.entry.meta["diverged"]
        return cause

    @property
    def is_dead_end(self) -> bool:
        return bool(self.find() and self.diverged)

    @property
    def tokens_computed(self) -> int:
        """Without its trunk's."""
        return max(int(self.entry.meta["tokens"]) - self.first_step * self.scale.step_tokens, 0)

    @property
    def curve(self) -> dict[str, list[float]]:
        """The loss and the seconds of each step."""
        return dict(json.loads((self.entry.folder / "curve.json").read_text()))

    @property
    def has_models(self) -> bool:
        """Whether `clean` has left them."""
        manifest = self.store.manifest(self.name)
        return bool(manifest and any(name.startswith("models/") for name in manifest["files"]))

    @property
    def stretches(self) -> list["Run"]:
        """The runs that train its steps, in order."""
        return [self]

    def reaching(self, step: int) -> "Run":
        """Return the stretch that has the model after a step."""
        return next(run for run in self.stretches if step <= run.last_step)

    def model_folder(self, step: int | None = None) -> Path:
        return self.store.root / self.name / "models" / str(step or self.scale.steps)

    def compute(self, folder: Path) -> Meta:
        self.work_folder.mkdir(parents=True, exist_ok=True)
        if not (self.work_folder / "result.json").exists():
            self._train()
        result = json.loads((self.work_folder / "result.json").read_text())
        (folder / "curve.json").write_text(json.dumps(result["curve"]))
        if not result["diverged"]:
            # Linked, not moved: a stop before the entry is whole must not lose the run.
            shutil.copytree(self.work_folder / "models", folder / "models", copy_function=_link)
        return {
            "diverged": result["diverged"],
            "tokens": result["tokens"],
            "seconds": sum(result["curve"]["seconds"][self.first_step :]),
            "epochs": self.order.entry.meta["epochs"],
            "reach": self.order.entry.meta["reach"],
        }

    def _train(self) -> None:
        self.order.ensure()
        try:
            train(self, worker_rank() * self.layout.per_node)
        finally:
            if not (self.work_folder / "result.json").exists():
                stopping.raise_if_asked()

    def ensure(self, wait: bool = True) -> bool:
        computed = super().ensure(wait)
        if computed:
            shutil.rmtree(self.work_folder, ignore_errors=True)
        return computed

    def discard(self) -> None:
        """Forget the run, so that it is trained again."""
        with self.store.lease(self.name):
            if not self.has_models:
                self.store.delete(self.name)
        self.__dict__.pop("entry", None)


@dataclass(frozen=True)
class Trunk(Run):
    """The first steps of the scale's schedule, with the optimiser's state after them."""

    keeps_checkpoint = True


@dataclass(frozen=True)
class Branch(Run):
    """The rest of the schedule. Its curve and its count of tokens include the trunk's."""

    trunk: Trunk

    @property
    def first_step(self) -> int:
        return self.trunk.last_step

    @property
    def first_checkpoint(self) -> Path:
        return self.trunk.entry.folder / CHECKPOINT / str(self.first_step)

    @property
    def stretches(self) -> list[Run]:
        return [self.trunk, self]

    def _train(self) -> None:
        if not self.trunk.diverged:
            super()._train()
            return
        result = self.trunk.entry.meta | {"curve": self.trunk.curve}
        write_atomically(self.work_folder / "result.json", json.dumps(result))


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some shared file systems have no hard links.
        shutil.copyfile(source, target)

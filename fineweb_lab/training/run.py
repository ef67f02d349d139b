"""A training run as a task: one model, on one token order."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fineweb_lab.execution import progress, stopping
from fineweb_lab.execution.processes import worker_rank
from fineweb_lab.store import Meta, Task
from fineweb_lab.tokenizer import Tokenizer
from fineweb_lab.training.devices import Layout, Numerics
from fineweb_lab.training.scale import Scale
from fineweb_lab.training.token_order import TokenOrder


@dataclass(frozen=True)
class Run(Task):
    order: TokenOrder
    scale: Scale
    numerics: Numerics
    layout: Layout = field(compare=False)
    title: str = field(compare=False)
    kind = "runs"
    revision = 3
    libraries = ("torch", "nanotron")

    @property
    def label(self) -> str:
        return self.title

    @property
    def wants_gpu(self) -> bool:
        return self.numerics.kind == "cuda"

    @property
    def tokenizer(self) -> Tokenizer:
        return self.order.corpus.tokenizer

    @property
    def export_steps(self) -> list[int]:
        points, steps = self.scale.curve_points, self.scale.steps
        return sorted({-(-steps * point // points) for point in range(1, points + 1)})

    @property
    def work_folder(self) -> Path:
        """Checkpoints of the unfinished run. Unlike a draft, they outlast a stop."""
        return self.store.root / "unfinished" / self.key

    @property
    def diverged(self) -> str | None:
        cause: str | None = self.entry.meta["diverged"]
        return cause

    @property
    def curve(self) -> dict[str, list[float]]:
        """The loss and the seconds of each step."""
        return dict(json.loads((self.entry.folder / "curve.json").read_text()))

    def model_folder(self, step: int | None = None) -> Path:
        return self.store.root / self.name / "models" / str(step or self.scale.steps)

    def compute(self, folder: Path) -> Meta:
        self.work_folder.mkdir(parents=True, exist_ok=True)
        if not (self.work_folder / "result.json").exists():
            self.order.ensure()
            try:
                self._train(worker_rank() * self.layout.per_node)
            finally:
                if not (self.work_folder / "result.json").exists():
                    stopping.raise_if_asked()
        result = json.loads((self.work_folder / "result.json").read_text())
        (folder / "curve.json").write_text(json.dumps(result["curve"]))
        if not result["diverged"]:
            # Linked, not moved: a stop before the entry is whole must not lose the run.
            shutil.copytree(self.work_folder / "models", folder / "models", copy_function=_link)
        return {
            "diverged": result["diverged"],
            "tokens": result["tokens"],
            "seconds": sum(result["curve"]["seconds"]),
            "epochs": self.order.entry.meta["epochs"],
            "reach": self.order.entry.meta["reach"],
        }

    def ensure(self, wait: bool = True) -> bool:
        computed = super().ensure(wait)
        if computed:
            shutil.rmtree(self.work_folder, ignore_errors=True)
        return computed

    def discard(self) -> None:
        """Forget the run, so that it is trained again."""
        with self.store.lease(self.name):
            if not self.model_folder().exists():
                shutil.rmtree(self.store.root / self.name, ignore_errors=True)
        self.__dict__.pop("entry", None)

    def _train(self, first_gpu: int) -> None:
        if self.layout.processes == 1:
            from fineweb_lab.training.trainer import train

            return train(self, first_gpu)
        job = self.work_folder / "run.pickle"
        job.write_bytes(pickle.dumps(self))
        command = [
            *self._torchrun(),
            "-m",
            "fineweb_lab.training.trainer",
            str(job),
            str(first_gpu),
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                with suppress(FileNotFoundError):
                    _, step, steps = json.loads((self.work_folder / "progress.json").read_text())
                    progress.report(step / steps)
        if process.returncode:
            raise RuntimeError(f"torchrun ended with status {process.returncode}")
        return None

    def _torchrun(self) -> list[str]:
        layout = self.layout
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        default = socket.gethostname() if layout.nodes > 1 else "127.0.0.1"
        host = os.environ.get("MASTER_ADDR", default) if layout.nodes > 1 else default
        return [
            *layout.launcher,
            *(sys.executable, "-m", "torch.distributed.run"),
            f"--nnodes={layout.nodes}",
            f"--nproc-per-node={layout.per_node}",
            "--rdzv-backend=c10d",
            f"--rdzv-endpoint={host}:{port}",
            f"--rdzv-id={self.key}",
            *([f"--local-addr={host}"] if host == "127.0.0.1" else []),
        ]


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some shared file systems have no hard links.
        shutil.copyfile(source, target)

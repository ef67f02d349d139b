"""Reverse passes as tasks: one for each seed of the baseline."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.evaluation.suite import Metric
from fineweb_lab.execution import gpus
from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.stage import Stage
from fineweb_lab.experiment.arms import Arm
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.runner import TrialRunner, require_disk, training_stage
from fineweb_lab.io.files import read_mapped
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task
from fineweb_lab.training import token_order
from fineweb_lab.training.devices import Layout
from fineweb_lab.training.replay import limits
from fineweb_lab.training.run import Run

VALUED = np.dtype(
    [("content", "<u8"), ("row", "<i4"), ("step", "<i4"), ("length", "<i4"), ("value", "<f4")]
)
"""A piece: the hash of its document's tokens and that document's row in its shard come first."""


@dataclass(frozen=True)
class ReversePass(Task):
    """The value of each piece of text in a run's last steps. The run itself need not be trained."""

    run: Run
    items: Items
    metric: Metric
    kind = "reversals"
    purpose = "scores"
    revision = 2
    libraries = ("torch",)

    @property
    def label(self) -> str:
        return self.run.title

    @property
    def wants_gpu(self) -> bool:
        return self.run.wants_gpu

    @property
    def trunk(self) -> Run | None:
        return self.run.stretches[0] if self.run.first_step else None

    @property
    def follows(self) -> Task | None:
        return self.trunk

    @property
    def stable_steps(self) -> int:
        return int(self.entry.meta["stable_steps"])

    @property
    def pieces(self) -> NDArray[Any]:
        return np.load(self.entry.folder / "pieces.npy")

    @property
    def work_folder(self) -> Path:
        return self.store.root / "unfinished" / self.key

    def compute(self, folder: Path) -> Meta:
        import torch

        from fineweb_lab.experiment.screening.objective import Objective
        from fineweb_lab.training.replay.reverse import Reversal
        from fineweb_lab.training.replay.steps import Steps

        run, scale = self.run, self.run.scale
        torch.set_num_threads(run.layout.threads)
        steps = Steps(run, gpus.own_device(run.numerics.kind))
        longest = scale.model.conventions.positions or scale.sequence
        objective = Objective(steps.model, run.tokenizer, longest, self.items, self.metric)
        with self.store.lease(f"runs/{self.key}"):  # By which `clean` spares unfinished work.
            found = Reversal(steps, objective.gradient, self.work_folder).run()
        stable = range(run.last_step - len(found.values), run.last_step)
        parts = [steps.pieces(step) for step in stable]
        valued = self._identified(np.concatenate([steps.pieces(run.first_step)[:0], *parts]))
        valued["step"] = np.repeat(stable, [len(part) for part in parts])
        valued["value"] = np.concatenate([[], *found.values])
        np.save(folder / "pieces.npy", valued)
        return {"stable_steps": len(stable), "score": found.score}

    def ensure(self, wait: bool = True) -> bool:
        if computed := super().ensure(wait):
            shutil.rmtree(self.work_folder, ignore_errors=True)
        return computed

    def _identified(self, pieces: NDArray[Any]) -> NDArray[Any]:
        """An order is shared by every recipe that keeps its text, so its files name no corpus."""
        valued = np.zeros(len(pieces), VALUED)
        valued["length"], order = pieces["length"], np.argsort(pieces["file"])
        names = json.loads((self.run.order.entry.folder / "files.json").read_text())
        files, starts = np.unique(pieces["file"][order], return_index=True)
        for file, own in zip(files, np.split(order, starts[1:]), strict=False):
            table, rows = read_mapped(str(self.store.root / names[file])), pieces["row"][own]
            valued["content"][own] = table["hash"].to_numpy()[rows]
            valued["row"][own] = table["row"].to_numpy()[rows]
        return valued


def reverse_passes(
    executor: Executor, design: Design, baseline: Arm, items: Items, layout: Layout
) -> list[ReversePass]:
    """Return a pass for each seed, finished or not. `layout` is the trainer's."""
    settings = design.settings
    seeds = range(settings.first_seed, settings.first_seed + settings.starting_seeds)
    runs = design.runs(executor, [(baseline, seed) for seed in seeds], baseline, layout)
    return [ReversePass(executor.store, run, items, settings.eval.metric) for run in runs]


def finish(runner: TrialRunner, passes: list[ReversePass], own: Layout) -> int:
    """Make the passes, and the trunks that they lack. Return the tokens that this trained on."""
    missing = [replace(one, run=replace(one.run, layout=own)) for one in passes if not one.find()]
    trunks = [one.trunk for one in missing if one.trunk and not one.trunk.has_models]
    for trunk in trunks:
        if trunk.find() and not trunk.diverged:
            trunk.discard()
    run, at_once = passes[0].run, own.side_by_side
    needed = min(at_once, len(missing)) * limits.disk_bytes(run.scale, run.order.steps)
    require_disk(runner.store.root, len(missing), needed)
    orders = [each.order for each in (*trunks, *(one.run for one in missing))]
    computed = runner.executor.run_all(
        [
            *token_order.stages(orders, runner.executor.machine.memory),
            training_stage("Training trunks", trunks, runner.layout),
            Stage("Reversing", missing, at_once, runs_models=True, saves_when_stopped=True),
        ]
    )
    for one in missing:
        if one.trunk and one.trunk.diverged:
            raise LabError(
                f"The run of {one.label} diverged ({one.trunk.diverged}). "
                "Lower scale.optimizer.learning_rate=."
            )
    tokens = sum(trunk.tokens_computed for trunk in trunks if trunk.name in computed)
    return tokens + sum(one.run.order.tokens for one in missing if one.name in computed)

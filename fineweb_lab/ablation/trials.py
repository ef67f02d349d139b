"""Trials: one arm trained on one seed, and scored."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fineweb_lab.ablation.arms import Arm, training_tokenizer
from fineweb_lab.ablation.contamination import Contamination
from fineweb_lab.config.settings import Settings
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.evaluation.scoring import Scores
from fineweb_lab.execution.executor import Executor
from fineweb_lab.keys import digest
from fineweb_lab.store import Task
from fineweb_lab.training import devices
from fineweb_lab.training.batches import TokenOrder
from fineweb_lab.training.run import Run
from fineweb_lab.training.scale import Scale

ORDER_BYTES_PER_TOKEN = 0.15
"""Peak memory for planning an order, per token of the budget."""


@dataclass(frozen=True)
class Trial:
    arm: Arm
    run: Run
    items: Items

    def scores(self, step: int | None = None) -> Scores:
        """The scores after `step`, or at the end."""
        run, step = self.run, step or self.run.scale.steps
        folder, kind = run.model_folder(step), run.numerics.kind
        return Scores(run.store, digest(run, step), self.items, kind, folder, run.layout.threads)

    @property
    def contamination(self) -> Contamination:
        return Contamination(self.run.store, self.run.order, self.items)


class Bench:
    """Trains and scores arms under one set of conditions. Making one checks that it can."""

    def __init__(self, executor: Executor, settings: Settings) -> None:
        self.executor, self.settings, self.store = executor, settings, executor.store
        self.numerics = devices.numerics(settings.devices)
        self.layout = devices.layout(settings.scale, settings.devices, executor.workers)
        self.tokenizer = training_tokenizer(self.store, settings)
        self.items = Items.of(self.store, settings.eval)
        executor.run("Preparing benchmarks", [self.items])
        if settings.eval.metric == "acc_norm" and all(len(i.choices) < 2 for i in self.items.all):
            raise LabError(
                "No task offers choices to be accurate on. Set eval.metric=bits_per_byte."
            )
        self.trained: set[str] = set()
        self.used: dict[str, Trial] = {}

    def trials(self, arms: Sequence[Arm], seeds: Iterable[int]) -> list[list[Trial]]:
        """Return each arm's trials, one per seed, finished."""
        seeds, scale = list(seeds), self.settings.scale
        trials = [
            [
                Trial(arm, run_of(self.settings, arm, seed, self.layout), self.items)
                for seed in seeds
            ]
            for arm in arms
        ]
        every = [trial for group in zip(*trials, strict=True) for trial in group]
        missing = list({t.run.key: t.run for t in every if not t.run.find()}.values())
        require_disk(self.store.root, len(missing), scale, self.numerics, self.layout.side_by_side)
        self._order([t.run.order for t in every if not (t.run.find() and self._is_checked(t))])
        computed = self._on_devices("Training", missing, self.layout.side_by_side)
        self.trained |= computed
        self.used = {trial.run.key: trial for trial in reversed(every)} | self.used
        sound = [trial for trial in every if not trial.run.diverged]
        scores = [trial.scores(step) for trial in sound for step in trial.run.export_steps]
        on_gpus = len(devices.gpu_memories()) if self.numerics.kind == "cuda" else 0
        self._on_devices("Evaluating", scores, on_gpus or self.layout.side_by_side)
        self.executor.run("Checking for contamination", [trial.contamination for trial in sound])
        return trials

    def _on_devices(self, stage: str, tasks: Sequence[Task], at_once: int) -> set[str]:
        computed = self.executor.run(stage, tasks, at_once)
        if computed and self.numerics.kind == "cuda":
            self.executor.restart_workers()
        return computed

    def _is_checked(self, trial: Trial) -> bool:
        return bool(trial.run.diverged or trial.contamination.find())

    def _order(self, orders: list[TokenOrder]) -> None:
        import psutil

        each = ORDER_BYTES_PER_TOKEN * self.settings.scale.tokens
        fitting = int(psutil.virtual_memory().available / each)
        self.executor.run("Ordering tokens", orders, max(fitting, 1))


def run_of(settings: Settings, arm: Arm, seed: int, layout: devices.Layout) -> Run:
    scale, store = settings.scale, arm.index.tokenizer.store
    order = TokenOrder(
        store, arm.index, arm.placebo_tokens, scale.steps, scale.batch, scale.sequence, seed
    )
    numerics = devices.numerics(settings.devices)
    return Run(store, order, scale, numerics, layout, f"{arm.name}, seed {seed}")


def disk_bytes(runs: int, scale: Scale, numerics: devices.Numerics, at_once: int) -> int:
    """Estimate what training adds: models and orders, and two checkpoints per run in progress."""
    model = scale.model.parameters * (2 if numerics.precision == "bf16" else 4)
    order = 16 * scale.tokens // min(scale.sequence, 500)
    checkpoint = devices.state_bytes(scale, numerics) * 3 // 4
    return runs * (scale.curve_points * model + order) + 2 * checkpoint * min(runs, at_once)


def require_disk(
    root: Path, runs: int, scale: Scale, numerics: devices.Numerics, at_once: int
) -> None:
    needed, free = disk_bytes(runs, scale, numerics, at_once), shutil.disk_usage(root).free
    if needed > free:
        raise LabError(
            f"Training {runs} runs needs about {needed / 1e9:,.1f} GB in {root}, which has "
            f"{free / 1e9:,.1f} GB free. Free some, move workdir=, or lower scale.curve_points=."
        )

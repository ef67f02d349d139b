"""Training and scoring arms under one set of conditions."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from fineweb_lab.config.settings import Settings
from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.stage import Stage
from fineweb_lab.experiment import history, records
from fineweb_lab.experiment.arms import Arm, training_tokenizer
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.trial import Trial
from fineweb_lab.store.keys import digest
from fineweb_lab.training import devices, token_order
from fineweb_lab.training.run import Run, Trunk
from fineweb_lab.training.scale import Scale


class TrialRunner:
    """Trains and scores arms under one set of conditions. Making one checks that it can."""

    def __init__(self, executor: Executor, settings: Settings) -> None:
        self.executor, self.settings, self.store = executor, settings, executor.store
        self.design = Design(settings)
        self.numerics = devices.numerics(settings.devices)
        self.layout = devices.layout(settings.scale, settings.devices, executor.machine)
        self.tokenizer = training_tokenizer(self.store, settings)
        self.items = Items.of(self.store, settings.eval)
        executor.run_all([Stage("Preparing benchmarks", [self.items], needs_network=True)])
        settings.eval.check(self.items.all)
        self.trained: dict[str, Run] = {}
        """By this command, with the trunks."""
        self.used: dict[str, Trial] = {}
        self.compared: list[list[Trial]] = []
        """The latest trials, which in a budgeted sweep are those that confirm the winner."""

        self.baseline: Arm | None = None
        """Whose text the trunks have: that of the first arm that is trained."""
        self.watchers: list[Callable[[Sequence[Trial]], None]] = []
        """Each is given the trials that are about to be finished."""

    @property
    def conditions(self) -> history.Conditions:
        """What must be equal for runs to share a leaderboard."""
        shared = history.conditions(self.store, self.design, self.baseline)
        return shared | {"device": digest(self.numerics)}

    def trials(
        self, arms: Sequence[Arm], seeds: Iterable[int], counts: Sequence[int] = ()
    ) -> list[list[Trial]]:
        """Return each arm's trials, finished: one per seed, or for its count of the first ones."""
        seeds, self.baseline = list(seeds), self.baseline or arms[0]
        places = [
            (place, seed)
            for number, seed in enumerate(seeds)
            for place in range(len(arms))
            if not counts or number < counts[place]
        ]
        wanted = [(arms[place], seed) for place, seed in places]
        runs = self.design.runs(self.executor, wanted, self.baseline, self.layout)
        every = [Trial(arm, run, self.items) for (arm, _), run in zip(wanted, runs, strict=True)]
        self._finish(every)
        self.used = {trial.run.key: trial for trial in reversed(every)} | self.used
        self.compared = [[] for _ in arms]
        for (place, _), trial in zip(places, every, strict=True):
            self.compared[place].append(trial)
        self._remember([t for t in every if t.arm.name != PLACEBO and not t.arm.placebo_tokens])
        return self.compared

    def _finish(self, trials: list[Trial]) -> None:
        missing = [run for trial in trials for run in trial.to_train()]
        for run in filter(Run.find, missing):
            run.discard()
        distinct = {run.name: run for run in missing}
        trunks = [run for run in distinct.values() if isinstance(run, Trunk)]
        others = [run for run in distinct.values() if not isinstance(run, Trunk)]
        scale, at_once = self.settings.scale, self.layout.side_by_side
        needed = disk_bytes(len(others), len(trunks), scale, self.numerics, at_once)
        require_disk(self.store.root, len(others), needed)
        for watcher in self.watchers:
            watcher(trials)
        computed = self.executor.run_all(self._stages(trials, trunks, others))
        self.trained |= {name: run for name, run in distinct.items() if name in computed}

    def _remember(self, trials: list[Trial]) -> None:
        """Enter the runs on the leaderboard."""
        scale, suite, name = self.settings.scale, self.settings.eval, self.settings.name

        def group() -> records.Group:
            title = (
                f"scale={scale.name}: {scale.model.parameters:,} parameters, {scale.tokens:,} "
                f"tokens, eval={suite.name} with {len(self.items.all):,} items, on "
                f"{self.numerics.kind}, {self.numerics.precision}"
            )
            title += f", from {self.settings.start_from}" * bool(self.settings.start_from)
            title += f", branched at {self.design.branch:.0%}" * bool(self.design.branch)
            runs = [trial.record(name or "experiment", suite.metric) for trial in trials]
            return records.Group(self.conditions, title, suite.metric, runs)

        if named := [(trial.scores().key, trial.arm.name) for trial in trials]:
            records.remember(self.store, digest(named, name, suite.metric), group)

    def _stages(self, trials: list[Trial], trunks: Sequence[Run], runs: list[Run]) -> list[Stage]:
        layout, on_gpus = self.layout, self.numerics.kind == "cuda"
        searches = [search for trial in trials for search in trial.contamination]
        orders = [run.order for run in (*trunks, *runs)]
        orders += [search.order for search in searches if not search.find()]
        scores = [evaluation for trial in trials for evaluation in trial.evaluations]
        scoring = layout.side_by_side * (layout.per_node if on_gpus else 1)
        return [
            *token_order.stages(list(dict.fromkeys(orders)), self.executor.machine.memory),
            training_stage("Training trunks", trunks, layout),
            training_stage("Training", runs, layout),
            Stage("Evaluating", scores, scoring, runs_models=True),
            Stage("Checking for contamination", searches),
        ]


def training_stage(name: str, runs: Sequence[Run], layout: devices.Layout) -> Stage:
    return Stage(
        name,
        runs,
        at_once=layout.side_by_side,
        runs_models=True,
        processes=layout.per_node,
        nodes=layout.nodes,
        saves_when_stopped=True,
    )


def disk_bytes(
    runs: int, trunks: int, scale: Scale, numerics: devices.Numerics, at_once: int
) -> int:
    """Estimate what training adds: models, orders, trunks, and two checkpoints per run at work."""
    model = scale.model.parameters * (2 if numerics.weights == "bf16" else 4)
    order = 16 * scale.tokens // min(scale.sequence, 500)
    order += scale.tokens // 20 if scale.tokens > token_order.STRAND_TOKENS else 0  # Its splits.
    checkpoints = trunks + 2 * min(runs, at_once)
    checkpoint = scale.model.parameters * (14 if numerics.weights == "bf16" else 16)
    return runs * (scale.curve_points * model + order) + checkpoints * checkpoint


def require_disk(root: Path, runs: int, needed: int) -> None:
    if needed > (free := shutil.disk_usage(root).free):
        raise LabError(
            f"Training {runs} runs needs about {needed / 1e9:,.1f} GB in {root}, which has "
            f"{free / 1e9:,.1f} GB free. Free some, move workdir=, or lower scale.curve_points=."
        )

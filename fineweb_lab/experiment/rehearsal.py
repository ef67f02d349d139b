"""A few real steps of an experiment's runs, to see that they work and how fast."""

import shutil
import statistics
from dataclasses import replace

from fineweb_lab.config.settings import Settings, Target
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment import downloads
from fineweb_lab.experiment.arms import build_arms, gather_checked
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.trial import Trial
from fineweb_lab.training import devices

SAMPLE_TOKENS = 100_000
FEWEST_STEPS, LEAST_SECONDS, MOST_PASSES, MOST_RUNS, MOST_ITEMS = 8, 2, 8, 8, 10
WARM_UP_STEPS = 2
FIRST_SEED = 10**9
"""So that no experiment has these runs."""


def sample_corpora(executor: Executor, settings: Settings) -> list[Corpus]:
    """Apply every recipe to a little of its source."""
    specs = [replace(one, source=_little(one.source)) for one in downloads.corpora(settings)]
    return gather_checked(executor, settings, specs)


def _little(source: Source) -> Source:
    return replace(source, tokens=SAMPLE_TOKENS, deduplicate="sample")


class Rehearsal(TrialRunner):
    """A trunk that saves, and a branch that resumes and is scored, in the real runs' layout."""

    def __init__(self, executor: Executor, settings: Settings) -> None:
        scale, chosen = settings.scale, devices.numerics(settings.devices)
        layout = devices.layout(scale, settings.devices, executor.machine)
        batch = min(scale.batch, MOST_PASSES * layout.micro_batch * layout.processes)
        tokens = LEAST_SECONDS * devices.expected_speed(scale, chosen, layout)
        steps = max(min(round(tokens / (batch * scale.sequence)), scale.steps), FEWEST_STEPS)
        warm_up = -(-scale.optimizer.warmup_steps * steps // scale.steps)
        optimizer = replace(scale.optimizer, warmup_steps=max(warm_up, steps // 2))
        short = replace(
            settings,
            scale=replace(scale, steps=steps, batch=batch, curve_points=1, optimizer=optimizer),
            eval=replace(settings.eval, max_items=min(settings.eval.max_items, MOST_ITEMS)),
            source=_little(settings.source),
            target=Target(),
            branch=0.5,
            max_epochs=steps * batch * scale.sequence,
        )
        super().__init__(executor, short)
        self.layout = layout

    def speed(self, side_by_side: bool) -> float:
        """Return the tokens a second of one run. Nothing of the runs is kept."""
        settings, count = self.settings, min(self.layout.side_by_side, MOST_RUNS)
        seeds = range(FIRST_SEED, FIRST_SEED + (count if side_by_side else 1))
        (arm,) = build_arms(self.executor, settings, {settings.baseline_name: settings.baseline})
        runs = self.design.runs(self.executor, [(arm, seed) for seed in seeds], arm, self.layout)
        trials = [Trial(arm, run, self.items) for run in runs]
        with self.store.lease("rehearsal"):
            self._forget(trials)  # One that was killed proves nothing about today.
            try:
                self._finish(trials)
                if diverged := next(filter(None, (run.diverged for run in runs)), None):
                    raise LabError(
                        f"It diverged: {diverged}. Lower scale.optimizer.learning_rate=."
                    )
                first = self.design.trunk_steps + WARM_UP_STEPS
                seconds = [step for run in runs for step in run.curve["seconds"][first:]]
            finally:
                self._forget(trials)
        return settings.scale.step_tokens / statistics.median(seconds)

    def _forget(self, trials: list[Trial]) -> None:
        runs = [run for trial in trials for run in trial.run.stretches]
        for task in (*(trial.scores() for trial in trials), *runs):
            task.forget()
        for run in runs:
            shutil.rmtree(run.work_folder, ignore_errors=True)

"""Train each variant and give verdicts. This is the default."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from fineweb_lab import workspace
from fineweb_lab.config import reproduction
from fineweb_lab.config.recipe_files import write_recipes
from fineweb_lab.config.settings import ExperimentOptions
from fineweb_lab.corpus.inspection.excerpts import removed_by
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.errors import LabError
from fineweb_lab.experiment import checks
from fineweb_lab.experiment.arms import Arm, same_source
from fineweb_lab.experiment.conduct import conduct
from fineweb_lab.experiment.item_scores import write_item_scores
from fineweb_lab.experiment.results import ExperimentResult
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.starting import started
from fineweb_lab.output.output import Output
from fineweb_lab.output.results import ITEM_SCORES, publishing
from fineweb_lab.reporting import changes, pages, terminal
from fineweb_lab.reporting.report import Report
from fineweb_lab.reporting.summary import show_experiment
from fineweb_lab.tracking.experiments import Tracker

Options = ExperimentOptions
RECIPES = "variants"


def run(options: Options) -> ExperimentResult:
    if not options.variants and not options.sweep:
        raise LabError(
            "There is nothing to compare. Name an experiment, such as "
            "experiment=filter_lines_ratio; --help lists them."
        )
    checks.check_question(options)
    output = options.output(*pages.FILES, RECIPES, ITEM_SCORES)
    with ExitStack() as outlasting, workspace.opened(options, output) as space:
        runner = TrialRunner(space.executor, started(space.store, space.options))
        tracker = outlasting.enter_context(Tracker(runner, options.wandb))
        arms, result = conduct(runner)
        result.command = reproduction.command_line(options.overrides)
        more = None
        if step := result.next_step:
            overrides = reproduction.with_more_seeds(options.overrides, step.max_seeds)
            result.next_step = replace(step, command=reproduction.command_line(overrides))
            more = reproduction.own_command_line(overrides)
        show_experiment(result, more)
        tracker.report = _publish(runner, arms, result, output)
    if diverged := [cause for variant in result.variants for cause in variant.diverged]:
        raise LabError(
            f"{len(diverged)} run(s) diverged and have no score ({diverged[0]}). "
            "Lower scale.optimizer.learning_rate=."
        )
    return result


def _publish(
    runner: TrialRunner, arms: Sequence[Arm], result: ExperimentResult, output: Output
) -> Report:
    settings, baseline = runner.settings, arms[0]
    readers: dict[str, ShardReader] = {}
    variants = {arm.name: arm.variant for arm in arms}
    report = Report(
        result,
        reproduction.config_text(settings, variants, result.branch),
        {
            group[0].arm.name: np.mean([trial.run.curve["loss"] for trial in group], 0)
            for group in runner.compared
            if not any(trial.run.diverged for trial in group)
        },
        {
            arm.name: removed_by(arm.corpus, baseline.corpus, readers)
            for arm in arms[1:]
            if same_source(arm.variant, baseline.variant)
        },
        {one.name: changes.describe(one.name, variants) for one in result.variants[1:]},
    )
    with publishing(output, result) as folder:
        write_recipes(
            folder / RECIPES, {a.name: a.corpus.recipe for a in arms if not a.variant.mix}
        )
        write_item_scores(folder / ITEM_SCORES, runner.compared, settings.eval.metric)
        report.write(folder)
    terminal.say(f"Wrote report.html, the results and each variant's recipe to {output.shown}.")
    return report

"""Predict every rule's effect at every threshold, from one run.

It differentiates the score back through the baseline's training, once for each
seed, and writes an experiment that tests the best rules. Given an experiment
or a sweep, it screens that one's baseline.
"""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from fineweb_lab import workspace
from fineweb_lab.config import reproduction
from fineweb_lab.config.arguments import own_defaults
from fineweb_lab.config.library import Tree
from fineweb_lab.config.options import is_under
from fineweb_lab.config.settings import ExperimentOptions
from fineweb_lab.experiment import checks
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.screening import confirming, curves, examples, screen
from fineweb_lab.experiment.screening.results import ScreenResult
from fineweb_lab.experiment.screening.screen import Screen
from fineweb_lab.experiment.starting import started
from fineweb_lab.output.results import publishing
from fineweb_lab.reporting import pages, screen_page
from fineweb_lab.reporting.terminal import say, say_whole

EXPERIMENT = "screened.yaml"
Own = TypeVar("Own", bound=ScreenResult)


@dataclass(frozen=True, kw_only=True)
class Options(ExperimentOptions):
    screen: Screen = Screen()

    @classmethod
    def takes(cls, key: str) -> bool:
        unused = ("max_seeds", "placebo", "target", "wandb.project", "wandb.entity")
        return super().takes(key) and not is_under(key, *unused)

    @classmethod
    def resolve(cls, tree: Tree) -> Tree:
        """`discover` hands over a config that lacks a screen's own keys."""
        return super().resolve(own_defaults(cls) | tree)


def run(options: Options) -> ScreenResult:
    return screened(options, EXPERIMENT, lambda result: result)


def screened(options: Options, experiment: str, extended: Callable[[ScreenResult], Own]) -> Own:
    """Screen, and publish the result with whatever the command adds to it."""
    options = screen.for_screening(options)
    checks.check_question(options)
    curves.signals_of(options.recipe, options.screen.signals)
    if "language" not in options.recipe.active_rules:  # A signal alone is not worth a download.
        options = replace(options, language_model=options.language_model or "packaged")
    output = options.output(*pages.FILES, experiment)
    with workspace.opened(options, output) as space:
        settings = started(space.store, space.options)
        screen.pass_layout(settings, space.executor.machine)
        command = reproduction.command_line([options.command, *options.overrides])
        findings = screen.run(TrialRunner(space.executor, settings), options.screen, command)
        result = extended(findings.result)
        shown = screen_page.rules_shown(result)
        documents = examples.dropped_by(findings.screened, [findings.ranked[n] for n in shown])
        words = ["python", "-m", "fineweb_lab", f"experiment={output.shown}/{experiment}"]
        with publishing(output, result) as folder:
            screen_page.write_screen(
                folder, result, documents, f"{shlex.join(words)} out=confirmed"
            )
            if findings.tested:
                text = confirming.experiment_text(options, findings)
                (folder / experiment).write_text(text, "utf-8")
    screen_page.show_screen(result)
    say(f"The curves and the documents are in {output.shown}/report.html.")
    if findings.tested:
        say("A screen predicts, and training decides. To test the best rules:")
        words += [f"workdir={options.workdir}"] * (options.workdir != Path("workdir"))
        say_whole(f"  {shlex.join(words)} out=confirmed")
    return result

"""An experiment's result on the terminal."""

from dataclasses import replace

from fineweb_lab.experiment.results import ExperimentResult
from fineweb_lab.reporting import experiment_tables, wording
from fineweb_lab.reporting.terminal import say, say_whole, show


def show_experiment(result: ExperimentResult, next_command: str | None = None) -> None:
    say()
    say(result.question, "bold")
    say(wording.setting(result))
    if result.sweep and result.sweep.is_budgeted:
        show(experiment_tables.sweep(result))
        start = "started from a screen, and " * bool(result.screen)
        say(f"That search {start}took {result.sweep.search_runs} runs. Fresh seeds alone decide:")
    verdicts = experiment_tables.verdicts(result)
    if result.sweep:  # The rule's name would leave no room for its threshold.
        prefix = f"{result.sweep.rule}="
        rows = [(name.replace(prefix, "at "), *rest) for name, *rest in verdicts.rows]
        verdicts = replace(verdicts, rows=rows)
    show(verdicts)
    say(wording.answer(result), "bold")
    if result.sweep and result.sweep.recipe_line:
        say("Paste under `rules:` in a recipe:")
        print(f"  {result.sweep.recipe_line}")
    if (predictions := experiment_tables.predictions(result)).rows:
        show(predictions)
        say(wording.predictions(result))
    if len(result.across_scales) > 1:
        show(experiment_tables.scales(result))
    for note in wording.notes(result):
        say(f"- {note}")
    say(f"{result.runs_trained} runs trained, {result.runs_cached} from the store.")
    if next_command:
        say("To decide more:")
        say_whole(f"  {next_command}")

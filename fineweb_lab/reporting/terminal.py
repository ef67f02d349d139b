"""Results on a terminal or in a log, within 80 columns."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fineweb_lab.reporting import wording
from fineweb_lab.reporting.results import (
    BuildResult,
    EvaluationResult,
    ExperimentResult,
    PlanResult,
    PowerResult,
)

_STYLES = {"better": "bold green", "worse": "bold red", "REVERSAL": "bold red"}


def say(text: str = "", style: str = "") -> None:
    console = Console()
    for line in Text(text, style).wrap(console, console.width) if text else [Text()]:
        line.rstrip()
        console.print(line)


def show_experiment(result: ExperimentResult) -> None:
    say()
    say(result.question, "bold")
    say(wording.setting(result))
    if result.sweep and result.sweep.search_runs:
        _table(("threshold", "removes", "seeds", "delta", "rough band"), wording.sweep_rows(result))
        say(f"That search took {result.sweep.search_runs} runs. Fresh seeds alone decide:")
    _table(wording.VERDICT_COLUMNS, wording.verdict_rows(result))
    say(wording.answer(result), "bold")
    if result.sweep and result.sweep.recipe_line:
        say("Paste under `rules:` in a recipe:")
        print(f"  {result.sweep.recipe_line}")
    if len(result.across_scales) > 1:
        _table(*wording.scale_table(result))
    for note in wording.notes(result):
        say(f"- {note}")
    say(f"{result.runs_trained} runs trained, {result.runs_cached} from the store.")


def show_funnel(result: BuildResult) -> None:
    _table(wording.FUNNEL_COLUMNS, wording.funnel_rows(asdict(result)))
    for note in wording.source_notes(result.source):
        say(note)
    if not result.documents_out:
        say("No document is left. The rows above say which rules took them.")


def show_evaluation(result: EvaluationResult) -> None:
    rows = [
        (task, f"{s['items']:,}", wording.number(s["acc_norm"]), wording.number(s["bits_per_byte"]))
        for task, s in result.tasks.items()
    ]
    _table(("task", "items", "acc_norm", "bits_per_byte"), rows)
    say(
        f"{result.model}: {wording.METRICS[result.metric]} {wording.number(result.aggregate)}",
        "bold",
    )


def show_plan(result: PlanResult) -> None:
    if result.device == "cuda":
        time = f"{result.gpu_hours:,.1f} H100 hours, at 40% of its peak"
    else:
        time = f"{60 * result.core_hours:,.0f} minutes of one core"
    rows = [
        ("parameters", f"{result.parameters:,}"),
        ("tokens per run", f"{result.tokens_per_run:,}"),
        ("variants", ", ".join(result.variants)),
        ("seeds", str(result.seeds)),
        ("runs", f"{result.runs_total}, of which {result.runs_cached} are in the store"),
        ("training", f"about {time}"),
        ("disk for models", f"about {result.disk_bytes / 1e9:,.2f} GB"),
    ]
    _table((f"scale={result.scale}", ""), rows, "left")
    if result.scale.startswith("fineweb"):
        say(
            f'The paper\'s "1.82B" is this model. Its count, {result.parameters_untied:,}, has the '
            "embedding twice, though the input and output layers share it."
        )
    if result.power:
        _show_power(result.power, result.seeds)
    else:
        say("The noise at this scale is not known yet. After one experiment, plan gives the power.")


def _show_power(power: PowerResult, seeds: int) -> None:
    chance = f"{power.level:.0%} of the time"
    if power.detectable is None:
        say("One seed can detect nothing.")
    else:
        say(
            f"By the noise of {power.noise_from}, {seeds} seeds detect a difference of "
            f"{power.detectable:.4f} in {wording.METRICS[power.metric]}, {chance}."
        )
    if power.seeds_needed:
        say(f"Detecting {power.difference:g} {chance} takes seeds={power.seeds_needed}.")
    elif power.difference:
        say(f"No practical number of seeds detects {power.difference:g}. Try more eval.max_items=.")


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]], justify: str = "right") -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for place, title in enumerate(titles):
        is_text = place == 0 or title == "verdict" or justify == "left"
        is_figure = place > 0 and title in wording.VERDICT_COLUMNS
        side = "left" if is_text else "right"
        table.add_column(Text(title), justify=side, overflow="fold", no_wrap=is_figure)  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in row))
    Console().print("", table, "")

"""What the commands that train, plan, score and rank print."""

from dataclasses import replace

from rich import filesize

from fineweb_lab.reporting import experiment_tables, leaderboard_page, wording
from fineweb_lab.reporting.results.commands import (
    Board,
    EvaluationResult,
    LeaderboardResult,
    PlanResult,
    PowerResult,
)
from fineweb_lab.reporting.results.experiment import ExperimentResult
from fineweb_lab.reporting.tables import Table
from fineweb_lab.reporting.terminal import say, show

ROWS_SHOWN = 20


def show_experiment(result: ExperimentResult) -> None:
    say()
    say(result.question, "bold")
    say(wording.setting(result))
    if result.sweep and result.sweep.search_runs:
        show(experiment_tables.sweep(result))
        say(f"That search took {result.sweep.search_runs} runs. Fresh seeds alone decide:")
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
    if len(result.across_scales) > 1:
        show(experiment_tables.scales(result))
    for note in wording.notes(result):
        say(f"- {note}")
    say(f"{result.runs_trained} runs trained, {result.runs_cached} from the store.")


def show_evaluation(result: EvaluationResult) -> None:
    rows = [
        (task, f"{s['items']:,}", wording.number(s["acc_norm"]), wording.number(s["bits_per_byte"]))
        for task, s in result.tasks.items()
    ]
    show(Table(("task", "items", "acc_norm", "bits_per_byte"), rows))
    measured = f"{wording.METRICS[result.metric]} {wording.number(result.aggregate)}"
    say(f"{result.model}: {measured}", "bold")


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
    ]
    if result.runs_cached < result.runs_total:
        rows += [
            ("training", f"about {time}"),
            ("disk for models", f"about {filesize.decimal(result.disk_bytes)}"),
        ]
    show(Table((f"scale={result.scale}", ""), rows, 2))
    if result.scale.startswith("fineweb"):
        say(
            f'The paper\'s "1.82B" is this model. Its count, {result.parameters_untied:,}, has the '
            "embedding twice, though the input and output layers share it."
        )
    if result.power:
        _show_power(result.power, result.seeds)
    else:
        say("The noise at this scale is not known yet. After one experiment, plan gives the power.")
    if result.paper_setting:
        say(f"The paper's setting: {result.paper_setting}")


def show_leaderboard(result: LeaderboardResult) -> None:
    own = [board for board in result.boards if not board.published]
    for board in own:
        _show_board(board)
    for problem in result.problems:
        say(f"Left out: {problem}")
    if not own:
        say("The store has no run yet. Start with:")
        print("  python -m fineweb_lab experiment=filter_lines_ratio")


def _show_board(board: Board) -> None:
    say(board.title, "bold")
    say(wording.board_note(board))
    rows = [
        (
            str(row.rank or ""),
            leaderboard_page.could_be(row),
            f"{row.experiment}/{row.name}",
            leaderboard_page.score(row),
            leaderboard_page.spread(row),
            wording.compact(row.tokens_kept or 0),
        )
        for row in board.rows[:ROWS_SHOWN]
    ]
    show(Table(("rank", "could be", "corpus", "score", "95%", "tokens"), rows, 3))
    if len(board.rows) > ROWS_SHOWN:
        say(f"And {len(board.rows) - ROWS_SHOWN} more.")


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

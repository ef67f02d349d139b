"""`leaderboard`: rank every corpus in the store, beside those of colleagues."""

from dataclasses import replace
from pathlib import Path

from fineweb_lab.ablation import boards, records
from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Settings
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.files import write_atomically
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.leaderboard_page import write_leaderboard
from fineweb_lab.reporting.results.commands import LeaderboardResult
from fineweb_lab.reporting.results.writing import write_results
from fineweb_lab.reporting.summaries.models import show_leaderboard


def run(settings: Settings) -> LeaderboardResult:
    merge = settings.leaderboard.merge
    given = [Path(name).expanduser() for name in ([merge] if isinstance(merge, str) else merge)]
    given = [path / records.FILE if path.is_dir() else path for path in given]
    with workspace.opened(replace(settings, executor=ExecutorChoice())) as space:
        groups, problems = boards.read_all([*records.stored_files(space.store), *given])
        result = LeaderboardResult([*boards.rank(groups), boards.published()], problems)
        write_leaderboard(settings.out, result)
        export = settings.out / records.FILE
        # A file that was given to merge is not ours to replace.
        if exported := export.resolve() not in [path.resolve() for path in given]:
            write_atomically(export, records.packed(groups))
        write_results(settings.out, result)
    show_leaderboard(result)
    terminal.say(f"The boards are in {settings.shown_out}/report.html.")
    if groups and exported:
        terminal.say(f"A colleague can merge {settings.shown_out}/{records.FILE}.")
    return result

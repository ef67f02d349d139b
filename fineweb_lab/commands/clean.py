"""`clean`: list what can be deleted from the store, ask, and delete it."""

import time

from rich import filesize

from fineweb_lab import housekeeping
from fineweb_lab.config.settings import Settings
from fineweb_lab.execution import activity
from fineweb_lab.execution.slurm import jobs
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.results.upkeep import CleanResult
from fineweb_lab.reporting.results.writing import write_unless_taken
from fineweb_lab.reporting.summaries.upkeep import show_cleaning
from fineweb_lab.store import Store

CLOCK_SECONDS = 60
"""How far the clocks of the machines that share a store may be apart."""


def run(settings: Settings) -> CleanResult:
    asked, store = settings.clean, Store.open(settings.workdir, read_only=True)
    purposes: list[str] = (
        [asked.what] if isinstance(asked.what, str) else list(dict.fromkeys(asked.what))
    )
    since = min(time.time() - 86_400 * asked.unused_days, _busy_since(store))
    # Only a real store: a folder that was named by mistake may have `logs` of its own.
    every = housekeeping.holdings(store, purposes) if store.exists else []
    idle = [one for one in every if housekeeping.last_used(store, one.name) < since]
    listed = {name: sum(one.size for one in idle if one.purpose == name) for name in purposes}
    show_cleaning(listed, len(every) - len(idle))
    deleted = []
    if idle and (not asked.ask or _agrees()):
        store, since = Store.open(settings.workdir), min(since, _busy_since(store))
        deleted = housekeeping.delete_all(store, idle, since)
        terminal.say(f"Freed {filesize.decimal(sum(one.size for one in deleted))}.")
    elif idle:
        terminal.say("Nothing was deleted. In a script, give clean.ask=false.")
    result = CleanResult(listed, sum(one.size for one in deleted), len(every) - len(idle))
    write_unless_taken(settings.out, result)
    return result


def _busy_since(store: Store) -> float:
    """Return when the oldest command or job that still runs began."""
    starts = [command.started for command in activity.running(store)]
    starts += [job.started for job in jobs.live(jobs.recorded(store))]
    return min(starts, default=float("inf")) - CLOCK_SECONDS


def _agrees() -> bool:
    try:
        return input("Delete these? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False

"""`cancel`: stop the store's Slurm jobs, and its commands on this machine."""

import os
import signal
import socket
from contextlib import suppress

from fineweb_lab.config.settings import Settings
from fineweb_lab.execution import activity
from fineweb_lab.execution.slurm import cluster, jobs
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.results.upkeep import CancelResult
from fineweb_lab.reporting.results.writing import write_unless_taken
from fineweb_lab.store import Store


def run(settings: Settings) -> CancelResult:
    store, stopped = Store.open(settings.workdir, read_only=True), []
    for command in activity.running(store):
        if command.host != socket.gethostname():
            terminal.say(f"`{command.title}` runs on {command.host}. Stop it there.")
        elif command.is_this_process_id():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(command.process, signal.SIGTERM)
                stopped.append(command.title)
    alive = jobs.live(jobs.recorded(store))
    cluster.cancel([job.name for job in alive])
    result = CancelResult(stopped, [job.stage for job in alive])
    write_unless_taken(settings.out, result)
    if stopped or alive:
        terminal.say(
            f"Stopped {len(stopped)} command(s) and {len(alive)} Slurm job(s). "
            "Finished work is kept; the same command resumes."
        )
    else:
        terminal.say("Nothing to stop.")
    return result

"""What the commands that look after the store print."""

import time

from rich.filesize import decimal as size

from fineweb_lab.reporting.results.upkeep import StatusResult
from fineweb_lab.reporting.tables import Table
from fineweb_lab.reporting.terminal import say, show

HOLDS = {
    "corpus": "extracted text, signals and selections",
    "models": "trained weights",
    "checkpoints": "of unfinished runs",
    "logs": "and leftovers of stopped work",
    "downloads": "fastText's model and tokenizers",
    "scores": "item scores, curves and verdicts",
    "kept": "labels, pinned listings and W&B runs",
}


def show_status(result: StatusResult) -> None:
    stored = {name: own for name, own in result.stored.items() if own["files"]}
    if stored:
        say(f"{result.workdir}: {size(sum(own['bytes'] for own in stored.values()))}", "bold")
        rows = [(n, HOLDS[n], f"{s['entries']:,}", size(s["bytes"])) for n, s in stored.items()]
        show(Table(("stored", "", "entries", "size"), rows, 2))
    else:
        say(f"Nothing is stored in {result.workdir}. Start with:")
        print("  python -m fineweb_lab experiment=filter_lines_ratio")
    for command in result.commands:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(command["started"]))
        place = f"process {command['process']} on {command['host']}"
        say(f"Running since {since}: {command['title']}, as {place}.")
    for job in result.jobs:
        waiting = f", others waiting for {', '.join(job['waiting_for'])}" * bool(job["waiting_for"])
        say(
            f"Slurm {', '.join(job['ids']) or 'job'}: {job['stage']}, {job['tasks']:,} task(s), "
            f"{job['running']} worker(s) running{waiting}."
        )
    for run in result.unfinished_runs:
        say(f"Unfinished: {run['run']}, at step {run['step']:,} of {run['steps']:,}.")
    if stored and not result.commands and not result.jobs:
        say("Nothing is running.")
    if result.wandb_unsent:
        say(f"{result.wandb_unsent:,} W&B run(s) have not been sent. `sync` sends them.")


def show_cleaning(listed: dict[str, int], spared: int) -> None:
    if rows := [(name, HOLDS[name], size(total)) for name, total in listed.items() if total]:
        show(Table(("to delete", "", "size"), rows, 2))
    else:
        say("There is nothing to delete.")
    if spared:
        say(f"{spared:,} entries stay, as they are in use or were used too recently.")

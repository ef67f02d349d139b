"""`status`: what the store holds, and what is running."""

import shutil

from fineweb_lab import housekeeping
from fineweb_lab.config.settings import Settings
from fineweb_lab.execution import activity
from fineweb_lab.execution.slurm import jobs
from fineweb_lab.reporting import uploading
from fineweb_lab.reporting.results.upkeep import StatusResult
from fineweb_lab.reporting.results.writing import write_unless_taken
from fineweb_lab.reporting.summaries.upkeep import show_status
from fineweb_lab.store import Store


def run(settings: Settings) -> StatusResult:
    store = Store.open(settings.workdir, read_only=True)
    stored = {name: {"entries": 0, "files": 0, "bytes": 0} for name in housekeeping.FOLDERS}
    for holding in housekeeping.holdings(store) if store.exists else ():
        for name, count in (("entries", 1), ("files", holding.files), ("bytes", holding.size)):
            stored[holding.purpose][name] += count
    # Without Slurm's commands, as on a laptop that mounts the store, the records are all there is.
    known = jobs.recorded(store)
    queued = jobs.live(known) if shutil.which("squeue") else {job: [] for job in known}
    result = StatusResult(
        str(store.root),
        stored,
        [vars(command) for command in activity.running(store)],
        [
            {
                "stage": job.stage,
                "tasks": len(job.tasks),
                "ids": sorted({line.array for line in lines}),
                "running": sum(line.state == "RUNNING" for line in lines),
                "waiting_for": sorted({q.reason for q in lines if q.state == "PENDING"} - {"None"}),
            }
            for job, lines in sorted(queued.items(), key=lambda p: [int(q.array) for q in p[1]])
        ],
        [{"run": t, "step": s, "steps": n} for t, s, n in housekeeping.unfinished_runs(store)],
        len(uploading.unsent(store)),
    )
    write_unless_taken(settings.out, result)
    show_status(result)
    return result

"""`sync`: send to W&B whatever has not been sent."""

from fineweb_lab.config.settings import Settings
from fineweb_lab.errors import LabError
from fineweb_lab.reporting import terminal, uploading
from fineweb_lab.reporting.results.upkeep import SyncResult
from fineweb_lab.reporting.results.writing import write_unless_taken
from fineweb_lab.store import Store


def run(settings: Settings) -> SyncResult:
    store = Store.open(settings.workdir, read_only=True)
    before = len(uploading.unsent(store))
    if before and not uploading.has_key():
        raise LabError(f"{before} run(s) wait to be sent. Run `wandb login`, or set WANDB_API_KEY.")
    if before:
        uploading.upload(Store.open(settings.workdir))
    left = len(uploading.unsent(store))
    result = SyncResult(before - left, left)
    write_unless_taken(settings.out, result)
    if left:
        raise LabError(f"{left} of {before} run(s) were not sent, and are kept. Try again later.")
    terminal.say(f"Sent {before} run(s) to W&B." if before else "Everything has been sent.")
    return result

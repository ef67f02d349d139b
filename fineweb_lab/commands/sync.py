"""Send to W&B whatever has not been sent."""

from dataclasses import dataclass

from fineweb_lab.config import options as common
from fineweb_lab.config.settings import Wandb
from fineweb_lab.errors import LabError
from fineweb_lab.output.results import publish_unless_taken
from fineweb_lab.reporting.terminal import say
from fineweb_lab.store.entries import Store
from fineweb_lab.tracking import uploading


@dataclass(frozen=True, kw_only=True)
class Options(common.Options):
    wandb: Wandb

    @property
    def destination(self) -> uploading.Destination:
        """Only what the command line names, since each run knows where it was meant to go."""
        given = {override.lstrip("+").partition("=")[0] for override in self.overrides}
        places = {"entity": self.wandb.entity, "project": self.wandb.project}
        return {name: place for name, place in places.items() if f"wandb.{name}" in given}


@dataclass(frozen=True)
class Result:
    sent: int
    unsent: int


def run(options: Options) -> Result:
    store = Store.open(options.workdir, read_only=True)
    before = len(uploading.unsent(store))
    if before and not uploading.has_key():
        raise LabError(f"{before} run(s) wait to be sent. Run `wandb login`, or set WANDB_API_KEY.")
    if before:
        with uploading.turn(writable := Store.open(options.workdir)):
            uploading.upload(writable, options.destination)
    left = len(uploading.unsent(store))
    result = Result(before - left, left)
    publish_unless_taken(options.output(), result)
    if left:
        raise LabError(
            f"{left} of {before} run(s) were not sent, and are kept. Try again later, or send them "
            "elsewhere with `sync wandb.entity=` or `wandb.project=`."
        )
    say(f"Sent {before} run(s) to W&B." if before else "Everything has been sent.")
    return result

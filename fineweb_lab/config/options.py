"""What every command is told. A command's own options are in its module."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from fineweb_lab.config.library import BROKEN, Tree
from fineweb_lab.errors import LabError
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.output.output import Output
from fineweb_lab.training.devices import Devices
from fineweb_lab.validation import checked

EVERYWHERE = ("workdir", "out", "executor", "devices.kind", "language_model", "wandb.mode", "hydra")
"""These describe the site, not the job, so that a script can give them to every command."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """A field with a default adds that key. One without takes it from conf/config.yaml."""

    command: str
    overrides: tuple[str, ...]
    """The command line, in Hydra's grammar."""
    workdir: Path
    out: str
    executor: ExecutorChoice
    devices: Devices

    @classmethod
    def takes(cls, key: str) -> bool:
        """Whether a dotted key can have any effect on this command."""
        own = {field.name for field in fields(cls)} - {"devices", "overrides"}
        return is_under(key, *EVERYWHERE, *own)

    @classmethod
    def resolve(cls, tree: Tree) -> Tree:
        """Turn the composed config into the values of the fields."""
        workdir, out = (str(tree[key] or "") for key in ("workdir", "out"))
        workdir = workdir.removeprefix("file://")
        if not workdir or not out or "://" in workdir:
            raise LabError("workdir= must be a folder on a file system, and out= a folder or URL.")
        return tree | {"workdir": Path(workdir).expanduser()}

    @classmethod
    def of(cls, tree: Tree, overrides: Sequence[str]) -> Self:
        if BROKEN in tree:
            raise LabError(tree[BROKEN])
        resolved = cls.resolve(tree) | {"overrides": list(overrides)}
        names = (field.name for field in fields(cls))
        return checked(cls, {name: resolved[name] for name in names if name in resolved})

    def output(self, *names: str) -> Output:
        """Return `out`, for results with these files and folders beside their `results.json`."""
        return Output(self.out, self.workdir, self.command, names)


def is_under(key: str, *parents: str) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)

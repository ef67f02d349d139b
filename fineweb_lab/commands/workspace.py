"""What every command that computes starts with: a store, an executor and a place for results."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fineweb_lab import remote_out
from fineweb_lab.config.settings import Settings
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.execution import activity
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.execution.executor import Executor
from fineweb_lab.reporting.results.writing import prepare_folder
from fineweb_lab.store import Store

NEARLY_FULL_BYTES = 16 << 20


@dataclass(frozen=True)
class Workspace:
    executor: Executor
    settings: Settings
    """With the kind of device settled, if the executor's machines are not this one."""

    @property
    def store(self) -> Store:
        return self.executor.store


@contextmanager
def opened(settings: Settings, replaces: tuple[str, ...] = ()) -> Iterator[Workspace]:
    """Give a workspace, and then upload `out` if it is remote. `replaces` names what goes there."""
    store = Store.open(settings.workdir)
    prepare_folder(settings.out)
    if settings.out_url:
        remote_out.check_remote(settings.out_url, (remote_out.LAST, *replaces))
    title = " ".join(filter(None, [settings.command, settings.name]))
    with (
        _naming_a_full_disk(store.root, settings.out),
        activity.registered(store, title),
        new_executor(store, settings.executor) as executor,
    ):
        yield Workspace(executor, placed(settings, executor))
        if settings.out_url:
            remote_out.upload(executor, settings.out, settings.out_url)


@contextmanager
def _naming_a_full_disk(*folders: Path) -> Iterator[None]:
    """A failed write comes out of libraries in many forms, and out of a mapped file as a crash."""
    try:
        yield
    except Exception as error:
        for folder in folders:
            if folder.exists() and shutil.disk_usage(folder).free < NEARLY_FULL_BYTES:
                raise LabError(
                    f"The disk is full, or nearly, at {folder} ({first_line(error)}). Finished "
                    "work is kept. Free some space, as with `clean`, and run the command again."
                ) from None
        raise


def new_executor(store: Store, choice: ExecutorChoice) -> Executor:
    if choice.kind == "slurm":
        from fineweb_lab.execution.slurm.executor import SlurmExecutor

        return SlurmExecutor(store, choice)
    if choice.kind == "ray":
        from fineweb_lab.execution.ray import RayExecutor

        return RayExecutor(store, choice)
    return Executor(store, choice.workers)


def placed(settings: Settings, executor: Executor) -> Settings:
    if settings.devices.kind or settings.executor.kind == "local":
        return settings
    on_gpus = bool(executor.machine.gpu_memories)
    return replace(settings, devices=replace(settings.devices, kind="cuda" if on_gpus else "cpu"))

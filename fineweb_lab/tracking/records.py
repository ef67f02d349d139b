"""The store's record of W&B runs: each is written offline once, and later marked as sent."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fineweb_lab.store.entries import Store
from fineweb_lab.tracking import client
from fineweb_lab.tracking.client import Heading


def has(store: Store, run_id: str) -> bool:
    return bool(store.get(_marker(run_id)))


def write(store: Store, heading: Heading, fill: Callable[[Any], None]) -> bool:
    """Write an offline run, unless it is recorded already. Return whether it was written."""

    def log(_: Path) -> dict[str, Any]:
        for unfinished in _folders(store, heading.id):
            shutil.rmtree(unfinished)
        # Even offline, the client reports errors and stages tables in the home directory.
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        os.environ["WANDB_DATA_DIR"] = str(staging(store))
        with client.start_run(heading, heading.id, store.root, mode="offline") as run:
            fill(run)
        return {"key": heading.key, "project": heading.project, "entity": heading.entity}

    if has(store, heading.id):
        return False
    with store.lease(_marker(heading.id)):
        if has(store, heading.id):
            return False
        store.put(_marker(heading.id), log, "kept")
    return True


def mark_sent(store: Store, run_id: str) -> None:
    """Record that the server has a whole run, whether or not it has been written offline."""
    with store.lease(_marker(run_id)):
        if not has(store, run_id):
            store.put(_marker(run_id), lambda _: {}, "kept")
        for folder in _folders(store, run_id):
            (folder / f"run-{run_id}.wandb.synced").touch()


def unsent(store: Store) -> list[Path]:
    """Return the runs that are whole and have not been sent."""
    return [run for run in _folders(store, "*") if not is_sent(run) and has(store, id_of(run))]


def is_sent(run: Path) -> bool:
    return any(run.glob("*.synced"))


def id_of(run: Path) -> str:
    return run.name.rpartition("-")[2]


def redirected_id(store: Store, run: Path, destination: dict[str, str | None]) -> str:
    """Return the id that a run would have had, had it been logged to another entity or project."""
    entry = store.get(_marker(id_of(run)))
    if not entry or not entry.meta:
        return id_of(run)
    meant: dict[str, Any] = entry.meta | destination
    return client.id_for(**meant)


def staging(store: Store) -> Path:
    return store.root / "wandb" / "staging"


def _folders(store: Store, run_id: str) -> list[Path]:
    return sorted(store.root.glob(f"wandb/offline-run-*-{run_id}"))


def _marker(run_id: str) -> str:
    return f"tracked/{run_id}"

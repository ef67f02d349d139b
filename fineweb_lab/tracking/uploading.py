"""Sending the store's offline W&B runs, with the client's own `wandb sync`."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fineweb_lab.store.entries import Store
from fineweb_lab.tracking import client, records
from fineweb_lab.tracking.records import unsent

__all__ = ["has_key", "turn", "unsent", "upload"]

UPLOAD_SECONDS = 600

Destination = dict[str, str | None]
"""An entity or a project, or both, in place of those that the runs were logged for."""


def has_key() -> bool:
    return client.credentials() is not None


@contextmanager
def turn(store: Store) -> Iterator[None]:
    """Wait until no other process sends from this store."""
    with store.lease("wandb-upload"):
        yield


def upload(store: Store, destination: Destination | None = None) -> None:
    """Send what is unsent. Take the `turn` first."""
    if destination:
        for run in unsent(store):
            _redirect(store, run, destination)
    elif runs := unsent(store):
        said = _sync(store, {records.id_of(run): run for run in runs})
        for run in runs:
            if client.was_deleted(records.id_of(run), said):
                _send_under_a_free_id(store, run, list(client.ids(records.id_of(run)))[1:])


def _redirect(store: Store, run: Path, destination: Destination) -> None:
    own, there = records.id_of(run), records.redirected_id(store, run, destination)
    if there != own and records.has(store, there):  # An experiment has since logged it there.
        records.mark_sent(store, own)
        return
    options = [f"--{name}={value}" for name, value in destination.items() if value]
    _send_under_a_free_id(store, run, list(client.ids(there)), *options)
    if records.is_sent(run):
        records.mark_sent(store, there)


def _send_under_a_free_id(store: Store, run: Path, ids: list[str], *options: str) -> None:
    for run_id in ids:
        said = _sync(store, {run_id: run}, f"--id={run_id}", *options)
        if not client.was_deleted(run_id, said):
            return


def _sync(store: Store, runs: dict[str, Path], *options: str) -> str:
    """Send runs, given by their ids on the server, and return what the client said."""
    environment = os.environ | client.ENVIRONMENT
    environment |= {"WANDB_MODE": "online", "WANDB_SILENT": "false"}
    environment |= {"WANDB_DIR": str(store.root), "WANDB_DATA_DIR": str(records.staging(store))}
    command = [sys.executable, "-m", "wandb", "sync", "--yes", *options, *map(str, runs.values())]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            subprocess.run(command, env=environment, stderr=log, timeout=UPLOAD_SECONDS)
        except subprocess.TimeoutExpired:
            print(f"W&B did not take them within {UPLOAD_SECONDS} seconds.")
        finally:
            log.seek(0)
            print(said := log.read(), end="", file=sys.stderr, flush=True)
            # The client marks a run as sent even when the server has refused its history.
            for run_id, run in runs.items():
                if re.search(rf"ERROR.*/{run_id}\]", said):
                    for marker in run.glob("*.synced"):
                        marker.unlink()
    return said

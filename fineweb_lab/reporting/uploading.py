"""Sending the store's offline W&B runs, with the client's own `wandb sync`."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fineweb_lab.store import BusyError, Store

UPLOAD_SECONDS = 600


@dataclass(frozen=True)
class Wandb:
    """The `wandb` settings."""

    mode: Literal["auto", "offline", "disabled"] = "auto"
    project: str = "fineweb_lab"
    entity: str | None = None


def unsent(store: Store) -> list[Path]:
    """Return the runs that are whole and have not been sent."""
    return [
        run
        for run in sorted(store.root.glob("wandb/offline-run-*"))
        if not any(run.glob("*.synced")) and store.get(f"tracked/{run.name.rpartition('-')[2]}")
    ]


def has_key() -> bool:
    import netrc
    from urllib.parse import urlsplit

    if os.environ.get("WANDB_API_KEY"):
        return True
    host = urlsplit(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return host in netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return False


def upload_in_background(store: Store) -> None:
    """Start sending whatever has not been sent, if the user is logged in."""
    is_offline = os.environ.get("WANDB_MODE") in ("offline", "disabled", "dryrun")
    if is_offline or not unsent(store) or not has_key():
        return
    with (store.root / "wandb" / "upload.log").open("ab") as log:
        subprocess.Popen(
            [sys.executable, "-m", __name__, str(store.root)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    print(f"Sending to W&B in the background; its log is {log.name}.", file=sys.stderr)


def upload(store: Store) -> None:
    environment = os.environ | {
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_MODE": "online",
        "WANDB_DATA_DIR": str(store.root / "wandb" / "staging"),
    }
    try:
        with store.lease("wandb-upload", wait=False):
            if runs := unsent(store):
                command = [sys.executable, "-m", "wandb", "sync", "--yes", *map(str, runs)]
                subprocess.run(command, env=environment, timeout=UPLOAD_SECONDS, check=False)
    except BusyError:
        print("Another process is sending them.")
    except subprocess.TimeoutExpired:
        print(f"W&B did not take them within {UPLOAD_SECONDS} seconds.")


if __name__ == "__main__":
    upload(Store(Path(sys.argv[1])))

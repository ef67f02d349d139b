"""What a store holds, by purpose, and deleting the parts that can be made again."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fineweb_lab.store import MANIFEST, BusyError, Store

Purpose = Literal["corpus", "models", "checkpoints", "logs", "downloads", "scores"]
MODELS = "models"
"""The part of a run's entry that can go while its curve and scores stay."""
FOLDERS: dict[str, tuple[str, ...]] = {
    "corpus": (
        *("documents", "columns", "selections", "keys", "collisions", "duplicates", "indexes"),
        *("deals", "strands", "orders", "distributions", "surveys", "features", "tables"),
        *("blocklists", "samples", "hashes"),
    ),
    "models": ("runs",),
    "checkpoints": ("unfinished",),
    "logs": ("logs", "drafts", "outgoing"),
    "downloads": ("downloads", "tokenizers"),
    "scores": ("runs", "scores", "contamination", "suites", "records", "experiments"),
    # Never deleted: these were paid for, pin a dataset's commit, or are W&B's to clear.
    "kept": ("replies", "listings", "wandb", "tracked"),
}


@dataclass(frozen=True)
class Holding:
    purpose: str
    name: str
    size: int
    files: int


def holdings(store: Store, purposes: Sequence[str] = tuple(FOLDERS)) -> list[Holding]:
    def measure(purpose: str, name: str) -> Holding:
        path = os.path.join(store.root, name, MODELS) if purpose == "models" else store.root / name
        sizes = list(_sizes(str(path), skip=MODELS if purpose == "scores" else ""))
        return Holding(purpose, name, sum(sizes), len(sizes))

    def of_folder(purpose: str, folder: str) -> list[Holding]:
        names = sorted(os.listdir(store.root / folder)) if (store.root / folder).is_dir() else []
        return [measure(purpose, f"{folder}/{name}") for name in names]

    with ThreadPoolExecutor(8) as threads:  # On a shared file system the time is all waiting.
        parts = [threads.submit(of_folder, p, folder) for p in purposes for folder in FOLDERS[p]]
    return [holding for part in parts for holding in part.result() if holding.files]


def last_used(store: Store, name: str) -> float:
    """Return when an entry was last looked up, or anything else was last written."""
    path = store.root / name
    inside = [path / MANIFEST] if (path / MANIFEST).exists() else [path, *path.glob("**/*")]
    times = [0.0]
    for place in inside:
        with suppress(FileNotFoundError):
            times.append(place.stat().st_mtime)
    return max(times)


def delete_all(store: Store, chosen: Sequence[Holding], unless_used_since: float) -> list[Holding]:
    """Delete holdings, but for those that are being written or have been used meanwhile."""
    deleted = []
    # Whole entries first, since taking the models out of one counts as using it.
    for holding in sorted(chosen, key=lambda one: one.purpose == "models"):
        folder, _, key = holding.name.partition("/")
        lease = {"drafts": key.replace("-", "/", 1), "unfinished": f"runs/{key}"}.get(folder)
        with suppress(BusyError), store.lease(lease or holding.name, wait=False):
            if last_used(store, holding.name) >= unless_used_since:
                continue
            if holding.purpose == "models":
                store.drop_part(holding.name, MODELS)
            else:
                _remove(store.root / holding.name)
            deleted.append(holding)
    return deleted


def unfinished_runs(store: Store) -> Iterator[tuple[str, int, int]]:
    """Yield the title of each run that has begun, the step that it reached, and its steps."""
    for path in sorted(store.root.glob("unfinished/*/progress.json")):
        with suppress(OSError, ValueError):
            yield tuple(json.loads(path.read_bytes()))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        (path / MANIFEST).unlink(missing_ok=True)  # First, so that a part is never taken as whole.
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _sizes(path: str, skip: str) -> Iterator[int]:
    try:
        with os.scandir(path) as children:
            for child in children:
                if not child.is_dir(follow_symlinks=False):
                    yield child.stat(follow_symlinks=False).st_size
                elif child.name != skip:
                    yield from _sizes(child.path, skip)
    except NotADirectoryError:
        yield os.lstat(path).st_size
    except FileNotFoundError:
        return

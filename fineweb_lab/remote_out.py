"""`out=` as an fsspec URL: results are written in the store, and then uploaded."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fineweb_lab.downloads import without_credentials
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.execution.executor import Executor
from fineweb_lab.keys import Asset
from fineweb_lab.store import Meta, Store, Task

LISTING = ".fineweb_lab.json"
"""The files that the lab put at a destination. No other is ever replaced or deleted."""
LAST = "results.json"


@dataclass(frozen=True)
class Upload(Task):
    """Its store lasts until the upload is whole, so a broken one resumes and a new one repeats."""

    file: Asset
    target: str
    url: str = field(compare=False, repr=False)
    kind = "uploads"

    @property
    def label(self) -> str:
        return self.target

    def compute(self, folder: Path) -> Meta:
        with _reaching(self.url) as (filesystem, root):
            filesystem.makedirs(f"{root}/{self.target}".rpartition("/")[0], exist_ok=True)
            filesystem.put_file(str(self.file.path), f"{root}/{self.target}")
        return {}


def check_remote(url: str, names: tuple[str, ...]) -> list[str]:
    """Return our earlier files there. Refuse a place where `names` hold someone else's."""
    with _reaching(url) as (filesystem, root):
        if not filesystem.exists(root.partition("/")[0] or "/"):
            raise FileNotFoundError("there is no such bucket")
        listing = f"{root}/{LISTING}"
        ours = json.loads(filesystem.cat_file(listing)) if filesystem.exists(listing) else []
        there = {p[len(root) + 1 :] for name in names for p in filesystem.find(f"{root}/{name}")}
    if foreign := sorted(name for name in there - set(ours) if not name.endswith("/")):
        raise LabError(
            f"{without_credentials(url)} holds {foreign[0]}, which fineweb_lab did not write, so "
            "it is left alone. Choose another out=."
        )
    return [name for name in ours if ".." not in name.split("/")]


def upload(executor: Executor, folder: Path, url: str) -> None:
    """Replace our files at `url` with a folder's. `results.json` is there only once all are."""
    names = sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )
    names = [name for name in names if not name.startswith(".uploads/")]
    earlier = check_remote(url, tuple({name.partition("/")[0] for name in names}))
    with _reaching(url) as (filesystem, root):
        filesystem.makedirs(root, exist_ok=True)
        filesystem.pipe_file(f"{root}/{LISTING}", json.dumps(sorted({*earlier, *names})).encode())
        _delete(filesystem, root, {LAST} & set(earlier))
    progress = Store(folder / ".uploads")
    tasks = [Upload(progress, executor.store.asset(folder / name), name, url) for name in names]
    executor.run("Uploading", [task for task in tasks if task.target != LAST])
    with _reaching(url) as (filesystem, root):
        _delete(filesystem, root, set(earlier) - set(names))
        if LAST in names:
            filesystem.put_file(str(folder / LAST), f"{root}/{LAST}")
        filesystem.pipe_file(f"{root}/{LISTING}", json.dumps(names).encode())
    shutil.rmtree(folder)


def _delete(filesystem: Any, root: str, names: set[str]) -> None:
    for name in names:
        if filesystem.exists(f"{root}/{name}"):
            filesystem.rm_file(f"{root}/{name}")


@contextmanager
def _reaching(url: str) -> Iterator[tuple[Any, str]]:
    import fsspec

    try:
        filesystem, root = fsspec.url_to_fs(url, use_listings_cache=False)
        yield filesystem, root.rstrip("/")
    except Exception as error:  # Each fsspec backend raises its own types.
        raise LabError(
            f"Cannot write to {without_credentials(url)}: {first_line(error)}. Check out= and "
            "your credentials, and run the command again; finished work is kept."
        ) from None

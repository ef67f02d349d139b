"""Entries: folders that appear whole, with a manifest of their files."""

import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fineweb_lab.errors import LabError
from fineweb_lab.store.disk import remove_empty_folders, write_atomically
from fineweb_lab.store.keys import Asset, digest, file_digest
from fineweb_lab.store.leases import leased

FORMAT = 1
MANIFEST = "entry.json"
STARTED = time.time()
"""When this process began. Whatever it looks up is marked as used no earlier."""

Meta = dict[str, Any]
Purpose = Literal["corpus", "edits", "models", "checkpoints", "logs", "downloads", "scores", "kept"]
"""What an entry is for, by which `status` counts it and `clean` takes it."""
KEY = "(?:[0-9a-f]{16}){1,2}"
ATTEMPT = r"\d{8}-\d{6}-[0-9a-f]{6}-[a-z]+"
"""The name of one attempt at a stage."""


@dataclass(frozen=True)
class Entry:
    """A finished, verified entry."""

    name: str
    folder: Path
    meta: Meta


class NotStoredError(Exception):
    """A read-only store was asked for something that would have to be computed."""


@dataclass(frozen=True)
class Store:
    root: Path
    read_only: bool = False

    @classmethod
    def open(cls, root: Path | str, read_only: bool = False) -> "Store":
        """Open the store at `root`, creating it if need be."""
        root = Path(root).expanduser().absolute()
        marker = root / "store.json"
        if read_only and not marker.exists():
            return cls(root, read_only)
        try:
            if not marker.exists():
                write_atomically(marker, json.dumps({"format": FORMAT}))
            found = int(json.loads(marker.read_text())["format"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise LabError(
                f"Cannot use {root} as the store ({error}). Choose another folder with workdir=."
            ) from error
        if found > FORMAT:
            raise LabError(
                f"The store at {root} has format {found}, and this version reads up to {FORMAT}. "
                "Upgrade fineweb_lab, or choose another folder with workdir=."
            )
        return cls(root, read_only)

    @property
    def exists(self) -> bool:
        return (self.root / "store.json").exists()

    def get(self, name: str) -> Entry | None:
        """Return an entry if it is whole, along with every entry that it points into."""
        folder = os.path.join(self.root, name)
        try:
            with open(os.path.join(folder, MANIFEST), "rb") as file:
                manifest = json.load(file)
                if not self.read_only and os.fstat(file.fileno()).st_mtime < STARTED:
                    with suppress(OSError):  # So that `clean` can tell what is in use.
                        os.utime(file.fileno())
            files, meta = manifest["files"], manifest["meta"]
            whole = all(_intact(os.path.join(folder, f), *known) for f, known in files.items())
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return None
        if whole and all(self.get(needed) for needed in meta.get("needs", ())):
            return Entry(name, Path(folder), meta)
        return None

    def names(self, folder: str, pattern: str = KEY) -> list[str]:
        """Return what the lab named in a folder, which may hold a user's files too."""
        try:
            found = os.listdir(os.path.join(self.root, folder))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []
        return [f"{folder}/{name}" for name in sorted(found) if re.fullmatch(pattern, name)]

    def children(self, name: str) -> list[Entry]:
        """Return the whole entries directly under `name`, in a fixed order."""
        return [entry for child in self.names(name) if (entry := self.get(child))]

    def manifest(self, name: str) -> Meta | None:
        """Return an entry's manifest, whether or not its files are whole."""
        try:
            with open(os.path.join(self.root, name, MANIFEST), "rb") as file:
                manifest = json.load(file)
            return manifest if {"meta", "files"} <= manifest.keys() else None
        except (OSError, ValueError, AttributeError):
            return None

    def put(self, name: str, fill: Callable[[Path], Meta], purpose: Purpose = "corpus") -> Entry:
        """Create an entry, whole or not at all, from what `fill` writes into a new folder.

        Hold the lease on the name's first two parts. `fill` returns the entry's metadata, whose
        field `needs` names other entries without which this one is useless.
        """
        draft = self._drafts(name) / uuid.uuid4().hex[:8]
        draft.mkdir(parents=True)
        try:
            (draft / MANIFEST).touch()
            meta = fill(draft)
            paths = (os.path.join(d, f) for d, _, names in os.walk(draft) for f in names)
            files = {path[len(str(draft)) + 1 :]: _describe(path) for path in paths}
            del files[MANIFEST]
            # "r+" fails if our lease expired and its next holder cleared the draft meanwhile.
            with (draft / MANIFEST).open("r+") as manifest:
                manifest.write(
                    json.dumps({"name": name, "purpose": purpose, "meta": meta, "files": files})
                )
            if self.get(name) is None:
                self.delete(name)
                _move_into_place(draft, self.root / name, [*files, MANIFEST])
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        entry = self.get(name)
        if entry is None:
            raise LabError(f"{self.root / name} changed as it was written. Run the command again.")
        return entry

    def delete(self, name: str, part: str = "") -> None:
        """Delete the files that an entry's manifest lists, and no other. Hold its lease.

        With `part`, delete only that folder's, and leave the rest whole.
        """
        folder, manifest = self.root / name, self.manifest(name)
        if manifest is None:
            return
        listed = manifest["files"]
        gone = [f for f in listed if not part or Path(f).parts[0] == part]
        if part:
            left = {f: listed[f] for f in listed.keys() - set(gone)}
            write_atomically(folder / MANIFEST, json.dumps(manifest | {"files": left}))
        paths = [folder / f for f in (gone if part else [*gone, MANIFEST]) if ".." not in f]
        for path in paths:
            path.unlink(missing_ok=True)
        remove_empty_folders(paths, self.root / name.partition("/")[0])

    @contextmanager
    def lease(self, name: str, wait: bool = True) -> Iterator[None]:
        """Hold the claim on `name`, or raise `BusyError` if it is taken and `wait` is false."""
        if self.read_only:
            raise NotStoredError(name)
        with leased(self.root / "leases" / name.replace("/", "-"), wait):
            shutil.rmtree(self._drafts(name), ignore_errors=True)  # A dead holder's.
            try:
                yield
            finally:
                with suppress(OSError):
                    self._drafts(name).rmdir()

    def turn(self, name: str, at_once: int) -> AbstractContextManager[None]:
        """Wait to be one of at most so many, among all processes that share the store."""
        return leased(self.root / "leases" / name, holders=at_once)

    def _drafts(self, name: str) -> Path:
        return self.root / "drafts" / "-".join(name.split("/")[:2])

    def noted_hash(self, path: Path | str) -> tuple[Path, str | None]:
        """Return where the hash of a local file's present state is noted, and the hash if it is."""
        stat = os.stat(path)
        state = digest(str(Path(path).absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        note = self.root / "hashes" / state
        with suppress(FileNotFoundError):
            if len(known := note.read_text()) == len(state):
                return note, known
        return note, None

    def asset(self, path: Path | str) -> Asset:
        """Identify a local file by its content, which is hashed once per state of the file."""
        path = Path(path).absolute()
        note, known = self.noted_hash(path)
        if known:
            return Asset(known, path)
        stat = path.stat()
        if self.read_only and stat.st_size > 1 << 26:
            raise NotStoredError(str(path))
        # File times are coarse: a file touched just now could change again under the same ones.
        settled = time.time() - stat.st_ctime > 2
        content = file_digest(path)
        if settled and not self.read_only:
            write_atomically(note, content)
        return Asset(content, path)


def _move_into_place(draft: Path, target: Path, files: list[str]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        draft.rename(target)
        return
    for name in files:  # Around whatever else was left there. The manifest is last.
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(target / name)


def _describe(path: str) -> tuple[int, int, str]:
    stat = os.stat(path)
    return stat.st_size, stat.st_mtime_ns, file_digest(path)


def _intact(path: str, size: int, mtime_ns: int, checksum: str) -> bool:
    stat = os.stat(path)
    return stat.st_size == size and (stat.st_mtime_ns == mtime_ns or file_digest(path) == checksum)

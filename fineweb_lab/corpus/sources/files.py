"""`source=files`: a file, folder, glob or fsspec URL."""

import glob
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fineweb_lab.corpus.formats.source_file import FORMATS, SourceFile, file_type, is_url
from fineweb_lab.corpus.sources.listing import Listing
from fineweb_lab.corpus.sources.own_files import OwnFiles, own_files
from fineweb_lab.corpus.sources.source import Tables
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.io import downloads, hub
from fineweb_lab.io.downloads import without_credentials
from fineweb_lab.output.listing import Folder
from fineweb_lab.store.cleaning import is_stored
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.keys import digest, file_digest, stream_digest

READABLE = (
    f"Files must end in {', '.join(FORMATS)}, and then in .gz, .zst, .bz2 or .xz if compressed."
)
SMALL_FILE_BYTES = 1 << 16
"""Up to this size, hashing a file costs no more than looking its hash up."""


@dataclass(frozen=True, kw_only=True)
class Files(Tables):
    path: str | tuple[str, ...] | None = None
    """A file, folder, glob or fsspec URL, or a list of them."""
    kind = "files"
    implied_by = "path"

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if isinstance(self.path, str) else self.path or ()

    @property
    def is_remote(self) -> bool:
        return any(map(is_url, self.paths))

    @property
    def title(self) -> str:
        ends = (Path(without_credentials(path)).parts[-2:] for path in self.paths)
        return ", ".join("/".join(end).lstrip("/") for end in ends)

    def listing(self, store: Store) -> Listing:
        return list_paths(*self.paths)

    def provenance(self, store: Store) -> Meta:
        return {"paths": [without_credentials(path) for path in self.paths]}

    def attribution(self, store: Store) -> str:
        paths = ", ".join(self.provenance(store)["paths"])
        return f"Files at {paths}. Their own terms apply to this corpus."

    def check(self) -> None:
        list_paths(*self.paths)

    def anchored(self) -> "Files":
        whole = (p if is_url(p) else str(Path(p).expanduser().absolute()) for p in self.paths)
        return replace(self, path=tuple(whole))


def list_files(*paths: str) -> list[SourceFile]:
    return list_paths(*paths).files


def list_paths(*paths: str) -> Listing:
    if not paths or not all(paths):
        raise LabError("source=files needs source.path=: a file, folder, glob or URL.")
    found: dict[str, SourceFile] = {}
    data: set[str] = set()
    for path in paths:
        files, own = _remote(path) if is_url(path) else _local(path)
        shown = without_credentials(path)
        if files is None:
            raise LabError(f"Nothing exists at {shown}. Check source.path=.")
        listed = {file.location: file for file in files}
        if not (chosen := own.data_among(listed, path)):
            names = sorted(Path(file.shown).name for file in listed.values())
            only = f", only {', '.join(names[:3])}{', ...' * (len(names) > 3)}" if names else ""
            raise LabError(f"{shown} holds no readable file{only}. {READABLE}")
        found |= listed
        data |= chosen
    not_read = sorted(found[location].shown for location in found.keys() - data)
    return Listing([found[location] for location in sorted(data)], not_read)


def identify(store: Store, file: SourceFile) -> SourceFile:
    """Give a file its content hash, unless the listing already brought an ETag."""
    if file.content:
        return file
    try:
        if not is_url(file.location):
            return replace(file, content=local_content(store, file))
        import fsspec

        with fsspec.open(file.location, "rb") as stream:
            return replace(file, content=stream_digest(stream))
    except OSError as error:
        raise unreadable(file, error) from None


def unreadable(file: SourceFile, error: OSError) -> LabError:
    cause = error.strerror or type(error).__name__
    return LabError(f"Cannot read {file.shown}: {cause}. Fix it or leave it out.")


def local_content(store: Store, file: SourceFile) -> str:
    if file.size <= SMALL_FILE_BYTES:
        return file_digest(file.location)
    return store.asset(file.location).content


def _is_hidden(name: str) -> bool:
    """Such names are other programs' bookkeeping."""
    return name.startswith((".", "__MACOSX"))


def _fixed_part(pattern: str) -> str:
    """Return the folder under which a glob looks, or a plain path as it is."""
    start, *magic = glob.magic_check.split(pattern)  # type: ignore[attr-defined]
    return str(start.rpartition("/")[0] if magic else start.rstrip("/"))


def _local(path: str) -> tuple[list[SourceFile] | None, OwnFiles]:
    path = os.path.abspath(os.path.expanduser(path.removeprefix("file://")))
    root, matches = path, [path]
    if not os.path.exists(path):
        root, matches = _fixed_part(path), glob.glob(path, recursive=True)
        folders = {str(up) for match in matches for up in Path(match).parents if str(up) > root}
        stored = tuple(f"{folder}/" for folder in folders if is_stored(folder))
        matches = [m for m in matches if not m.startswith(stored) and not is_stored(m)]
    files = [match for match in matches if not os.path.isdir(match)]
    for match in matches:
        for folder, inside, names in os.walk(match, followlinks=True):
            inside[:], names = (
                [name for name in own if not _is_hidden(name) and not is_stored(f"{folder}/{name}")]
                for own in (inside, names)
            )
            files += [os.path.join(folder, name) for name in names]
    sizes = (os.path.getsize(file) if os.path.exists(file) else 0 for file in files)
    found = [SourceFile("", file, size) for file, size in zip(files, sizes, strict=True)]
    own = own_files(Folder.local(root).filesystem, root, set(files), os.path.exists)
    return found if matches else None, own


def _remote(url: str) -> tuple[list[SourceFile] | None, OwnFiles]:
    shown = without_credentials(url)
    if downloads.is_common_crawl(url) and file_type(url) and not glob.has_magic(shown):
        info = downloads.details(url)
        return [SourceFile(_etag(url, info), url, info["size"])], OwnFiles()
    try:
        is_hub = url.startswith(hub.PREFIX)
        return (
            hub.unthrottled(shown, lambda: _through_fsspec(url)) if is_hub else _through_fsspec(url)
        )
    except FileNotFoundError:
        return None, OwnFiles()
    except Exception as error:  # Each fsspec backend raises its own types.
        raise LabError(
            f"Cannot list {shown}: {first_line(error).replace(url, shown)}. "
            "Check source.path= and your credentials."
        ) from None


def _through_fsspec(url: str) -> tuple[list[SourceFile] | None, OwnFiles]:
    import fsspec

    def location(name: str) -> str:
        return str(filesystem.unstrip_protocol(name).removeprefix("file://"))

    filesystem, path = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
    if file_type(url) and not glob.has_magic(without_credentials(url)):
        details = {path: filesystem.info(path)}
        if details[path].get("type") == "directory":  # As Spark writes a table.
            details = filesystem.find(path, detail=True)
    elif glob.has_magic(path):
        details = filesystem.glob(path, detail=True)
    else:
        details = filesystem.find(path, detail=True)
    root = _fixed_part(path)
    exists = filesystem.exists if glob.has_magic(path) else details.__contains__
    own = own_files(filesystem, root, details.keys(), exists, location)
    found = [
        SourceFile(_etag(name, info), location(name), info.get("size") or 0)
        for name, info in details.items()
        if info.get("type") != "directory"
        and not any(map(_is_hidden, name.removeprefix(root).split("/")[1:]))
    ]
    return found or None, own


def _etag(name: str, info: dict[str, Any]) -> str:
    tag = info.get("ETag") or info.get("etag") or info.get("blob_id")
    if not tag or str(tag).startswith("W/"):
        return ""
    # A web server's ETag is often a time and a size, which two of its files can share.
    return digest(tag, info.get("size"), without_credentials(name))

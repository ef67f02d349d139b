"""`source=files`: a file, folder, glob or fsspec URL."""

import glob
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from fineweb_lab.corpus.sources.source import SourceFile, file_type, is_url
from fineweb_lab.downloads import without_credentials
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.keys import digest, stream_digest
from fineweb_lab.store import Store

EXPORT_MARKER = ".fineweb_lab"
"""Lists what an export put in its folder. Nothing else there is ever replaced."""
READABLE = "Files must end in .warc, .wet, .jsonl or .parquet, and then .gz, .zst, .bz2 or .xz"


def list_files(*paths: str) -> list[SourceFile]:
    if not paths or not all(paths):
        raise LabError("source=files needs source.path=: a file, folder, glob or URL.")
    found: dict[str, SourceFile] = {}
    for path in paths:
        files = _remote(path) if is_url(path) else _local(path)
        shown = without_credentials(path)
        if files is None:
            raise LabError(f"Nothing exists at {shown}. Check source.path=.")
        readable = [file for file in files if file_type(file.location)]
        # In a folder, plain .json beside real data is metadata, such as dataset_info.json.
        data = [file for file in readable if not file.location.lower().endswith(".json")]
        if not readable:
            raise LabError(f"{shown} holds no readable file. {READABLE} if compressed.")
        found |= {file.location: file for file in data or readable}
    return [found[location] for location in sorted(found)]


def identify(store: Store, file: SourceFile) -> SourceFile:
    """Give a file its content hash, unless the listing already brought an ETag."""
    if file.content:
        return file
    try:
        if not is_url(file.location):
            return replace(file, content=store.asset(file.location).content)
        import fsspec

        with fsspec.open(file.location, "rb") as stream:
            return replace(file, content=stream_digest(stream))
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise LabError(f"Cannot read {file.shown}: {cause}. Fix it or leave it out.") from None


def _local(path: str) -> list[SourceFile] | None:
    path = os.path.abspath(os.path.expanduser(path.removeprefix("file://")))
    matches = [path] if os.path.exists(path) else glob.glob(path, recursive=True)
    files = []
    for match in matches:
        if not os.path.isdir(match):
            files.append(match)
        for folder, folders, names in os.walk(match, followlinks=True):
            if EXPORT_MARKER in names:  # Its samples would repeat its data.
                folders[:], names = ["data"], []
            # Hidden names are other programs' bookkeeping, and a store is never a source.
            folders[:] = [
                name
                for name in folders
                if not name.startswith((".", "__MACOSX"))
                and not Path(folder, name, "store.json").exists()
            ]
            files += [os.path.join(folder, name) for name in names if not name.startswith(".")]
    sizes = (os.path.getsize(file) if os.path.exists(file) else 0 for file in files)
    return (
        [SourceFile("", f, size) for f, size in zip(files, sizes, strict=True)] if matches else None
    )


def _remote(url: str) -> list[SourceFile] | None:
    import fsspec

    try:
        filesystem, path = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
        if file_type(url) and not glob.has_magic(without_credentials(url)):
            details = {path: filesystem.info(path)}
        elif glob.has_magic(path):
            details = filesystem.glob(path, detail=True)
        else:
            details = filesystem.find(path, detail=True)
    except FileNotFoundError:
        return None
    except Exception as error:  # Each fsspec backend raises its own types.
        shown = without_credentials(url)
        raise LabError(
            f"Cannot list {shown}: {first_line(error).replace(url, shown)}. "
            "Check source.path= and your credentials."
        ) from None
    exports = [
        name.removesuffix(EXPORT_MARKER) for name in details if Path(name).name == EXPORT_MARKER
    ]
    samples = tuple(f"{folder}sample/" for folder in exports)
    return [
        SourceFile(_etag(name, info), filesystem.unstrip_protocol(name), info.get("size") or 0)
        for name, info in details.items()
        if info.get("type") != "directory"
        and not Path(name).name.startswith(".")
        and not name.startswith(samples)
    ] or None


def _etag(name: str, info: dict[str, Any]) -> str:
    tag = info.get("ETag") or info.get("etag") or info.get("blob_id")
    if not tag or str(tag).startswith("W/"):
        return ""
    # A web server's ETag is often a time and a size, which two of its files can share.
    return digest(tag, info.get("size"), without_credentials(name))

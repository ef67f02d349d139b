"""Fetching a source's file, or a part of it, for as long as it is read."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fineweb_lab.corpus.formats import parts
from fineweb_lab.corpus.formats.source_file import Part, SourceFile, is_url
from fineweb_lab.corpus.sources import files
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.io import downloads, hub
from fineweb_lab.io.files import BadFileError, damaged
from fineweb_lab.io.windows import FIRST_FETCH_BYTES, Window
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.keys import file_digest
from fineweb_lab.store.tasks import Task

HEAD_BYTES = 1 << 12


@dataclass(frozen=True)
class Footer(Task):
    """A remote Parquet file's metadata, which can be as large as a row group of it."""

    file: SourceFile
    kind = "footers"

    def compute(self, folder: Path) -> Meta:
        file, tail = self.file, io.BytesIO()
        fetch_span(self.store, file, tail, (file.size - 8, file.size))
        with (folder / "footer.parquet").open("wb") as footer:
            footer.write(b"PAR1")
            span = parts.footer_span(tail.getvalue(), file.size, file.shown)
            fetch_span(self.store, file, footer, span)
            footer.write(tail.getvalue())
        return {}


@dataclass(frozen=True)
class RowGroups:
    source: IO[bytes]
    metadata: Any
    numbers: list[int]

    @property
    def rows(self) -> int:
        return sum(self.metadata.row_group(number).num_rows for number in self.numbers)


@contextmanager
def fetched(store: Store, file: SourceFile, scratch: Path, part: Part | None) -> Iterator[Path]:
    """Give a local file with the same records as a file, or as a part of one that has lines."""
    if part:
        with _unchanged(store, file), tempfile.NamedTemporaryFile(dir=scratch) as copy:
            size = file.size
            if file.format == "warc" and is_url(file.location):  # Its listing only estimates it.
                size = fetch_span(store, file, io.BytesIO(), (0, 1))
            start, end = parts.byte_span(part, size)
            held = max(start - 1, 0), end + FIRST_FETCH_BYTES
            with _opened(store, file, scratch, size, held) as source:
                cut = parts.copy_members if file.format == "warc" else parts.copy_lines
                cut(source, (start, end), copy.file)
            copy.flush()
            yield Path(copy.name)
        return
    with file.local(scratch, _turn(store, file)) as path, _unchanged(store, file, path):
        yield path


@contextmanager
def fetched_groups(
    store: Store, file: SourceFile, scratch: Path, part: Part
) -> Iterator[RowGroups]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _unchanged(store, file):
        is_remote = is_url(file.location)
        path = Footer(store, file).entry.folder / "footer.parquet" if is_remote else file.location
        try:
            metadata = pq.read_metadata(path)
        except (pa.ArrowException, OSError) as error:
            raise damaged(file.shown, first_line(error)) from None
        numbers = parts.row_groups(part, metadata.num_row_groups)
        span = parts.row_group_span(metadata, numbers)
        with _opened(store, file, scratch, file.size, span) as source:
            yield RowGroups(source, metadata, numbers)


def head_of(store: Store, file: SourceFile) -> bytes:
    if not is_url(file.location):
        try:
            with open(file.location, "rb") as stream:
                return stream.read(HEAD_BYTES)
        except OSError as error:
            raise files.unreadable(file, error) from None
    head = io.BytesIO()
    fetch_span(store, file, head, (0, HEAD_BYTES))
    return head.getvalue()


def fetch_span(store: Store, file: SourceFile, target: IO[bytes], span: downloads.Span) -> int:
    """Append some of a remote file's bytes to another, and return its size."""
    is_hub = file.location.startswith(hub.PREFIX)
    fetch = hub.download_dataset_span if is_hub else downloads.download_span
    with _turn(store, file):
        return fetch(file.location, target, span)


def _turn(store: Store, file: SourceFile) -> AbstractContextManager[None]:
    if downloads.is_common_crawl(file.location):
        return store.turn("commoncrawl", downloads.COMMON_CRAWL_CONNECTIONS)
    return nullcontext()


@contextmanager
def _opened(
    store: Store, file: SourceFile, scratch: Path, size: int, wanted: downloads.Span
) -> Iterator[IO[bytes]]:
    if not is_url(file.location):
        with open(file.location, "rb") as stream:
            yield stream
        return
    with tempfile.TemporaryFile(dir=scratch) as held:
        window = Window(lambda target, span: fetch_span(store, file, target, span), held, size)
        window.hold(*wanted)
        yield io.BufferedReader(window)


@contextmanager
def _unchanged(store: Store, file: SourceFile, copy: Path | None = None) -> Iterator[None]:
    def check() -> None:
        if not is_url(file.location):
            is_same = files.local_content(store, file) == file.content
        else:
            is_same = (
                file.is_pinned
                or file.content in {now.content for now in files.list_files(file.location)}
                or (copy is not None and file.content == file_digest(copy))
            )
        if not is_same:
            raise LabError(f"{file.shown} changed while it was read. Run the command again.")

    try:
        yield
    except BadFileError:
        check()
        raise
    check()

"""What reading a source would take, from a store that is only read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from rich import filesize

from fineweb_lab.corpus.formats.source_file import LOOSE, SourceFile, is_url
from fineweb_lab.corpus.gather import to_read
from fineweb_lab.corpus.pool.skimming import Skim, recast
from fineweb_lab.corpus.reading import reading_tasks
from fineweb_lab.corpus.sources import fetching
from fineweb_lab.corpus.sources.files import SMALL_FILE_BYTES
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.io.downloads import NoRangesError
from fineweb_lab.store.entries import NotStoredError, Store

# FineWeb's: 2.15 GB of Parquet hold a million documents and 0.7 billion tokens. It kept 160 billion
# tokens of a mean snapshot, whose 2.5 billion pages fill 90,000 WARC files of 1 GB, or WET of 0.1.
BYTES_PER_DOCUMENT = {"pages": 36_000, "wet": 3_600, "packed": 2_150, "plain": 3_500}
TOKENS_PER_DOCUMENT = {"pages": 65, "wet": 65, "packed": 700, "plain": 700}
COMPRESSION = 4
FOOTER_SHARE = 1 / 600
"""Of a Parquet file with FineWeb's row groups. It is fetched with the file's first part."""


@dataclass(frozen=True)
class Forecast:
    """Estimates, of what the store lacks. A harsh recipe reads more to keep the same tokens."""

    download_bytes: int
    input_bytes: int
    pages: int
    """To extract."""
    documents: int
    """To filter, with those pages."""


def forecast(store: Store, source: Source, auto_tokens: int | None) -> Forecast:
    try:
        wanted, listing = to_read(store, source, source.listing(store), auto_tokens)
    except NotStoredError:
        if not source.is_remote:  # The sample would have to be generated.
            raise
        with _scratch_store() as scratch:
            wanted, listing = to_read(scratch, source, source.listing(scratch), auto_tokens)
    needed, tokens = [], 0.0
    for file in listing.files:
        if wanted and tokens >= wanted and source.deduplicate == "sample":
            break
        stored = _stored_documents(store, source, file)
        tokens += TOKENS_PER_DOCUMENT[_kind(file)] * (
            _documents(file) if stored is None else stored
        )
        needed += [file] if stored is None else []
    remote = [file for file in needed if is_url(file.first.location)]
    in_parts = {f.location: f.first.size for f in remote if f.part and f.format == "parquet"}
    return Forecast(
        sum(file.likely_size for file in remote) + round(FOOTER_SHARE * sum(in_parts.values())),
        sum(file.likely_size for file in needed),
        round(sum(_documents(file) for file in needed if file.holds_pages)),
        round(sum(map(_documents, needed))),
    )


def check_readable(store: Store, source: Source) -> str:
    """List a source and read the first bytes of one file. Say how large it is."""
    with _scratch_store() as scratch:
        try:
            files = source.listing(store).files
        except NotStoredError:
            files = source.listing(scratch).files
        with suppress(NoRangesError):
            fetching.head_of(scratch, files[0])
    size = filesize.decimal(sum(file.likely_size for file in files))
    return f"{len(files):,} file(s), {'about ' * source.is_remote}{size}"


@contextmanager
def _scratch_store() -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as folder:
        yield Store.open(folder)


def _stored_documents(store: Store, source: Source, file: SourceFile) -> int | None:
    """Return how many records a file had, if the store has read it."""
    if not all(_is_known(store, one) for one in file.files):
        return None
    found = [
        task.find() or recast(task, Skim).find() for task in reading_tasks(store, source, [file])
    ]
    metas = [entry.meta for entry in found if entry]
    counts = (sum(m["dropped"].values()) + sum(s["rows"] for s in m["shards"]) for m in metas)
    return sum(counts) if all(found) else None


def _is_known(store: Store, file: SourceFile) -> bool:
    """Whether its content can be told without reading much."""
    if file.content or is_url(file.location) or not os.path.exists(file.location):
        return bool(file.content)
    return file.size <= SMALL_FILE_BYTES or bool(store.noted_hash(file.location)[1])


def _kind(file: SourceFile) -> str:
    if file.holds_pages or file.format == "warc":
        return "pages" if file.holds_pages else "wet"
    return "packed" if file.format == "parquet" or file.first.compression else "plain"


def _documents(file: SourceFile) -> float:
    if file.format in LOOSE:
        return file.count
    is_inflated = file.format == "warc" and not file.first.compression
    return file.likely_size / BYTES_PER_DOCUMENT[_kind(file)] / (COMPRESSION if is_inflated else 1)

"""The pool's first layer: each source file's documents, extracted once, in Parquet shards."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import astuple, dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.formats.source_file import LOOSE, TABULAR, Columns, Format, SourceFile
from fineweb_lab.corpus.pool.shard_files import EXTRA as EXTRA
from fineweb_lab.corpus.pool.shard_files import ID_HASHES as ID_HASHES
from fineweb_lab.corpus.pool.shard_files import LABELS as LABELS
from fineweb_lab.corpus.pool.shard_files import ShardWriter, shard_name
from fineweb_lab.corpus.pool.shard_files import as_json_text as as_json_text
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.keys import Keyed, library_version
from fineweb_lab.store.tasks import Task

if TYPE_CHECKING:
    import pyarrow as pa

    from fineweb_lab.corpus.formats.records import Record

Rows = NDArray[np.integer[Any]]
UNREAD = "unread.json"
"""The URL and the reason of each record that gave no document."""
SHARD_CHARACTERS = (1 << 20, 24 << 20)
"""Small files get small shards, to spread over the cores; large ones large, for few files."""
MAX_COLUMN_NAMES = 1000
DECODERS: dict[Format, tuple[str, ...]] = {
    "warc": ("warcio", "w3lib", "frostwork"),
    "html": ("w3lib", "frostwork"),
    "txt": ("frostwork",),
    "csv": ("frostwork",),
}
"""The libraries that turn each format's bytes into text."""


@dataclass(frozen=True)
class ReadFile(Task):
    file: SourceFile
    format: Format
    compression: str
    columns: Columns | None
    extractor: tuple[str, ...] | None
    """The extractor's name, then the versions of the libraries behind it."""
    decoders: tuple[str, ...]
    dump: str
    processes: int = field(compare=False, default=1)
    kind = "documents"
    revision = 3
    is_skimmed: ClassVar[bool] = False

    @classmethod
    def of(cls, store: Store, source: Source, file: SourceFile, processes: int) -> "ReadFile":
        kind, extractor = file.format, None
        if kind in ("warc", "html"):
            names = ("trafilatura", "lxml") if source.extractor == "trafilatura" else ()
            extractor = (source.extractor, *map(library_version, (*names, "resiliparse")))
        columns = source.columns if kind in TABULAR else None
        decoders = tuple(map(library_version, DECODERS.get(kind, ())))
        dump = source.dump or file.snapshot or "unknown"
        return cls(
            store, file, kind, file.compression, columns, extractor, decoders, dump, processes
        )

    @property
    def label(self) -> str:
        file, others = self.file, len(self.file.files) - 1
        if file.format in LOOSE:
            return file.shown
        more = f" and {others:,} more" if others else f", {file.part}" if file.part else ""
        return file.first.shown + more

    @property
    def weight(self) -> float:
        return self.file.size + 1

    @property
    def shards(self) -> list["Shard"]:
        shards = self.entry.meta["shards"]
        starts = accumulate((shard["rows"] for shard in shards), initial=0)
        return [
            Shard(self, index, start, one["rows"], tuple(one["dumps"]), tuple(one.get("cuts", ())))
            for index, (start, one) in enumerate(zip(starts, shards, strict=False))
        ]

    @property
    def bad_files(self) -> dict[str, str]:
        """What is wrong with each remote file that was passed over."""
        return dict(self.entry.meta.get("bad", {}))

    def shard_path(self, index: int, columns: tuple[str, ...] = ()) -> Path:
        """Return a file that has these columns of a shard, or all."""
        return self.entry.folder / shard_name(index)

    def compute(self, folder: Path) -> Meta:
        bad: dict[str, str] = {}
        while (meta := self._attempt(folder, bad)) is None:
            for path in [*folder.glob("*.parquet"), *folder.glob(ID_HASHES)]:
                path.unlink()
        return meta | ({"bad": bad} if bad else {})

    def _attempt(self, folder: Path, bad: dict[str, str]) -> Meta | None:
        """Return None if a file proved bad after some of its records were taken."""
        from fineweb_lab.corpus.sources.contents import Contents

        file, (least, most) = self.file, SHARD_CHARACTERS
        contents = Contents(self.store, file, self.columns or Columns(), folder, bad)
        dropped: Counter[str] = Counter()
        unread: list[tuple[str, str]] = []
        counts, begun = [0] * len(file.files), set()
        with closing(ShardWriter(folder, self.dump)) as writer:
            for record in self._extracted(iter(contents)):
                begun.add(record.member)
                if reason := record.fault:
                    dropped[reason] += 1
                    unread += [(record.url, reason)] if record.url else []
                else:
                    size = file.size if file.members else contents.size
                    limit = file.shard_characters or min(max(size // 8, least), most)
                    writer.add(record, contents.types, limit)
                    counts[record.member] += 1
        if any(file.files[member].shown in bad for member in begun):
            return None
        (folder / UNREAD).write_text(json.dumps(unread))
        named = astuple(contents.columns)
        names = sorted(contents.names, key=lambda name: (name not in named, name))
        meta: Meta = {"shards": writer.shards, "dropped": dropped}
        if len(counts) > 1 and self.format not in LOOSE:
            meta["members"] = counts
        if contents.share is not None:
            meta["share"] = contents.share
        return meta | {"columns": names[:MAX_COLUMN_NAMES]}

    def _extracted(self, records: Iterator["Record"]) -> Iterator["Record"]:
        from fineweb_lab.corpus.pool.extraction import EXTRACTORS, extract_all

        if self.extractor is None:
            return records
        return extract_all(records, EXTRACTORS[self.extractor[0]], self.processes)


@dataclass(frozen=True)
class Shard(Keyed):
    """A run of one task's documents: the unit of every later stage."""

    documents: ReadFile
    index: int
    start: int = field(compare=False)
    rows: int = field(compare=False)
    dumps: tuple[str, ...] = field(compare=False)
    cuts: tuple[int, ...] = field(compare=False, default=())
    """The first row of each block but the first. A block's text fits in memory."""

    @property
    def path(self) -> Path:
        return self.documents.shard_path(self.index)

    @property
    def id_hashes(self) -> NDArray[np.uint64]:
        path = self.documents.entry.folder / ID_HASHES
        return np.fromfile(path, np.uint64, self.rows, offset=8 * self.start)

    def read(self, *columns: str, block: int | None = None) -> "pa.Table":
        """Return the named columns, or all, of the whole shard or of one block."""
        import pyarrow.parquet as pq

        file = pq.ParquetFile(self.documents.shard_path(self.index, columns))
        if block is None or not self.cuts:
            return file.read(columns or None, use_threads=False)
        return file.read_row_group(block, columns or None, use_threads=False)

    def blocks(self, rows: Rows) -> list[Rows]:
        """Split ascending rows by block, for work on their text. There is always one part."""
        parts = np.split(rows, np.searchsorted(rows, self.cuts))
        return [part for part in parts if len(part)] or [rows]

    def block_of(self, row: int) -> tuple[int, int]:
        """Return the number of a row's block, and the block's first row."""
        block = bisect_right(self.cuts, row)
        return block, (0, *self.cuts)[block]

    def file_paths(self, rows: Rows) -> list[str]:
        """Return the file that each row came from, or the folder of text and HTML files."""
        file = self.documents.file
        if not (counts := self.documents.entry.meta.get("members")):
            return [(file if file.format in LOOSE else file.first).shown] * len(rows)
        places = np.cumsum(counts).searchsorted(self.start + rows, "right")
        return [file.members[place].shown for place in places.tolist()]

    def by_snapshot(self, value: Callable[[str], int]) -> NDArray[np.uint64]:
        """Return `value` of each row's snapshot."""
        import pyarrow as pa
        import pyarrow.compute as pc

        values = np.array([value(dump) for dump in self.dumps], np.uint64)
        if len(self.dumps) == 1:
            return np.repeat(values, self.rows)
        return values[pc.index_in(self.read("dump")[0], pa.array(self.dumps)).to_numpy()]

    def read_labels(self) -> "pa.Table":
        """Return every column but the text."""
        import pyarrow.parquet as pq

        return self.read(*(name for name in pq.read_schema(self.path).names if name != "text"))

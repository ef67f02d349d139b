"""The records of a file, a part of one, or a bundle of them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fineweb_lab.corpus.formats import loose
from fineweb_lab.corpus.formats.records import Record
from fineweb_lab.corpus.formats.source_file import LOOSE, Columns, SourceFile, is_url
from fineweb_lab.corpus.formats.tabular import TableReader
from fineweb_lab.corpus.sources import fetching
from fineweb_lab.execution import progress
from fineweb_lab.io.files import BadFileError, open_stream
from fineweb_lab.store.entries import Store

Fraction = Callable[[], float]
"""Says how much of a file has been read."""


@dataclass
class Contents:
    """Learns on the way what the records alone do not say."""

    store: Store
    file: SourceFile
    columns: Columns
    scratch: Path
    bad: dict[str, str]
    """What is wrong with each remote file that is passed over. Some of its records may be out."""
    names: set[str] = field(default_factory=set)
    types: dict[str, Any] = field(default_factory=dict)
    """Those of the Parquet file that the latest record is from."""
    size: int = 0
    """Of the file that is being read, which its listing may only have estimated."""
    share: float | None = None
    """Of a Parquet file's rows, in a part of it."""

    def __iter__(self) -> Iterator[Record]:
        members = self.file.files
        for place, member in enumerate(members):
            try:
                records = () if member.shown in self.bad else self._records(member)
                for count, (record, fraction) in enumerate(records):
                    if count % 16 == 0:
                        progress.report((place + fraction()) / len(members))
                    record.member = place
                    yield record
            except BadFileError as error:
                if not is_url(member.location):
                    raise
                self.bad[member.shown] = str(error)

    def _records(self, file: SourceFile) -> Iterator[tuple[Record, Fraction]]:
        part, listed = self.file.part, file.listed_duplicates(self.scratch)
        table = TableReader(f"{file.shown}, {part}" if part else file.shown, self.columns)
        with self._opened(file, table) as (records, fraction):
            for number, record in enumerate(records):
                self.types = table.types
                record.dropped = "listed_duplicate" if number in listed else record.dropped
                yield record, fraction
        self.names |= table.names

    @contextmanager
    def _opened(
        self, file: SourceFile, table: TableReader
    ) -> Iterator[tuple[Iterable[Record], Fraction]]:
        place, part, kind = (self.store, file, self.scratch), self.file.part, file.format
        if part and kind == "parquet":
            with fetching.fetched_groups(*place, part) as groups:
                self.share = groups.rows / (groups.metadata.num_rows or 1)
                records = table.parquet(groups.source, groups.metadata, groups.numbers)
                yield records, lambda: table.fraction
            return
        with (
            fetching.fetched(*place, part) as path,
            open_stream(path, file.compression, table.shown) as (stream, fraction),
        ):
            self.size = path.stat().st_size
            if kind in LOOSE:
                yield [loose.read_whole(stream, kind, self.file.name_of(file))], fraction
            elif kind == "parquet":
                yield table.parquet(stream if file.compression else path), lambda: table.fraction
            elif kind == "warc":
                from fineweb_lab.corpus.formats.warc import read_warc

                yield read_warc(stream, table.shown), fraction
            else:
                yield table.csv(stream) if kind == "csv" else table.json(stream), fraction

"""The records of a file, a part of one, or a bundle of them."""

from collections.abc import Iterator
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
                        progress.report((place + fraction) / len(members))
                    record.member = place
                    yield record
            except BadFileError as error:
                if not is_url(member.location):
                    raise
                self.bad[member.shown] = str(error)

    def _records(self, file: SourceFile) -> Iterator[tuple[Record, float]]:
        """Yield each record with the share of the file that has been read."""
        part, kind, listed = self.file.part, file.format, file.listed_duplicates(self.scratch)
        shown = f"{file.shown}, in its {part}" if part else file.shown
        table = TableReader(shown, self.columns)
        read = self._row_groups if part and kind == "parquet" else self._stream
        for number, (record, fraction) in enumerate(read(file, table)):
            self.types = table.types
            record.dropped = "listed_duplicate" if number in listed else record.dropped
            yield record, fraction
        self.names |= table.names

    def _row_groups(self, file: SourceFile, table: TableReader) -> Iterator[tuple[Record, float]]:
        assert self.file.part
        with fetching.fetched_groups(self.store, file, self.scratch, self.file.part) as groups:
            self.share = groups.rows / (groups.metadata.num_rows or 1)
            for record in table.parquet(groups.source, groups.metadata, groups.numbers):
                yield record, table.fraction

    def _stream(self, file: SourceFile, table: TableReader) -> Iterator[tuple[Record, float]]:
        with (
            fetching.fetched(self.store, file, self.scratch, self.file.part) as path,
            open_stream(path, file.compression, table.shown) as (stream, fraction_read),
        ):
            self.size = path.stat().st_size
            if file.format in LOOSE:
                yield loose.read_whole(stream, file.format, self.file.name_of(file)), 0
            elif file.format == "parquet":
                for record in table.parquet(stream if file.compression else path):
                    yield record, table.fraction
            else:
                from fineweb_lab.corpus.formats.warc import read_warc

                readers = {"csv": table.csv, "jsonl": table.json}
                is_table = file.format in readers
                records = (
                    readers[file.format](stream) if is_table else read_warc(stream, table.shown)
                )
                fraction = 0.0
                for count, record in enumerate(records):
                    fraction = fraction if count % 16 else fraction_read()
                    yield record, fraction

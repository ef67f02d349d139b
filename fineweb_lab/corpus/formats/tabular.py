"""JSON, CSV and Parquet files, whose rows are documents."""

import difflib
import io
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from fineweb_lab.corpus.formats.delimited import csv_rows
from fineweb_lab.corpus.formats.records import Record
from fineweb_lab.corpus.formats.source_file import Columns
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.io.files import damaged, json_objects


@dataclass
class TableReader:
    """Reads one file, and learns its columns on the way."""

    shown: str
    columns: Columns
    names: set[str] = field(default_factory=set)
    types: dict[str, pa.DataType] = field(default_factory=dict)
    """A Parquet file's own, which values alone would not give back."""
    fraction: float = 0
    """Of a Parquet file's rows, that have been read."""

    def json(self, stream: IO[bytes]) -> Iterator[Record]:
        return self._records(json_objects(stream, self.shown), "line")

    def csv(self, stream: IO[bytes]) -> Iterator[Record]:
        return self._records(csv_rows(stream, self.shown, astuple(self.columns)), "line")

    def parquet(
        self, source: Path | IO[bytes], metadata: Any = None, groups: list[int] | None = None
    ) -> Iterator[Record]:
        """With the file's `metadata`, read only some row groups of a stream that can seek."""
        return self._records(self._parquet_rows(source, metadata, groups), "row")

    def _parquet_rows(
        self, source: Path | IO[bytes], metadata: Any, groups: list[int] | None
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        try:
            if metadata is None and not isinstance(source, Path):
                source = io.BytesIO(source.read())
            file = pq.ParquetFile(source, metadata=metadata, buffer_size=1 << 20, pre_buffer=False)
            self.types = {column.name: column.type for column in file.schema_arrow}
            # Python's times have no nanoseconds, so these stay Arrow's scalars.
            fine = [name for name, kind in self.types.items() if "time64[ns]" in str(kind)]
            chosen = range(file.num_row_groups) if groups is None else groups
            done, total = 0, sum(file.metadata.row_group(number).num_rows for number in chosen)
            for batch in file.iter_batches(256, chosen, use_threads=False) if chosen else ():
                for place, row in enumerate(batch.drop_columns(fine).to_pylist()):
                    done += 1
                    yield done, row | {name: batch[name][place] for name in fine} if fine else row
                self.fraction = done / (total or 1)
        except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
            raise damaged(self.shown, first_line(error)) from None

    def _records(self, rows: Iterator[tuple[int, dict[str, Any]]], unit: str) -> Iterator[Record]:
        names, has_text = astuple(self.columns), False
        for number, row in rows:
            has_text = has_text or names[0] in row
            self.names.update(row)
            # datatrove's writers nest everything but the text and the id under "metadata".
            nested = row.get("metadata")
            if isinstance(nested, dict):
                self.names.update(nested)
                row = {name: nested[name] for name in names[1:] if name in nested} | row
            text, *rest = map(row.get, names)
            if text is not None and not isinstance(text, str):
                raise LabError(
                    f"{self.shown}, {unit} {number}: {names[0]!r} holds {type(text).__name__}, "
                    "not text. Fix it, or name the column with source.columns.text=."
                )
            for name in names:
                row.pop(name, None)
            id_, url, date, dump = map(as_label, rest)
            yield Record(text, id=id_, url=url, date=date, dump=dump, extra=row)
        if self.names and not has_text:
            others = self.names - {names[0]}
            nearest = difflib.get_close_matches(names[0], others, n=1)
            raise LabError(
                f"{self.shown} has no column {names[0]!r}, only "
                f"{', '.join(name[:40] for name in sorted(others)[:12])}. Name the one that "
                f"holds the text with source.columns.text={''.join(nearest)}."
            )


def as_label(value: Any) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (value.isoformat() if hasattr(value, "isoformat") else str(value)).strip() or None

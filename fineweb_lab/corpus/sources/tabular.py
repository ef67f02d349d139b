"""JSONL and Parquet files, whose rows are documents."""

import io
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from fineweb_lab.corpus.sources.records import Record
from fineweb_lab.corpus.sources.source import Columns
from fineweb_lab.errors import LabError, first_line
from fineweb_lab.execution import progress
from fineweb_lab.files import damaged, json_lines


def read_jsonl(stream: IO[bytes], shown: str, columns: Columns) -> Iterator[Record]:
    return _records(json_lines(stream, shown), f"{shown}, line", shown, columns)


def read_parquet(source: Path | IO[bytes], shown: str, columns: Columns) -> Iterator[Record]:
    return _records(enumerate(_parquet_rows(source, shown), 1), f"{shown}, row", shown, columns)


def parquet_types(source: Path) -> dict[str, pa.DataType]:
    """Return a Parquet file's own column types, which values alone would not give back."""
    return {f.name: f.type for f in pq.read_schema(source)} if source.stat().st_size else {}


def _parquet_rows(source: Path | IO[bytes], shown: str) -> Iterator[dict[str, Any]]:
    try:
        seekable = source if isinstance(source, Path) else io.BytesIO(source.read())
        file = pq.ParquetFile(seekable, buffer_size=1 << 20, pre_buffer=False)
        done = 0
        for batch in file.iter_batches(256, use_threads=False):
            yield from batch.to_pylist()
            done += batch.num_rows
            progress.report(done / file.metadata.num_rows)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(shown, first_line(error)) from None


def _records(
    rows: Iterator[tuple[int, dict[str, Any]]], place: str, shown: str, columns: Columns
) -> Iterator[Record]:
    names = astuple(columns)
    seen: set[str] = set()
    for number, row in rows:
        if columns.text not in seen:
            seen |= row.keys()
        # datatrove's writers nest everything but the text and the id under "metadata".
        nested = row.get("metadata")
        if isinstance(nested, dict):
            row = {name: nested[name] for name in names[1:] if name in nested} | row
        text, *rest = (row.pop(name, None) for name in names)
        if text is not None and not isinstance(text, str):
            raise LabError(
                f"{place} {number}: {columns.text!r} holds {type(text).__name__}, not text. "
                "Fix it, or name the column with source.columns.text=."
            )
        id_, url, date, dump = (as_label(value) for value in rest)
        yield Record(text, id=id_, url=url, date=date, dump=dump, extra=row)
    if seen and columns.text not in seen:
        raise LabError(
            f"{shown} has no column {columns.text!r}, only {', '.join(sorted(seen)[:12])}. "
            "Name the one that holds the text with source.columns.text=."
        )


def as_label(value: Any) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (value.isoformat() if hasattr(value, "isoformat") else str(value)).strip() or None

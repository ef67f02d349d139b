"""Writing records as shards: Parquet files, whose row groups are the blocks read at once."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from fineweb_lab.store.entries import Meta

if TYPE_CHECKING:
    import pyarrow as pa

    from fineweb_lab.corpus.formats.records import Record

EXTRA = "extra."
"""The prefix of input columns that are only passed through."""
ID_HASHES = "id_hashes"
LABELS = ("id", "url", "date", "dump")
BLOCK_CHARACTERS, BLOCK_ROWS = 24 << 20, 50_000
SHARD_ROWS = 500_000


def shard_name(index: int) -> str:
    return f"{index:05d}.parquet"


class ShardWriter:
    def __init__(self, folder: Path, dump: str) -> None:
        self.folder, self.dump = folder, dump
        self.shards: list[Meta] = []
        self._batch: list[Record] = []
        self._types: dict[str, Any] = {}
        self._latest_types: dict[str, Any] = {}
        self._file: Any = None
        self._in_block = self._in_shard = 0

    def add(self, record: "Record", types: dict[str, Any], shard_characters: int) -> None:
        """`types` are those that the record's file declares."""
        if types is not self._latest_types:
            declared = {name: kind for name, kind in types.items() if str(kind) != "null"}
            if any(self._types.get(name, kind) != kind for name, kind in declared.items()):
                self._write_block()
            self._types, self._latest_types = self._types | declared, types
        self._batch.append(record)
        self._in_block += len(record.text or "")
        is_full = self._in_shard + self._in_block >= shard_characters
        if is_full or self._in_block >= BLOCK_CHARACTERS or len(self._batch) >= BLOCK_ROWS:
            self._write_block()
            has_blocks = shard_characters > BLOCK_CHARACTERS
            if is_full or not has_blocks or self.shards[-1]["rows"] >= SHARD_ROWS:
                self.close()

    def close(self) -> None:
        """End the shard that is being written."""
        self._write_block()
        if self._file:
            self._file.close()
        self._file, self._in_shard = None, 0

    def _write_block(self) -> None:
        import pyarrow.parquet as pq

        if not self._batch:
            return
        table, self._batch = self._table(), []
        if self._file and not self._file.schema.equals(table.schema):
            self.close()
        if not self._file:
            self._file = pq.ParquetWriter(
                self.folder / shard_name(len(self.shards)),
                table.schema,
                compression="zstd",
                use_dictionary=["dump"],
                write_statistics=False,
            )
            self.shards.append({"rows": 0, "dumps": []})
        self._file.write_table(table)
        shard = self.shards[-1]
        if shard["rows"]:
            shard.setdefault("cuts", []).append(shard["rows"])
        shard["rows"] += len(table)
        shard["dumps"] = sorted({*shard["dumps"], *table["dump"].unique().to_pylist()})
        self._in_shard, self._in_block = self._in_shard + self._in_block, 0

    def _table(self) -> "pa.Table":
        import pyarrow as pa

        batch = self._batch
        for record in batch:
            record.dump = record.dump or self.dump
            if not record.id:
                content = f"{record.url}\n{record.text}".encode(errors="replace")
                record.id = xxhash.xxh3_128_hexdigest(content)
        columns = {name: _strings([getattr(r, name) for r in batch]) for name in ("text", *LABELS)}
        hashes = map(xxhash.xxh3_64_intdigest, columns["id"].to_pylist())
        with (self.folder / ID_HASHES).open("ab") as file:
            file.write(np.fromiter(hashes, np.uint64).tobytes())
        for name in dict.fromkeys(name for record in batch for name in record.extra):
            values = [record.extra.get(name) for record in batch]
            columns[EXTRA + name] = _passed_through(values, self._types.get(name))
        return pa.table(columns)


def as_json_text(values: list[Any]) -> "pa.Array":
    """Return values that share no type as text: strings as they are, anything else as JSON."""
    return _strings(
        [v if v is None or isinstance(v, str) else json.dumps(v, default=str) for v in values]
    )


def _strings(values: list[str | None]) -> "pa.Array":
    import pyarrow as pa

    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair; UTF-8 cannot.
        return _strings(
            [v and v.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for v in values]
        )


def _passed_through(values: list[Any], known_type: "pa.DataType | None") -> "pa.Array":
    import pyarrow as pa

    try:
        array = pa.array(values, known_type)
    except (pa.ArrowException, OverflowError, UnicodeEncodeError):
        return as_json_text(values)
    kind = str(array.type)
    # Parquet cannot store a struct without fields, and Arrow reads true beside 0.5 as 1.0.
    if "struct<>" in kind or (
        known_type is None and "double" in kind and not _same(values, array.to_pylist())
    ):
        return as_json_text(values)
    return array


def _same(given: Any, stored: Any) -> bool:
    if isinstance(given, dict):
        return all(_same(value, stored[name]) for name, value in given.items())
    if isinstance(given, list):
        return all(map(_same, given, stored))
    return given is stored if isinstance(given, bool) else given == stored or given != given

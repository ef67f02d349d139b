"""The pool's columns: values measured on a view of a shard's text, for the rows that need them."""

import pickle
import tempfile
import weakref
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from fineweb_lab.corpus.pool.documents import Rows as Rows
from fineweb_lab.corpus.pool.documents import Shard
from fineweb_lab.io.files import read_mapped
from fineweb_lab.store.entries import Entry, Meta, Purpose
from fineweb_lab.store.keys import Keyed, digest
from fineweb_lab.store.tasks import Task

FRAGMENT = "rows.arrow"
VALUE = "value"
"""The name of a measure's value, if it has only one and is not built in."""


@dataclass(frozen=True)
class Edit(Keyed):
    """One step from a view of the text to the next."""

    def apply(self, text: str, row: int) -> str:
        raise NotImplementedError

    def on(self, shard: Shard) -> "Edit":
        """Return the edit as one shard knows it."""
        return self

    def apply_all(self, reader: "ShardReader", before: "View", rows: Rows) -> list[str]:
        return list(map(self.apply, reader.texts(before, rows), rows.tolist()))


View = tuple[Edit, ...]
"""The edits that lead from the extracted text to a view."""


@dataclass(frozen=True)
class Measure(Keyed):
    """A function from a document to named values. Signals measure; recipes hold the thresholds."""

    view: View
    purpose: ClassVar[Purpose] = "corpus"
    reads: ClassVar[str] = "text"

    @property
    def types(self) -> dict[str, pa.DataType]:
        """The name and type of each value that `measure` returns, in order.

        Single precision would flip decisions at a threshold such as 3/10.
        """
        return {VALUE: pa.float64()}

    @property
    def prerequisites(self) -> tuple[Task, ...]:
        """What every shard needs, and so is best made first."""
        return ()

    @property
    def wants_gpu(self) -> bool:
        return False

    def check_source(self, shards: Sequence[Shard]) -> None:
        """Refuse settings that make no sense for all that was read."""

    def measure(self, text: str) -> Collection[Any]:
        raise NotImplementedError

    def measure_rows(self, reader: "ShardReader", rows: Rows) -> dict[str, Any]:
        """Return each value for each row. A measure that works in batches replaces this."""
        is_text = self.reads == "text"
        inputs = reader.texts(self.view, rows) if is_text else reader.labels(self.reads, rows)
        return dict(zip(self.types, zip(*map(self.measure, inputs), strict=True), strict=True))


class Column:
    """The rows of one measure on one shard that have been computed so far.

    They are kept as immutable fragments in Arrow's own format, which is mapped instead of decoded:
    that is what makes another threshold a scan, and lets training read token ids in place.
    """

    def __init__(self, shard: Shard, fragments: list[Entry]) -> None:
        self.fragments = fragments
        self.tables = [read_fragment(fragment.folder) for fragment in fragments]
        self.place = np.full(shard.rows, -1, np.intp)
        """Where each of the shard's rows stands in the fragments laid end to end."""
        start = 0
        for table in self.tables:
            self.place[table["row"].to_numpy().astype(np.intp)] = np.arange(
                start, start + len(table)
            )
            start += len(table)

    def lacking(self, rows: Rows) -> Rows:
        return rows[self.place.take(rows) < 0]

    @property
    def names(self) -> list[str]:
        return [fragment.name for fragment in self.fragments]

    def numbers(self, name: str, rows: Rows) -> NDArray[Any]:
        parts = [table[name].to_numpy() for table in self.tables] or [np.zeros(0, np.int64)]
        values: NDArray[Any] = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return values.take(self.place.take(rows))

    def values(self, name: str, rows: Rows) -> pa.ChunkedArray:
        return pa.chunked_array([table[name] for table in self.tables]).take(self.place[rows])


class ShardReader:
    """One shard's text in any view, and its columns."""

    def __init__(self, shard: Shard) -> None:
        self.shard, self.store = shard, shard.documents.store
        self._columns: dict[str, Column] = {}
        self._block, self._first = 0, 0
        self._edited: dict[tuple[str, ...], dict[int, str]] = {}
        """Of the block in hand. Those of the others wait in a scratch file, at these offsets."""
        self._put_aside: dict[int, int] = {}

    @cached_property
    def _texts(self) -> list[str]:
        return list(self.shard.read("text", block=self._block)["text"].to_pylist())

    @cached_property
    def _scratch(self) -> IO[bytes]:
        folder = None if self.store.read_only else self.store.root  # /tmp is often memory.
        scratch = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, scratch.close)
        return scratch

    def texts(self, view: View, rows: Rows) -> list[str]:
        if not self.shard.cuts or not len(rows):
            return self._in_block(view, rows)
        found: dict[int, str] = {}
        for part in self.shard.blocks(np.unique(rows)):
            self._turn_to(*self.shard.block_of(part[0]))
            found.update(zip(part.tolist(), self._in_block(view, part), strict=True))
        return [found[row] for row in rows.tolist()]

    def _in_block(self, view: View, rows: Rows) -> list[str]:
        if not view:
            return [self._texts[row - self._first] for row in rows.tolist()]
        known = self._edited.setdefault(tuple([edit.key for edit in view]), {})
        if missing := [row for row in rows.tolist() if row not in known]:
            edited = view[-1].apply_all(self, view[:-1], np.array(missing))
            known.update(zip(missing, edited, strict=True))
            self._put_aside.pop(self._block, None)
        return [known[row] for row in rows.tolist()]

    def _turn_to(self, block: int, first: int) -> None:
        if block == self._block:
            return
        if self._edited and self._block not in self._put_aside:
            self._put_aside[self._block] = self._scratch.seek(0, 2)
            pickle.dump(self._edited, self._scratch)
        self._block, self._first, self._edited = block, first, {}
        self.__dict__.pop("_texts", None)
        if block in self._put_aside:
            self._scratch.seek(self._put_aside[block])
            self._edited = pickle.load(self._scratch)

    def labels(self, name: str, rows: Rows) -> list[str]:
        return self.shard.read(name)[0].take(rows).fill_null("").to_pylist()

    def describe(self, row: int) -> str:
        """Name a document in a message."""
        name = self.shard.read("id")[0][int(row)].as_py()
        return f"the document {name[:100]!r} of {self.shard.file_paths(np.array([row]))[0]}"

    def fragments(self, measure: Measure) -> list[Entry]:
        return self.store.children(self._name(measure))

    def stored(self, measure: Measure) -> Column:
        """Return whatever rows of a column the store has."""
        return Column(self.shard, self.fragments(measure))

    def column(self, measure: Measure, rows: Rows) -> Column:
        """Return a column that covers `rows`, computing those that it lacks."""
        column = self._columns.get(measure.key) or self.stored(measure)
        if len(column.lacking(rows)):
            with self.store.lease(self._name(measure)):
                column = self.stored(measure)
                if len(missing := np.sort(column.lacking(rows)).astype(np.int32)):
                    self.add_fragment(measure, missing, self._measured(measure, missing))
                    column = self.stored(measure)
        self._columns[measure.key] = column
        return column

    def _measured(self, measure: Measure, rows: Rows) -> dict[str, pa.Array]:
        parts: dict[str, list[pa.Array]] = {name: [] for name in measure.types}
        for block in self.shard.blocks(rows):
            values = measure.measure_rows(self, block)
            for name, kind in measure.types.items():
                parts[name].append(pa.array(values[name], kind))
        return {name: pa.chunked_array(parts.pop(name)).combine_chunks() for name in measure.types}

    def _name(self, measure: Measure) -> str:
        return f"columns/{digest(self.shard.key, measure.key)}"

    def add_fragment(self, measure: Measure, rows: Rows, values: dict[str, Any]) -> None:
        def fill(folder: Path) -> Meta:
            columns = {name: pa.array(values[name], kind) for name, kind in measure.types.items()}
            table = pa.table({"row": rows, **columns}).combine_chunks()
            with pa.ipc.new_stream(str(folder / FRAGMENT), table.schema) as writer:
                writer.write_table(table)
            return {"rows": len(rows)}

        self.store.put(
            f"{self._name(measure)}/{xxhash.xxh3_64_hexdigest(rows.tobytes())}",
            fill,
            measure.purpose,
        )


def read_fragment(folder: Path) -> pa.RecordBatch:
    return read_mapped(f"{folder}/{FRAGMENT}")


def ratio(part: float, whole: float) -> float:
    """Divide. With nothing to divide by the signal is NaN, on which no rule fires."""
    return part / whole if whole else float("nan")

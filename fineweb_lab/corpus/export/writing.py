"""Writing a corpus out: Parquet with FineWeb's columns, nested samples and token files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import accumulate, count, groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.export import dropped
from fineweb_lab.corpus.export.schema import cluster_column, conform, exported_signals, schema_of
from fineweb_lab.corpus.pool.columns import Rows, ShardReader, View
from fineweb_lab.corpus.pool.documents import EXTRA, LABELS
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.pool.shared_ids import SharedIds
from fineweb_lab.corpus.pool.tokens import TokenIds
from fineweb_lab.corpus.sampling import draws, shared_ids
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.corpus.signals.language import LanguageId
from fineweb_lab.corpus.steps.cluster_sizes import cluster_sizes, counting_clusters
from fineweb_lab.corpus.steps.copies import Counts, times_of
from fineweb_lab.errors import LabError
from fineweb_lab.execution import progress
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import MANIFEST, Meta, Store
from fineweb_lab.store.keys import digest
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.draws import draw_holding, scramble
from fineweb_lab.tokens.tokenizer import GPT2

FOLDERS = ("data", "sample", "tokens", dropped.FOLDER)
BLOCKS_PER_FILE = 16
ROW_GROUP = 1000


@dataclass(frozen=True)
class WriteFiles(Task):
    """One numbered file in each folder of the export. Its store is a staging folder in `out`."""

    number: int
    parts: tuple[tuple[Selection, View, str], ...]
    """Each selection with its final view, and a hash of its files' paths."""
    language: LanguageId | None
    signals: tuple[tuple[str, Signal], ...]
    cluster_column: str | None
    cutoffs: tuple[tuple[str, int], ...]
    shared: SharedIds | None
    with_tokens: bool
    schema_text: str
    schema: pa.Schema = field(compare=False)
    kind = "files"

    @property
    def weight(self) -> float:
        return sum(selection.weight for selection, _, _ in self.parts)

    def compute(self, folder: Path) -> Meta:
        writers: dict[str, pq.ParquetWriter] = {}
        with ExitStack() as stack:
            for done, (selection, view, _) in enumerate(self.parts):
                for place, rows in self._destinations(selection, view):
                    if place not in writers:
                        (folder / place).mkdir(parents=True)
                        path = folder / place / f"{self.number:05d}.parquet"
                        writer = pq.ParquetWriter(path, self.schema, compression="zstd")
                        writers[place] = stack.enter_context(writer)
                    writers[place].write_table(rows, ROW_GROUP)
                progress.report((done + 1) / len(self.parts))
        if self.with_tokens:
            self._write_tokens(folder / "tokens")
        return {}

    def _table(
        self, reader: ShardReader, selection: Selection, view: View, labels: pa.Table, kept: Rows
    ) -> pa.Table:
        stored = labels.take(kept)
        columns = {n.removeprefix(EXTRA): stored[n] for n in stored.schema.names if n not in LABELS}
        columns |= {name: stored[name] for name in LABELS}
        columns["text"] = pa.array(reader.texts(view, kept), pa.string())
        columns["token_count"] = pa.array(selection.token_counts(reader, kept))
        columns.setdefault("file_path", pa.array(selection.shard.file_paths(kept), pa.string()))
        if self.language and len(kept):
            found = reader.column(self.language, kept)
            columns |= {name: found.values(name, kept) for name in self.language.types}
        columns |= {name: pa.array(signal.values(reader, kept)) for name, signal in self.signals}
        if self.cluster_column:
            columns[self.cluster_column] = pa.array(cluster_sizes(selection, kept))
        arrays = [conform(columns.get(f.name), f.type, len(kept)) for f in self.schema]
        return pa.table(arrays, schema=self.schema)

    def _destinations(self, selection: Selection, view: View) -> Iterator[tuple[str, pa.Table]]:
        shard = selection.shard
        reader, labels = ShardReader(shard), shard.read_labels()
        drawn = draws(shard, np.arange(shard.rows), self.shared)
        for kept, times in _blocks(selection):
            table = self._table(reader, selection, view, labels, kept)
            for number, places in enumerate(_rounds(times)):
                rows = table.take(places) if number else table
                for dump in rows["dump"].unique().to_pylist():
                    yield f"data/{folder_name(dump)}", rows.filter(pc.equal(rows["dump"], dump))
                for name, cutoff in self.cutoffs:
                    if (chosen := _redrawn(drawn[kept[places]], number) <= np.uint64(cutoff)).any():
                        yield f"sample/{name}", rows.filter(chosen)

    def _write_tokens(self, folder: Path) -> None:
        from datatrove.pipeline.tokens.tokenizer import TokenizedFile

        if not any(len(selection.kept) for selection, _, _ in self.parts):
            return
        name = f"{self.number:05d}.ds"
        file = TokenizedFile(
            str(folder), name, tokenizer_name_or_path=GPT2, save_final_metadata=True
        )
        for selection, view, _ in self.parts:
            reader, encode = ShardReader(selection.shard), TokenIds(view, selection.counter).measure
            for kept, times in _blocks(selection):
                ids = [encode(text)[0].tobytes() for text in reader.texts(view, kept)]
                for place in (place for places in _rounds(times) for place in places):
                    file.write_bytes(ids[place])
        file.close()


def export(
    executor: Executor,
    corpora: Sequence[Corpus],
    new: Path,
    samples: Sequence[int],
    tokens: bool,
    with_dropped: bool = False,
) -> None:
    """Write corpora as one, into an empty folder. What a stop would lose is kept beside it."""
    selections = [selection for corpus in corpora for selection in corpus.selections]
    shared = shared_ids(selections) if samples else None
    cutoffs = tuple(_cutoff(corpora, size, shared) for size in sorted(set(samples)))
    schema, staging, numbers = schema_of(corpora), Store(new.parent), count()
    layout: tuple[Any, ...] = cutoffs, shared, tokens, str(schema), schema
    tasks: list[Task] = []
    for corpus in corpora:
        language = next((m for m in corpus.measures if isinstance(m, LanguageId)), None)
        columns = language, tuple(exported_signals(corpus)), cluster_column(corpus)
        if cluster_column(corpus):
            executor.run_all([counting_clusters(corpus.selections)])
        for parts, number in zip(_batches(corpus), numbers, strict=False):
            tasks.append(WriteFiles(staging, number, parts, *columns, *layout))
            if with_dropped:
                own, reasons = tuple(part[0] for part in parts), corpus.reason_names
                tasks.append(dropped.WriteDropped(staging, number, own, reasons, corpus.masks))
    executor.run("Writing", tasks)
    for folder in [task.entry.folder for task in tasks]:
        for path in [p for p in folder.rglob("*") if p.is_file() and p.name != MANIFEST]:
            (new / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            path.rename(new / path.relative_to(folder))


def folder_name(dump: str) -> str:
    """Return a name that is one visible folder, whatever a document calls its snapshot."""
    name = quote(dump, safe="")[:200]
    return f"%{ord(name[0]):02X}{name[1:]}" if name[0] in "._" else name


def sample_name(tokens: int) -> str:
    """Name a sample as FineWeb does: 10BT."""
    units = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K"), (1, ""))
    return next(f"{tokens // size}{unit}T" for size, unit in units if tokens % size == 0)


def _batches(corpus: Corpus) -> Iterator[tuple[tuple[Selection, View, str], ...]]:
    """Group shards into files. Even a small corpus gets a few, to be written side by side."""
    blocks = [len(selection.shard.cuts) + 1 for selection in corpus.selections]
    size, starts = min(BLOCKS_PER_FILE, sum(blocks) // 4 + 1), accumulate(blocks, initial=0)
    for _, group in groupby(corpus.selections, lambda _: next(starts) // size):
        yield tuple(
            (s, corpus.final_view(s), digest([f.shown for f in s.shard.documents.file.files]))
            for s in group
        )


def _blocks(selection: Selection) -> Iterator[tuple[Rows, Counts]]:
    """Yield the kept documents a block of text at a time, with how many rows each has."""
    kept, times = selection.kept, times_of(selection)
    return ((rows, times[kept.searchsorted(rows)]) for rows in selection.shard.blocks(kept))


def _rounds(times: Counts) -> Iterator[Rows]:
    """Yield the places of all documents, then of those with a second row, and so on.

    Copies then lie far apart, and memory does not grow with their number.
    """
    return (np.flatnonzero(times > number) for number in range(times.max(initial=0)))


def _redrawn(drawn: NDArray[np.uint64], round_number: int) -> NDArray[np.uint64]:
    return scramble(drawn + np.uint64(round_number)) if round_number else drawn


def _cutoff(corpora: Sequence[Corpus], size: int, shared: SharedIds | None) -> tuple[str, int]:
    """Return a sample's name, and the highest draw that is in it."""
    if size > (whole := sum(corpus.funnel.tokens_written for corpus in corpora)):
        raise LabError(
            f"export.samples asks for {size:,} tokens, but the corpus has {whole:,}. "
            "Ask for a smaller sample, or read more of the source."
        )

    def shards() -> Iterator[tuple[NDArray[np.uint64], NDArray[np.int64]]]:
        for selection in (selection for corpus in corpora for selection in corpus.selections):
            kept = selection.kept
            tokens = selection.token_counts(ShardReader(selection.shard), kept)
            drawn = draws(selection.shard, kept, shared)
            for number, places in enumerate(_rounds(times_of(selection))):
                yield _redrawn(drawn[places], number), tokens[places]

    return sample_name(size), int(draw_holding(size, shards))

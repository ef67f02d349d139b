"""A corpus as token ids: where each kept document's ids lie in the pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.pool.columns import FRAGMENT, ShardReader
from fineweb_lab.corpus.pool.selection import SelectionTask
from fineweb_lab.corpus.pool.shared_ids import SharedIds
from fineweb_lab.corpus.pool.tokens import TokenIds
from fineweb_lab.corpus.steps.copies import Copied, copy_numbers, times_of
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Meta
from fineweb_lab.tokens.index import DOCUMENT, WITH_COPIES, Part, TokenIndex, content_sum
from fineweb_lab.tokens.tokenizer import Tokenizer


@dataclass(frozen=True)
class IndexTokens(SelectionTask):
    ids: TokenIds
    kind = "indexes"

    def document_ids(self) -> NDArray[np.uint64]:
        return self.selection.shard.id_hashes

    def compute(self, folder: Path) -> Meta:
        shard, kept = self.selection.shard, self.selection.kept
        column = ShardReader(shard).column(self.ids, kept)
        repeats = isinstance(self.selection, Copied)
        documents = np.empty(len(kept), WITH_COPIES if repeats else DOCUMENT)
        documents["id"] = self.document_ids()[kept]
        documents["content"] = column.numbers("hash", kept)
        documents["length"] = column.numbers("length", kept)
        starts = np.cumsum([0, *map(len, column.tables)])
        documents["file"] = np.searchsorted(starts, column.place[kept], "right") - 1
        documents["row"] = column.place[kept] - starts[documents["file"]]
        if repeats:
            documents = documents.repeat(times := times_of(self.selection))
            documents["copy"] = copy_numbers(times) + np.repeat(times > 1, times)
        np.save(folder / "documents.npy", documents)
        tokens = int(documents["length"].sum())
        return {"needs": column.names, "tokens": tokens, "content": content_sum(documents)}


@dataclass(frozen=True)
class IndexRenamed(IndexTokens):
    """For a source whose ids do not tell all its documents apart."""

    shared: SharedIds

    def document_ids(self) -> NDArray[np.uint64]:
        return self.shared.distinct(self.selection.shard)


def index_tasks(corpus: Corpus, tokenizer: Tokenizer) -> list[IndexTokens]:
    """Return a task for each shard. A file that is there twice is one file, not a second epoch."""
    shared = SharedIds.of(tokenizer.store, [selection.shard for selection in corpus.selections])
    tasks = []
    for selection in {selection.key: selection for selection in corpus.selections}.values():
        fields = selection.store, selection, TokenIds(corpus.final_view(selection), tokenizer)
        tasks.append(IndexRenamed(*fields, shared) if shared else IndexTokens(*fields))
    return tasks


def indexed(
    executor: Executor, corpora: Sequence[Corpus], tokenizer: Tokenizer
) -> list[list[IndexTokens]]:
    """Return each corpus's tasks, finished."""
    groups = [index_tasks(corpus, tokenizer) for corpus in corpora]
    tasks = [task for group in groups for task in group]
    executor.run("Finding shared ids", (t.shared for t in tasks if isinstance(t, IndexRenamed)))
    executor.run("Tokenizing", tasks)
    return groups


def token_index(tasks: Sequence[IndexTokens], tokenizer: Tokenizer) -> TokenIndex:
    entries = [task.entry for task in tasks]
    return TokenIndex(
        content=sum(entry.meta["content"] for entry in entries) % (1 << 128),
        tokens=sum(entry.meta["tokens"] for entry in entries),
        tokenizer=tokenizer,
        parts=tuple(
            Part(
                f"{entry.name}/documents.npy",
                tuple(f"{name}/{FRAGMENT}" for name in entry.meta["needs"]),
                task.selection.shard.rows,
            )
            for task, entry in zip(tasks, entries, strict=True)
        ),
    )

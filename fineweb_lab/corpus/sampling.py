"""Random samples of a corpus's documents, and signals measured on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.pool.columns import Rows, ShardReader
from fineweb_lab.corpus.pool.documents import Shard
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.pool.shared_ids import SharedIds
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.draws import draw_holding, scramble

MOST_SHARDS = 500
"""Millions of documents, which fix a quantile more finely than a threshold is written."""
EVERY = 2**64 - 1
TOKENS_PER_DOCUMENT = 1000
"""More than most have, for how much of a remote source a sample needs."""


@dataclass(frozen=True)
class Sample:
    """Those of a selection's documents whose random draw is at most `highest`."""

    selection: Selection
    highest: int = EVERY
    with_dropped: bool = False
    shared: SharedIds | None = None

    @property
    def rows(self) -> Rows:
        shard = self.selection.shard
        rows = np.arange(shard.rows) if self.with_dropped else self.selection.kept
        return rows[draws(shard, rows, self.shared) <= np.uint64(self.highest)]


@dataclass(frozen=True)
class Distribution(Task):
    """The token count of each document of a sample, and then its value of each signal."""

    sample: Sample
    signals: tuple[Signal, ...]
    kind = "distributions"

    @property
    def wants_gpu(self) -> bool:
        return any(signal.measure.wants_gpu for signal in self.signals)

    def compute(self, folder: Path) -> Meta:
        selection, rows = self.sample.selection, self.sample.rows
        reader = ShardReader(selection.shard)
        values = [
            selection.token_counts(reader, rows),
            *(s.values(reader, rows) for s in self.signals),
        ]
        np.save(folder / "values.npy", np.array(values, np.float64))
        return {}


def draws(shard: Shard, rows: Rows, shared: SharedIds | None = None) -> NDArray[np.uint64]:
    # Scrambled again, since deduplication favours ids with a low hash.
    return scramble((shared.distinct(shard) if shared else shard.id_hashes)[rows])


def shared_ids(selections: Sequence[Selection]) -> SharedIds | None:
    """Documents that share an id would otherwise be drawn all together or not at all."""
    return SharedIds.of(selections[0].store, [s.shard for s in selections]) if selections else None


def spread_out(selections: Sequence[Selection], most: int) -> Sequence[Selection]:
    """Return about `most` blocks' worth. But for huge sources, a shard is one block."""
    blocks = sum(len(selection.shard.cuts) + 1 for selection in selections)
    return selections[:: max(blocks - 1, 0) // most + 1]


def sample(corpus: Corpus, documents: int | None = None) -> list[Sample]:
    """Draw about so many of the kept documents. A larger sample holds every smaller one."""
    chosen = spread_out(corpus.selections, MOST_SHARDS)
    if documents is None or documents >= sum(s.entry.meta["documents"][0] for s in chosen):
        return [Sample(selection) for selection in chosen]
    shared = shared_ids(corpus.selections)
    highest = draw_holding(
        documents, lambda: ((draws(s.shard, s.kept, shared), np.ones(len(s.kept))) for s in chosen)
    )
    return [Sample(selection, int(highest), shared=shared) for selection in chosen]


def with_dropped(selections: Sequence[Selection], documents: int | None) -> list[Sample]:
    """Draw about so many documents, whether or not they are kept."""
    total = sum(selection.shard.rows for selection in selections)
    highest = min(2**64 * (documents or total) // total, EVERY)
    shared = shared_ids(selections) if highest < EVERY else None
    return [Sample(selection, highest, True, shared) for selection in selections]


def measure(
    executor: Executor, samples: Sequence[Sample], signals: Sequence[Signal]
) -> NDArray[Any]:
    """Return a row of token counts, then a row for each signal, with a column per document."""
    executor.run("Preparing lists", [task for s in signals for task in s.measure.prerequisites])
    tasks = [Distribution(executor.store, one, tuple(signals)) for one in samples]
    executor.run("Measuring signals", tasks)
    parts = (np.load(task.entry.folder / "values.npy") for task in tasks)
    return np.concatenate([np.zeros((len(signals) + 1, 0)), *parts], axis=1)

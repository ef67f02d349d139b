"""Selections that hold some documents several times, and others not at all."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.pool.selection import Reasons, Selection
from fineweb_lab.store.entries import Meta

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Copied(Selection):
    before: Selection
    code: int
    """Of a document that is left with no row."""

    def count(self, reader: ShardReader) -> tuple[Counts, Meta]:
        """Return how many rows each survivor of `before` gets, and anything to tell of that."""
        raise NotImplementedError

    @property
    def previous(self) -> Selection:
        return self.before

    @cached_property
    def _counted(self) -> tuple[Counts, Meta]:
        return self.count(ShardReader(self.shard))

    def compute(self, folder: Path) -> Meta:
        times, meta = self._counted
        kept, times = self.before.kept[times > 0], times[times > 0]
        np.save(folder / "times.npy", times.astype(np.int32))
        tokens = int(self.token_counts(ShardReader(self.shard), kept) @ (times - 1))
        copies = {"copies": int((times - 1).sum()), "copy_tokens": tokens}
        return super().compute(folder) | meta | copies

    def decide(self, reader: ShardReader) -> Reasons:
        reasons = self.before.reasons
        reasons[self.before.kept[self._counted[0] == 0]] = self.code
        return reasons


def times_of(selection: Selection) -> Counts:
    """Return how many rows each kept document has."""
    if isinstance(selection, Copied):
        return np.load(selection.entry.folder / "times.npy").astype(np.int64)
    return np.ones(len(selection.kept), np.int64)


def copy_numbers(times: Counts) -> Counts:
    """Number each document's rows from 0, laid end to end."""
    return np.arange(times.sum()) - np.repeat(np.cumsum(times) - times, times)

"""How many documents each survivor of a deduplication stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.dedup.duplicates import Duplicates
from fineweb_lab.corpus.dedup.signatures import LineSpans
from fineweb_lab.corpus.pool.columns import Rows
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task


@dataclass(frozen=True)
class AfterDuplicates(Selection):
    """The selection of one shard of a group in which duplicates were found."""

    duplicates: Duplicates
    index: int

    @property
    def previous(self) -> Selection:
        return self.duplicates.selections[self.index]


@dataclass(frozen=True)
class Survivors(Task):
    """The survivor of each document that goes, sorted, so that a shard finds its own."""

    duplicates: Duplicates
    kind = "duplicates"

    def compute(self, folder: Path) -> Meta:
        np.save(folder / "survivors.npy", np.sort(self.duplicates.pairs[1]))
        return {}


def counting_clusters(selections: Sequence[Selection]) -> Stage:
    groups = {(group := _latest(s).duplicates).key: group for s in selections}
    return Stage("Counting clusters", [Survivors(g.store, g) for g in groups.values()])


def cluster_sizes(selection: Selection, rows: Rows) -> NDArray[np.int64]:
    """Return them for some kept rows, by the latest deduplication of whole documents."""
    step = _latest(selection)
    folder = Survivors(step.store, step.duplicates).entry.folder
    survivors = np.load(folder / "survivors.npy", mmap_mode="r")
    numbers = rows + step.duplicates.starts[step.index]
    return 1 + survivors.searchsorted(numbers, "right") - survivors.searchsorted(numbers)


def _latest(step: Selection | None) -> AfterDuplicates:
    while not isinstance(step, AfterDuplicates) or isinstance(step.duplicates.signature, LineSpans):
        assert step is not None
        step = step.previous
    return step

"""Weights by group: a column's values, a signal's ranges or the sizes of duplicate clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.pool.columns import Rows, ShardReader
from fineweb_lab.corpus.pool.documents import Shard
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.corpus.signals.names import Unwanted, groups_of, spelling
from fineweb_lab.corpus.steps.cluster_sizes import cluster_sizes
from fineweb_lab.errors import LabError

NO_GROUP = -1


@dataclass(frozen=True)
class Weights:
    by: str
    weights: tuple[float, ...]
    labels: tuple[str, ...] = field(compare=False)
    """What results call each group."""

    def groups(self, selection: Selection, reader: ShardReader, rows: Rows) -> NDArray[Any]:
        """Return the place of each row's group, or `NO_GROUP`."""
        raise NotImplementedError

    def check(self, documents: Sequence[int], shards: Sequence[Shard]) -> None:
        """Refuse groups that do nothing. `documents` has how many reached the step in each."""
        raise NotImplementedError


@dataclass(frozen=True)
class ByName(Weights):
    names: tuple[str, ...]

    def groups(self, selection: Selection, reader: ShardReader, rows: Rows) -> NDArray[Any]:
        values, places = groups_of(reader.shard, self.by)
        known = {spelling(self.by, name): place for place, name in enumerate(self.names)}
        # A host's own name comes before its parents'.
        found = [next((known[n] for n in names if n in known), NO_GROUP) for names in values]
        return np.array(found)[places[rows]]

    def check(self, documents: Sequence[int], shards: Sequence[Shard]) -> None:
        for name in (name for name, count in zip(self.names, documents, strict=True) if not count):
            Unwanted((), self.by, (name,), False).check_source(shards)
            raise LabError(
                f"repeat.times has the {self.by} {name!r}, but no document that has it is left to "
                "repeat. Take it out, or loosen the rules that drop them."
            )


@dataclass(frozen=True)
class ByRange(Weights):
    starts: tuple[float, ...]
    signal: Signal | None
    """None for the size of the cluster."""

    def groups(self, selection: Selection, reader: ShardReader, rows: Rows) -> NDArray[Any]:
        values = self.signal.values(reader, rows) if self.signal else cluster_sizes(selection, rows)
        return np.where(values == values, np.searchsorted(self.starts, values, "right"), 0) - 1

    def check(self, documents: Sequence[int], shards: Sequence[Shard]) -> None:
        """A table of cluster sizes is written for a whole crawl, and a sample has no large ones."""
        empty = [label for label, count in zip(self.labels, documents, strict=True) if not count]
        if empty and (self.signal or len(empty) == len(documents)):
            raise LabError(
                f"repeat has a group with {self.by} {empty[0]}, and no document that reaches it "
                "is in that range. Take it out, or move it: `inspect` shows a signal's values."
            )

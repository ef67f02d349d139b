"""Another corpus as an index of its signatures, in which new documents are looked up.

The index is keyed by that corpus alone, so every later crawl finds it in the store.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from fineweb_lab.corpus.dedup.collisions import Band, SortedKeys, plan_searches
from fineweb_lab.corpus.dedup.signatures import Signature
from fineweb_lab.corpus.pool.columns import VALUE, Measure, Rows, ShardReader, View
from fineweb_lab.corpus.pool.documents import ReadFile, Shard
from fineweb_lab.errors import LabError
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task


@dataclass(frozen=True)
class SignedShard(Task):
    shard: Shard
    signature: Signature
    kind = "signed"

    @property
    def weight(self) -> float:
        return self.shard.rows

    def compute(self, folder: Path) -> Meta:
        every = np.arange(self.shard.rows)
        return {"needs": ShardReader(self.shard).column(self.signature, every).names}


@dataclass(frozen=True)
class KeyRange(Task):
    """The distinct keys in one part of one band."""

    band: Band
    part: int
    kind = "key_ranges"

    def compute(self, folder: Path) -> Meta:
        np.save(folder / "keys.npy", np.unique(self.band.part(self.part)["key"]))
        return {}


@dataclass(frozen=True)
class CorpusIndex(Task):
    files: tuple[ReadFile, ...]
    signature: Signature
    kind = "corpus_indexes"

    def stages(self) -> Iterator[Stage]:
        if not self.find():
            yield Stage("Reading the other corpus", self.files)
            yield Stage("Signing the other corpus", self._signed)
            yield Stage("Sorting its signatures", self._plan[0])
            yield Stage("Gathering its signatures", self._plan[1])
        yield Stage("Indexing the other corpus", [self])

    @cached_property
    def _signed(self) -> list[SignedShard]:
        for file in self.files:
            for cause in file.bad_files.values():  # Its duplicates would stay, unseen.
                file.forget()
                raise LabError(cause)
        shards = [shard for file in self.files for shard in file.shards]
        if not shards:
            raise LabError("The corpus under dedup.against has no documents. Check its path.")
        return [SignedShard(self.store, shard, self.signature) for shard in shards]

    @cached_property
    def _plan(self) -> tuple[list[SortedKeys], list[KeyRange]]:
        shards = [task.shard for task in self._signed]
        numbered = zip(
            shards, accumulate((shard.rows for shard in shards), initial=0), strict=False
        )
        sorting, searches = plan_searches(self.store, numbered, self.signature, False)
        return sorting, [KeyRange(self.store, search.band, search.part) for search in searches]

    def compute(self, folder: Path) -> Meta:
        for task in self._signed:
            task.ensure()
        return {"needs": [part.entry.name for part in self._plan[1]]}

    def holds(self, band: int, keys: Rows) -> Any:
        """Return where a key is in the index. Only the pages that the searches touch are read."""
        ranges = self.entry.meta["needs"]
        parts = len(ranges) // len(self.signature.types)
        lowest = np.array([(n << 64) // parts for n in range(parts)], np.uint64)
        part_of, found = lowest.searchsorted(keys, "right") - 1, np.zeros(len(keys), np.bool_)
        for part in np.unique(part_of).tolist():
            known = np.load(self.store.root / ranges[band * parts + part] / "keys.npy", "r")
            if len(known):
                wanted = keys[part_of == part]
                found[part_of == part] = (
                    known.take(known.searchsorted(wanted), mode="clip") == wanted
                )
        return found


@dataclass(frozen=True)
class InOtherCorpus(Measure):
    """1 for a document that shares a key, in any band, with one of the index."""

    index: CorpusIndex

    @classmethod
    def of(cls, signature: Signature, masks: View, files: tuple[ReadFile, ...]) -> "InOtherCorpus":
        """Both corpora are signed after `masks`."""
        index = CorpusIndex(files[0].store, files, replace(signature, view=masks))
        return cls(signature.view + masks, index)

    def measure_rows(self, reader: ShardReader, rows: Rows) -> dict[str, Any]:
        signature = replace(self.index.signature, view=self.view)
        column = reader.column(signature, rows)
        bands = enumerate(signature.types)
        held = [self.index.holds(band, column.numbers(name, rows)) for band, name in bands]
        return {VALUE: np.any(held, axis=0).astype(np.float64)}

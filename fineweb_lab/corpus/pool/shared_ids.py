"""Documents that share an id, and what tells them apart.

Every random draw is a hash of the id, so such documents would be drawn all together or not at all.
They are told apart by what no recipe changes, so that variants stay paired: the URL, or without
one the text as it was read, and for copies the place in the file.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from fineweb_lab.corpus.pool.columns import Rows
from fineweb_lab.corpus.pool.documents import Shard
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.keys import digest
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.draws import scramble

Hashes = NDArray[np.uint64]
MOST_DOCUMENTS = 2_000_000
"""Of a larger source, so many are searched. An id that they hold only once is too rare to harm."""


@dataclass(frozen=True)
class SharedIds(Task):
    shards: tuple[Shard, ...]
    kind = "indexes"

    @classmethod
    def of(cls, store: Store, shards: Sequence[Shard]) -> "SharedIds | None":
        """Return the task for a source's shards, or None if their ids need no help."""
        shards = list({shard.key: shard for shard in shards}.values())
        searched = shards[:: sum(shard.rows for shard in shards) // MOST_DOCUMENTS + 1]
        is_needed = searched and len(_repeated([shard.id_hashes for shard in searched]))
        return cls(store, tuple(searched)) if is_needed else None

    def compute(self, folder: Path) -> Meta:
        shared = _repeated([shard.id_hashes for shard in self.shards])
        np.save(folder / "shared.npy", shared)
        np.save(folder / "copies.npy", _repeated([_by_page(s, shared) for s in self.shards]))
        return {}

    def distinct(self, shard: Shard) -> Hashes:
        """Return a hash for each of a shard's rows: its id's, unless that is shared."""
        ids = _by_page(shard, np.load(self.entry.folder / "shared.npy"))
        rows = np.flatnonzero(among(ids, np.load(self.entry.folder / "copies.npy")))
        file = np.uint64(int(digest(shard.documents.file.content)[:16], 16))
        ids[rows] = scramble(ids[rows] + scramble(file + (shard.start + rows).astype(np.uint64)))
        return ids


def hashed(shard: Shard, column: str, rows: Rows) -> Hashes:
    """Hash some ascending rows of a column of strings, as it was read."""
    import pyarrow as pa

    hashes: list[int] = []
    for part in shard.blocks(rows) if len(rows) else ():
        block, first = shard.block_of(part[0])
        values = shard.read(column, block=block)[0].take(part - first)
        hashes += map(xxhash.xxh3_64_intdigest, values.fill_null("").cast(pa.binary()).to_pylist())
    return np.array(hashes, np.uint64)


def among(values: Hashes, ordered: Hashes) -> NDArray[np.bool_]:
    """Return which values a sorted array holds, without reading all of it."""
    return np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values)


def _by_page(shard: Shard, shared: Hashes) -> Hashes:
    ids = shard.id_hashes.copy()
    if len(rows := np.flatnonzero(among(ids, shared))):
        pages = hashed(shard, "url", rows)
        if (blank := pages == xxhash.xxh3_64_intdigest(b"")).any():
            pages[blank] = hashed(shard, "text", rows[blank])
        ids[rows] = scramble(scramble(ids[rows]) + pages)
    return ids


def _repeated(hashes: list[Hashes]) -> Hashes:
    ordered = np.sort(np.concatenate(hashes))
    return np.unique(ordered[1:][ordered[1:] == ordered[:-1]])

"""Finding duplicates, on disk.

The search for collisions covers every signature in the pool, so all variants share it. Clusters are
formed again among each variant's survivors, because a filter changes which duplicates meet.
Documents are numbered through a group's shards, laid end to end.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from fineweb_lab.corpus.documents import Shard
from fineweb_lab.corpus.pool import Edit, Pool, read_fragment
from fineweb_lab.corpus.signatures import NO_KEY, LineSpans, Signature
from fineweb_lab.execution import progress
from fineweb_lab.keys import Keyed
from fineweb_lab.store import Meta, Store, Task

if TYPE_CHECKING:
    from fineweb_lab.corpus.selection import Selection

KEYS_PER_TASK = 12_000_000
"""What one search holds in memory, at about 45 bytes a key."""
TYPICAL_LINES = 40
MEMBER = np.dtype([("document", "<i8"), ("unit", "<i4"), ("first", "?")])


@dataclass(frozen=True)
class Signed(Keyed):
    """The fragments that hold a group's signatures."""

    shards: tuple[Shard, ...]
    fragments: tuple[tuple[str, ...], ...]
    apart_by_snapshot: bool


@dataclass(frozen=True)
class Collisions(Task):
    """The sets of documents, or of their lines, that share a key in one part of one band."""

    signed: Signed
    band: str
    part: int
    parts: int
    kind = "collisions"

    def compute(self, folder: Path) -> Meta:
        empty = (np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros(0, np.int32))
        keys, documents, units = map(np.concatenate, zip(empty, *self._keys(), strict=True))
        order = np.argsort(keys)
        keys = keys[order]
        repeats = np.append(False, keys[1:] == keys[:-1])[: len(keys)]
        collides = repeats | np.append(repeats[1:], False)[: len(keys)]
        members = np.empty(collides.sum(), MEMBER)
        members["document"], members["unit"] = documents[order[collides]], units[order[collides]]
        members["first"] = ~repeats[collides]
        np.save(folder / "members.npy", members)
        return {"members": len(members)}

    def _keys(self) -> Iterator[tuple[NDArray[Any], ...]]:
        import pyarrow.compute as pc

        start = 0
        for shard, fragments in zip(self.signed.shards, self.signed.fragments, strict=True):
            apart = self.signed.apart_by_snapshot
            salts = _by_snapshot(shard, xxhash.xxh3_64_intdigest) if apart else None
            for fragment in fragments:
                table = read_fragment(self.store.root / fragment)
                rows, column = table["row"].to_numpy().astype(np.int64), table[self.band]
                units = np.zeros(len(rows), np.int32)
                if column.type.num_fields:
                    counts = pc.list_value_length(column).to_numpy()
                    rows, column = np.repeat(rows, counts), pc.list_flatten(column)
                    firsts = np.repeat(np.cumsum(counts) - counts, counts)
                    units = (np.arange(len(rows)) - firsts).astype(np.int32)
                keys = column.to_numpy()
                wanted = (keys != NO_KEY) & (keys % np.uint64(self.parts) == self.part)
                keys = keys if salts is None else keys ^ salts[rows]
                yield keys[wanted], start + rows[wanted], units[wanted]
            start += shard.rows


@dataclass(frozen=True)
class Duplicates(Task):
    """What one variant loses in one group of shards.

    The survivor is the newest snapshot's, then the one whose id has the lowest hash.
    """

    selections: tuple["Selection", ...]
    apart_by_snapshot: bool
    searches: list[Collisions] = field(compare=False, repr=False, default_factory=list)
    kind = "duplicates"

    @property
    def signature(self) -> Signature:
        assert self.selections[0].signature
        return self.selections[0].signature

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(selection.shard.rows for selection in self.selections)])

    def plan_searches(self) -> list[Collisions]:
        """Fix which searches this task will read, from the signatures now in the pool."""
        shards = tuple(selection.shard for selection in self.selections)
        fragments = tuple(
            tuple(entry.name for entry in Pool(s.shard).fragments(s.signature))
            for s in self.selections
            if s.signature and s.entry
        )
        signed = Signed(shards, fragments, self.apart_by_snapshot)
        keys = int(self.starts[-1]) * (TYPICAL_LINES if self._of_lines else 1)
        parts = math.ceil(keys / KEYS_PER_TASK)
        self.searches[:] = [
            Collisions(self.store, signed, band, part, parts)
            for band in self.signature.types
            for part in range(parts)
        ]
        return self.searches

    def losses(self, index: int) -> NDArray[np.int64]:
        """Return one shard's losses as pairs: its row, then the survivor or the repeated unit."""
        start, found = self.starts[index], []
        for pairs in self._losses:
            low, high = np.searchsorted(pairs[0], self.starts[index : index + 2])
            found.append(pairs[:, low:high] - [[start], [0]])
        return np.concatenate(found, axis=1).T

    @property
    def pairs(self) -> NDArray[np.int64]:
        """Of a deduplication of whole documents: those that go, above the survivor of each."""
        return self._losses[0]

    def locate(self, document: int) -> tuple["Selection", int]:
        index = int(self.starts.searchsorted(document, "right")) - 1
        return self.selections[index], document - int(self.starts[index])

    @cached_property
    def _losses(self) -> list[NDArray[np.int64]]:
        return [np.load(path, mmap_mode="r") for path in sorted(self.entry.folder.glob("*.npy"))]

    @property
    def _of_lines(self) -> bool:
        return isinstance(self.signature, LineSpans)

    def compute(self, folder: Path) -> Meta:
        from fineweb_lab.corpus import clustering

        searches = self.searches or self.plan_searches()
        alive, age, id_hash, parent = self._documents(folder)
        for number, search in enumerate(searches):
            members = np.load(search.entry.folder / "members.npy")
            if self._of_lines:
                pairs = clustering.repeated_units(members, alive, age, id_hash)
                np.save(folder / f"{number:05d}.npy", pairs[:, np.argsort(pairs[0])].copy("C"))
            else:
                clustering.join(members, alive, age, id_hash, parent)
            progress.report((number + 1) / len(searches))
        if not self._of_lines:
            np.save(folder / "documents.npy", clustering.losers(parent))
        for scratch in folder.glob("*.scratch"):
            scratch.unlink()
        return {}

    def _documents(self, folder: Path) -> list[NDArray[Any]]:
        """Return arrays over the group's documents. They are files, so they may exceed memory."""
        alive, age, id_hash, _ = arrays = [
            np.asarray(np.memmap(folder / f"{i}.scratch", kind, "w+", shape=int(self.starts[-1])))
            for i, kind in enumerate((np.bool_, np.uint32, np.uint64, np.int64))
        ]
        snapshots = {dump for selection in self.selections for dump in selection.shard.dumps}
        ages = {dump: i for i, dump in enumerate(sorted(snapshots, reverse=True))}
        for selection, start in zip(self.selections, self.starts, strict=False):
            shard = selection.shard
            place = slice(start, start + shard.rows)
            alive[place] = selection.reasons == 0
            age[place] = _by_snapshot(shard, ages.__getitem__)
            id_hash[place] = shard.id_hashes
        return arrays


@dataclass(frozen=True)
class DropLines(Edit):
    """Remove the lines of one shard that line or span deduplication found elsewhere."""

    duplicates: Duplicates
    index: int
    span: int

    @cached_property
    def repeated(self) -> dict[int, set[int]]:
        lines: dict[int, set[int]] = {}
        for row, unit in self.duplicates.losses(self.index).tolist():
            lines.setdefault(row, set()).update(range(unit, unit + self.span))
        return lines

    def apply(self, text: str, row: int) -> str:
        if row not in self.repeated:
            return text
        lines = text.split("\n")
        nonblank = [i for i, line in enumerate(lines) if line.strip()]
        gone = {nonblank[unit] for unit in self.repeated[row]}
        return "\n".join(line for i, line in enumerate(lines) if i not in gone).strip()


def group_by_scope(store: Store, selections: Sequence["Selection"], scope: str) -> list[Duplicates]:
    """Return a task for each set of shards whose documents may be duplicates of one another."""
    if scope == "global" or any(len(s.shard.dumps) > 1 for s in selections):
        return [Duplicates(store, tuple(selections), scope != "global")] if selections else []
    groups: dict[str, list[Selection]] = {}
    for selection in selections:
        groups.setdefault(selection.shard.dumps[0], []).append(selection)
    return [Duplicates(store, tuple(groups[dump]), False) for dump in sorted(groups)]


def _by_snapshot(shard: Shard, value: Callable[[str], int]) -> NDArray[np.uint64]:
    """Return `value` of each row's snapshot."""
    import pyarrow.compute as pc

    values = np.array([value(dump) for dump in shard.dumps], np.uint64)
    if len(shard.dumps) == 1:
        return np.repeat(values, shard.rows)
    return values[pc.index_in(shard.read("dump")[0], pa.array(shard.dumps)).to_numpy()]

"""A run's token order as store entries.

A long run is planned in strands, so that no task holds more than a few billion tokens' worth. Of n
strands, each has every n-th step and its own documents. A document's id and the seed alone choose
its strand, so variants stay paired. Shards are first dealt out in batches, and so are read once.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.errors import LabError
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.index import Blend, Part, TokenIndex
from fineweb_lab.training.pools import Pool

if TYPE_CHECKING:
    from fineweb_lab.training.order import Order

STRAND_TOKENS = 4_000_000_000
"""This shapes a long order, so a change needs a new `revision`."""
SHARDS_PER_SPLIT = 1000
DOCUMENTS_PER_SPLIT = 10_000_000
BYTES_PER_TOKEN = 0.2
"""Peak memory for planning, per token planned."""


@dataclass(frozen=True)
class TokenOrder(Task):
    corpus: TokenIndex
    placebo_tokens: int | None
    """Drop documents at random until only this many tokens are left."""
    steps: int
    batch: int
    sequence: int
    seed: int
    kind = "orders"
    revision = 2

    @property
    def step_tokens(self) -> int:
        return self.batch * self.sequence

    @property
    def tokens(self) -> int:
        return self.steps * self.step_tokens

    @property
    def epochs(self) -> float:
        """Of the text that is gone through most often."""
        return max(
            tokens / (self.placebo_tokens or body.tokens) for body, tokens, _ in self.portions
        )

    @cached_property
    def portions(self) -> list[tuple[TokenIndex, int, int]]:
        """Each body of text that is read, the tokens read of it, and its first file's number."""
        every = self.corpus.portions(self.tokens)
        firsts = accumulate((len(body.files) for body, _ in every), initial=0)
        return [(*one, first) for one, first in zip(every, firsts, strict=False) if one[1]]

    @property
    def rooms(self) -> list[NDArray[Any]]:
        """Each portion's tokens in each step."""
        from fineweb_lab.training.order import rooms

        return rooms([tokens for _, tokens, _ in self.portions], self.steps, self.sequence)

    @property
    def strand_count(self) -> int:
        return min(math.ceil(self.tokens / STRAND_TOKENS), self.steps)

    def plan_strands(self) -> tuple[list["StrandSplit"], list["Strand"]]:
        """Return a long order's tasks, of which the splits come first. A short one has none."""
        if self.strand_count == 1:
            return [], []
        splits = []
        for portion, (body, _, first) in enumerate(self.portions):
            firsts = list(accumulate((len(part.files) for part in body.parts), initial=first))
            largest = max(1, *(part.rows for part in body.parts))
            size = min(SHARDS_PER_SPLIT, DOCUMENTS_PER_SPLIT // largest + 1)
            splits += [
                StrandSplit(self.store, self, portion, body.parts[n : n + size], firsts[n])
                for n in range(0, len(body.parts), size)
            ]
        return splits, [
            Strand(self.store, self, tuple(splits), n) for n in range(self.strand_count)
        ]

    @property
    def folders(self) -> list[Path]:
        """Where each strand's pieces are."""
        return [self.store.root / name for name in self.entry.meta.get("strands", [self.name])]

    def compute(self, folder: Path) -> Meta:
        files, (_, strands) = self.corpus.files, self.plan_strands()
        (folder / "files.json").write_text(json.dumps(files))
        needs = sorted({name.rpartition("/")[0] for name in files})
        if not strands:
            return _save(self._whole(), folder) | {"needs": needs}
        names = [strand.name for strand in strands]
        share_read = max(strand.entry.meta["reach"] for strand in strands)
        return {
            "epochs": self.epochs,
            "reach": share_read,
            "strands": names,
            "needs": needs + names,
        }

    def _whole(self) -> "Order":
        from fineweb_lab.training.order import Shards, drop_at_random, merged, plan_order

        orders = []
        for (body, _, first_file), room in zip(self.portions, self.rooms, strict=True):
            shards: Shards = body.shards
            if self.placebo_tokens:
                shards = drop_at_random(shards, self.placebo_tokens, self.seed)
            where = body.start, body.spread, body.end
            orders.append(plan_order(shards, self.steps, room, self.sequence, self.seed, *where))
            orders[-1].pieces["file"] += first_file
        return merged(orders, self.sequence)


@dataclass(frozen=True)
class StrandSplit(Task):
    """The documents that a run may reach in some of the corpus's shards, sorted by strand."""

    order: TokenOrder
    portion: int
    parts: tuple[Part, ...]
    first_file: int
    kind = "deals"

    def compute(self, folder: Path) -> Meta:
        from fineweb_lab.training.order import candidates, row_ids, step_of

        order, (body, tokens, _) = self.order, self.order.portions[self.portion]
        size = order.placebo_tokens or body.tokens
        if isinstance(order.corpus, Blend):  # A small portion is dealt less evenly.
            tokens += order.tokens // 20
        shards, kept = replace(body, parts=self.parts).shards(), size / body.tokens
        epochs = body.spread * tokens / size
        found = [candidates(d, kept, epochs, order.seed, body.start, body.end) for d in shards]
        documents = np.concatenate(found)
        documents["file"] += self.first_file
        strands = step_of(row_ids(documents), order.steps, order.seed) % order.strand_count
        np.save(folder / "documents.npy", documents.take(np.argsort(strands, kind="stable")))
        return {"counts": np.bincount(strands, minlength=order.strand_count).tolist()}

    def documents(self, strand: int) -> NDArray[Any]:
        counts, path = self.entry.meta["counts"], self.entry.folder / "documents.npy"
        return np.array(np.load(path, mmap_mode="r")[sum(counts[:strand]) :][: counts[strand]])


@dataclass(frozen=True)
class Strand(Task):
    order: TokenOrder
    splits: tuple[StrandSplit, ...]
    number: int
    kind = "strands"

    def compute(self, folder: Path) -> Meta:
        from fineweb_lab.training.order import merged

        order = self.order
        rooms = (room[self.number :: order.strand_count] for room in order.rooms)
        orders = [self._plan(portion, room) for portion, room in enumerate(rooms) if room.any()]
        return _save(merged(orders, order.sequence), folder)

    def _plan(self, portion: int, room: NDArray[Any]) -> "Order":
        from fineweb_lab.training.order import plan_order

        order, (body, tokens, _) = self.order, self.order.portions[portion]
        parts = [split.documents(self.number) for split in self.splits if split.portion == portion]
        held = sum(int(part["length"].sum(dtype=np.int64)) for part in parts)
        epochs = math.ceil(tokens / (order.placebo_tokens or body.tokens))
        # A target's pool has nothing to spare, and its strands repeat a little more or less.
        if held * (epochs + isinstance(body, Pool)) < room.sum():
            raise LabError(
                f"One of this run's {order.strand_count} strands was dealt {held:,} tokens, and "
                f"trains on {room.sum():,}. The corpus, or each part of a mix, needs 1% to spare. "
                "Give it more input, or lower scale.steps=."
            )
        where = body.start, body.spread, body.end
        return plan_order(lambda: parts, len(room), room, order.sequence, order.seed, *where)


def stages(orders: Sequence[TokenOrder], memory: int) -> list[Stage]:
    """Return the stages that plan some orders, on machines with so many bytes of memory."""
    missing = [(order, *order.plan_strands()) for order in orders if not order.find()]
    splits = [split for _, own, _ in missing for split in own]
    plans: list[Task] = [order for order, _, strands in missing if not strands]
    plans += [strand for _, _, strands in missing for strand in strands]
    tokens = max((o.tokens * o.portions[0][0].spread / o.strand_count for o in orders), default=1)
    at_once = max(int(memory / 2 / (BYTES_PER_TOKEN * tokens)), 1)
    return [Stage("Dealing documents", splits, at_once), Stage("Ordering tokens", plans, at_once)]


def _save(order: "Order", folder: Path) -> Meta:
    np.save(folder / "pieces.npy", order.pieces)
    np.save(folder / "step_starts.npy", order.step_starts)
    return {"epochs": order.epochs, "reach": order.share_read}

"""A run's token order as store entries.

A long run is planned in strands, so that no task holds more than a few billion tokens' worth. Of n
strands, each has every n-th step and its own documents. A document's id and the seed alone choose
its strand, so variants stay paired. Shards are first dealt out in batches, and so are read once.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.errors import LabError
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store import Meta, Task
from fineweb_lab.token_index import Part, TokenIndex

if TYPE_CHECKING:
    from fineweb_lab.training.order import Order

STRAND_TOKENS = 4_000_000_000
"""This shapes a long order, so a change needs a new `revision`."""
SHARDS_PER_DEAL = 1000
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

    @property
    def step_tokens(self) -> int:
        return self.batch * self.sequence

    @property
    def tokens(self) -> int:
        return self.steps * self.step_tokens

    @property
    def epochs(self) -> float:
        return self.tokens / (self.placebo_tokens or self.corpus.tokens)

    @property
    def strand_count(self) -> int:
        return min(math.ceil(self.tokens / STRAND_TOKENS), self.steps)

    def plan_strands(self) -> tuple[list["Deal"], list["Strand"]]:
        """Return the tasks of a long order, of which the deals come first. A short one has none."""
        if self.strand_count == 1:
            return [], []
        parts = self.corpus.parts
        firsts = np.cumsum([0, *(len(part.files) for part in parts)]).tolist()
        deals = tuple(
            Deal(self.store, self, parts[start : start + SHARDS_PER_DEAL], firsts[start])
            for start in range(0, len(parts), SHARDS_PER_DEAL)
        )
        return list(deals), [Strand(self.store, self, deals, n) for n in range(self.strand_count)]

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
        reach = max(strand.entry.meta["reach"] for strand in strands)
        return {"epochs": self.epochs, "reach": reach, "strands": names, "needs": needs + names}

    def _whole(self) -> "Order":
        from fineweb_lab.training.order import Shards, drop_at_random, plan_order

        shards: Shards = self.corpus.shards
        if self.placebo_tokens:
            shards = drop_at_random(shards, self.placebo_tokens, self.seed)
        return plan_order(shards, self.steps, self.step_tokens, self.sequence, self.seed)


@dataclass(frozen=True)
class Deal(Task):
    """The documents that a run may reach in some of the corpus's shards, sorted by strand."""

    order: TokenOrder
    parts: tuple[Part, ...]
    first_file: int
    kind = "deals"

    def compute(self, folder: Path) -> Meta:
        from fineweb_lab.training.order import step_of, within_reach

        order, total = self.order, self.order.corpus.tokens
        kept = (order.placebo_tokens or total) / total
        shards = replace(order.corpus, parts=self.parts).shards()
        documents = np.concatenate(
            [within_reach(d, kept, order.epochs, order.seed) for d in shards]
        )
        documents["file"] += self.first_file
        strands = step_of(documents["id"], order.steps, order.seed) % order.strand_count
        np.save(folder / "documents.npy", documents.take(np.argsort(strands, kind="stable")))
        return {"counts": np.bincount(strands, minlength=order.strand_count).tolist()}

    def hand(self, strand: int) -> NDArray[Any]:
        counts, path = self.entry.meta["counts"], self.entry.folder / "documents.npy"
        return np.array(np.load(path, mmap_mode="r")[sum(counts[:strand]) :][: counts[strand]])


@dataclass(frozen=True)
class Strand(Task):
    order: TokenOrder
    deals: tuple[Deal, ...]
    number: int
    kind = "strands"

    def compute(self, folder: Path) -> Meta:
        from fineweb_lab.training.order import plan_order

        order, hands = self.order, [deal.hand(self.number) for deal in self.deals]
        steps = len(range(self.number, order.steps, order.strand_count))
        held = sum(int(hand["length"].sum(dtype=np.int64)) for hand in hands)
        if held * math.ceil(order.epochs) < steps * order.step_tokens:
            raise LabError(
                f"One of this run's {order.strand_count} strands was dealt {held:,} tokens, and "
                f"trains on {steps * order.step_tokens:,}. The corpus needs 1% to spare, and "
                "documents need ids of their own. Give it more input, or lower scale.steps=."
            )
        planned = plan_order(lambda: hands, steps, order.step_tokens, order.sequence, order.seed)
        return _save(planned, folder)


def stages(orders: Sequence[TokenOrder], memory: int) -> list[Stage]:
    """Return the stages that plan some orders, on machines with so many bytes of memory."""
    missing = [(order, *order.plan_strands()) for order in orders if not order.find()]
    deals = [deal for _, own, _ in missing for deal in own]
    plans: list[Task] = [order for order, _, strands in missing if not strands]
    plans += [strand for _, _, strands in missing for strand in strands]
    tokens = max((o.tokens / o.strand_count for o in orders), default=1)
    at_once = max(int(memory / 2 / (BYTES_PER_TOKEN * tokens)), 1)
    return [Stage("Dealing documents", deals, at_once), Stage("Ordering tokens", plans, at_once)]


def _save(order: "Order", folder: Path) -> Meta:
    np.save(folder / "pieces.npy", order.pieces)
    np.save(folder / "step_starts.npy", order.step_starts)
    return {"epochs": order.epochs, "reach": order.reach}

"""The two sides of a branch point. Each document is on one of them, the same in every arm.

The trunk has the head of the seed's priority list, and the branches have the rest. Otherwise the
baseline would read on in documents that it knows, while a variant read fresh ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.draws import draw_holding
from fineweb_lab.tokens.index import TokenIndex
from fineweb_lab.training.seeds import priorities

MOST_SPREAD = 5
"""The memory that planning an order takes grows with it."""


@dataclass(frozen=True)
class Side(TokenIndex):
    seed: int
    last: int
    """The priority of the trunk's last document."""
    is_trunk: bool
    share: float
    """Of a whole run's steps."""
    body: TokenIndex = field(compare=False, repr=False)
    """`content` stands for it in the key."""

    @property
    def spread(self) -> float:
        """A branch meets as many documents as a whole run: which ones is most of its noise."""
        return 1 if self.is_trunk else min(1 / self.share, MOST_SPREAD)

    @property
    def start(self) -> float:
        return 0 if self.is_trunk else self.last / 2**64

    @property
    def end(self) -> float:
        return self.last / 2**64 if self.is_trunk else self.body.end

    def shards(self) -> Iterator[NDArray[Any]]:
        for documents in replace(self.body, parts=self.parts).shards():
            in_trunk = priorities(documents["id"], self.seed) <= np.uint64(self.last)
            yield documents[in_trunk == self.is_trunk]


@dataclass(frozen=True)
class Cut(Task):
    """The place in a seed's priority list up to which the baseline holds so many tokens."""

    baseline: TokenIndex
    tokens: int
    seed: int
    kind = "indexes"

    def compute(self, folder: Path) -> Meta:
        def draws() -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
            return ((priorities(d["id"], self.seed), d["length"]) for d in self.baseline.shards())

        return {"last": int(draw_holding(self.tokens, draws))}


@dataclass(frozen=True)
class Division(Task):
    """How a cut divides a body of text."""

    cut: Cut
    body: TokenIndex
    kind = "indexes"

    def side(self, is_trunk: bool, share: float) -> Side:
        before = self.entry.meta["before"]
        tokens = before if is_trunk else self.body.tokens - before
        return self._side(tokens, self.entry.meta["last"], is_trunk, share)

    def compute(self, folder: Path) -> Meta:
        last = self.cut.entry.meta["last"]
        sizes = (
            int(d["length"].sum(dtype=np.int64)) for d in self._side(0, last, True, 1).shards()
        )
        return {"last": last, "before": sum(sizes)}

    def _side(self, tokens: int, last: int, is_trunk: bool, share: float) -> Side:
        body, seed = self.body, self.cut.seed
        return Side(
            body.content, tokens, body.tokenizer, body.parts, seed, last, is_trunk, share, body
        )

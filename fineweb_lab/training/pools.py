"""A seed's pool: so little of a corpus that a short run repeats it as a real one would.

It is the head of the seed's priority list. So arms stay paired, and seeds read different text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.store.entries import Meta
from fineweb_lab.store.keys import digest
from fineweb_lab.tokens.index import TokenIndex
from fineweb_lab.training.seeds import priorities
from fineweb_lab.training.sides import Cut


@dataclass(frozen=True)
class Pool(TokenIndex):
    seed: int
    last: int
    """The priority of its last document."""
    excess: int
    """What is cut off that one, since a long document can be much of a small pool."""

    @property
    def end(self) -> float:
        return self.last / 2**64

    def shards(self) -> Iterator[NDArray[Any]]:
        for documents in super().shards():
            draws = priorities(documents["id"], self.seed)
            is_last = draws == np.uint64(self.last)
            documents["length"][is_last] = (documents["length"][is_last] - self.excess).clip(1)
            yield documents[draws <= np.uint64(self.last)]


@dataclass(frozen=True)
class Shrinking(Cut):
    @property
    def pool(self) -> Pool:
        return self._pool(**self.entry.meta)

    def compute(self, folder: Path) -> Meta:
        last, tokens, copies = super().compute(folder)["last"], 0, 0
        for documents in self._pool(0, last, 0).shards():
            tokens += int(documents["length"].sum(dtype=np.int64))
            copies += int((priorities(documents["id"], self.seed) == np.uint64(last)).sum())
        excess = (tokens - self.tokens) // copies
        sizes = (d["length"].sum(dtype=np.int64) for d in self._pool(0, last, excess).shards())
        return {"tokens": int(sum(sizes)), "last": last, "excess": excess}

    def _pool(self, tokens: int, last: int, excess: int) -> Pool:
        whole = self.baseline
        content = int(digest(whole, last, excess), 16)
        return Pool(content, tokens, whole.tokenizer, whole.parts, self.seed, last, excess)

"""A run's token order as a store entry, and the batches that it reads from the pool."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.files import read_mapped
from fineweb_lab.store import Meta, Task
from fineweb_lab.token_index import TokenIndex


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

    def compute(self, folder: Path) -> Meta:
        from fineweb_lab.training.order import Shards, drop_at_random, plan_order

        shards: Shards = self.corpus.shards
        if self.placebo_tokens:
            shards = drop_at_random(shards, self.placebo_tokens, self.seed)
        order = plan_order(shards, self.steps, self.batch * self.sequence, self.sequence, self.seed)
        files = self.corpus.files
        np.save(folder / "pieces.npy", order.pieces)
        np.save(folder / "step_starts.npy", order.step_starts)
        (folder / "files.json").write_text(json.dumps(files))
        needs = sorted({name.rpartition("/")[0] for name in files})
        return {"epochs": order.epochs, "reach": order.reach, "needs": needs}


class Batches:
    """Reads a step's sequences from the pool's files, which are mapped and never copied."""

    def __init__(self, order: TokenOrder) -> None:
        folder = order.entry.folder
        self._sequence = order.sequence
        self._pieces = np.load(folder / "pieces.npy", mmap_mode="r")
        self._step_starts = np.load(folder / "step_starts.npy")
        self._files = [
            order.store.root / f for f in json.loads((folder / "files.json").read_text())
        ]

    def read(self, step: int, first: int, count: int) -> NDArray[np.int64]:
        """Return `count` sequences of a step, from number `first`. Steps count from 0."""
        pieces = np.asarray(self._pieces[self._step_starts[step] : self._step_starts[step + 1]])
        ends = np.cumsum(pieces["length"], dtype=np.int64)
        low, high = first * self._sequence, (first + count) * self._sequence
        begin, end = np.searchsorted(ends, low, "right"), np.searchsorted(ends, high) + 1
        parts = []
        for file, row, start, length in pieces[begin:end].tolist():
            offsets, ids = _mapped_ids(self._files[file])
            parts.append(ids[offsets[row] + start : offsets[row] + start + length])
        skipped = low - (ends[begin - 1] if begin else 0)
        tokens = np.concatenate(parts, dtype=np.int64)[skipped : skipped + high - low]
        return tokens.reshape(count, self._sequence)


@lru_cache(maxsize=16_384)  # Linux allows a process 65,530 mappings by default.
def _mapped_ids(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    ids = read_mapped(str(path))["ids"]
    return ids.offsets.to_numpy(), ids.values.to_numpy()

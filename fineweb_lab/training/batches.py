"""The batches of a token order, read from the pool."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.io.files import read_mapped
from fineweb_lab.training.token_order import TokenOrder


class Batches:
    """Reads a step's sequences from the pool's files, which are mapped and never copied."""

    def __init__(self, order: TokenOrder) -> None:
        self._sequence = order.sequence
        self._strands = [
            (np.load(folder / "pieces.npy", mmap_mode="r"), np.load(folder / "step_starts.npy"))
            for folder in order.folders
        ]
        files = json.loads((order.entry.folder / "files.json").read_text())
        self._files = [order.store.root / name for name in files]

    def pieces(self, step: int) -> NDArray[Any]:
        """Return the pieces of documents that, laid end to end, are a step's sequences."""
        place, strand = divmod(step, len(self._strands))
        every, starts = self._strands[strand]
        return np.asarray(every[starts[place] : starts[place + 1]])

    def read(self, step: int, first: int, count: int) -> NDArray[np.int64]:
        """Return `count` sequences of a step, from number `first`. Steps count from 0."""
        pieces = self.pieces(step)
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

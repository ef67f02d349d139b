"""What the corpus hands to training: the kept documents, and where their token ids lie."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.keys import Keyed
from fineweb_lab.tokenizer import Tokenizer

DOCUMENT = np.dtype(
    [("id", "<u8"), ("content", "<u8"), ("length", "<i4"), ("file", "<i4"), ("row", "<i4")]
)
"""The hashes of a document's id and tokens, their number, and their place in an Arrow file."""


@dataclass(frozen=True)
class TokenIndex(Keyed):
    """Known by its content, so two recipes that keep the same text are one corpus to train on."""

    content: int
    tokens: int
    tokenizer: Tokenizer
    parts: tuple[tuple[str, tuple[str, ...]], ...] = field(compare=False, repr=False)
    """Per shard, its table of documents and its files of ids, as paths in the store."""

    @property
    def files(self) -> list[str]:
        """The files that documents' `file` numbers refer to."""
        return [name for _, names in self.parts for name in names]

    def shards(self) -> Iterator[NDArray[Any]]:
        """Yield the documents, a shard at a time."""
        first_file = 0
        for table, names in self.parts:
            documents = np.load(self.tokenizer.store.root / table)
            documents["file"] += first_file
            first_file += len(names)
            yield documents


def mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble 64-bit integers, with SplitMix64's finaliser."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def draw_holding(
    tokens: int, shards: Callable[[], Iterable[tuple[NDArray[np.uint64], NDArray[Any]]]]
) -> np.uint64:
    """Find the lowest draw up to which documents hold `tokens`, in two passes over the shards.

    Each shard gives its documents' random draws and their sizes.
    """
    totals = np.zeros(1 << 16, np.int64)
    for draws, sizes in shards():
        np.add.at(totals, (draws >> 48).astype(np.intp), sizes.astype(np.int64))
    last = int(np.searchsorted(np.cumsum(totals), tokens))
    inside = [(draws[draws >> 48 == last], sizes[draws >> 48 == last]) for draws, sizes in shards()]
    draws, sizes = map(np.concatenate, zip(*inside, strict=True))
    order = np.argsort(draws)
    reached = np.cumsum(sizes[order]) + totals[:last].sum()
    return np.uint64(draws[order][np.searchsorted(reached, tokens)])


def content_sum(documents: NDArray[Any]) -> int:
    """Hash documents so that the sum over shards depends on neither order nor sharding."""
    ids, contents = documents["id"], documents["content"]
    high, low = mix(mix(ids) + contents), mix(mix(contents) + ids)
    return (sum(high.tolist()) << 64) + sum(low.tolist())

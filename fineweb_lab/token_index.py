"""What the corpus hands to training: the kept documents, and where their token ids lie."""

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

    def load(self) -> tuple[NDArray[Any], list[str]]:
        """Return every document, and the files that their `file` numbers refer to."""
        paths = [self.tokenizer.store.root / table for table, _ in self.parts]
        documents = np.empty(sum(len(np.load(path, mmap_mode="r")) for path in paths), DOCUMENT)
        files: list[str] = []
        start = 0
        for path, (_, names) in zip(paths, self.parts, strict=True):
            part = np.load(path)
            part["file"] += len(files)
            documents[start : start + len(part)] = part
            start += len(part)
            files += names
        return documents, files


def mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble 64-bit integers, with SplitMix64's finaliser."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def content_sum(documents: NDArray[Any]) -> int:
    """Hash documents so that the sum over shards depends on neither order nor sharding."""
    ids, contents = documents["id"], documents["content"]
    high, low = mix(mix(ids) + contents), mix(mix(contents) + ids)
    return (sum(high.tolist()) << 64) + sum(low.tolist())

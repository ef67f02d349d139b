"""What the corpus hands to training: the kept documents, and where their token ids lie."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.store.keys import Keyed
from fineweb_lab.tokens.draws import scramble
from fineweb_lab.tokens.tokenizer import Tokenizer

DOCUMENT = np.dtype(
    [("id", "<u8"), ("content", "<u8"), ("length", "<i4"), ("file", "<i4"), ("row", "<i4")]
)
"""The hashes of a document's id and tokens, their number, and their place in an Arrow file."""
WITH_COPIES = np.dtype([*DOCUMENT.descr, ("copy", "<i4")])
"""Where a corpus repeats. A document's rows share its id, and count from 1 if it has several."""


@dataclass(frozen=True)
class Part:
    """One shard's table of documents and its files of ids, as paths in the store."""

    table: str
    files: tuple[str, ...]
    rows: int = field(compare=False, default=0)
    """Of the shard, kept or not."""


@dataclass(frozen=True)
class TokenIndex(Keyed):
    """Known by its content, so two recipes that keep the same text are one corpus to train on."""

    content: int
    tokens: int
    tokenizer: Tokenizer
    parts: tuple[Part, ...] = field(compare=False, repr=False)

    @property
    def files(self) -> list[str]:
        """The files that documents' `file` numbers refer to."""
        return [name for part in self.parts for name in part.files]

    @property
    def start(self) -> float:
        """The share of a seed's priority list that lies before every one of its documents."""
        return 0

    @property
    def end(self) -> float:
        """The share of it within which they all lie."""
        return 1

    @property
    def spread(self) -> float:
        """How many times as many documents a run draws on as it would need, reading them whole."""
        return 1

    def shards(self) -> Iterator[NDArray[Any]]:
        """Yield the documents, a shard at a time."""
        first_file = 0
        for part in self.parts:
            documents = np.load(self.tokenizer.store.root / part.table)
            documents["file"] += first_file
            first_file += len(part.files)
            yield documents

    def portions(self, tokens: int) -> list[tuple["TokenIndex", int]]:
        """Return the bodies of text that a run of `tokens` reads, and how much it reads of each."""
        return [(self, tokens)]


@dataclass(frozen=True)
class Blend(TokenIndex):
    """Bodies of text with no document in common, each of which gives a fixed share of a run."""

    bodies: tuple[TokenIndex, ...]
    weights: tuple[int, ...]

    @classmethod
    def of(cls, portions: Sequence[tuple[TokenIndex, int]], tokens: int) -> "Blend":
        bodies, weights = zip(*portions, strict=True)
        parts = tuple(part for body in bodies for part in body.parts)
        return cls(0, tokens, bodies[0].tokenizer, parts, bodies, weights)

    def portions(self, tokens: int) -> list[tuple[TokenIndex, int]]:
        return list(zip(self.bodies, apportion(tokens, self.weights), strict=True))


def apportion(total: int, weights: Iterable[float]) -> list[int]:
    """Split a whole number in the ratio of `weights`, each share to within one."""
    ends = list(accumulate(map(Fraction, weights), initial=Fraction(0)))
    return [total * b // ends[-1] - total * a // ends[-1] for a, b in pairwise(ends)]


def content_sum(documents: NDArray[Any]) -> int:
    """Hash documents so that the sum over shards depends on neither order nor sharding."""
    ids, contents = documents["id"], documents["content"]
    high, low = scramble(scramble(ids) + contents), scramble(scramble(contents) + ids)
    return (sum(high.tolist()) << 64) + sum(low.tolist())

"""Signatures: the keys under which duplicates meet."""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from fineweb_lab.corpus.pool.columns import Measure, View
from fineweb_lab.corpus.recipe import Dedup
from fineweb_lab.corpus.signals.splitters import Lexicon
from fineweb_lab.corpus.signals.tidy import tidy
from fineweb_lab.corpus.signals.urls import split_url

NO_KEY = 0
"""The key of something that is never a duplicate, such as a missing URL."""


@dataclass(frozen=True)
class Signature(Measure):
    """Each value is a band. Two documents that share a key in any one band are duplicates."""

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {"key": pa.uint64()}


@dataclass(frozen=True)
class ExactText(Signature):
    revision = 2

    def measure(self, text: str) -> tuple[int]:
        return (xxhash.xxh3_64_intdigest(tidy(text).encode()),)


@dataclass(frozen=True)
class ExactUrl(Signature):
    reads = "url"

    def measure(self, text: str) -> tuple[int]:
        return (xxhash.xxh3_64_intdigest(split_url(text)[1].encode()) if text else NO_KEY,)


@dataclass(frozen=True)
class MinHash(Signature):
    """datatrove's signature, bit for bit, with each band reduced to one key."""

    ngram: int
    bands: int
    band_size: int
    hash: str
    language: str | Lexicon
    revision = 2
    libraries = ("spacy", "datatrove")

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {f"band_{band}": pa.uint64() for band in range(self.bands)}

    def measure(self, text: str) -> list[int]:
        minima = self.minima(text)
        if minima is None:
            return [xxhash.xxh3_64_intdigest(tidy(text).strip().encode())] * self.bands
        packed, size = minima.tobytes(), 8 * self.band_size
        return [xxhash.xxh3_64_intdigest(packed[i : i + size]) for i in range(0, len(packed), size)]

    def minima(self, text: str) -> NDArray[np.uint64] | None:
        """Return the signature, or None for a text shorter than one shingle."""
        from fineweb_lab.corpus.signals import _kernels

        plain = _plain(self.language, text)
        starts = [0, *(np.flatnonzero(np.frombuffer(plain, np.uint8) == 32) + 1).tolist()]
        shingles = [plain[a : b - 1] for a, b in zip(starts, starts[self.ngram :], strict=False)]
        if not shingles:
            return None
        if self.hash == "xxhash":
            hashes = np.fromiter(map(xxhash.xxh64_intdigest, shingles), np.uint64, len(shingles))
        else:
            sha1 = hashlib.sha1
            digests = b"".join([sha1(shingle).digest() for shingle in shingles])
            hashes = np.ndarray(len(shingles), "<u8", digests, strides=20).copy()
        return _kernels.minhash(hashes, *_permutations(self.bands * self.band_size))


@dataclass(frozen=True)
class LineSpans(Signature):
    """One key for each run of `span` lines that are not blank, in the order of the runs."""

    span: int
    min_words: int
    language: str | Lexicon
    revision = 2
    libraries = ("spacy", "datatrove")

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {"key": pa.large_list(pa.uint64())}

    def measure(self, text: str) -> tuple[list[int]]:
        lines = [_plain(self.language, line) for line in text.splitlines() if line.strip()]
        units = (b"\n".join(lines[i : i + self.span]) for i in range(len(lines) - self.span + 1))
        fewest = max(self.min_words, 1)
        return (
            [xxhash.xxh3_64_intdigest(u) if u.count(b" ") >= fewest else NO_KEY for u in units],
        )


def signature(dedup: Dedup, view: View, language: str | Lexicon) -> Signature:
    match dedup.method:
        case "minhash":
            return MinHash(view, dedup.ngram, dedup.bands, dedup.band_size, dedup.hash, language)
        case "exact":
            return ExactText(view)
        case "url":
            return ExactUrl(())
        case "line" | "span":
            span = 1 if dedup.method == "line" else dedup.span
            return LineSpans(view, span, dedup.min_words, language)


@cache
def _permutations(count: int) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    draw, prime = np.random.RandomState(1).randint, (1 << 61) - 1
    return draw(1, prime, count, np.uint64), draw(0, prime, count, np.uint64)


def _plain(language: str | Lexicon, text: str) -> bytes:
    from fineweb_lab.corpus.signals.words import words

    return words((language,)).plain(text)

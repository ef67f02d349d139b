"""Finding benchmark items in a stream of tokens."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]
WINDOW_WORDS = 13
"""GPT-3's measure of overlap (Brown et al., 2020, appendix C)."""
FEWEST_WORDS = 8
"""Shorter items are everyday phrases, and are never counted."""
_ANCHOR = FEWEST_WORDS
_BASE = np.uint64(0x9E3779B97F4A7C15)
_FILTER_BITS = 26


class Matcher:
    """Knows every run of 13 words in each text, and remembers which texts it has met."""

    def __init__(self, texts: Sequence[str], encode: Callable[[str], list[int]]) -> None:
        tokens: list[int] = []
        runs = []
        for number, text in enumerate(texts):
            words = [encode(f" {word}") for word in text.split()]
            starts = np.cumsum([len(tokens), *map(len, words)])
            tokens += [token for word in words for token in word]
            size = min(WINDOW_WORDS, len(words))
            if size >= FEWEST_WORDS:
                runs += [(a, b, number) for a, b in zip(starts, starts[size:], strict=False)]
                # At the start of a line the first word has no space before it, and other tokens.
                bare = encode(text.split()[0]) + tokens[starts[1] : starts[size]]
                runs.append((len(tokens), len(tokens) + len(bare), number))
                tokens += bare
        self._tokens = np.array(tokens, np.int64)
        table = np.array(runs, np.int64).reshape(-1, 3)
        anchors = _anchors(self._tokens)[table[:, 0]]
        order = np.argsort(anchors)
        self._anchors, self._runs = anchors[order], table[order]
        self._filter = np.zeros(1 << _FILTER_BITS, np.bool_)
        self._filter[anchors >> np.uint64(64 - _FILTER_BITS)] = True
        self.found = np.zeros(len(texts), np.bool_)

    def scan(self, sequences: Array) -> None:
        _scan(sequences, self._filter, self._anchors, self._runs, self._tokens, self.found)


@njit(cache=True)
def _anchors(tokens: Array) -> Array:
    """Hash the few tokens that start at each place."""
    hashes = np.zeros(max(len(tokens) - _ANCHOR + 1, 0), np.uint64)
    for offset in range(_ANCHOR):
        for i in range(len(hashes)):
            hashes[i] = (hashes[i] + np.uint64(tokens[i + offset])) * _BASE
    return hashes


@njit(cache=True)
def _scan(
    sequences: Array, maybe: Array, anchors: Array, runs: Array, tokens: Array, found: Array
) -> None:
    for sequence in sequences:
        for place, anchor in enumerate(_anchors(sequence)):
            if not maybe[anchor >> np.uint64(64 - _FILTER_BITS)]:
                continue
            candidate = np.searchsorted(anchors, anchor)
            while candidate < len(anchors) and anchors[candidate] == anchor:
                start, end, text = runs[candidate]
                if np.array_equal(sequence[place : place + end - start], tokens[start:end]):
                    found[text] = True
                candidate += 1

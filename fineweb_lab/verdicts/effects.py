"""What dropping documents is predicted to do, from their values, with bands that hold jointly.

A dropped token gives way to a kept one, so a rule's effect is the sum, over the tokens that it
drops, of the kept tokens' mean value less their own. A document's tokens share their noise,
whichever seeds read them, so the document is the unit of the bands.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.verdicts.intervals import ERROR_RATE, Floats

DRAWS, DRAWS_AT_ONCE = 2000, 250
MOST_DRAWN = 20_000
"""Documents that are enough to learn how the removals overlap."""
SIZE_CLASSES = 10


@dataclass(frozen=True)
class Removals:
    """Some ways to drop documents: a signal's thresholds, mildest first, or a column's groups."""

    first: NDArray[np.integer[Any]]
    """For each document, the first that drops it, or `count` if none does."""
    count: int
    are_nested: bool = True
    """Whether each also drops what those before it do."""

    @classmethod
    def one(cls, drops: NDArray[np.bool_]) -> "Removals":
        return cls((~drops).astype(np.int16), 1)

    def drops(self, place: int) -> NDArray[np.bool_]:
        return self.first <= place if self.are_nested else self.first == place

    def sums(self, table: Floats, every: int = 1) -> Floats:
        """Sum a table's rows over what each drops. It has a row for one in `every` documents."""
        from scipy import sparse

        first = self.first[::every]
        shape, columns = (self.count + 1, len(first)), np.arange(len(first) + 1)
        found = (sparse.csc_array((np.ones(len(first)), first, columns), shape) @ table)[:-1]
        return found.cumsum(0) if self.are_nested else found


@dataclass(frozen=True)
class Effects:
    """Of each of some removals."""

    removes: Floats
    """A share of the tokens."""
    predicted: Floats
    half_width: Floats
    by_seed: Floats
    """A column for each seed."""

    def interval(self, place: int) -> tuple[float, float]:
        middle, half = float(self.predicted[place]), float(self.half_width[place])
        return middle - half, middle + half


class Valuation:
    def __init__(self, values: Floats, tokens: Floats) -> None:
        """Each has a row for each document that was trained on, and a column for each seed."""
        self._tokens, self._seeds = tokens, tokens.shape[1]
        self._values = values - tokens * (values.sum(0) / tokens.sum(0))
        self.tokens, self.values = tokens.sum(1), self._values.mean(1)

    def predicted(self, removals: Removals) -> tuple[Floats, Floats]:
        """Return the share of the tokens that each removes, and its effect."""
        tokens, values = removals.sums(np.column_stack([self.tokens, self.values])).T
        return (share := tokens / self.tokens.sum()), -values / _kept(share)

    def effects(self, family: Sequence[Removals]) -> list[Effects]:
        """Return every removal's effect, with bands that all hold at once 95% of the time."""
        if not sum(removals.count for removals in family):
            none = np.zeros(0)
            return [Effects(none, none, none, np.zeros((0, self._seeds))) for _ in family]
        found = [self.predicted(removals) for removals in family]
        shares = [share for share, _ in found]
        variances = [self._variance(*pair) for pair in zip(family, shares, strict=True)]
        by_seed = [
            -r.sums(self._values) / _kept(r.sums(self._tokens) / self._tokens.sum(0))
            for r in family
        ]
        factor = self._quantile(family, shares) * self._excess(by_seed, variances)
        return [
            Effects(share, predicted, factor * np.sqrt(variance), own)
            for (share, predicted), variance, own in zip(found, variances, by_seed, strict=True)
        ]

    @cached_property
    def _squares(self) -> Floats:
        """Each document's squared value, and the mean of that among documents of its size."""
        ranks = np.argsort(np.argsort(self.tokens, kind="stable"))
        classes, squares = ranks * min(SIZE_CLASSES, len(ranks)) // len(ranks), self.values**2
        usual = np.bincount(classes, squares) / np.bincount(classes, self.tokens)
        return np.column_stack([squares, usual[classes] * self.tokens])

    def _variance(self, removals: Removals, share: Floats) -> Floats:
        """The usual squares are a floor, since a few documents can happen to have small values."""
        dropped = removals.sums(self._squares)
        others = self._squares.sum(0) - dropped
        return (dropped + (share / _kept(share))[:, None] ** 2 * others).max(1)

    def _excess(self, by_seed: list[Floats], variances: list[Floats]) -> float:
        """Return how much more the seeds disagree, on the whole, than their documents explain."""
        variance = np.concatenate(variances)
        if self._seeds < 2 or not variance.any():
            return 1
        between = np.concatenate(by_seed).var(1, ddof=1) / self._seeds
        return max(float(np.sqrt(np.mean(between[variance > 0] / variance[variance > 0]))), 1)

    def _quantile(self, family: Sequence[Removals], shares: list[Floats]) -> float:
        """Of the largest standardised error, by a multiplier bootstrap over documents."""
        every = -(-len(self.values) // MOST_DRAWN)
        squares, random = self._squares[::every, 1:], np.random.default_rng(0)
        pairs = [(removals, s[:, None]) for removals, s in zip(family, shares, strict=True)]
        spreads = [
            np.sqrt(((1 - 2 * s) * r.sums(squares, every) + s**2 * squares.sum()).clip(1e-300))
            for r, s in pairs
        ]
        largest = []
        for _ in range(DRAWS // DRAWS_AT_ONCE):
            noise = random.standard_normal((len(squares), DRAWS_AT_ONCE)) * np.sqrt(squares)
            total = noise.sum(0)
            errors = [
                np.abs(r.sums(noise, every) - s * total) / spread * (s < 1)
                for (r, s), spread in zip(pairs, spreads, strict=True)
            ]
            largest.append(np.concatenate(errors).max(0))
        return float(np.quantile(largest, 1 - ERROR_RATE))


def _kept(share: Floats) -> Floats:
    """Where nothing is kept, nothing is predicted."""
    return np.where(share < 1, 1 - share, np.inf)

"""FineWeb's way to new rules: find where a worse corpus is denser than a better one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.recipe import COMPARISONS
from fineweb_lab.corpus.steps.shares import shortest_between

Floats = NDArray[Any]
SAME_DOCUMENTS = 0.7
"""Two rules whose removals overlap by this Jaccard index are one idea, and are tested once."""


@dataclass(frozen=True)
class Side:
    """One corpus's sample: a signal's value for each document, and the documents' tokens."""

    values: Floats
    tokens: Floats


@dataclass(frozen=True)
class Proposal:
    distance: float
    drop_if: Literal["<", ">"]
    threshold: float
    removes_worse: float
    """A share of tokens, like the next."""
    removes_better: float

    def fires(self, values: Floats) -> Floats:
        return COMPARISONS[self.drop_if](values, self.threshold)


@dataclass(frozen=True)
class Candidate:
    signal: str
    distance: float
    drop_if: Literal["<", ">"]
    threshold: float
    removes_worse: float
    removes_better: float
    tested: bool
    """Whether it is in the experiment that was written."""


@dataclass(frozen=True)
class DiscoverResult:
    better: str
    worse: str
    documents: list[int]
    candidates: list[Candidate]
    most_lost: float
    most_removed: float
    """The limits on `removes_better` and `removes_worse`, within which thresholds were chosen."""


def propose(better: Side, worse: Side, most_lost: float, most_removed: float) -> Proposal | None:
    """Return the threshold that most favours the better corpus, within the limits on tokens."""
    every = np.concatenate([better.values, worse.values])
    levels = np.unique(every[~np.isnan(every)])
    if len(levels) < 2 or np.isnan(better.values).all() or np.isnan(worse.values).all():
        return None
    documents = [
        _shares(levels, side.values, np.ones(len(side.values))) for side in (better, worse)
    ]
    tokens = [_shares(levels, side.values, side.tokens) for side in (better, worse)]
    best: tuple[float, Proposal | None] = (0.0, None)
    directions: tuple[Literal["<", ">"], ...] = ("<", ">")
    for drop_if in directions:
        (ours, theirs), (lost, removed) = (
            [_beyond(shares, drop_if) for shares in pair] for pair in (documents, tokens)
        )
        gain = np.where((lost <= most_lost) & (removed <= most_removed), theirs - ours, 0)
        if gain[cut := int(gain.argmax())] > best[0]:
            threshold = shortest_between(levels[cut], levels[cut + 1])
            shares = float(removed[cut]), float(lost[cut])
            best = gain[cut], Proposal(distance(*documents), drop_if, threshold, *shares)
    return best[1]


def distance(better: Floats, worse: Floats) -> float:
    """Return the Wasserstein distance between two histograms, with values replaced by ranks.

    Ranks make it the same in any unit. It runs from 0 to 1, for corpora that do not overlap.
    """
    better, worse = better / better.sum(), worse / worse.sum()
    pooled = (better + worse) / 2
    ranks = np.cumsum(pooled) - pooled / 2
    return float(2 * np.abs(np.cumsum(better - worse))[:-1] @ np.diff(ranks))


def distinct(removals: Sequence[Floats], count: int) -> list[int]:
    """Return the places of the first rules that each remove other documents than those before."""
    chosen: list[int] = []
    for place, ours in enumerate(removals):
        overlaps = ((ours & removals[i]).sum() / (ours | removals[i]).sum() for i in chosen)
        if len(chosen) < count and max(overlaps, default=0) < SAME_DOCUMENTS:
            chosen.append(place)
    return chosen


def _shares(levels: Floats, values: Floats, weights: Floats) -> Floats:
    known = ~np.isnan(values)
    places = levels.searchsorted(values[known])
    return np.bincount(places, weights[known], len(levels)) / weights.sum()


def _beyond(shares: Floats, drop_if: str) -> Floats:
    """Return the share that a cut between each two levels removes."""
    return np.cumsum(shares)[:-1] if drop_if == "<" else np.cumsum(shares[::-1])[::-1][1:]

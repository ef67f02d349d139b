"""Selections: for each document of a shard, the reason why it was dropped, or 0."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.documents import Shard
from fineweb_lab.corpus.duplicates import DropLines, Duplicates
from fineweb_lab.corpus.pool import Pool, Rows, View
from fineweb_lab.corpus.recipe import COMPARISONS
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.corpus.signatures import Signature
from fineweb_lab.corpus.tokens import TokenCount
from fineweb_lab.execution import progress
from fineweb_lab.keys import Keyed
from fineweb_lab.store import Meta, Task
from fineweb_lab.tokenizer import Tokenizer

Reasons = NDArray[np.uint16]


@dataclass(frozen=True)
class Rules(Keyed):
    """A recipe's active rules in order, as signal, comparison and threshold."""

    conditions: tuple[tuple[Signal, str, float], ...]


@dataclass(frozen=True)
class Selection(Task):
    """One step of a recipe on one shard.

    A step that is followed by a deduplication signs its survivors. The last one tallies the funnel.
    """

    shard: Shard
    view: View
    """The survivors' text, before masking."""
    signature: Signature | None
    counter: Tokenizer
    kind = "selections"

    def decide(self, pool: Pool) -> Reasons:
        raise NotImplementedError

    @property
    def label(self) -> str:
        return f"shard {self.shard.index} of {self.shard.documents.label}"

    @property
    def weight(self) -> float:
        return self.shard.rows

    @property
    def reasons(self) -> Reasons:
        return np.fromfile(self.entry.folder / "reasons", np.uint16)

    @property
    def kept(self) -> Rows:
        return np.flatnonzero(self.reasons == 0)

    def token_counts(self, pool: Pool, rows: Rows) -> NDArray[np.int64]:
        """Return FineWeb's `token_count`: GPT-2 tokens after the edits and before masking."""
        return _count(pool, TokenCount(self.view, self.counter), rows)

    def compute(self, folder: Path) -> Meta:
        pool = Pool(self.shard)
        reasons = self.decide(pool)
        reasons.tofile(folder / "reasons")
        kept = np.flatnonzero(reasons == 0)
        if self.signature:
            return {"needs": pool.column(self.signature, kept).names}
        extracted = _count(pool, TokenCount((), self.counter), np.arange(len(reasons)))
        return {
            "documents": np.bincount(reasons).tolist(),
            "tokens": np.bincount(reasons, extracted).astype(np.int64).tolist(),
            "tokens_out": int(self.token_counts(pool, kept).sum()),
        }


@dataclass(frozen=True)
class Filtered(Selection):
    rules: Rules

    def decide(self, pool: Pool) -> Reasons:
        reasons, alive = np.zeros(self.shard.rows, np.uint16), np.arange(self.shard.rows)
        for code, (signal, drop_if, threshold) in enumerate(self.rules.conditions, start=1):
            values = signal.values(pool, alive)
            fires = COMPARISONS[drop_if](values, threshold)
            if drop_if == "!=":  # The one comparison that NaN, a missing value, would satisfy.
                fires &= ~np.isnan(values)
            if fires.any():
                reasons[alive[fires]], alive = code, alive[~fires]
            progress.report(0.8 * code / len(self.rules.conditions))
        return reasons


@dataclass(frozen=True)
class Deduplicated(Selection):
    duplicates: Duplicates
    index: int
    code: int

    def decide(self, pool: Pool) -> Reasons:
        before = self.duplicates.selections[self.index]
        reasons = before.reasons
        if len(self.view) > len(before.view):
            edit = self.view[-1]
            assert isinstance(edit, DropLines)
            reasons[[row for row in edit.repeated if not pool.text(self.view, row)]] = self.code
        else:
            reasons[self.duplicates.losses(self.index)[:, 0]] = self.code
        return reasons


def _count(pool: Pool, measure: TokenCount, rows: Rows) -> NDArray[np.int64]:
    return pool.column(measure, rows).numbers("token_count", rows)

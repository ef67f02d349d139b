"""A mix as rows: each part thinned, or repeated, to its share of the tokens.

Each part takes a stretch of one ring of draws, and the next goes on from there. So a document that
several parts hold is written twice only where their shares leave no other way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.pool.selection import SelectionTask
from fineweb_lab.corpus.pool.shared_ids import hashed
from fineweb_lab.corpus.provenance import source_name
from fineweb_lab.corpus.recipe import HEAVIEST
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.corpus.steps.copies import Copied, Counts, copy_numbers, times_of
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.draws import draw_holding, scramble
from fineweb_lab.tokens.index import apportion

RING = 2**64


@dataclass(frozen=True)
class RowDraws(SelectionTask):
    """Each row's draw, from its text as it was read, and its tokens."""

    kind = "indexes"

    def compute(self, folder: Path) -> Meta:
        selection, times = self.selection, times_of(self.selection)
        texts = hashed(selection.shard, "text", selection.kept).repeat(times)
        tokens = selection.token_counts(ShardReader(selection.shard), selection.kept).repeat(times)
        draws = scramble(texts + copy_numbers(times).astype(np.uint64))
        np.save(folder / "rows.npy", [draws, tokens.astype(np.uint64)])
        return {}

    def beyond(self, start: int) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        draws, tokens = np.load(self.entry.folder / "rows.npy")
        return draws - np.uint64(start), tokens.astype(np.int64)


@dataclass(frozen=True)
class Stretch(Task):
    """How far along the ring a part must go to have so many tokens."""

    shards: tuple[RowDraws, ...]
    start: int
    tokens: int
    kind = "indexes"

    def compute(self, folder: Path) -> Meta:
        def shards() -> Iterator[tuple[NDArray[np.uint64], NDArray[Any]]]:
            return (shard.beyond(self.start) for shard in self.shards)

        return {"length": int(draw_holding(self.tokens, shards)) + 1 if self.tokens else 0}


@dataclass(frozen=True)
class Portion(Copied):
    rounds: int
    """How often the whole part is taken, before its stretch."""
    start: int
    length: int

    def count(self, reader: ShardReader) -> tuple[Counts, Meta]:
        times = times_of(self.before)
        draws, _ = RowDraws(self.store, self.before).beyond(self.start)
        taken = np.arange(len(times)).repeat(times)[draws < self.length]
        return self.rounds * times + np.bincount(taken, minlength=len(times)), {}


def part_name(place: int, source: Source) -> str:
    return f"part {place + 1} ({source_name(source)})"


def mixed(
    executor: Executor, parts: Sequence[Corpus], weights: Sequence[float], tokens: int | None
) -> list[Corpus]:
    """Return what each part gives to a mix of `tokens`: by default, the most with no repeats."""
    sizes = [part.funnel.tokens_written for part in parts]
    for number in (number for number, size in enumerate(sizes) if not size):
        raise LabError(
            f"In the mix, {part_name(number, parts[number].source)} keeps no text. "
            "Give it more input, or loosen its rules."
        )
    most = min(size * sum(weights) / weight for size, weight in zip(sizes, weights, strict=True))
    if tokens and tokens > HEAVIEST * most:
        raise LabError(
            f"export.mix_tokens={tokens} would repeat a part over {HEAVIEST:,} times. Without "
            f"repeats, the mix has {most:,.0f} tokens."
        )
    store, start, found = executor.store, 0, []
    draws = [tuple(RowDraws(store, s) for s in part.selections) for part in parts]
    executor.run("Drawing documents", (shard for own in draws for shard in own))
    quotas = apportion(tokens or int(most), weights)
    for part, own, size, quota in zip(parts, draws, sizes, quotas, strict=True):
        rounds, rest = divmod(quota if tokens else min(quota, size), size)
        executor.run("Sharing out", [stretch := Stretch(store, own, start, rest)])
        code, length = len(part.reason_names) + 1, stretch.entry.meta["length"]
        portions = [
            Portion(store, s.shard, s.view, None, s.counter, s, code, rounds, start, length)
            for s in part.selections
        ]
        found.append(part.followed_by(portions, "beyond_its_share"))
        start = (start + length) % RING
    executor.run("Mixing", (portion for part in found for portion in part.selections))
    return found

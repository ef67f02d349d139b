"""The step `repeat`: more rows for some documents, and fewer for others."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from fineweb_lab.corpus.pool.columns import VALUE, ShardReader
from fineweb_lab.corpus.pool.shared_ids import SharedIds
from fineweb_lab.corpus.recipe import CLUSTER_SIZE, Recipe, Repeat
from fineweb_lab.corpus.signals.catalogue import SIGNAL_NAMES, Signal
from fineweb_lab.corpus.signals.columns import InputColumn
from fineweb_lab.corpus.steps.cluster_sizes import counting_clusters
from fineweb_lab.corpus.steps.copies import Copied, Counts
from fineweb_lab.corpus.steps.shares import find_share
from fineweb_lab.corpus.steps.step import Flow, Step, Work
from fineweb_lab.corpus.steps.weights import ByName, ByRange, Weights
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Meta
from fineweb_lab.tokens.draws import scramble
from fineweb_lab.validation import checked

SALT = np.uint64(0xA0761D6478BD642F)
"""Sets this draw apart from those of samples and of the token order."""


@dataclass(frozen=True)
class Repeated(Copied):
    """A weight of 2.3 gives two rows, and a third to the 30% whose ids draw lowest."""

    tables: tuple[Weights, ...]
    shared: SharedIds | None

    @property
    def wants_gpu(self) -> bool:
        signals = (table.signal for table in self.tables if isinstance(table, ByRange))
        return any(signal.measure.wants_gpu for signal in signals if signal)

    def count(self, reader: ShardReader) -> tuple[Counts, Meta]:
        rows, counts = self.before.kept, []
        weights = np.ones(len(rows))
        for table in self.tables:
            groups = table.groups(self.before, reader, rows)
            weights *= np.array([*table.weights, 1])[groups]
            counts.append(np.bincount(groups + 1, minlength=len(table.weights) + 1)[1:].tolist())
        ids = self.shared.distinct(self.shard) if self.shared else self.shard.id_hashes
        draws = (scramble(ids[rows] ^ SALT) >> np.uint64(11)) / 2**53
        return weights.astype(np.int64) + (draws < weights % 1), {"groups": counts}


@dataclass(frozen=True)
class RepeatDocuments(Step):
    settings: Repeat
    name = "repeat"
    setting = "repeat"

    @classmethod
    def parse(cls, given: Any, recipe: Recipe) -> Sequence[Step]:
        settings = recipe.repeat if given is None else checked(Repeat, given, "steps.repeat")
        return [cls(settings)] if settings else []

    def apply(self, flow: Flow) -> Work:
        flow = yield from flow.settled()
        yield flow.stage
        tables = []
        for settings in self.settings.tables:
            tables.append((yield from _weights(settings, flow)))
        store = flow.counter.store
        shared = SharedIds.of(store, [selection.shard for selection in flow.selections])
        yield Stage("Finding shared ids", [shared] if shared else [])
        code = len(flow.reasons) + 1
        selections = tuple(
            Repeated(store, s.shard, s.view, None, s.counter, s, code, tuple(tables), shared)
            for s in flow.selections
        )
        reasons = (*flow.reasons, "thinned")
        return replace(
            flow, selections=selections, title="Repeating", reasons=reasons, weights=tuple(tables)
        )


def _weights(asked: Repeat, flow: Flow) -> Generator[Stage, None, Weights]:
    if asked.times:
        names, weights = zip(*sorted((n.strip(), w) for n, w in asked.times.items()), strict=True)
        return ByName(asked.by, weights, names, names)
    starts, weights = zip(*sorted((asked.ranges or asked.percentiles or {}).items()), strict=True)
    signal = None if asked.by == CLUSTER_SIZE else _signal(asked.by, flow)
    if signal is None:
        yield counting_clusters(flow.selections)
    elif asked.percentiles:
        shares = []
        for percentile in starts:
            shares.append((yield from find_share(flow, signal, "<", percentile / 100)))
        starts = tuple(share.threshold for share in shares)
    labels = [f"from {low:g} to under {high:g}" for low, high in pairwise(starts)]
    return ByRange(asked.by, weights, (*labels, f"from {starts[-1]:g}"), starts, signal)


def _signal(name: str, flow: Flow) -> Signal:
    """Find a rule, a built-in signal or else a column of the input."""
    if rule := flow.signals.recipe.rules.get(name):
        return flow.signals_by_rule.get(name, flow.signals).of_rule(rule)
    if name in SIGNAL_NAMES:
        return flow.signals.built_in(name)
    remedy = "Give repeat.by= a rule for that column, with `missing:` and a null threshold."
    return Signal(InputColumn((), None, name, remedy), VALUE)

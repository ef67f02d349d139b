"""Thresholds that remove a given share of a corpus's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.pool import Pool
from fineweb_lab.corpus.selection import Selection
from fineweb_lab.corpus.signals.catalogue import Signal, find_signal
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store import Meta, Task

MOST_SHARDS = 500
"""Millions of documents, which fix a quantile more finely than a threshold is written."""


@dataclass(frozen=True)
class Distribution(Task):
    """A signal's value and the token count of each document that a selection keeps."""

    selection: Selection
    signal: Signal
    kind = "distributions"

    def compute(self, folder: Path) -> Meta:
        pool, kept = Pool(self.selection.shard), self.selection.kept
        pairs = [self.signal.values(pool, kept), self.selection.token_counts(pool, kept)]
        np.save(folder / "pairs.npy", np.array(pairs, np.float64))
        return {}


def thresholds_removing(
    executor: Executor, corpus: Corpus, name: str, shares: Sequence[float]
) -> list[float]:
    """For each share, return the shortest threshold that comes nearest to removing it."""
    rule = corpus.recipe.rules[name]
    if rule.drop_if in ("==", "!="):
        raise LabError(f"{name} compares with {rule.drop_if}, so sweep it with sweep.values=.")
    signal = find_signal(executor.store, corpus.recipe, rule.signal, corpus.language_model)
    chosen = corpus.selections[:: len(corpus.selections) // MOST_SHARDS + 1]
    tasks = [Distribution(executor.store, selection, signal) for selection in chosen]
    executor.run("Measuring the signal", tasks)
    parts = [np.zeros((2, 0)), *(np.load(task.entry.folder / "pairs.npy") for task in tasks)]
    values, tokens = np.concatenate(parts, axis=1)
    # Turned so that the rule drops from the low end.
    sign, known = (1 if "<" in rule.drop_if else -1), ~np.isnan(values)
    distinct, place = np.unique(sign * values[known], return_inverse=True)
    if len(distinct) < 2:
        raise LabError(
            f"{rule.signal} does not vary among the baseline's documents, so no threshold removes "
            "a part of them. Sweep another rule, or give more input."
        )
    removed = np.cumsum(np.bincount(place, tokens[known]))[:-1] / tokens.sum()
    cuts = [int(np.argmin(np.abs(removed - share))) for share in shares]
    return [sign * _shortest_between(distinct[cut], distinct[cut + 1]) + 0.0 for cut in cuts]


def _shortest_between(low: float, high: float) -> float:
    middle = float(low + high) / 2
    return next((t for digits in range(17) if low < (t := round(middle, digits)) < high), middle)

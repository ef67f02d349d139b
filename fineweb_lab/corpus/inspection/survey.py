"""What each rule would remove at other thresholds, counted over the whole pool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from fineweb_lab.corpus.pool.columns import Rows, ShardReader
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.pool.tokens import TokenCount
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.keys import Keyed
from fineweb_lab.store.tasks import Task

Floats = NDArray[Any]
BINS, HOSTS_PER_SHARD = 50, 200
_HOST = r"^(?:[A-Za-z][A-Za-z0-9+.-]*://)?(?:[^/?#@]*@)?(?:www\.)?(?P<host>[^/?#:]*)"


@dataclass(frozen=True)
class Probe(Keyed):
    """One rule, with the thresholds to try and the edges of its histogram."""

    code: int
    signal: Signal
    drop_if: str
    stops: tuple[float, ...]
    edges: tuple[float, ...]


@dataclass(frozen=True)
class Survey(Task):
    selection: Selection
    probes: tuple[Probe, ...]
    kind = "surveys"
    revision = 2

    @property
    def weight(self) -> float:
        return self.selection.weight

    def compute(self, folder: Path) -> Meta:
        selection, reasons = self.selection, self.selection.reasons
        reader, every = ShardReader(selection.shard), np.arange(len(reasons))
        tokens = reader.column(TokenCount((), selection.counter), every).numbers(
            "token_count", every
        )
        urls = selection.shard.read("url")[0].fill_null("")
        hosts = pc.utf8_lower(pc.struct_field(pc.extract_regex(urls, _HOST), "host"))
        found = []
        for probe in self.probes:
            rows = reaching(reasons, probe.code)
            values = probe.signal.values(reader, rows)
            known = values[~np.isnan(values)]
            clipped = known.clip(probe.edges[0], probe.edges[-1])
            hit = Counter(filter(None, hosts.filter(reasons == probe.code).to_pylist()))
            found.append(
                {
                    "reach": [len(rows), int(tokens[rows].sum())],
                    "removed": removed_at(probe, values, tokens[rows]).tolist(),
                    "histogram": np.histogram(clipped, probe.edges)[0].tolist(),
                    "levels": np.unique(np.nan_to_num(known))[:2].tolist(),
                    "hosts": dict(hit.most_common(HOSTS_PER_SHARD)),
                }
            )
        return {"probes": found, "hosts": Counter(filter(None, hosts.to_pylist()))}


def reaching(reasons: Floats, code: int) -> Rows:
    """Return the documents that no earlier step has dropped."""
    return np.flatnonzero((reasons == 0) | (reasons >= code))


def removed_at(probe: Probe, values: Floats, tokens: Floats) -> Floats:
    """Return a row of documents and a row of tokens, with a column for each stop."""
    order = np.argsort(values)[: (~np.isnan(values)).sum()]
    totals = np.array([np.arange(len(order) + 1), np.cumsum(np.append(0, tokens[order]))])
    below, upto = (totals[:, values[order].searchsorted(probe.stops, s)] for s in ("left", "right"))
    whole = totals[:, -1:]
    return {
        "<": below,
        "<=": upto,
        ">": whole - upto,
        ">=": whole - below,
        "==": upto - below,
        "!=": whole - upto + below,
    }[probe.drop_if]


def histogram_edges(values: Floats, also: Sequence[float] = ()) -> tuple[Floats, bool]:
    """Return edges over all but the far tails, and whether they are spaced by logarithm."""
    finite = values[np.isfinite(values)]
    ends = [*(np.quantile(finite, [0.002, 0.998]) if len(finite) else [0.0]), *also]
    low, high = float(min(ends)), float(max(ends))
    # A tail goes into the last bin, which must then lie beyond a threshold that cuts it off.
    room = (high - low) / 10
    if high in also:
        high += room * bool((finite > high).any())
    if low in also:
        low = max(low - room, min(low, finite.min(initial=low)))
    is_long_tailed = low >= 0 and high > 100 and high > 15 * np.median(np.append(finite, low))
    if is_long_tailed:
        return np.expm1(np.linspace(np.log1p(low), np.log1p(high), BINS + 1)), True
    if (finite == finite.round()).all() and high - low < BINS:
        return np.arange(np.floor(low) - 0.5, np.ceil(high) + 1), False
    return np.linspace(low, high if high > low else low + 1, BINS + 1), False


def notches_for(values: Floats, edges: Floats, threshold: float) -> list[float]:
    """Return a slider's thresholds: a round one for each bin, and more where a bin is crowded."""
    finite = values[np.isfinite(values)]
    found = list(map(_roundest, edges[:-1], edges[1:]))
    if len(finite):
        deciles = np.quantile(finite, np.arange(1, 10) / 10)
        bins = edges.searchsorted(deciles)
        found += [float(f"{value:.3g}") for value in deciles[np.bincount(bins)[bins] > 1]]
    is_whole = (finite == finite.round()).all()
    return sorted({threshold, *(float(round(one)) if is_whole else one for one in found)})


def _roundest(low: float, high: float) -> float:
    middle = (low + high) / 2
    candidates = (0.0, *(float(f"{middle:.{digits}g}") for digits in range(1, 17)))
    return next((one for one in candidates if low <= one < high), float(middle))


def stops_for(values: Floats, threshold: float) -> list[float]:
    """Return round thresholds across the whole range, and closer ones where values are dense."""
    finite = np.append(values[np.isfinite(values)], threshold)
    low, high = np.floor(finite.min()), np.ceil(finite.max())
    if (finite == finite.round()).all() and high - low <= 100:
        return np.arange(low, high + 2).tolist()
    even: Any = np.arange(100 * low, 100 * min(high, low + 2) + 1) / 100
    if high - low > 2:
        decades = 10.0 ** np.arange(-1, np.log10(max(-low, high)))
        round_ones = np.outer(decades, np.arange(10, 100, 5) / 10).ravel()
        even = [v for v in (*-round_ones, 0, *round_ones) if low <= v <= high]
    dense = np.quantile(finite, np.linspace(0, 1, 101))
    return sorted({threshold, *(float(f"{value:.3g}") for value in (*even, *dense))})

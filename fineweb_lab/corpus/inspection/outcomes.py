"""What became of single documents: clusters of duplicates, and the reason for a URL."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.dedup.duplicates import Duplicates
from fineweb_lab.corpus.dedup.signatures import LineSpans
from fineweb_lab.corpus.inspection.excerpts import Excerpt, excerpts, shown_text, shown_url
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.pool.documents import UNREAD
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.signals.urls import split_url
from fineweb_lab.corpus.steps.deduplicate import Deduplicated

KEPT = "kept"
OUTSIDE = "a document outside the sample"
"""Its text was not kept, and showing it would read its whole file again."""
LARGEST_CLUSTERS, COPIES_SHOWN = 8, 4


@dataclass(frozen=True)
class Cluster:
    size: int
    survivor: Excerpt
    copies: list[str]


@dataclass(frozen=True)
class Outcome:
    url: str
    snapshot: str
    reason: str
    detail: str = ""


def clusters(corpus: Corpus) -> tuple[dict[int, int], list[Cluster]]:
    """Return how many clusters there are of each size, and the largest."""
    groups = {s.duplicates.key: s.duplicates for last in corpus.selections for s in _dedups(last)}
    sizes: Counter[int] = Counter()
    largest = []
    for group in groups.values():
        survivors, counts = np.unique(group.pairs[1], return_counts=True)
        sizes.update((counts + 1).tolist())
        top = np.argsort(-counts, kind="stable")[:LARGEST_CLUSTERS]
        largest += [(int(counts[i]) + 1, group, int(survivors[i])) for i in top]
    shown = []
    for size, group, survivor in sorted(largest, key=lambda found: -found[0])[:LARGEST_CLUSTERS]:
        selection, row = group.locate(survivor)
        excerpt = Excerpt("", OUTSIDE)
        if not selection.shard.documents.is_skimmed:
            (excerpt,) = excerpts(ShardReader(selection.shard), selection.view, np.array([row]))
        copies = group.pairs[0][group.pairs[1] == survivor][:COPIES_SHOWN]
        shown.append(Cluster(size, excerpt, [_name(group, int(copy)) for copy in copies]))
    return dict(sorted(sizes.items())), shown


def every_outcome(corpus: Corpus, most: int) -> list[tuple[str, str]]:
    """Return the URL and the reason of the first `most` records that have a URL."""
    names = [KEPT, *corpus.reason_names]

    def records() -> Iterator[tuple[str, str]]:
        for selection in corpus.selections:
            pairs = zip(selection.shard.read("url")[0].to_pylist(), selection.reasons, strict=True)
            yield from ((url, names[code]) for url, code in pairs if url)
        yield from _unread(corpus)

    return [(shown_url(url), reason) for url, reason in islice(records(), most)]


def explain(corpus: Corpus, wanted: str) -> list[Outcome]:
    """Return the outcome of each record with this id, or this URL apart from its scheme."""
    address = split_url(wanted)[1]
    found = [
        Outcome(shown_url(u), "", why) for u, why in _unread(corpus) if split_url(u)[1] == address
    ]
    for selection in corpus.selections:
        table = selection.shard.read("url", "id", "dump")
        near = pc.match_substring(table["url"].fill_null(""), address, ignore_case=True)
        for row in np.flatnonzero(pc.or_(near, pc.equal(table["id"], wanted))).tolist():
            url, name, dump = table.slice(row, 1).to_pylist()[0].values()
            if name == wanted or split_url(url)[1] == address:
                found.append(Outcome(_shown(url, name), dump, *_reason(corpus, selection, row)))
    return found


def _reason(corpus: Corpus, selection: Selection, row: int) -> tuple[str, str]:
    code = selection.reasons[row]
    name = [KEPT, *corpus.reason_names][code]
    if code and (rule := corpus.recipe.active_rules.get(name)):
        value = corpus.signal(rule).values(ShardReader(selection.shard), np.array([row]))[0]
        return (
            name,
            f"{rule.signal} is {value:.4g}, and {rule.drop_if} {rule.threshold:g} is dropped",
        )
    for step in _dedups(selection):
        losses = step.duplicates.losses(step.index)
        if step.code == code and len(survivor := losses[losses[:, 0] == row, 1]):
            return name, f"the copy that stays is {_name(step.duplicates, int(survivor[0]))}"
    return name, ""


def _dedups(selection: Selection | None) -> Iterator[Deduplicated]:
    """Yield a shard's steps that drop whole documents as duplicates."""
    while selection:
        if isinstance(selection, Deduplicated) and not isinstance(
            selection.duplicates.signature, LineSpans
        ):
            yield selection
        selection = selection.previous


def _name(group: Duplicates, document: int) -> str:
    selection, row = group.locate(document)
    if selection.shard.documents.is_skimmed:
        return OUTSIDE
    url, name = selection.shard.read("url", "id").slice(row, 1).to_pylist()[0].values()
    return _shown(url, name)


def _shown(url: str | None, name: str) -> str:
    return shown_url(url) if url else shown_text(name)


def _unread(corpus: Corpus) -> Iterator[tuple[str, str]]:
    for task in corpus.reading.files:
        yield from json.loads((task.entry.folder / UNREAD).read_bytes())

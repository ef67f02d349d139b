"""Each rule of a recipe up close: its histogram, its documents, its hosts and its overlaps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.inspection import survey
from fineweb_lab.corpus.inspection.evidence import evidence_for
from fineweb_lab.corpus.inspection.excerpts import Excerpt, marked_excerpts, shown_url
from fineweb_lab.corpus.inspection.survey import Floats, Probe, Survey
from fineweb_lab.corpus.pool.columns import Rows, ShardReader
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.recipe import Rule, fires
from fineweb_lab.corpus.signals.catalogue import DESCRIPTIONS
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor

SHARDS_READ = 12
"""Examples come from so many shards. Counts are of all."""
NEAREST, HOSTS = 3, 8
OVERLAP_DOCUMENTS = 2000


@dataclass
class Example:
    excerpt: Excerpt
    value: float
    place: tuple[int, int]
    """Its shard among those read, and its row."""
    later: str | None = None
    """The step that drops it, if this rule does not."""
    untried: Sequence[str] = ()
    """Later steps that may yet drop it. They never met it, and cannot be tried on it alone."""


@dataclass
class RuleView:
    name: str
    signal: str
    meaning: str
    drop_if: str
    threshold: float
    stops: list[float]
    """The thresholds at which everything was counted."""
    notches: list[float]
    """Those of them that a slider goes to. Each removes other documents than the next."""
    edges: list[float]
    is_logarithmic: bool
    examples: list[Example]
    marked: str | None
    """What the marks in them are."""
    incoming: list[int] = field(default_factory=list)
    """The documents and tokens that get as far as this rule."""
    removed: list[list[int]] = field(default_factory=list)
    """The documents and the tokens that it takes of them, at each stop."""
    histogram: list[int] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    """The signal's two lowest values. With fewer, there is no threshold to choose."""
    hosts: list[tuple[str, int, int]] = field(default_factory=list)
    """Each with the documents that it loses to this rule, and that it has."""
    overlap: dict[str, Any] | None = None
    predicted: list[Any] | None = None
    """By a screen, at each stop."""


@dataclass(frozen=True)
class _Chosen(sampling.Sample):
    chosen: tuple[int, ...] = ()

    @property
    def rows(self) -> Rows:
        return np.array(self.chosen, np.intp)


def inspect_rules(executor: Executor, corpus: Corpus) -> list[RuleView]:
    rules, read = corpus.recipe.active_rules, sampling.spread_out(corpus.selections, SHARDS_READ)
    readers = [(selection, ShardReader(selection.shard)) for selection in read]
    pairs = [_first_look(corpus, name, rule, readers) for name, rule in rules.items()]
    probes, views = tuple(probe for probe, _ in pairs), [view for _, view in pairs]
    surveys = [Survey(executor.store, selection, probes) for selection in corpus.selections]
    executor.run("Counting at other thresholds", surveys)
    sizes: Counter[str] = Counter()
    for task in surveys:
        sizes.update(task.entry.meta["hosts"])
    overlaps = _overlaps(executor, corpus, read)
    for place, view in enumerate(views):
        parts = [task.entry.meta["probes"][place] for task in surveys]
        view.incoming, view.removed, view.histogram = (
            np.sum([part[name] for part in parts], 0).tolist()
            for name in ("reach", "removed", "histogram")
        )
        view.levels = sorted({level for part in parts for level in part["levels"]})[:2]
        view.notches = _distinct_notches(view)
        hit: Counter[str] = Counter()
        for part in parts:
            hit.update(part["hosts"])
        view.hosts = [(shown_url(host), n, sizes[host]) for host, n in hit.most_common(HOSTS)]
        view.overlap = overlaps.get(view.name)
    _add_fates(executor, corpus, read, views)
    return views


def _first_look(
    corpus: Corpus, name: str, rule: Rule, readers: list[tuple[Selection, ShardReader]]
) -> tuple[Probe, RuleView]:
    code, signal = corpus.reason_names.index(name) + 1, corpus.signal(rule)
    threshold = rule.threshold or 0.0
    rows = [survey.reaching(selection.reasons, code) for selection, _ in readers]
    parts = [signal.values(reader, own) for (_, reader), own in zip(readers, rows, strict=True)]
    values = np.concatenate(parts)
    edges, is_logarithmic = survey.histogram_edges(values, [threshold])
    notches = survey.notches_for(values, edges, threshold)
    stops = sorted({*notches, *survey.stops_for(values, threshold)})
    chosen, start = _pick(values, notches, rule), 0
    examples: list[Example] = []
    for shard, ((_, reader), own) in enumerate(zip(readers, rows, strict=True)):
        if len(here := chosen[(chosen >= start) & (chosen < start + len(own))]):
            picked = own[here - start]
            places = [(shard, row) for row in picked.tolist()]
            shown = marked_excerpts(reader, rule, signal, picked)
            examples += map(Example, shown, values[here].tolist(), places)
        start += len(own)
    evidence = evidence_for(rule, signal)
    view = RuleView(
        name,
        rule.signal,
        f"From {rule.own_signal}." if rule.is_own else DESCRIPTIONS[rule.signal],
        rule.drop_if,
        threshold,
        stops,
        notches,
        edges.tolist(),
        is_logarithmic,
        examples,
        evidence.legend if evidence else None,
    )
    return Probe(code, signal, rule.drop_if, tuple(stops), tuple(view.edges)), view


def _pick(values: Floats, notches: list[float], rule: Rule) -> Floats:
    """Choose the nearest document on each side of every notch, and more at the rule's threshold."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return known
    order = known[np.argsort(values[known], kind="stable")]
    side: Any = "right" if rule.drop_if in (">", "<=") else "left"
    own, *cuts = values[order].searchsorted([rule.threshold or 0, *notches], side)
    places = np.concatenate([own + np.arange(-NEAREST, NEAREST), cuts, np.subtract(cuts, 1)])
    return np.unique(order[places.clip(0, len(order) - 1)])


def _distinct_notches(view: RuleView) -> list[float]:
    """Of neighbours that remove the same, keep the recipe's, or else the nearest to what stays."""
    removed = dict(zip(view.stops, view.removed[0], strict=True))
    runs = (list(run) for _, run in groupby(view.notches, removed.get))
    return [
        view.threshold if view.threshold in run else run[-1 if "<" in view.drop_if else 0]
        for run in runs
    ]


def _add_fates(
    executor: Executor, corpus: Corpus, read: Sequence[Selection], views: list[RuleView]
) -> None:
    """Find what becomes of each example if its rule lets it through."""
    names, reasons = corpus.reason_names, [selection.reasons for selection in read]
    stopped = []
    for view in views:
        code = names.index(view.name) + 1
        for example in view.examples:
            reason = reasons[example.place[0]][example.place[1]]
            if reason == code:
                stopped.append((example, names[code:]))
            elif reason:
                example.later = names[reason - 1]
    if not stopped:
        return
    places = sorted({example.place for example, _ in stopped})
    samples = [
        _Chosen(read[shard], chosen=tuple(row for _, row in own))
        for shard, own in groupby(places, lambda place: place[0])
    ]
    hits, column = _try_rules(executor, corpus, samples), {p: n for n, p in enumerate(places)}
    for example, steps in stopped:
        firing = (step for step in steps if step in hits and hits[step][column[example.place]])
        example.later = next(firing, None)
        example.untried = [step for step in steps if step not in hits]


def _try_rules(
    executor: Executor, corpus: Corpus, samples: Sequence[sampling.Sample]
) -> dict[str, Floats]:
    """Return where each rule fires. In the recipe, a rule never sees what an earlier one took."""
    rules = {name: rule for name, rule in corpus.recipe.active_rules.items() if not rule.is_late}

    def fired(chosen: dict[str, Rule]) -> dict[str, Floats]:
        signals = [corpus.signal(rule) for rule in chosen.values()]
        table = sampling.measure(executor, samples, signals)[1:]
        rows = zip(chosen.items(), table, strict=True)
        return {name: fires(v, rule.drop_if, rule.threshold or 0) for (name, rule), v in rows}

    try:
        return fired(rules)
    except LabError:  # Users' own signals need not work on documents that they never meet.
        return fired({name: rule for name, rule in rules.items() if not rule.is_own})


def _overlaps(
    executor: Executor, corpus: Corpus, read: Sequence[Selection]
) -> dict[str, dict[str, Any]]:
    hits = _try_rules(executor, corpus, sampling.with_dropped(read, OVERLAP_DOCUMENTS))
    total = np.sum(list(hits.values()), 0)
    return {
        name: {
            "sample": len(own),
            "fired": int(own.sum()),
            "alone": int((total[own] == 1).sum()),
            "others": Counter(
                {
                    other: n
                    for other, h in hits.items()
                    if other != name and (n := int(h[own].sum()))
                }
            ).most_common(5),
        }
        for name, own in hits.items()
    }

"""A corpus: the documents that a recipe keeps of a source."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from fineweb_lab.corpus.dedup.other_corpus import InOtherCorpus
from fineweb_lab.corpus.funnel import Funnel
from fineweb_lab.corpus.pool.columns import Measure, View
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.reading import Reading
from fineweb_lab.corpus.recipe import Recipe, Rule
from fineweb_lab.corpus.signals.catalogue import Signal, Signals
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.corpus.steps.deduplicate import Deduplicate
from fineweb_lab.corpus.steps.masking import Mask
from fineweb_lab.corpus.steps.order import deduplications, steps_of
from fineweb_lab.corpus.steps.step import Flow, Work
from fineweb_lab.corpus.steps.weights import ByRange
from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Store
from fineweb_lab.store.keys import digest
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.tokenizer import load_tokenizer


@dataclass(frozen=True)
class CorpusSpec:
    source: Source
    recipe: Recipe
    language_model: str
    device: str | None = None
    """Where classifiers run."""

    def outline(self, store: Store) -> "Corpus":
        """Return the corpus of no files, for which every model, list and function is located."""
        signals = Signals(store, self.recipe, self.language_model, self.device)
        work = _steps(self.recipe, Flow(Reading(), load_tokenizer(store), signals))
        return Corpus(self.source, self.recipe, _finish_all([work], lambda _: None)[0])


@dataclass(frozen=True)
class Corpus:
    source: Source
    recipe: Recipe
    """Once files are read, it has the threshold that each share came to."""
    _flow: Flow
    """After the last step."""

    @property
    def reading(self) -> Reading:
        return self._flow.reading

    @property
    def selections(self) -> tuple[Selection, ...]:
        return self._flow.selections

    @property
    def reason_names(self) -> tuple[str, ...]:
        """The name of each code in a selection, from 1."""
        return self._flow.reasons

    @property
    def measures(self) -> list[Measure]:
        weighing = (table.signal for table in self._flow.weights if isinstance(table, ByRange))
        signals = [*(signal for signal, _, _ in self._flow.conditions), *weighing]
        return [signal.measure for signal in signals if signal]

    @property
    def prerequisites(self) -> list[Task]:
        return [task for measure in self.measures for task in measure.prerequisites]

    @property
    def method(self) -> str:
        """Equal for recipes that do the same, by the content of their models, lists and code."""
        flow, order = self._flow, [step.name for step in steps_of(self.recipe)]
        settings = [replace(dedup, against=None) for dedup in deduplications(self.recipe)]
        return digest(order, flow.conditions, flow.text, settings, *flow.weights)

    @property
    def ingredients(self) -> tuple[object, ...]:
        """Its signals and edits, within which is every model, list and function that it uses."""
        return self._flow.conditions, self._flow.text, self._flow.weights

    @property
    def locations(self) -> list[str]:
        """The files that it was made from, and those that it was deduplicated against."""
        others = (m.index.files for m in self.measures if isinstance(m, InOtherCorpus))
        return [
            place for files in (self.reading.files, *others) for place in Reading(files).locations
        ]

    @property
    def masks(self) -> View:
        """The masking of all its steps."""
        return tuple(edit for edit in self._flow.text if isinstance(edit, Mask))

    def signal(self, rule: Rule) -> Signal:
        """Return a rule's signal as its own filter reads it, or else as the last one would."""
        rules = self.recipe.rules | self.recipe.active_rules
        own = (self._flow.signals_by_rule.get(name) for name in rules if rules[name] == rule)
        signals = next(filter(None, own), None)
        return (signals or self._flow.signals).of_rule(rule)

    def final_view(self, selection: Selection) -> View:
        """The text that is exported and trained on."""
        return selection.view + self._flow.masks

    def followed_by(self, selections: Sequence[Selection], reason: str) -> "Corpus":
        """Return the corpus after one more selection of each shard."""
        reasons = (*self.reason_names, reason)
        flow = replace(self._flow, selections=tuple(selections), reasons=reasons, weights=())
        return replace(self, _flow=flow)

    def check_repeats(self) -> None:
        """Refuse a group that matches nothing, once all that is wanted has been read."""
        for table, documents in zip(self._flow.weights, self._group_sizes, strict=True):
            table.check(documents, self.reading.shards)

    @cached_property
    def _group_sizes(self) -> list[list[int]]:
        """The documents in each group of each table of weights."""
        metas = [s.entry.meta for s in self._flow.selections] if self._flow.weights else []
        return [
            [sum(meta["groups"][n][group] for meta in metas) for group in range(len(table.weights))]
            for n, table in enumerate(self._flow.weights)
        ]

    @cached_property
    def funnel(self) -> Funnel:
        documents: Counter[str] = Counter()
        for task in self.reading.files:
            documents.update(task.entry.meta["dropped"])
        documents = Counter(dict(sorted(documents.items())) | dict.fromkeys(self.reason_names, 0))
        tokens = Counter(dict.fromkeys(self.reason_names, 0))
        names, tokens_out = ["", *self.reason_names], 0
        for meta in (selection.entry.meta for selection in self.selections):
            tokens_out += meta["tokens_out"]
            for name, count, size in zip(names, meta["documents"], meta["tokens"], strict=False):
                documents[name] += count
                tokens[name] += size
        documents_in, tokens_in = documents.total(), tokens.total()
        tokens["line_edits"] = tokens.pop("", 0) - tokens_out
        return Funnel(
            documents_in,
            documents.pop("", 0),
            tokens_in,
            tokens_out,
            {name: count for name, count in documents.items() if count},
            {name: count for name, count in tokens.items() if count},
            {name: asdict(share) for name, share in self._flow.shares.items()},
            copies=sum(s.entry.meta.get("copies", 0) for s in self.selections),
            copy_tokens=sum(s.entry.meta.get("copy_tokens", 0) for s in self.selections),
            repeats=[
                {"by": table.by, "group": label, "weight": weight, "documents": count}
                for table, sizes in zip(self._flow.weights, self._group_sizes, strict=True)
                for label, weight, count in zip(table.labels, table.weights, sizes, strict=True)
            ],
        )


def apply_recipes(executor: Executor, outlines: Sequence[Corpus], reading: Reading) -> list[Corpus]:
    """Return each corpus for these files. All pass each stage together, and share its columns."""
    starts = (Flow(reading, c._flow.counter, c._flow.signals.at((), None, ())) for c in outlines)
    works = [_steps(c.recipe, start) for c, start in zip(outlines, starts, strict=True)]
    flows = _finish_all(works, executor.run_all)
    return [
        Corpus(c.source, c.recipe.at({n: s.threshold for n, s in flow.shares.items()}), flow)
        for c, flow in zip(outlines, flows, strict=True)
    ]


def _steps(recipe: Recipe, flow: Flow) -> Work:
    """What is only deduplicated with a sample goes along until the last deduplication."""
    steps, sample = steps_of(recipe), flow.reading
    last = next((step for step in reversed(steps) if isinstance(step, Deduplicate)), None)
    flow = replace(flow, reading=sample.whole) if last else flow
    for step in steps:
        flow = yield from step.apply(flow)
        if step is last:
            kept = tuple(s for s in flow.selections if not s.shard.documents.is_skimmed)
            flow = replace(flow, reading=sample, selections=kept)
    flow = yield from flow.settled()
    yield flow.stage
    return flow


def _finish_all(works: list[Work], run: Callable[[list[Stage]], object]) -> list[Flow]:
    flows: dict[int, Flow] = {}

    def advance() -> Iterator[Stage]:
        for place, work in enumerate(works):
            try:
                yield from [] if place in flows else [next(work)]
            except StopIteration as end:
                flows[place] = end.value

    while len(flows) < len(works):
        merged: dict[str, list[Task]] = {}
        for stage in advance():
            merged.setdefault(stage.name, []).extend(stage.tasks)
        run([Stage(name, tasks) for name, tasks in merged.items()])
    return [flows[place] for place in range(len(works))]

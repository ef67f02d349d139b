"""The step `deduplicate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fineweb_lab.corpus.dedup.duplicates import Duplicates, group_by_scope
from fineweb_lab.corpus.dedup.other_corpus import InOtherCorpus
from fineweb_lab.corpus.dedup.signatures import LineSpans, signature
from fineweb_lab.corpus.pool.columns import VALUE, Edit, Rows, ShardReader, View
from fineweb_lab.corpus.pool.documents import Shard
from fineweb_lab.corpus.pool.selection import Reasons
from fineweb_lab.corpus.reading import whole_files
from fineweb_lab.corpus.recipe import Dedup, Masking, Recipe
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.corpus.signals.splitters import Lexicon, splitter_of
from fineweb_lab.corpus.steps.cluster_sizes import AfterDuplicates
from fineweb_lab.corpus.steps.masking import Mask
from fineweb_lab.corpus.steps.step import Flow, Step, Work
from fineweb_lab.execution.stage import Stage
from fineweb_lab.validation import checked


@dataclass(frozen=True)
class Deduplicate(Step):
    settings: Dedup
    name = "deduplicate"
    setting = "dedup"

    @classmethod
    def parse(cls, given: Any, recipe: Recipe) -> Sequence[Step]:
        chain = recipe.dedup if given is None else checked(Dedup, given, "steps.deduplicate")
        return [cls(settings) for settings in chain.steps] if chain else []

    def apply(self, flow: Flow) -> Work:
        flow = yield from flow.edited(flow.text).settled()
        asked, of_words = self.settings, self.settings.method not in ("exact", "url")
        language = splitter_of(flow.signals.recipe.language) if of_words else ""
        if asked.against is not None:
            flow = yield from self._without_others(flow, asked.against, language)
        signed = [replace(s, signature=signature(asked, s.view, language)) for s in flow.selections]
        yield Stage(flow.title, signed)
        groups = group_by_scope(flow.counter.store, signed, asked.scope)
        missing = [group for group in groups if not group.find()]
        yield Stage("Sorting signatures", [keys for g in missing for keys in g.plan_searches()])
        yield Stage("Searching for duplicates", [search for g in missing for search in g.searches])
        yield Stage("Clustering duplicates", groups)
        code = len(flow.reasons) + 1
        left = [self._without(g, n, code) for g in groups for n in range(len(g.selections))]
        if asked.method in ("line", "span"):
            flow = flow.edited((*flow.view, _OwnLines(tuple(left))))
        reasons = (*flow.reasons, asked.reason)
        return replace(flow, selections=tuple(left), title="Removing duplicates", reasons=reasons)

    def _without_others(
        self, flow: Flow, paths: str | tuple[str, ...], language: str | Lexicon
    ) -> Work:
        # A finished corpus has its addresses masked, and would never equal the pages that it holds.
        masks = (Mask(Masking()),) if self.settings.method == "exact" else ()
        files = flow.signals.once(whole_files, paths)
        held = InOtherCorpus.of(signature(self.settings, flow.view, language), masks, files)
        yield from held.index.stages() if flow.selections else ()
        return (yield from flow.filtered([("in_other_corpus", (Signal(held, VALUE), ">=", 1.0))]))

    def _without(self, group: Duplicates, index: int, code: int) -> "Deduplicated":
        before, inverted = group.selections[index], self.settings.keep == "duplicates"
        view = before.view
        if isinstance(before.signature, LineSpans):
            view += (DropLines(group, index, before.signature.span),)
        return Deduplicated(
            group.store, before.shard, view, None, before.counter, group, index, code, inverted
        )


@dataclass(frozen=True)
class Deduplicated(AfterDuplicates):
    code: int
    keeps_duplicates: bool

    def decide(self, reader: ShardReader) -> Reasons:
        before = self.previous
        reasons = before.reasons
        if len(self.view) > len(before.view):
            edit = self.view[-1]
            assert isinstance(edit, DropLines)
            rows = np.fromiter(edit.repeated, np.int64)
            reasons[rows[[not text for text in reader.texts(self.view, rows)]]] = self.code
        elif self.keeps_duplicates:
            reasons[np.setdiff1d(before.kept, self.duplicates.losses(self.index)[:, 0])] = self.code
        else:
            reasons[self.duplicates.losses(self.index)[:, 0]] = self.code
        return reasons


@dataclass(frozen=True)
class DropLines(Edit):
    """Remove the lines of one shard that line or span deduplication found elsewhere."""

    duplicates: Duplicates
    index: int
    span: int
    revision = 2

    @cached_property
    def repeated(self) -> dict[int, set[int]]:
        lines: dict[int, set[int]] = {}
        for row, unit in self.duplicates.losses(self.index).tolist():
            lines.setdefault(row, set()).update(range(unit, unit + self.span))
        return lines

    def apply(self, text: str, row: int) -> str:
        if row not in self.repeated:
            return text
        lines = text.splitlines(keepends=True)
        nonblank = [i for i, line in enumerate(lines) if line.strip()]
        gone = {nonblank[unit] for unit in self.repeated[row]}
        return "".join(line for i, line in enumerate(lines) if i not in gone).strip()


@dataclass(frozen=True)
class _OwnLines(Edit):
    """Every shard's `DropLines` as one edit, for the signals and the edits that follow them."""

    selections: tuple[Deduplicated, ...]

    @cached_property
    def _by_shard(self) -> dict[str, Edit]:
        return {selection.shard.key: selection.view[-1] for selection in self.selections}

    def on(self, shard: Shard) -> Edit:
        return self._by_shard[shard.key]

    def apply_all(self, reader: ShardReader, before: View, rows: Rows) -> list[str]:
        return self.on(reader.shard).apply_all(reader, before, rows)

"""Screens in the store: each document's value, for whatever later asks what a rule would do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.pool.columns import Rows, ShardReader
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.pool.tokens import TokenIds
from fineweb_lab.evaluation.items import Items
from fineweb_lab.experiment.arms import training_tokenizer
from fineweb_lab.experiment.results import ScreenUsed
from fineweb_lab.experiment.screening.passes import ReversePass
from fineweb_lab.store.entries import Entry, Meta, Store
from fineweb_lab.store.keys import digest
from fineweb_lab.tokens.draws import scramble
from fineweb_lab.tokens.tokenizer import Tokenizer
from fineweb_lab.verdicts.effects import Valuation

FOLDER = "screens"


@dataclass(frozen=True)
class Picked(sampling.Sample):
    picked: tuple[int, ...] = ()

    @property
    def rows(self) -> Rows:
        return np.array(self.picked, np.intp)


@dataclass(frozen=True)
class Screened:
    """A stored screen, laid over a corpus that has its shards."""

    entry: Entry
    corpus: Corpus

    @property
    def used(self) -> ScreenUsed:
        return ScreenUsed(**self.entry.meta["used"])

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        ours = {selection.shard.key for selection in self.corpus.selections}
        is_ours = np.array([key in ours for key in self.entry.meta["shards"]])
        with np.load(self.entry.folder / "documents.npz") as saved:
            whole = dict(saved)
        arrays = {name: array[is_ours[whole["shard"]]] for name, array in whole.items()}
        # Documents of some of the shards stand for those of all.
        share = max(arrays["tokens"].sum(), 1) / whole["tokens"].sum()
        return arrays | {"values": arrays["values"] / share}

    @property
    def has_every_seed(self) -> bool:
        return bool(self._arrays["tokens"].any(0).all())

    @cached_property
    def valuation(self) -> Valuation:
        return Valuation(self._arrays["values"], self._arrays["tokens"])

    def samples(self, corpus: Corpus | None = None) -> list[Picked]:
        """Return the valued documents in their order, as those of this corpus or of another."""
        selections = {s.shard.key: s for s in (corpus or self.corpus).selections}
        shards, starts = np.unique(self._arrays["shard"], return_index=True)
        return [
            Picked(selections[self.entry.meta["shards"][shard]], picked=tuple(rows.tolist()))
            for shard, rows in zip(shards, np.split(self._arrays["row"], starts[1:]), strict=True)
        ]


def remember(
    settings: Settings, corpus: Corpus, passes: Sequence[ReversePass], used: ScreenUsed
) -> Screened:
    """Store the documents' values over the steps that were used."""
    store, first = passes[0].store, settings.scale.steps - used.steps
    selections = list({selection.shard.key: selection for selection in corpus.selections}.values())
    meta = {
        "shards": [selection.shard.key for selection in selections],
        "source": _source(store, corpus),
        "method": corpus.method,
        "rules": [
            (digest(corpus.signal(rule)), rule.drop_if, rule.threshold)
            for rule in corpus.recipe.active_rules.values()
        ],
        "conditions": conditions(store, settings),
        "used": vars(used),
    }

    def fill(folder: Path) -> Meta:
        parts = [pieces[pieces["step"] >= first] for pieces in (one.pieces for one in passes)]
        pieces = np.concatenate(parts)
        seeds = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        located = _located(corpus, selections, passes[0].run.tokenizer, pieces)
        documents, place = np.unique(located, return_inverse=True)
        values, tokens = np.zeros((2, len(documents), len(parts)))
        np.add.at(values, (place, seeds), pieces["value"])
        np.add.at(tokens, (place, seeds), pieces["length"])
        shard, row = np.divmod(documents, 1 << 32)
        np.savez(folder / "documents.npz", shard=shard, row=row, values=values, tokens=tokens)
        return meta

    name = f"{FOLDER}/{digest(meta, passes)}"
    with store.lease(name):
        return Screened(store.get(name) or store.put(name, fill, "scores"), corpus)


def conditions(store: Store, settings: Settings) -> str:
    """Return what must be equal for a screen to predict a run: all but the items' half."""
    scale, suite = settings.scale, settings.eval
    items = Items.of(store, replace(suite, half=None, max_items=1))
    training = replace(scale, curve_points=1), training_tokenizer(store, settings)
    return digest(training, items, suite.metric, ReversePass.revision)


def find(store: Store, corpus: Corpus, settings: Settings | None = None) -> Screened | None:
    """Return the best screen of a corpus's source. With settings, one that predicts its runs."""
    if settings and settings.target.epochs:
        return None  # A screen knows nothing of what repeats cost.
    ours = {selection.shard.key for selection in corpus.selections}
    # A larger sample of a source holds a smaller one.
    found = [
        entry
        for entry in store.children(FOLDER)
        if ours and (ours <= (theirs := set(entry.meta["shards"])) or theirs <= ours)
    ]
    found = [entry for entry in found if entry.meta["source"] == _source(store, corpus)]
    if found and settings:
        wanted = corpus.method, conditions(store, settings)
        found = [e for e in found if (e.meta["method"], e.meta["conditions"]) == wanted]

    def merit(entry: Entry) -> tuple[bool, int, float]:
        used, made = entry.meta["used"], (entry.folder / "documents.npz").stat().st_mtime
        return entry.meta["method"] == corpus.method, used["tokens"] * len(used["seeds"]), made

    ranked = (Screened(entry, corpus) for entry in sorted(found, key=merit, reverse=True))
    return next((one for one in ranked if one.has_every_seed), None)


def _source(store: Store, corpus: Corpus) -> str:
    """Tell a larger sample of a source from a source with more files."""
    return digest(sorted(file.size for file in corpus.source.listing(store).files))


def _located(
    corpus: Corpus, selections: Sequence[Selection], tokenizer: Tokenizer, pieces: NDArray[Any]
) -> NDArray[np.int64]:
    """Return each piece's shard and row, as one number. Rows tell a document from its copies."""
    wanted, contents, places = np.unique(pieces["content"]), [], []
    for number, selection in enumerate(selections):
        ids, kept = TokenIds(corpus.final_view(selection), tokenizer), selection.kept
        hashes = ShardReader(selection.shard).column(ids, kept).numbers("hash", kept)
        hashes = hashes.astype(np.uint64)
        is_read = wanted[wanted.searchsorted(hashes).clip(max=len(wanted) - 1)] == hashes
        contents.append(hashes[is_read])
        places.append((number << 32) + kept[is_read])
    content, place = np.concatenate(contents), np.concatenate(places)

    def matched(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[np.intp]:
        order = np.argsort(theirs, kind="stable")
        return order[theirs[order].searchsorted(ours).clip(max=len(order) - 1)]

    ours = pieces["content"] ^ scramble(pieces["row"].astype(np.uint64))
    theirs = content ^ scramble((place % (1 << 32)).astype(np.uint64))
    exact = matched(ours, theirs)
    return place[np.where(theirs[exact] == ours, exact, matched(pieces["content"], content))]

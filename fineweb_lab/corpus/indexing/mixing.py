"""Mixes: corpora that each give a fixed share of a run's tokens.

A document that several parts hold is dealt to one of them, so that no token repeats unseen. Each
part then reads as much of such text as it would alone, as far as it can without repeating any.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fineweb_lab.corpus.indexing.tokenized import IndexTokens, token_index
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.corpus.pool.shared_ids import among, hashed
from fineweb_lab.corpus.steps.copies import times_of
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.draws import scramble
from fineweb_lab.tokens.index import TokenIndex, apportion, content_sum
from fineweb_lab.tokens.tokenizer import Tokenizer

MOST_READ = 0.9
"""Of a body of text, while its part has others. A long run's strands need some to spare."""


@dataclass(frozen=True)
class Fingerprints(Task):
    """A hash of each kept document's text as it was read, which neither ids nor edits change."""

    selection: Selection
    kind = "indexes"

    def compute(self, folder: Path) -> Meta:
        np.save(folder / "hashes.npy", hashed(self.selection.shard, "text", self.selection.kept))
        return {}


@dataclass(frozen=True)
class Members(Task):
    """The fingerprints of a whole part, sorted."""

    shards: tuple[Fingerprints, ...]
    kind = "indexes"

    def compute(self, folder: Path) -> Meta:
        hashes = np.concatenate([np.load(s.entry.folder / "hashes.npy") for s in self.shards])
        hashes.sort()
        np.save(folder / "hashes.npy", hashes)
        return {}


@dataclass(frozen=True)
class Claim(Task):
    """The documents that one shard's part is dealt, in a table for each set of holders."""

    index: IndexTokens
    place: int
    members: tuple[Members, ...]
    odds: tuple[float, ...]
    """Each part's, of getting a document that it holds with others."""
    kind = "indexes"

    def compute(self, folder: Path) -> Meta:
        documents = np.load(self.index.entry.folder / "documents.npy")
        hashes = np.load(Fingerprints(self.store, self.index.selection).entry.folder / "hashes.npy")
        hashes = hashes.repeat(times_of(self.index.selection))
        everyone = (np.load(m.entry.folder / "hashes.npy", mmap_mode="r") for m in self.members)
        holds = np.array([among(hashes, ordered) for ordered in everyone])
        odds = np.cumsum(holds * np.array(self.odds)[:, None], 0)
        is_ours = (odds <= (scramble(hashes) >> 11) / 2**53 * odds[-1]).sum(0) == self.place
        sets, set_of = np.unique(holds, axis=1, return_inverse=True)
        found = {}
        for number, holders in enumerate(sets.T):
            name, is_held = "-".join(map(str, np.flatnonzero(holders))), set_of.ravel() == number
            dealt = documents[is_held & is_ours]
            np.save(folder / f"{number}.npy", dealt)
            found[name] = {
                "table": f"{number}.npy",
                "held": int(documents["length"][is_held].sum()),
                "tokens": int(dealt["length"].sum()),
                "content": content_sum(dealt),
            }
        return {"holders": found, "needs": [self.index.name]}


@dataclass(frozen=True)
class Helping:
    """What one part gives to a run."""

    tokens: int
    bodies: dict[str, TokenIndex]
    """The documents that it was dealt, by the places of the parts that hold them."""
    held: Counter[str]
    """The tokens of each kind that it had before the deal."""

    @property
    def available(self) -> int:
        return sum(body.tokens for body in self.bodies.values())

    @property
    def epochs(self) -> float:
        return self.tokens / self.available if self.available else math.inf

    def portions(self) -> list[tuple[TokenIndex, int]]:
        """Split the tokens as the part's own text is split. What a body lacks, others make up."""
        share, left, portions = max(self.epochs, MOST_READ), self.tokens, []
        names = sorted(self.bodies, key=lambda name: self.bodies[name].tokens / self.held[name])
        for place, name in enumerate(names):
            body, due = self.bodies[name], apportion(left, (self.held[n] for n in names[place:]))[0]
            later = sum(math.ceil(share * self.bodies[n].tokens) for n in names[place + 1 :])
            portions.append((body, max(min(due, math.ceil(share * body.tokens)), left - later)))
            left -= portions[-1][1]
        return [portion for portion in portions if portion[1]]


def share_out(
    executor: Executor,
    parts: Sequence[Sequence[IndexTokens]],
    quotas: Sequence[int],
    tokenizer: Tokenizer,
) -> list[Helping]:
    """Deal the documents of some parts, none empty, that must give so many tokens each."""
    store = executor.store
    members = tuple(
        Members(store, tuple(Fingerprints(store, task.selection) for task in part))
        for part in parts
    )
    executor.run("Fingerprinting documents", (shard for m in members for shard in m.shards))
    executor.run("Sorting fingerprints", members, at_once=1)

    def deal(odds: list[float]) -> list[Helping]:
        claims = [
            [Claim(store, task, place, members, tuple(odds)) for task in part]
            for place, part in enumerate(parts)
        ]
        executor.run("Mixing", (claim for part in claims for claim in part))
        return [_helping(own, quota, tokenizer) for own, quota in zip(claims, quotas, strict=True)]

    # At these odds, the holders of some text all use the same share of what they get of it.
    odds = [q / token_index(p, tokenizer).tokens for p, q in zip(parts, quotas, strict=True)]
    helpings = deal(odds)
    if any(helping.epochs > 1 for helping in helpings):
        # Parts with enough text of their own give way to those that would repeat.
        has_enough = [h.held[str(place)] >= h.tokens for place, h in enumerate(helpings)]
        helpings = deal(
            [o * 1e-12 if rich else o for o, rich in zip(odds, has_enough, strict=True)]
        )
    return helpings


def _helping(claims: list[Claim], quota: int, tokenizer: Tokenizer) -> Helping:
    whole = token_index([claim.index for claim in claims], tokenizer)
    held: Counter[str] = Counter()
    bodies = {}
    for name in sorted({name for claim in claims for name in claim.entry.meta["holders"]}):
        shards = [
            (found, replace(part, table=f"{claim.name}/{found['table']}"))
            for claim, part in zip(claims, whole.parts, strict=True)
            if (found := claim.entry.meta["holders"].get(name))
        ]
        held[name] = sum(found["held"] for found, _ in shards)
        if tokens := sum(found["tokens"] for found, _ in shards):
            content = sum(found["content"] for found, _ in shards) % (1 << 128)
            bodies[name] = TokenIndex(content, tokens, tokenizer, tuple(p for _, p in shards))
    return Helping(quota, bodies, held)

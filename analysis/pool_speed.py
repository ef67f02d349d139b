"""Time another threshold on a synthetic pool, with clustering again.

The pool has every column of `recipe=fineweb`, filled with random values instead of measured ones.
Each rule drops about 1% of what reaches it, and a fifth of the documents have a duplicate.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fineweb_lab.cli import compose
from fineweb_lab.corpus.corpus import Corpus, apply_recipes
from fineweb_lab.corpus.dedup.signatures import signature
from fineweb_lab.corpus.pool.columns import Measure, ShardReader
from fineweb_lab.corpus.pool.documents import ID_HASHES, UNREAD, ReadFile, Shard
from fineweb_lab.corpus.pool.tokens import TokenCount
from fineweb_lab.corpus.reading import Reading
from fineweb_lab.corpus.sources import files
from fineweb_lab.corpus.sources.sample import prose
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Store

SHARD_ROWS = 8000
"""As many web documents as fill a full-sized shard."""


@dataclass(frozen=True)
class Synthetic:
    store: Store
    documents: int

    @property
    def arguments(self) -> tuple[str, ...]:
        """The source, whose one file stands for the whole pool."""
        return "source=files", f"source.path={self.store.root}.jsonl", "language_model=packaged"

    def corpus(self, threshold: float) -> Corpus:
        settings = compose(*self.arguments, f"recipe.rules.short_line_ratio.threshold={threshold}")
        return settings.corpus().outline(self.store)

    @property
    def file(self) -> ReadFile:
        source = compose(*self.arguments).source
        file = files.identify(self.store, *source.listing(self.store).files)
        return ReadFile.of(self.store, source, file, 1)

    def fill(self, with_text: bool = False) -> None:
        Path(f"{self.store.root}.jsonl").write_text("{}")
        rng, corpus = np.random.default_rng(0), self.corpus(0.67)
        shards = self.documents // SHARD_ROWS

        def write(folder: Path) -> dict[str, Any]:
            rng.integers(0, 2**63, shards * SHARD_ROWS, np.uint64).tofile(folder / ID_HASHES)
            (folder / UNREAD).write_text("[]")
            texts = pa.array(islice(cycle(map("\n".join, prose())), SHARD_ROWS if with_text else 0))
            for shard in range(shards if with_text else 0):
                urls = [f"https://site{n % 5000}.example/{shard}/{n}" for n in range(SHARD_ROWS)]
                labels = dict.fromkeys(("date", "dump"), pa.repeat("one", SHARD_ROWS))
                table = pa.table({"text": texts, "id": urls, "url": urls, **labels})
                pq.write_table(
                    table, folder / f"{shard:05d}.parquet", use_dictionary=False, compression="zstd"
                )
            return {
                "shards": [{"rows": SHARD_ROWS, "dumps": ["one"]}] * shards,
                "dropped": {},
                "columns": [],
            }

        self.store.put(self.file.name, write)
        for shard in self.file.shards:
            add_columns(shard, corpus, rng, self.documents)

    def select(self, threshold: float) -> str:
        started = time.perf_counter()
        corpus = self.corpus(threshold)
        with Executor(self.store) as executor:
            (corpus,) = apply_recipes(executor, [corpus], Reading((self.file,)))
        funnel, seconds = corpus.funnel, time.perf_counter() - started
        duplicates = funnel.dropped["duplicate_minhash"]
        return f"{seconds:.1f} s, {funnel.documents_out:,} kept, {duplicates:,} duplicates"


def add_columns(shard: Shard, corpus: Corpus, rng: np.random.Generator, documents: int) -> None:
    """Give one shard of a pool of so many documents every column that a corpus needs."""
    assert corpus.recipe.dedup
    view, counter, rows = corpus._flow.view, corpus._flow.counter, shard.rows
    minhash, columns = signature(corpus.recipe.dedup, view, "en"), _signals(corpus, rng, rows)
    for measure in (TokenCount((), counter), TokenCount(view, counter)):
        columns[measure] = {"token_count": rng.geometric(1 / 700, rows)}
    is_copy = rng.random(rows) < 0.2
    original = rng.integers(1, documents // 15, rows, np.uint64)
    columns[minhash] = {
        band: np.where(
            is_copy & (rng.random(rows) < 0.5),
            original * np.uint64(0x9E3779B97F4A7C15),
            rng.integers(1, 2**64, rows, np.uint64),
        )
        for band in minhash.types
    }
    for measure, values in columns.items():
        ShardReader(shard).add_fragment(measure, np.arange(rows, dtype=np.int32), values)


def _signals(corpus: Corpus, rng: np.random.Generator, rows: int) -> dict[Measure, dict[str, Any]]:
    columns: dict[Measure, dict[str, Any]] = {}
    passing = {"word_count": 500, "mean_word_length": 5}
    for signal, drop_if, threshold in corpus._flow.conditions:
        blank = dict.fromkeys(signal.measure.types, np.zeros(rows))
        values = columns.setdefault(signal.measure, blank)
        step = -1 if "<" in drop_if else 1
        kept = passing.get(signal.name, threshold - step)
        values[signal.name] = np.where(rng.random(rows) < 0.01, threshold + step, kept)
        if signal.name == "short_line_ratio":
            values[signal.name] = rng.random(rows) ** 3
        if "language" in values:
            values["language"] = pa.repeat("en", rows)
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        pool = Synthetic(Store.open(f"{folder}/store"), parser.parse_args().documents)
        pool.fill()
        print(f"First threshold, with the search for collisions: {pool.select(0.67)}", flush=True)
        for threshold in (0.5, 0.8):
            print(f"Threshold {threshold}: {pool.select(threshold)}", flush=True)


if __name__ == "__main__":
    main()

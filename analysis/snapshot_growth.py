"""The store's files, and the command's own time and memory, on shares of a synthetic snapshot.

A snapshot is 2.5 billion pages in 90,000 WARC files. The listing, the packs, the shards and every
stage up to the token index are the real ones, but no page is extracted and the columns are random.
With `--thin`, each file has fewer rows, and each task of the search as many times fewer keys, so
that a whole snapshot's tasks and files fit on one machine.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil

from analysis.pool_speed import add_columns
from fineweb_lab.cli import compose
from fineweb_lab.corpus import gather
from fineweb_lab.corpus.dedup import collisions
from fineweb_lab.corpus.indexing.tokenized import indexed, token_index
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.pool.documents import ID_HASHES, SHARD_CHARACTERS, UNREAD, ReadFile
from fineweb_lab.corpus.pool.skimming import recast
from fineweb_lab.corpus.pool.tokens import TokenIds
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.corpus.sources.commoncrawl import PathList
from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.tokens.tokenizer import load_tokenizer

PAGES, FILES, PAGE_CHARACTERS = 2_500_000_000, 90_000, 2900
SOURCE = ("source=commoncrawl", "source.tokens=all", "language_model=packaged")


@dataclass(frozen=True)
class Synthetic(ReadFile):
    """Writes the files that extraction would, with empty shards."""

    def compute(self, folder: Path) -> Meta:
        thin = int(os.environ["THIN"])
        pages = len(self.file.files) * PAGES // FILES
        most = (self.file.shard_characters or SHARD_CHARACTERS[1]) // PAGE_CHARACTERS
        rows = [min(most, pages - start) // thin + 1 for start in range(0, pages, most)]
        rng = np.random.default_rng(int(self.key, 16))
        rng.integers(0, 2**63, sum(rows), np.uint64).tofile(folder / ID_HASHES)
        for name in (UNREAD, *(f"{index:05d}.parquet" for index in range(len(rows)))):
            (folder / name).touch()
        shards = [{"rows": count, "dumps": [self.dump]} for count in rows]
        return {"shards": shards, "dropped": {}, "columns": []}


class Metered(Executor):
    """Charges this process's time to the stage that it leads up to."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, 1)
        self.since, self.own, self.memory, self.tasks = (
            time.process_time(),
            *(Counter() for _ in "123"),
        )

    def _run(self, stage: Stage) -> set[str]:
        self.tasks[stage.name] += len(stage.tasks)
        return super()._run(stage)

    def _await(self, stage: Stage, ranks: list[Any], logs: Path) -> set[str]:
        self.charge(stage.name)
        computed = super()._await(stage, ranks, logs)
        self.since = time.process_time()  # Waiting takes a share of the workers' time, not more.
        return computed

    def charge(self, name: str) -> None:
        self.own[name] += time.process_time() - self.since
        self.memory[name] = psutil.Process().memory_info().rss
        self.since = time.process_time()

    def show(self) -> None:
        for name, seconds in self.own.items():
            own = f"{seconds:7.2f} s{self.memory[name] / 1e6:6.0f} MB"
            print(f"  {name:<28}{self.tasks[name]:7,} tasks{own}", flush=True)


def run(store: Store, files: int, thin: int) -> None:
    spec, tokenizer = compose(*SOURCE).corpus(), load_tokenizer(store)
    outline, snapshot = spec.outline(store), spec.source.snapshots
    names = (f"crawl-data/{snapshot}/segments/{n // 900}/warc/{n}.warc.gz" for n in range(files))
    paths = gzip.compress("\n".join(names).encode())
    listing = PathList(store, "commoncrawl", snapshot, "warc", "")
    store.put(listing.name, lambda folder: {"bytes": (folder / "paths.gz").write_bytes(paths)})

    def fill_columns(_: object, reading: Any) -> None:
        started, rng = time.process_time(), np.random.default_rng(0)
        ids = TokenIds(outline._flow.text, tokenizer)
        for shard in reading.shards:
            add_columns(shard, outline, rng, PAGES // thin * files // FILES)
            ones, rows = np.ones(shard.rows, np.int64), np.arange(shard.rows, dtype=np.int32)
            values = {"ids": [[0]] * shard.rows, "length": ones, "hash": shard.id_hashes}
            ShardReader(shard).add_fragment(ids, rows, values)
        executor.since += time.process_time() - started

    with Metered(store) as executor:
        (corpus,) = gather.gather(executor, [spec], check=fill_columns)
        describe_source(store, corpus)
        executor.charge("Summing up")
        token_index(indexed(executor, [corpus], tokenizer)[0], tokenizer)
        executor.charge("Tokenizing")
    pages, shards = corpus.funnel.documents_in, len(corpus.selections)
    print(f"{files:,} files of the snapshot's {FILES:,}: {pages:,} rows in {shards:,} shards")
    executor.show()
    counts = [(len(folders), len(names)) for _, folders, names in os.walk(store.root)]
    print(
        "  The store has {1:,} files in {0:,} folders.".format(*map(sum, zip(*counts, strict=True)))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.001, 0.01])
    parser.add_argument("--thin", type=int, default=1)
    options = parser.parse_args()
    if len(options.shares) > 1:  # Each in a process of its own, for its memory.
        for share in options.shares:
            given = (f"--shares={share}", f"--thin={options.thin}")
            subprocess.run([sys.executable, "-m", __spec__.name, *given], check=True)
        return
    os.environ["THIN"], of = str(options.thin), ReadFile.of
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(ReadFile, "of", lambda *given: recast(of(*given), Synthetic)),
        patch.object(collisions, "KEYS_PER_TASK", collisions.KEYS_PER_TASK // options.thin),
    ):
        run(Store.open(folder), round(FILES * options.shares[0]), options.thin)


if __name__ == "__main__":
    from analysis import snapshot_growth  # Under its own name, by which workers find its tasks.

    snapshot_growth.main()

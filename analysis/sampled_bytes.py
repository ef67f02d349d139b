"""The bytes that a `scale=cpu` experiment fetches from a local server with FineWeb's layout.

One Parquet file of FineWeb's size, columns and row groups is served under every name. Its documents
are lines of real ones, drawn at random, so that few are duplicates.
"""

import argparse
import json
import mmap
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from analysis.measuring import measure, real_texts
from analysis.serving import serving
from fineweb_lab.cli import compose
from fineweb_lab.corpus.sources.commoncrawl import FINEWEB_SNAPSHOTS
from fineweb_lab.experiment.arms import POOL_BUDGETS

FILE_BYTES, GROUP_ROWS, FILES_PER_SNAPSHOT = 2_150_000_000, 1000, 250
CHARACTERS = 3100
"""In a mean document of FineWeb."""
BRIEF = ("scale=cpu", "seeds=1", "placebo=false", "eval.max_items=10", "wandb.mode=disabled")
VARIANT = "+variants.loose.recipe.rules.short_line_ratio.threshold=null"


def write_file(texts: list[str], path: Path) -> None:
    rng, lines = np.random.default_rng(0), pc.split_pattern(pa.array(texts), "\n")
    scale = CHARACTERS * len(texts) / sum(map(len, texts))
    sizes = np.maximum(np.rint(scale * pc.list_value_length(lines).to_numpy()), 1).astype(int)
    every = lines.flatten()

    def group(number: int) -> pa.Table:
        ends = np.cumsum([0, *rng.choice(sizes, GROUP_ROWS)])
        drawn = pa.ListArray.from_arrays(ends, every.take(rng.integers(len(every), size=ends[-1])))
        names = [rng.bytes(16).hex() for _ in range(GROUP_ROWS)]
        return pa.table(
            {
                "text": pc.binary_join(drawn, "\n"),
                "id": [f"<urn:uuid:{name}>" for name in names],
                "dump": pa.repeat("CC-MAIN-2024-10", GROUP_ROWS),
                "url": [f"https://{name[:8]}.example/{name[8:]}" for name in names],
                "date": pa.repeat("2024-02-20T21:10:55Z", GROUP_ROWS),
                "file_path": pa.repeat(f"s3://commoncrawl/{number}.warc.gz", GROUP_ROWS),
                "language": pa.repeat("en", GROUP_ROWS),
                "language_score": rng.random(GROUP_ROWS),
                "token_count": rng.integers(1000, size=GROUP_ROWS),
            }
        )

    with path.open("wb") as file, pq.ParquetWriter(file, group(0).schema) as writer:
        while file.tell() < FILE_BYTES:
            writer.write_table(group(file.tell()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", help="real documents, as for source.path=")
    parser.add_argument("--seeds", type=int, default=4, help="more draws, built with recipe=raw")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving({}) as server:
        write_file(real_texts(options.texts), path := Path(folder, "file.parquet"))
        metadata = pq.read_metadata(path)
        group = path.stat().st_size / metadata.num_row_groups
        print(
            f"{metadata.num_row_groups} row groups of {group / 1e6:.2f} MB, "
            f"and a footer of {metadata.serialized_size / 1e6:.2f} MB"
        )
        with path.open("rb") as file:
            body: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        names = (
            f"data/{snapshot}/000_{n:05d}.parquet"
            for snapshot in FINEWEB_SNAPSHOTS
            for n in range(FILES_PER_SNAPSHOT)
        )
        server.publish("HuggingFaceFW/fineweb", dict.fromkeys(names, body), "data/*/*")
        lab = [sys.executable, "-m", "fineweb_lab", f"workdir={folder}/store", f"out={folder}/out"]
        lab += ["language_model=packaged", "executor.workers=1"]
        measure([*lab, "prefetch", VARIANT, *BRIEF])  # This server has no models.
        os.environ |= {"HF_ENDPOINT": server.url, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        asked = POOL_BUDGETS * compose("scale=cpu").scale.tokens
        commands = {"The experiment": [VARIANT, *BRIEF]} | {
            f"A build, seed {n}": [
                "build",
                "recipe=raw",
                f"source.tokens={asked}",
                f"source.seed={n}",
            ]
            for n in range(1, options.seeds + 1)
        }
        for name, arguments in commands.items():
            server.sent.clear()
            measure([*lab, "source=fineweb", *arguments])
            found = json.loads(Path(folder, "out/results.json").read_bytes())
            source = found["source"]
            tokens = found.get("tokens_in") or found["variants"][0]["funnel"]["tokens_in"]
            read = sum(source["share_read"].values()) * FILES_PER_SNAPSHOT * len(body)
            sent, needed = server.sent.total(), asked * read / tokens
            print(
                f"{name}: {sent / 1e6:.1f} MB, of which {read / 1e6:.1f} in row groups, from "
                f"{source['files_read']} files of {len(source['share_read'])} snapshots. That is "
                f"{sent / needed:.2f} times the {needed / 1e6:.1f} MB that hold {asked:,} tokens.",
                flush=True,
            )


if __name__ == "__main__":
    main()

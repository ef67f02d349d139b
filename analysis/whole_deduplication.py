"""The duplicate rate of a tenth of a pool with planted clusters, deduplicated alone or with all.

Cluster sizes follow a power law, and each copy differs from its original in its last word.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from fineweb_lab.cli import compose
from fineweb_lab.corpus.funnel import Funnel
from fineweb_lab.corpus.gather import gather
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Store

FILES, WORDS, LARGEST_CLUSTER = 30, 100, 100


def plant(folder: Path, documents: int) -> float:
    """Write the pool, and return the share of it that repeats another document."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("aeioustrnl"), 6)) for _ in range(5000)])
    sizes = rng.zipf(2.3, documents).clip(max=LARGEST_CLUSTER)
    clusters = rng.permutation(np.repeat(np.arange(documents), sizes)[:documents])
    originals = [" ".join(rng.choice(words, WORDS)) for _ in range(clusters.max() + 1)]
    folder.mkdir()
    for file, places in enumerate(np.array_split(np.arange(documents), FILES)):
        rows = (
            {"id": str(n), "text": f"{originals[clusters[n]]} {rng.choice(words)}"} for n in places
        )
        (folder / f"{file}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return 1 - len(originals) / documents


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=30_000)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Executor(Store.open(folder), 1) as executor:
        planted = plant(Path(folder, "pool"), options.documents)

        def funnel(*arguments: str) -> Funnel:
            source = ("source=files", f"source.path={folder}/pool")
            settings = compose(*source, "recipe=raw", "recipe.dedup={method:minhash}", *arguments)
            return gather(executor, [settings.corpus()])[0].funnel

        def rate(one: Funnel) -> float:
            return 1 - one.documents_out / one.documents_in

        first = funnel("source.tokens=1", "source.deduplicate=all")
        texts = len(executor.store.names("documents") + executor.store.names("passing"))
        print(f"A sample of {first.documents_in:,} documents left the text of {texts} file(s).")
        whole = funnel()
        print(f"Planted: {planted:.2%}. Removed from the whole: {rate(whole):.2%}.")
        for scope, kept in (("sample", whole.tokens_in), ("all", whole.tokens_out)):
            given = (f"source.tokens={round(0.075 * kept)}", f"source.deduplicate={scope}")
            found = [funnel(*given, f"source.seed={seed}") for seed in range(options.seeds)]
            rates, share = list(map(rate, found)), np.mean([one.documents_in for one in found])
            print(
                f"source.deduplicate={scope}: {np.mean(rates):.2%} removed, from {min(rates):.2%} "
                f"to {max(rates):.2%}, in samples of {share / options.documents:.1%} of the pool"
            )


if __name__ == "__main__":
    main()

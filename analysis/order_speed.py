"""Time the token order of a 28B-token run, from synthetic document lengths."""

import argparse
import resource
import time
from collections.abc import Iterator

import numpy as np

from analysis.pool_speed import SHARD_ROWS
from fineweb_lab.ablation.arms import POOL_BUDGETS
from fineweb_lab.cli import compose
from fineweb_lab.token_index import DOCUMENT
from fineweb_lab.training.order import Array, plan_order

MEAN_LENGTH, SPREAD = 700, 1.0
"""Log-normal lengths around FineWeb's mean."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budgets", type=float, default=POOL_BUDGETS, help="the corpus's size")
    scale = compose("scale=fineweb").scale
    count = int(parser.parse_args().budgets * scale.tokens / MEAN_LENGTH / SHARD_ROWS)
    lengths = np.random.default_rng(0).lognormal(np.log(MEAN_LENGTH) - SPREAD**2 / 2, SPREAD, 10**7)

    def shards() -> Iterator[Array]:
        for number in range(count):
            documents, rng = np.zeros(SHARD_ROWS, DOCUMENT), np.random.default_rng(number)
            documents["id"] = rng.integers(0, 2**64, SHARD_ROWS, np.uint64)
            documents["length"] = (
                1 + lengths[rng.integers(len(lengths) - SHARD_ROWS) :][:SHARD_ROWS]
            )
            yield documents

    started = time.perf_counter()
    order = plan_order(shards, scale.steps, scale.step_tokens, scale.sequence, 0)
    seconds = time.perf_counter() - started
    assert order.pieces["length"].sum(dtype=np.int64) == scale.tokens
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{scale.tokens:,} tokens of {count * SHARD_ROWS:,} documents")
    print(f"{seconds:.0f} s, at most {peak:.1f} GB")


if __name__ == "__main__":
    main()

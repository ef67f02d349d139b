"""Time the token order of a 28B-token run, from synthetic document lengths."""

import argparse
import resource
import time

import numpy as np

from fineweb_lab.cli import compose
from fineweb_lab.token_index import DOCUMENT
from fineweb_lab.training.order import plan_order

MEAN_LENGTH, SPREAD = 700, 1.0
"""Log-normal lengths around FineWeb's mean."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budgets", type=float, default=2, help="the corpus's size")
    scale, rng = compose("scale=fineweb").scale, np.random.default_rng(0)
    documents = np.zeros(int(parser.parse_args().budgets * scale.tokens / MEAN_LENGTH), DOCUMENT)
    for part in np.array_split(documents, 100):
        part["id"] = rng.integers(0, 2**64, len(part), np.uint64)
        part["length"] = 1 + rng.lognormal(np.log(MEAN_LENGTH) - SPREAD**2 / 2, SPREAD, len(part))
    started = time.perf_counter()
    order = plan_order(documents, scale.steps, scale.step_tokens, scale.sequence, 0)
    seconds = time.perf_counter() - started
    assert order.pieces["length"].sum(dtype=np.int64) == scale.tokens
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{scale.tokens:,} tokens of {len(documents):,} documents: {seconds:.0f} s, {peak:.1f} GB"
    )


if __name__ == "__main__":
    main()

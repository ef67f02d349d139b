"""Does a search with half the runs of the full grid pick the best of eight thresholds as often?

The curve is a parabola whose peak falls anywhere among the thresholds. Each threshold removes
what the one before it does and more, so a run's noise is a random walk along the curve, plus
noise of its own. The grid takes the best mean over five seeds.
"""

import argparse

import numpy as np

from fineweb_lab.verdicts import search

THRESHOLDS, GRID_SEEDS = 8, 5


def trial(rng: np.random.Generator, gain: float, own: float, step: float) -> tuple[bool, bool]:
    places, peak = np.arange(THRESHOLDS + 1), rng.uniform(1, THRESHOLDS)
    truth = -gain * ((places - peak) / (THRESHOLDS / 2)) ** 2
    size, budget = (THRESHOLDS + 1, 30), (THRESHOLDS + 1) * GRID_SEEDS // 2
    scores = truth[:, None] + rng.normal(0, own, size) + rng.normal(0, step, size).cumsum(0)
    curve, _ = search.search(THRESHOLDS, budget, lambda points, seed: scores[points, seed])
    best = int(np.argmax(truth[1:]))
    return int(np.argmax(scores[1:, :GRID_SEEDS].mean(1))) == best, curve.best - 1 == best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--near", type=float, required=True, help="paired SD, one step apart")
    parser.add_argument("--far", type=float, required=True, help="paired SD, four steps apart")
    parser.add_argument("--trials", type=int, default=4000)
    options = parser.parse_args()
    step = np.sqrt(max(options.far**2 - options.near**2, 0) / 3)
    own = np.sqrt(max(options.near**2 - step**2, 0) / 2)
    for gain in (0.005, 0.02, 0.08):
        rng = np.random.default_rng(0)
        grid, ours = np.mean([trial(rng, gain, own, step) for _ in range(options.trials)], 0)
        print(f"A fall of {gain} over four steps: grid {grid:.1%}, half the runs {ours:.1%}")


if __name__ == "__main__":
    main()

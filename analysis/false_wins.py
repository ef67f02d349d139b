"""How often any variant is called `better` or `worse` when none differs.

Each run's score is a seed effect that pairing removes, its own noise, an effect of each evaluation
item on that variant, and noise per item. The items' effects average to zero over all possible
items, but not over those drawn. Arrays of scores go through the product's own `measure_noise`,
`floored` and `half_width`.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from fineweb_lab.verdicts import intervals, search
from fineweb_lab.verdicts.intervals import Floats

ITEMS = 30
SEEDS, VARIANTS = (2, 3, 5, 10), (1, 2, 5, 10)
Draw = Callable[[np.random.Generator, tuple[int, ...]], Floats]
SHAPES: dict[str, Draw] = {  # Each with mean 0 and variance 1.
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_t(3, size) / np.sqrt(3),
    "skewed": lambda rng, size: rng.exponential(size=size) - 1,
}
SCENARIOS = {  # The shape, the loudest variant's SD beside the others', and the SD from items.
    "equal": ("normal", 1, 0.0),
    "unequal": ("normal", 4, 0.0),
    "items": ("normal", 2, 1.0),
    "heavy tails": ("heavy tails", 4, 0.3),
    "skewed": ("skewed", 4, 0.3),
}


def differences(rng: np.random.Generator, scenario: str, size: tuple[int, int, int]) -> Floats:
    """Return per-item differences by experiment, variant, seed and item."""
    (experiments, variants, seeds), (shape, loudest, item_sd) = size, SCENARIOS[scenario]
    spread = np.array([1, loudest, *[1] * (variants - 1)])[:, None, None]
    scores = spread * SHAPES[shape](rng, (experiments, variants + 1, seeds, 1))
    scores = scores + rng.normal(size=(experiments, variants + 1, seeds, ITEMS))
    item_effects = rng.normal(0, item_sd * np.sqrt(ITEMS), (experiments, variants, 1, ITEMS))
    return scores[:, 1:] - scores[:, :1] + item_effects


def any_verdict(found: Floats, looks: int = 0) -> Floats:
    _, variants, seeds, _ = found.shape
    noise = intervals.measure_noise(found, np.full(ITEMS, 1 / ITEMS), np.zeros(ITEMS, int))
    variances = intervals.floored(noise.seed_variance)
    half = intervals.half_width(variances, noise.item_variance, ITEMS, seeds, variants, looks)
    return (np.abs(found.mean((2, 3))) > half).any(1)


def grid_cell(scenario: str, seeds: int, variants: int, experiments: int) -> float:
    rng, size = np.random.default_rng([seeds, variants]), (experiments // 20, variants, seeds)
    return float(np.mean([any_verdict(differences(rng, scenario, size)) for _ in range(20)]))


def sweep_cell(scenario: str, seeds: int, thresholds: int, experiments: int) -> float:
    """Search on the first seeds, then confirm the winner beside a placebo on the rest."""
    rng, budget = np.random.default_rng([seeds, thresholds]), 2 * (thresholds + 1)
    rounds, confirmed = len(search.round_sizes(thresholds, budget)), []
    for _ in range(experiments):
        (found,) = differences(rng, scenario, (1, thresholds + 1, rounds + seeds))
        scores = np.vstack([np.zeros(rounds), found[:-1, :rounds].mean(2)])
        curve, _ = search.search(thresholds, budget, lambda points, seed, s=scores: s[points, seed])
        confirmed.append(found[[curve.best - 1, -1], rounds:])
    return float(any_verdict(np.array(confirmed), looks=thresholds + 1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=20_000, help="per cell")
    parser.add_argument("--sweeps", action="store_true", help="study budgeted sweeps instead")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    cell, seeds, counts = (
        (sweep_cell, (2, 5), (8,)) if options.sweeps else (grid_cell, SEEDS, VARIANTS)
    )
    cells = list(product(seeds, counts))
    with ProcessPoolExecutor(options.workers) as pool:
        for scenario in SCENARIOS:
            jobs = [pool.submit(cell, scenario, *size, options.experiments) for size in cells]
            rates = [job.result() for job in jobs]
            worst = cells[int(np.argmax(rates))]
            print(
                f"{scenario:<12} {min(rates):.1%} to {max(rates):.1%}, "
                f"the worst at {worst[0]} seeds and {worst[1]} variants",
                flush=True,
            )


if __name__ == "__main__":
    main()

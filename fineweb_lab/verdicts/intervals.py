"""Paired intervals that cover seeds and evaluation items, and hold jointly over the variants."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Verdict = Literal["better", "worse", "equivalent", "inconclusive"]
ERROR_RATE = 0.05
MOST_SEEDS = 200
ROUNDING = 1e-9


@dataclass(frozen=True)
class Noise:
    """The two sources of error in one variant's mean difference from the baseline."""

    seed_variance: Any
    """Of one seed's paired difference."""
    item_variance: Any
    """Of the mean, from the choice of items. More seeds do not reduce it."""
    items: int


def measure_noise(differences: Floats, weights: Floats, strata: NDArray[Any]) -> Noise:
    """Split the noise in per-item differences, a row per seed, by crossed analysis of variance.

    Items are a sample within their subtask. The subtasks are the suite itself, and add no noise.
    Leading axes, which simulations use, are kept.
    """
    centred = item_parts(differences, weights, strata)
    seeds, items = centred.shape[-2:]
    # An item's mean over seeds holds its own effect and some of the seeds' noise, counted already.
    between = (centred.mean(-2) ** 2 - centred.var(-2, ddof=1) / seeds).sum(-1)
    return Noise((differences @ weights).var(-1, ddof=1), np.maximum(between, 0), items)


def item_parts(values: Floats, weights: Floats, strata: NDArray[Any]) -> Floats:
    """Return each item's weighted distance from its subtask's mean: its part of the variance."""
    used = weights > 0
    values, weights = values[..., used], weights[used]
    strata = np.unique(strata[used], return_inverse=True)[1]
    shares = weights[:, None] * (strata[:, None] == np.arange(strata.max() + 1))
    means = values @ (shares / shares.sum(0))
    sizes = np.bincount(strata)[strata]
    return (values - means[..., strata]) * (weights * np.sqrt(sizes / np.maximum(sizes - 1, 1)))


def seed_freedom(seeds: Any, variants: int) -> Any:
    """Pooling the variants' variances earns degrees of freedom. The factor is from simulation."""
    return (seeds - 1) * min(2, (variants + 3) / 4)


def half_width(
    seed_variance: Any, item_variance: Any, items: int, seeds: Any, variants: int, looks: int = 0
) -> Any:
    """Return an interval's half-width, for one of `variants` whose intervals all hold at once.

    `looks` is the number of variants that were compared on these items before, if one was picked
    from among them: fresh seeds do not make the items fresh.
    """
    from scipy import special

    t = special.stdtrit(seed_freedom(seeds, variants), 1 - ERROR_RATE / 2 / variants)
    z = special.stdtrit(max(items - 1, 1), 1 - ERROR_RATE / 2 / max(variants, looks))
    return np.sqrt(t**2 * seed_variance / seeds + z**2 * item_variance)


def floored(seed_variances: Floats) -> Floats:
    """Raise each variance to the mean over the variants: few seeds can make one look quiet."""
    return np.maximum(seed_variances, seed_variances.mean(-1, keepdims=True))


def decide(delta: float, half: float, margin: float, higher_is_better: bool) -> Verdict:
    if abs(delta) > half:
        return "better" if (delta > 0) == higher_is_better else "worse"
    return "equivalent" if abs(delta) + half <= margin else "inconclusive"


@dataclass(frozen=True)
class Comparison:
    delta: float
    interval: tuple[float, float] | None
    verdict: Verdict
    noise: Noise | None = None
    seeds_to_decide: int | None = None
    """If the difference and the noise are as measured. None if no number of seeds would."""
    pairing_gain: float | None = None
    """How many times as many runs independent seeds would need."""


def compare(
    baseline: Floats,
    variants: list[Floats],
    weights: Floats,
    strata: NDArray[Any],
    margin: float,
    higher_is_better: bool,
    looks: int = 0,
) -> list[Comparison]:
    """Compare variants with the baseline. Each array has a row per seed and a column per item."""
    seeds = len(baseline)
    deltas = [float(((variant - baseline) @ weights).mean()) for variant in variants]
    if seeds < 2 or not variants:
        return [Comparison(delta, None, "inconclusive") for delta in deltas]
    noises = [measure_noise(variant - baseline, weights, strata) for variant in variants]
    variances = floored(np.array([noise.seed_variance for noise in noises]))
    counts = np.arange(seeds, max(MOST_SEEDS, seeds) + 1)
    results = []
    for variant, delta, noise, variance in zip(variants, deltas, noises, variances, strict=True):
        halves = half_width(
            variance, noise.item_variance, noise.items, counts, len(variants), looks
        )
        half = float(halves[0])
        verdict = decide(delta, half, margin, higher_is_better)
        # Seeds that agree to within rounding are not independent draws.
        if half < ROUNDING * abs(delta):
            results.append(Comparison(delta, None, "inconclusive", noise))
            continue
        enough = counts[halves < max(abs(delta), margin - abs(delta))]
        needed = int(enough[0]) if verdict == "inconclusive" and len(enough) else None
        unpaired = (variant @ weights).var(ddof=1) + (baseline @ weights).var(ddof=1)
        gain = float(unpaired / noise.seed_variance) if noise.seed_variance else None
        results.append(
            Comparison(delta, (delta - half, delta + half), verdict, noise, needed, gain)
        )
    return results

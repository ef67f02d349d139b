"""A budgeted sweep: seeds go to the thresholds that could still be the best.

Neighbouring thresholds keep nearly the same text, so each run also tells of its neighbours. The
curve is a Gaussian process over the thresholds in order, with an unknown offset for each seed.
Nothing here gives a verdict: the winner is confirmed on fresh seeds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Observation = tuple[int, int, float]
"""A point, a seed, and the score there, higher being better. Point 0 is the baseline."""

_SMOOTHNESS = (1.0, 2.0, 4.0)
"""In steps between thresholds."""
_NOISE = (0.03, 0.1, 0.3, 1.0, 3.0)
"""A run's noise beside the curve's own spread."""


@dataclass(frozen=True)
class Curve:
    """Each point's gain over the baseline, and how far that may be off (one standard deviation)."""

    gain: Floats
    spread: Floats
    promise: Floats
    """An optimistic score, by which points stay in contention."""

    @property
    def best(self) -> int:
        return int(np.argmax(self.gain[1:])) + 1


def round_sizes(thresholds: int, budget: int, is_screened: bool = False) -> list[int]:
    """Return how many runs each round gets.

    The first has every threshold and the baseline, unless a screen stands in for it.
    """
    sizes, left = [thresholds + 1], budget if is_screened else budget - thresholds - 1
    while thresholds > 1 and left >= 2:
        sizes.append(min(max(-(-sizes[-1] * 5 // 9), 2), thresholds, left))
        left -= sizes[-1]
    return sizes[is_screened:]


def search(
    thresholds: int,
    budget: int,
    score: Callable[[Sequence[int], int], Sequence[float]],
    predicted: Sequence[Sequence[float]] = (),
) -> tuple[Curve, list[Observation]]:
    """Spend at most `budget` runs. `score` gives the scores of some points on one seed.

    `predicted` has every point's gain by each seed of a screen, and counts as so many rounds.
    """
    known = [(p, -1 - seed, s) for seed, row in enumerate(predicted) for p, s in enumerate(row)]
    seen: list[Observation] = []
    points = list(range(thresholds + 1))
    for seed, size in enumerate(round_sizes(thresholds, budget, bool(known))):
        if known or seen:
            promise = fit(known + seen, thresholds + 1).promise[1:]
            points = sorted((np.argsort(-promise, kind="stable")[:size] + 1).tolist())
        seen += [(p, seed, s) for p, s in zip(points, score(points, seed), strict=True)]
    return fit(known + seen, thresholds + 1), seen


def fit(seen: Sequence[Observation], points: int) -> Curve:
    """Return the curve, averaged over how smooth and how noisy it may be."""
    where, seeds, scores = (np.array(column) for column in zip(*seen, strict=True))
    # Contrasts within each seed, which its offset cannot touch.
    same_seed = seeds[:, None] == seeds
    values, vectors = np.linalg.eigh(np.eye(len(seeds)) - same_seed / same_seed.sum(1))
    contrasts = vectors[:, values > 0.5].T
    design, data = contrasts @ np.eye(points)[where], contrasts @ scores
    smoothness, noise = (
        np.array(c)[:, None, None] for c in zip(*product(_SMOOTHNESS, _NOISE), strict=True)
    )
    distance = np.abs(np.arange(points)[:, None] - np.arange(points)) * np.sqrt(5) / smoothness
    prior = (1 + distance + distance**2 / 3) * np.exp(-distance)  # Matern 5/2
    covariance = design @ prior @ design.T + noise**2 * np.eye(len(data))
    inverse, lift = np.linalg.inv(covariance), prior @ design.T
    variance = np.maximum(inverse @ data @ data / len(data), 1e-300)
    evidence = -0.5 * (np.linalg.slogdet(covariance)[1] + len(data) * np.log(variance))
    weights = np.exp(evidence - evidence.max())
    weights /= weights.sum()
    means = lift @ inverse @ data
    mean = weights @ means
    posterior = (prior - lift @ inverse @ lift.transpose(0, 2, 1)) * variance[:, None, None]
    apart = means - mean
    joint = np.tensordot(weights, posterior + apart[:, :, None] * apart[:, None, :], 1)

    def spread_from(point: int) -> Floats:
        return np.asarray(
            np.sqrt(np.maximum(np.diag(joint) + joint[point, point] - 2 * joint[point], 0))
        )

    leader = int(np.argmax(mean[1:])) + 1
    promise = mean + spread_from(leader)
    promise[leader] = np.inf
    return Curve(mean - mean[0], spread_from(0), promise)

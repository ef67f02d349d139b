"""The few rules that are worth training: each adds the most to those before it."""

from collections.abc import Sequence

import numpy as np

from fineweb_lab.experiment.screening.curves import Curve
from fineweb_lab.verdicts.effects import Removals, Valuation

MOST_OVERLAP = 0.5
"""Of the smaller of two rules' tokens. Beyond that they are one idea."""
Choice = tuple[Curve, int]


def choose(
    valuation: Valuation, curves: Sequence[Curve], sign: int, plans: Sequence[Sequence[float]]
) -> list[Choice]:
    """Follow the plan that gains most. It gives the share that may be gone after each rule."""
    found = (_follow(valuation, curves, sign, limits) for limits in plans)
    return max(found, key=lambda pair: pair[0])[1]


def _follow(
    valuation: Valuation, curves: Sequence[Curve], sign: int, limits: Sequence[float]
) -> tuple[float, list[Choice]]:
    chosen: list[Choice] = []
    gone, gained = np.zeros(len(valuation.tokens), bool), 0.0
    for limit in limits:
        best: tuple[float, Choice | None] = gained, None
        for curve in (c for c in curves if all(c.signal != other.signal for other, _ in chosen)):
            own = curve.removals
            removes, predicted = valuation.predicted(Removals(own.first * ~gone, own.count))
            is_allowed = (removes <= limit) & (sign * curve.effects.predicted > 0)
            for other, place in chosen:
                theirs = valuation.tokens * other.removals.drops(place) / valuation.tokens.sum()
                smaller = np.minimum(curve.effects.removes, theirs.sum())
                is_allowed &= own.sums(theirs) < MOST_OVERLAP * smaller
            gains = np.where(is_allowed, sign * predicted, -np.inf)
            if gains.max() > best[0]:
                best = gains.max(), (curve, int(gains.argmax()))
        if best[1]:
            gained, (curve, place) = best[0], best[1]
            chosen.append((curve, place))
            gone |= curve.removals.drops(place)
    return gained, chosen

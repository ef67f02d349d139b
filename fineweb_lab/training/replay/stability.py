"""Where a reverse pass stops being stable.

Where training forgets its past, a token's value is at most in proportion to the step that it takes.
Where training is chaotic, values grow exponentially on the way back, and are noise.
"""

from collections.abc import Sequence

import numpy as np

from fineweb_lab.training.replay.schedule import learning_rate
from fineweb_lab.training.scale import Scale

GROWTH = 1.6
"""Of the values' spread for each unit of the learning rate, over its lowest in later steps."""
BLOCKS, SHORTEST_BLOCK = 20, 8


def stable_steps(scale: Scale, spreads: Sequence[float]) -> int:
    """Count the steps that are stable, given their values' spreads from the last step back."""
    size, lowest = _block_size(scale), np.inf
    relative = np.array(spreads) / _lasting_rates(scale)[: len(spreads)]
    for start in range(0, len(spreads), size):
        block = relative[start : start + size]
        level = np.median(block) if len(block) >= SHORTEST_BLOCK else 0
        if not np.isfinite(block).all() or level > GROWTH * lowest:
            return start
        lowest = min(lowest, level or np.inf)
    return len(spreads)


def has_ended(scale: Scale, spreads: Sequence[float]) -> bool:
    """Whether to go back no further. A block that is only begun may hold just a passing burst."""
    whole = len(spreads) - len(spreads) % _block_size(scale)
    return stable_steps(scale, spreads[:whole]) < whole


def _block_size(scale: Scale) -> int:
    return max(scale.steps // BLOCKS, SHORTEST_BLOCK)


def _lasting_rates(scale: Scale) -> list[float]:
    """Return the rate at which momentum applies each step's gradient, from the last step back."""
    found, rate, beta = [], 0.0, scale.optimizer.beta1
    for step in reversed(range(scale.steps)):
        rate = beta * rate + (1 - beta) * learning_rate(scale, step)
        found.append(rate or 1)
    return found

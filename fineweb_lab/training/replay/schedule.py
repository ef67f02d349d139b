"""The learning rate at each step, as nanotron sets it."""

import math

from fineweb_lab.training.scale import Scale


def learning_rate(scale: Scale, step: int) -> float:
    """Steps count from 0, and nanotron takes that one at a rate of 0."""
    own, start = scale.optimizer, scale.optimizer.decay_start(scale.steps)
    if step <= own.warmup_steps:
        return own.learning_rate * step / max(own.warmup_steps, 1)
    done = max(step - start, 0) / (scale.steps - start)
    left = (1 + math.cos(math.pi * done)) / 2 if own.decay == "cosine" else 1 - done
    return own.final_learning_rate + (own.learning_rate - own.final_learning_rate) * left

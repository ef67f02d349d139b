"""One step of the trainer's optimiser, with its clipping, and that step's adjoint."""

import math
from typing import NamedTuple

import torch

from fineweb_lab.training.replay.schedule import learning_rate
from fineweb_lab.training.scale import Scale

ADAM_EPSILON, CLIP_EPSILON = 1e-8, 1e-6
"""nanotron's."""
LEAST_ROOT = 1e-20
"""A weight that has had no gradient has a second moment of 0, where a root has no derivative."""


class State(NamedTuple):
    """The weights and Adam's two moments, or the score's derivative by each."""

    weights: torch.Tensor
    mean: torch.Tensor
    square: torch.Tensor

    @classmethod
    def of(cls, weights: torch.Tensor) -> "State":
        return cls(weights, torch.zeros_like(weights), torch.zeros_like(weights))

    def to(self, device: torch.device | str) -> "State":
        return State(*(part.to(device) for part in self))


class Update:
    def __init__(self, scale: Scale, step: int, gradient: torch.Tensor) -> None:
        own, rate = scale.optimizer, learning_rate(scale, step)
        self._beta1, self._beta2 = own.beta1, own.beta2
        self._decay = 1 - rate * own.weight_decay
        # Both corrections for bias are folded into the rate and the epsilon.
        correction = math.sqrt(1 - own.beta2 ** (step + 1))
        self._rate = rate * correction / (1 - own.beta1 ** (step + 1))
        self._epsilon = ADAM_EPSILON * correction
        self._norm = math.sqrt(gradient.square().sum())
        self._clip = min(own.clip / (self._norm + CLIP_EPSILON), 1)
        self._clipped = gradient * self._clip

    def apply(self, before: State) -> State:
        clipped = self._clipped
        mean = before.mean.lerp(clipped, 1 - self._beta1)
        square = (before.square * self._beta2).addcmul_(clipped, clipped, value=1 - self._beta2)
        divisor = square.sqrt().add_(self._epsilon)
        weights = (before.weights * self._decay).addcdiv_(mean, divisor, value=-self._rate)
        return State(weights, mean, square)

    def pull_back(self, after: State, adjoint: State) -> tuple[State, torch.Tensor]:
        """Return the adjoints of the state before the step, and of the step's gradient."""
        clipped, root = self._clipped, after.square.sqrt().clamp_(min=LEAST_ROOT)
        divisor = root + self._epsilon
        pull = (adjoint.weights / divisor).mul_(self._rate)
        mean = adjoint.mean - pull
        square = adjoint.square.addcdiv(pull.mul_(after.mean / root), divisor, value=0.5)
        gradient = (mean * (1 - self._beta1)).addcmul_(square, clipped, value=2 - 2 * self._beta2)
        if self._clip < 1:  # A clipped gradient can turn, but cannot grow.
            along = float((clipped * gradient).sum()) / self._clip**2
            gradient.sub_(clipped, alpha=along / (self._norm * (self._norm + CLIP_EPSILON)))
        before = adjoint.weights * self._decay, mean.mul_(self._beta1), square.mul_(self._beta2)
        return State(*before), gradient.mul_(self._clip)

"""A run's steps, forwards and backwards.

Give every token a factor of 1 in its step's loss. The derivative of the final score by that factor
is the token's value: the metagradient of Ilyas and Engstrom's MAGIC.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from fineweb_lab.errors import LabError
from fineweb_lab.training.batches import Batches
from fineweb_lab.training.job import Job
from fineweb_lab.training.replay.adam import State, Update
from fineweb_lab.training.replay.flat import FlatLlama

NUDGE = 2e-4
"""How far a finite difference moves a token's loss, in nats: between rounding and curvature."""
TOLERANCE, ATTEMPTS = 4, 8


class Taken(NamedTuple):
    """What going back over a step needs, beside the states around it."""

    losses: torch.Tensor
    gradient: torch.Tensor

    def to(self, device: torch.device | str) -> "Taken":
        return Taken(self.losses.to(device), self.gradient.to(device))


class Steps:
    def __init__(self, job: Job, device: torch.device) -> None:
        self.job, self._batches = job, Batches(job.order)
        self.model = FlatLlama(job.scale.model, device, job.layout.recomputes)

    def first_state(self) -> State:
        if checkpoint := self.job.first_checkpoint:
            saved = [load_file(checkpoint / "adamw" / f"llama.{name}") for name in self.model.names]
            parts = ([own[key] for own in saved] for key in ("master", "exp_avg", "exp_avg_sq"))
            return State(*map(self.model.flattened, parts))
        return State.of(self.model.first_weights(self.job.order.seed))

    def factors(self, step: int) -> torch.Tensor:
        """Return each token's part of the step's mean loss."""
        batch, sequence = self.job.scale.batch, self.job.scale.sequence
        return torch.full((batch, sequence), 1 / (batch * (sequence - 1)), device=self.model.device)

    def forward(self, step: int, before: State) -> tuple[State, Taken]:
        taken = self._at(step, before.weights)
        if not math.isfinite(taken.losses.sum()):
            raise LabError(
                f"The run of {self.job.title} diverged at step {step + 1}. "
                "Lower scale.optimizer.learning_rate=."
            )
        return Update(self.job.scale, step, taken.gradient).apply(before), taken

    def backward(
        self, step: int, around: tuple[State, State], taken: Taken, adjoint: State, reach: float
    ) -> tuple[State, torch.Tensor, float]:
        """Return the adjoint before a step, its tokens' values, and the next step's `reach`.

        Moving the weights along the gradient's adjoint gives both the Hessian's product and the
        values as differences. `reach` is a first guess at how far, which the losses then correct.
        """
        (before, after), update = around, Update(self.job.scale, step, taken.gradient)
        adjoint, direction = update.pull_back(after, adjoint)
        if not 0 < (length := float(direction.abs().max())) < math.inf:
            return adjoint, torch.full_like(taken.losses, length), reach
        for _ in range(ATTEMPTS):
            # One side halves the cost. Changing sides at each step cancels the curvature's bias.
            size = (-1) ** step * reach / length
            moved = self._at(step, before.weights.add(direction, alpha=size))
            change = moved.losses.sub_(taken.losses)
            excess = min(max(float(change.square().mean().sqrt()) / NUDGE, 1e-3), 1e3)
            reach /= excess
            if 1 / TOLERANCE < excess < TOLERANCE:
                break
        adjoint.weights.add_(moved.gradient.sub_(taken.gradient), alpha=1 / size)
        return adjoint, change.mul_(self.factors(step)).div_(size), reach

    def pieces(self, step: int) -> NDArray[Any]:
        return self._batches.pieces(step - self.job.first_step)

    def by_piece(self, step: int, values: torch.Tensor) -> NDArray[Any]:
        lengths = self.pieces(step)["length"]
        return np.add.reduceat(values.cpu().double().numpy().ravel(), lengths.cumsum() - lengths)

    def _at(self, step: int, weights: torch.Tensor) -> Taken:
        ids = self._batches.read(step - self.job.first_step, 0, self.job.scale.batch)
        factors, rows = self.factors(step), self.job.layout.micro_batch
        return Taken(*self.model.losses(weights, torch.from_numpy(ids), factors, rows))

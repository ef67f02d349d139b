"""Cross-entropy that never holds the full logits.

The logits are taken in bits, since a CPU raises 2 to a power twice as fast as e.
"""

import math
from typing import Any

import torch

from fineweb_lab.execution.processor import multiply
from fineweb_lab.training.memory import CHUNK_LOGITS

NATS_PER_BIT = math.log(2)
SAFE_LOGIT = 40.0
"""Below this size, exponentials and their sums are far inside single precision."""
Chunk = tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]
"""The summed loss, its gradient, and a factor per row that the gradient still lacks."""


def chunk_rows(weight: torch.Tensor) -> int:
    """Each chunk reads the whole weight, so fewer rows than its width would waste the time."""
    return max(CHUNK_LOGITS[weight.device.type] // len(weight), 2 * weight.shape[1])


def fusable(logits: torch.Tensor, labels: torch.Tensor, are_small: bool) -> Chunk:
    """Take the loss in a form that compiles to one kernel."""
    exact = logits.float() * NATS_PER_BIT
    normaliser = exact.logsumexp(1, keepdim=True)
    is_right = torch.arange(logits.shape[1], device=labels.device) == labels
    gradient = (exact - normaliser).exp() - is_right.float()
    return (normaliser - exact.gather(1, labels)).sum(), gradient.to(logits.dtype), None


def in_place(logits: torch.Tensor, labels: torch.Tensor, are_small: bool) -> Chunk:
    """Take it with the fewest passes over memory, for when nothing is compiled."""
    exact = logits.float()
    if not are_small:
        exact.sub_(exact.amax(1, keepdim=True))
    right = exact.gather(1, labels)
    total = exact.exp2_().sum(1, keepdim=True)
    gradient = exact.scatter_add_(1, labels, -total).to(logits.dtype)
    return (total.log() - NATS_PER_BIT * right).sum(), gradient, total.reciprocal().to(logits.dtype)


class ChunkedCrossEntropy(torch.autograd.Function):
    """The mean loss of `hidden @ weight.T`. Each chunk's gradient is taken as it is computed."""

    @staticmethod
    def forward(
        ctx: Any, hidden: torch.Tensor, weight: torch.Tensor, labels: torch.Tensor, chunk_loss: Any
    ) -> torch.Tensor:
        rows = chunk_rows(weight)
        loss = hidden.new_zeros((), dtype=torch.float32)
        in_bits = (weight / NATS_PER_BIT).to(hidden.dtype)
        hidden_gradient, weight_gradient = torch.empty_like(hidden), torch.zeros_like(weight)
        # No logit exceeds the product of the norms. Asking would stall a GPU.
        are_small = not hidden.is_cuda and bool(
            hidden.norm(dim=1).max() * weight.norm(dim=1).max() < SAFE_LOGIT
        )
        for start in range(0, len(hidden), rows):
            part = slice(start, start + rows)
            inputs = hidden[part]
            logits = multiply(inputs, in_bits.T)
            summed, gradient, lacking = chunk_loss(logits, labels[part, None], are_small)
            loss += summed
            hidden_gradient[part] = multiply(gradient, in_bits)
            if lacking is not None:
                hidden_gradient[part] *= lacking
                inputs = inputs * lacking
            if hidden.is_cuda:
                weight_gradient.addmm_(gradient.T, inputs)
            else:
                weight_gradient += multiply(gradient.T, inputs)
        ctx.save_for_backward(hidden_gradient, weight_gradient)
        return loss / len(hidden)

    @staticmethod
    def backward(ctx: Any, *outputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None]:
        hidden_gradient, weight_gradient = ctx.saved_tensors
        factor = outputs[0] / len(hidden_gradient)
        return hidden_gradient * (factor * NATS_PER_BIT), weight_gradient * factor, None, None

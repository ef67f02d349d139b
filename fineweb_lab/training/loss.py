"""Cross-entropy that never holds the full logits."""

from typing import Any

import torch

CPU_CHUNK_LOGITS = 1 << 19  # 2 MB, which stays in the processor's cache.
GPU_CHUNK_LOGITS = 1 << 28


def fusable(logits: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the summed loss and its gradient, in a form that compiles to one kernel."""
    exact = logits.float()
    normaliser = exact.logsumexp(1, keepdim=True)
    is_right = torch.arange(logits.shape[1], device=labels.device) == labels
    gradient = (exact - normaliser).exp() - is_right.float()
    return (normaliser - exact.gather(1, labels)).sum(), gradient.to(logits.dtype)


def in_place(logits: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the same with the fewest passes over memory, for when nothing is compiled."""
    exact = logits.float()
    right, top = exact.gather(1, labels), exact.amax(1, keepdim=True)
    total = exact.sub_(top).exp_().sum(1, keepdim=True)
    gradient = exact.div_(total).scatter_add_(1, labels, torch.full_like(right, -1))
    return (total.log() + top - right).sum(), gradient.to(logits.dtype)


class ChunkedCrossEntropy(torch.autograd.Function):
    """The mean loss of `hidden @ weight.T`. Each chunk's gradient is taken as it is computed."""

    @staticmethod
    def forward(
        ctx: Any, hidden: torch.Tensor, weight: torch.Tensor, labels: torch.Tensor, chunk_loss: Any
    ) -> torch.Tensor:
        budget = GPU_CHUNK_LOGITS if hidden.is_cuda else CPU_CHUNK_LOGITS
        # Each chunk reads the whole weight, so fewer rows than its width would waste the time.
        rows = max(budget // len(weight), 2 * hidden.shape[1])
        loss = hidden.new_zeros((), dtype=torch.float32)
        hidden_gradient, weight_gradient = torch.empty_like(hidden), torch.zeros_like(weight)
        for start in range(0, len(hidden), rows):
            part = slice(start, start + rows)
            summed, gradient = chunk_loss(hidden[part] @ weight.T, labels[part, None])
            loss += summed
            torch.mm(gradient, weight, out=hidden_gradient[part])
            weight_gradient.addmm_(gradient.T, hidden[part])
        ctx.save_for_backward(hidden_gradient, weight_gradient)
        return loss / len(hidden)

    @staticmethod
    def backward(ctx: Any, *outputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None]:
        hidden_gradient, weight_gradient = ctx.saved_tensors
        factor = outputs[0] / len(hidden_gradient)
        return hidden_gradient * factor, weight_gradient * factor, None, None

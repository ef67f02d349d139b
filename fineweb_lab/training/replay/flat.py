"""The trainer's model as a function of one vector of weights, with a loss for every token."""

from collections.abc import Iterable

import torch

from fineweb_lab.execution.processor import multiply
from fineweb_lab.training.export import import_weights
from fineweb_lab.training.loss import NATS_PER_BIT, chunk_rows
from fineweb_lab.training.model import Llama
from fineweb_lab.training.scale import ImportedShape, Shape


class FlatLlama:
    def __init__(self, shape: Shape, device: torch.device, recomputes: bool) -> None:
        torch.set_float32_matmul_precision("highest")  # TF32 would drown a finite difference.
        self.device, self._llama = device, Llama(shape).to(device)
        self._llama.recomputes = recomputes
        self.names, weights = zip(*self._llama.named_parameters(), strict=True)
        self._weights = self.flattened(weights)
        self._gradient = torch.zeros_like(self._weights)
        sizes = [weight.numel() for weight in weights]
        views = self._weights.split(sizes), self._gradient.split(sizes)
        for weight, data, gradient in zip(weights, *views, strict=True):
            weight.data, weight.grad = data.view_as(weight), gradient.view_as(weight)

    def flattened(self, parts: Iterable[torch.Tensor]) -> torch.Tensor:
        """Join a tensor for each of `names`."""
        return torch.cat([part.detach().flatten() for part in parts]).to(self.device)

    def first_weights(self, seed: int) -> torch.Tensor:
        if isinstance(shape := self._llama.shape, ImportedShape):
            import_weights(self._llama, shape.checkpoint.folder)
        else:
            self._llama.initialise(seed)
        return self._weights.clone()

    def losses(
        self, weights: torch.Tensor, ids: torch.Tensor, factors: torch.Tensor, rows: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each token's loss in nats, and the gradient of their sum under `factors`.

        It reads `rows` sequences at a time. A first token, or one with the factor 0, has no loss.
        """
        self._weights.copy_(weights)
        self._gradient.zero_()
        found = torch.zeros(ids.shape, device=self.device)
        parts = (whole.to(self.device).split(rows) for whole in (ids, factors, found))
        for own_ids, own_factors, own_losses in zip(*parts, strict=True):
            row, place = own_factors[:, 1:].nonzero(as_tuple=True)
            with torch.enable_grad():
                hidden = self._llama.hidden(own_ids).flatten(0, 1)
                hidden = hidden.index_select(0, row * ids.shape[1] + place)
            scored = row, place + 1
            own_losses[scored], gradient = self._head(hidden, own_ids[scored], own_factors[scored])
            hidden.backward(gradient)
        return found, self._gradient.clone()

    @torch.no_grad()
    def _head(
        self, hidden: torch.Tensor, labels: torch.Tensor, factors: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Add the output layer's gradient. Return the losses, and the gradient of `hidden`."""
        weight = self._llama.output_weight
        rows = chunk_rows(weight)
        losses, gradient = torch.empty_like(factors), torch.empty_like(hidden)
        for start in range(0, len(hidden), rows):
            part = slice(start, start + rows)
            inputs, right = hidden[part], labels[part, None]
            logits = multiply(inputs / NATS_PER_BIT, weight.T)
            own = logits.sub_(logits.amax(1, keepdim=True)).gather(1, right)
            total = logits.exp2_().sum(1, keepdim=True)
            losses[part] = (total.log() - NATS_PER_BIT * own)[:, 0]
            errors, share = logits.scatter_add_(1, right, -total), factors[part, None] / total
            gradient[part] = multiply(errors, weight).mul_(share)
            weight.grad += multiply(errors.T, inputs * share)  # type: ignore[operator]
        return losses, gradient

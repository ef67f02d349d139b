"""A suite's score as a smooth function of the weights, and its gradient."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from fineweb_lab.evaluation.items import Items
from fineweb_lab.evaluation.packing import Window, windows
from fineweb_lab.evaluation.suite import HELDOUT, Item, Metric
from fineweb_lab.tokens.tokenizer import Tokenizer
from fineweb_lab.training.loss import NATS_PER_BIT
from fineweb_lab.training.replay.flat import FlatLlama

BATCH_TOKENS = 2048
ROW_STEP = 16
"""Rows are padded to a multiple of this, so that the processor's kernels meet few shapes."""
SOFTNESS = 0.25
"""Accuracy has no slope, so each choice is softened by this much of the spread of the margins."""
Choice = tuple[Item, int]


class Objective:
    def __init__(
        self, model: FlatLlama, tokenizer: Tokenizer, longest: int, items: Items, metric: Metric
    ) -> None:
        self._model, self._tokenizer, self._longest = model, tokenizer, longest
        self._items, self._metric = items, metric

    def gradient(self, weights: torch.Tensor) -> tuple[float, torch.Tensor]:
        """Return the score and its gradient."""
        items, metric = self._items, self._metric
        if metric == "acc_norm":
            return self._accuracy(weights, items)
        is_heldout = items.task_of == HELDOUT
        sizes = np.array([len(_answer(item).encode()) for item in items.all])
        if metric == "heldout_bits_per_byte":
            slopes = is_heldout / sizes[is_heldout].sum() / NATS_PER_BIT
        else:
            slopes = items.weights(~is_heldout) / sizes / NATS_PER_BIT
        used = np.flatnonzero(slopes)
        choices = [(items.all[place], items.all[place].gold) for place in used]
        losses, gradient = self._losses(weights, choices, torch.from_numpy(slopes[used]))
        return float(losses.numpy() @ slopes[used]), gradient

    @torch.enable_grad()
    def _accuracy(self, weights: torch.Tensor, items: Items) -> tuple[float, torch.Tensor]:
        shares = items.weights(np.array([len(item.choices) > 1 for item in items.all]))
        used = [item for item, share in zip(items.all, shares, strict=True) if share]
        choices = [(item, place) for item in used for place in range(len(item.choices))]
        losses = self._losses(weights, choices, torch.ones(len(choices)))[0].requires_grad_()
        lengths = [max(len(item.choices[place].removeprefix(" ")), 1) for item, place in choices]
        costs = (losses / torch.tensor(lengths)).split([len(item.choices) for item in used])
        table = torch.nn.utils.rnn.pad_sequence(list(costs), True, torch.inf)
        gold = torch.tensor([[item.gold] for item in used])
        margins = table.scatter(1, gold, torch.inf).amin(1) - table.gather(1, gold)[:, 0]
        width = SOFTNESS * margins.detach().square().mean().sqrt().clamp(min=1e-9)
        own = torch.from_numpy(shares[shares > 0])
        (slopes,) = torch.autograd.grad((margins / width).sigmoid() @ own, losses)
        return float((margins > 0).double() @ own), self._losses(weights, choices, slopes)[1]

    def _losses(
        self, weights: torch.Tensor, choices: Sequence[Choice], slopes: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each choice's loss in nats, and the gradient of their sum under `slopes`."""
        found, gradient = torch.zeros(len(choices), dtype=torch.float64), torch.zeros_like(weights)
        for batch, width in self._batches(choices):
            ids = torch.tensor([(*w.ids, *[0] * (width - len(w.ids))) for w in batch])
            ends, scored, owners = torch.tensor(
                [(len(w.ids), w.scored, w.request) for w in batch]
            ).T
            behind = ends[:, None] - torch.arange(width)
            factors = ((behind > 0) & (behind <= scored[:, None])) * slopes[owners, None].float()
            losses, part = self._model.losses(weights, ids, factors, len(batch))
            found.index_add_(0, owners, losses.cpu().double().sum(1))
            gradient += part
        return found, gradient

    def _batches(self, choices: Sequence[Choice]) -> Iterator[tuple[list[Window], int]]:
        every: list[Window] = []
        encode = self._tokenizer.encode
        for number, (item, place) in enumerate(choices):
            whole = encode(item.context + item.choices[place])
            split = min(len(encode(item.context.rstrip())), len(whole) - 1)
            context = whole[:split] or [self._tokenizer.end]
            every += windows(context, whole[split:], number, self._longest)
        every.sort(key=lambda window: -len(window.ids))
        start = 0
        while start < len(every):
            width = -(-len(every[start].ids) // ROW_STEP) * ROW_STEP
            batch = every[start : start + max(BATCH_TOKENS // width, 1)]
            start += len(batch)
            yield batch, width


def _answer(item: Item) -> str:
    """Space at the end of the context is scored as part of the answer."""
    return item.context[len(item.context.rstrip()) :] + item.choices[item.gold]

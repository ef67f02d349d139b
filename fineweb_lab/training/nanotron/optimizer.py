"""The gradient accumulator and the optimiser that nanotron's trainer is given.

Its own need DDP, which cuts compiled blocks apart, equal shares of the batch, and as many
processes for resuming as there were for saving.
"""

from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from safetensors.torch import load_file, save_file

from fineweb_lab.training.scale import Optimizer

Tensors = dict[str, torch.Tensor]


class Gradients:
    """Sums each weight's gradient as it appears, and on the last pass averages it over ranks."""

    def __init__(self, weights: Tensors, dtype: torch.dtype, passes: int) -> None:
        self.sums = {name: torch.empty_like(w.detach(), dtype=dtype) for name, w in weights.items()}
        self._passes, self._done = passes, 0
        self._averaging: list[Any] = []
        for name, weight in weights.items():
            weight.register_post_accumulate_grad_hook(partial(self._take, name))

    def backward(self, loss: torch.Tensor) -> None:
        loss.backward()
        self._done = (self._done + 1) % self._passes

    def sync_gradients_across_dp(self, **_: object) -> None:
        while self._averaging:
            self._averaging.pop().wait()

    def get_grad_buffer(self, name: str) -> torch.Tensor:
        return self.sums[name]

    def _take(self, name: str, weight: Any) -> None:
        total = self.sums[name]
        (total.add_ if self._done else total.copy_)(weight.grad)
        weight.grad = None
        if self._done == self._passes - 1 and dist.get_world_size() > 1:
            self._averaging.append(dist.all_reduce(total, dist.ReduceOp.AVG, async_op=True))


class AdamW:
    """Its moments and its copy of the weights are fp32, since bf16 would round small steps away.

    If `sharded` (ZeRO-1), each weight has one rank that updates it and sends it to the others.
    """

    def __init__(
        self, weights: Tensors, gradients: Gradients, settings: Optimizer, sharded: bool
    ) -> None:
        self._weights = {name: weight.detach() for name, weight in weights.items()}
        self._sums, self._sharded = gradients.sums, sharded
        self._owners = owners({n: w.numel() for n, w in weights.items()}, dist.get_world_size())
        self._masters = {
            name: weight.float()  # The same memory, if it is fp32 already.
            for name, weight in self._weights.items()
            if not sharded or self._owners[name] == dist.get_rank()
        }
        self._adam = torch.optim.AdamW(
            [{"params": list(self._masters.values())}],
            settings.learning_rate,
            (settings.beta1, settings.beta2),
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.param_groups = self._adam.param_groups
        # Made at the first step, as torch would, they would land among freed activations.
        for master in self._masters.values():
            moments = {name: torch.zeros_like(master) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[master] = {"step": master.new_zeros(()), **moments}

    def get_base_optimizer(self) -> torch.optim.Optimizer:
        return self._adam

    def step(self) -> None:
        is_fp32 = all(total.dtype == torch.float32 for total in self._sums.values())
        # Narrower gradients are widened one at a time, or they would have saved nothing.
        for names in [list(self._masters)] if is_fp32 else [[name] for name in self._masters]:
            for name in names:
                self._masters[name].grad = self._sums[name].float()
            self._adam.step()
            for name in names:
                self._masters[name].grad = None
                if self._masters[name] is not self._weights[name]:
                    self._weights[name].copy_(self._masters[name])
        if self._sharded:
            for name, weight in self._weights.items():
                dist.broadcast(weight, self._owners[name])

    def zero_grad(self) -> None:
        """Do nothing, since a step's first pass overwrites the sums."""

    def save(self, folder: Path) -> None:
        """Write a file for each weight, so that any number of ranks can read just their own."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, master in self._masters.items():
            if self._owners[name] == dist.get_rank():
                save_file(self._state(master), folder / name)

    def load(self, folder: Path) -> None:
        for name, master in self._masters.items():
            saved = load_file(folder / name)
            for part, tensor in self._state(master).items():
                tensor.copy_(saved[part])

    def _state(self, master: torch.Tensor) -> Tensors:
        return {"master": master, **self._adam.state[master]}


def owners(sizes: dict[str, int], ranks: int) -> dict[str, int]:
    """Deal the weights out, largest first, each to the rank that has least."""
    loads, found = [0] * ranks, {}
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        found[name] = loads.index(min(loads))
        loads[found[name]] += sizes[name]
    return found

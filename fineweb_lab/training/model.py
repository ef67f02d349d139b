"""A Llama that runs on any device and needs no flash-attn.

Shapes: b is the batch, s the sequence, h the heads and d their size.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
import xxhash
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from fineweb_lab.training import loss
from fineweb_lab.training.layers import attention, linear, rms_norm
from fineweb_lab.training.scale import Shape

Rotary = tuple[torch.Tensor, torch.Tensor]


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return linear(input, self.weight)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        projected = (shape.heads + 2 * shape.kv_heads) * shape.head_size
        self.attention_norm = nn.RMSNorm(shape.width, shape.conventions.norm_epsilon)
        self.qkv = Linear(shape.width, projected)
        self.attention_out = Linear(shape.width, shape.width)
        self.mlp_norm = nn.RMSNorm(shape.width, shape.conventions.norm_epsilon)
        self.gate = Linear(shape.width, shape.feed_forward)
        self.up = Linear(shape.width, shape.feed_forward)
        self.mlp_out = Linear(shape.feed_forward, shape.width)

    def forward(self, x: torch.Tensor, rotary: Rotary, dtype: torch.dtype) -> torch.Tensor:
        """Add to the residual stream, which has a row for each token, multiplying in `dtype`."""
        heads, kv_heads, size = self.shape.heads, self.shape.kv_heads, self.shape.head_size
        cos, sin = rotary
        qkv = self.qkv(_normed(x, self.attention_norm, dtype))
        qkv = qkv.view(-1, len(cos), heads + 2 * kv_heads, size)  # b s h d
        qk, v = qkv.split((heads + kv_heads, kv_heads), dim=2)
        # Hugging Face's rotary layout, which pairs each half of a head with the other.
        qk = qk.to(cos.dtype)
        qk = (qk * cos).addcmul_(qk.roll(size // 2, -1), sin).to(dtype)
        q, k = qk.transpose(1, 2).split((heads, kv_heads), dim=1)
        mixed = attention(q, k, v.transpose(1, 2)).transpose(1, 2).reshape(x.shape)
        x = x + self.attention_out(mixed).to(x.dtype)
        normed = _normed(x, self.mlp_norm, dtype)
        gated = functional.silu(self.gate(normed)) * self.up(normed)
        return x + self.mlp_out(gated).to(x.dtype)


def _normed(x: torch.Tensor, norm: nn.RMSNorm, dtype: torch.dtype) -> torch.Tensor:
    return rms_norm(x, norm.weight, norm.eps or 0).to(dtype)


class Llama(nn.Module):
    def __init__(self, shape: Shape, precision: torch.dtype = torch.float32) -> None:
        """Products are taken in `precision`. The residual stream has that of the weights."""
        super().__init__()
        self.shape, self.precision = shape, precision
        self.recomputes = False
        """Whether to keep only each block's input, and compute the rest again going backwards."""
        self.embedding = nn.Embedding(shape.vocabulary, shape.width)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = nn.RMSNorm(shape.width, shape.conventions.norm_epsilon)
        if not shape.conventions.tied:
            self.head = nn.Linear(shape.width, shape.vocabulary, bias=False)
        self._chunk_loss: Callable[..., object] = loss.in_place
        # Not buffers, which would be cast to bf16 and lose the later positions.
        self._rotary: dict[int, Rotary] = {}

    @property
    def output_weight(self) -> torch.Tensor:
        return self.embedding.weight if self.shape.conventions.tied else self.head.weight

    def initialise(self, seed: int) -> None:
        """Draw each weight from the seed and its own name, so that the layout cannot matter."""

        def draw(name: str, weight: torch.Tensor) -> None:
            if weight.ndim == 1:
                weight.detach().fill_(1)
                return
            std = self.shape.init_std
            if name.endswith("_out.weight"):  # GPT-2's scaling of what adds to the residual.
                std /= math.sqrt(2 * self.shape.layers)
            generator = torch.Generator().manual_seed(xxhash.xxh32_intdigest(f"{seed} {name}"))
            weight.detach().copy_(torch.randn(weight.shape, generator=generator).mul_(std))

        with ThreadPoolExecutor(1 if self.output_weight.is_cpu else 8) as threads:
            list(threads.map(draw, *zip(*self.named_parameters(), strict=True)))

    def hidden(self, ids: torch.Tensor) -> torch.Tensor:
        x = self.embedding(ids.flatten())
        rotary = self._rotary_tables(ids.shape[1], ids.device)
        for block in self.blocks:
            run = partial(checkpoint, block, use_reentrant=False) if self.recomputes else block
            x = run(x, rotary, self.precision)
        return _normed(x, self.norm, self.precision).unflatten(0, ids.shape)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the mean loss of predicting each token from those before it in its sequence."""
        hidden = self.hidden(ids)[:, :-1].flatten(0, 1)
        mean: torch.Tensor = loss.ChunkedCrossEntropy.apply(  # type: ignore[no-untyped-call]
            hidden, self.output_weight, ids[:, 1:].flatten(), self._chunk_loss
        )
        return mean

    def compile_blocks(self) -> None:
        for block in self.blocks:
            block.compile(fullgraph=True, dynamic=False)
        self._chunk_loss = torch.compile(loss.fusable, fullgraph=True, dynamic=False)

    def multiply_in_fp8(self) -> None:
        from torchao.float8 import convert_to_float8_training

        convert_to_float8_training(self.blocks)

    def _rotary_tables(self, length: int, device: torch.device) -> Rotary:
        if length not in self._rotary:
            size, base = self.shape.head_size, self.shape.conventions.rope_base
            speeds = base ** -(torch.arange(0, size, 2, dtype=torch.float32) / size)
            angles = torch.outer(torch.arange(length, dtype=torch.float32), speeds)[:, None]
            cos, sin = angles.cos().to(device), angles.sin().to(device)
            self._rotary[length] = torch.cat((cos, cos), -1), torch.cat((-sin, sin), -1)
        return self._rotary[length]

"""Llama on `scaled_dot_product_attention`, which runs on any device and needs no flash-attn.

Shapes: b is the batch, s the sequence, h the heads and d their size.
"""

import math
from collections.abc import Callable

import torch
import xxhash
from torch import nn
from torch.nn import functional

from fineweb_lab.training import loss
from fineweb_lab.training.scale import Shape

NORM_EPSILON = 1e-5
ROPE_THETA = 10_000.0


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        projected = (shape.heads + 2 * shape.kv_heads) * shape.head_size
        self.attention_norm = nn.RMSNorm(shape.width, NORM_EPSILON)
        self.qkv = nn.Linear(shape.width, projected, bias=False)
        self.attention_out = nn.Linear(shape.width, shape.width, bias=False)
        self.mlp_norm = nn.RMSNorm(shape.width, NORM_EPSILON)
        self.gate = nn.Linear(shape.width, shape.feed_forward, bias=False)
        self.up = nn.Linear(shape.width, shape.feed_forward, bias=False)
        self.mlp_out = nn.Linear(shape.feed_forward, shape.width, bias=False)

    def forward(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        heads, kv_heads, size = self.shape.heads, self.shape.kv_heads, self.shape.head_size
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (-1, size))  # b s h d
        qk, v = qkv.split((heads + kv_heads, kv_heads), dim=2)
        # Hugging Face's rotary layout, which pairs each half of a head with the other.
        qk = (qk * cos + qk.roll(size // 2, -1) * sin).to(x.dtype)
        q, k = qk.transpose(1, 2).split((heads, kv_heads), dim=1)
        mixed = functional.scaled_dot_product_attention(
            q, k, v.transpose(1, 2), is_causal=True, enable_gqa=heads != kv_heads
        )
        x = x + self.attention_out(mixed.transpose(1, 2).flatten(2))
        normed = self.mlp_norm(x)
        result: torch.Tensor = x + self.mlp_out(
            functional.silu(self.gate(normed)) * self.up(normed)
        )
        return result


class Llama(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocabulary, shape.width)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = nn.RMSNorm(shape.width, NORM_EPSILON)
        self._chunk_loss: Callable[..., object] = loss.in_place
        # Not buffers, which would be cast to bf16 and lose the later positions.
        self._rotary: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    @torch.no_grad()
    def initialise(self, seed: int) -> None:
        """Draw each weight from the seed and its own name, so that the layout cannot matter."""
        for name, weight in self.named_parameters():
            if weight.ndim == 1:
                weight.fill_(1)
                continue
            std = self.shape.init_std
            if name.endswith("_out.weight"):  # GPT-2's scaling of what adds to the residual.
                std /= math.sqrt(2 * self.shape.layers)
            generator = torch.Generator().manual_seed(xxhash.xxh32_intdigest(f"{seed} {name}"))
            weight.copy_(torch.randn(weight.shape, generator=generator).mul_(std))

    def hidden(self, ids: torch.Tensor) -> torch.Tensor:
        x: torch.Tensor = self.embedding(ids)
        cos, sin = self._rotary_tables(ids.shape[1], ids.device)
        for block in self.blocks:
            x = block(x, cos, sin)
        normed: torch.Tensor = self.norm(x)
        return normed

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """Return the mean loss of predicting each token from those before it in its sequence."""
        hidden = self.hidden(ids)[:, :-1].flatten(0, 1)
        mean: torch.Tensor = loss.ChunkedCrossEntropy.apply(  # type: ignore[no-untyped-call]
            hidden, self.embedding.weight, ids[:, 1:].flatten(), self._chunk_loss
        )
        return mean

    def compile_blocks(self) -> None:
        for block in self.blocks:
            block.compile()
        self._chunk_loss = torch.compile(loss.fusable)

    def _rotary_tables(
        self, length: int, device: torch.device
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if length not in self._rotary:
            size = self.shape.head_size
            speeds = ROPE_THETA ** -(torch.arange(0, size, 2, dtype=torch.float32) / size)
            angles = torch.outer(torch.arange(length, dtype=torch.float32), speeds)[:, None]
            cos, sin = angles.cos().to(device), angles.sin().to(device)
            self._rotary[length] = torch.cat((cos, cos), -1), torch.cat((-sin, sin), -1)
        return self._rotary[length]

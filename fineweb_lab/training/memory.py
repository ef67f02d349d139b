"""The memory that one process of a run needs. `python -m analysis.gpu_memory` checks it."""

from dataclasses import dataclass

from fineweb_lab.training.scale import Scale

CHUNK_LOGITS = {"cpu": 1 << 20, "cuda": 1 << 28}
"""The loss takes this many logits at a time. On a CPU they are 4 MB, and stay in its cache."""


@dataclass(frozen=True)
class Footprint:
    scale: Scale
    kind: str
    weight_bytes: int
    gradient_bytes: int
    compiled: bool = False
    shards: int = 1
    """The ranks that the optimiser's state is divided among."""
    recomputes: bool = False
    """Whether each block's activations are computed again for the backward pass."""

    @property
    def state(self) -> int:
        """Weights, gradients, Adam's two moments, and its fp32 copy of narrower weights."""
        model = self.scale.model
        own = max(model.parameters // self.shards, model.embedding_parameters)
        everywhere = (self.weight_bytes + self.gradient_bytes) * model.parameters
        return everywhere + own * (8 if self.weight_bytes == 4 else 12)

    def peak(self, micro_batch: int) -> int:
        model, size = self.scale.model, self.weight_bytes
        tokens = micro_batch * self.scale.sequence
        keys = 2 * model.kv_heads * model.head_size
        widths, hiddens = (8, 3) if self.compiled else (8, 4)
        block = tokens * size * (widths * model.width + keys + hiddens * model.feed_forward)
        stream = tokens * size * model.width
        logits = min(tokens * model.vocabulary, CHUNK_LOGITS[self.kind])
        loss = logits * (2 * size if self.compiled else 8) + 2 * size * model.embedding_parameters
        if self.recomputes:
            return self.state + model.layers * stream + max(loss + 4 * stream, 3 * block // 2)
        return self.state + model.layers * block + loss + 4 * stream

    def fitting(self, memory: float) -> int:
        """Return the most sequences of a batch that one pass can take."""
        counts = range(1, self.scale.batch + 1)
        return max((count for count in counts if self.peak(count) <= memory), default=0)

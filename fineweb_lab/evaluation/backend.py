"""A lighteval backend for causal models that reads each context once for all its choices.

It also computes logits only where a token is scored, which for a small model is half the work.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import transformers
from transformers.pytorch_utils import Conv1D

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.evaluation import lighteval_patches as lighteval
from fineweb_lab.evaluation.batches import Batch, packed
from fineweb_lab.execution import gpus, progress
from fineweb_lab.execution.processor import multiply
from fineweb_lab.store.keys import digest

BATCH_TOKENS = {"cpu": 2048, "cuda": 8192}
USUAL_ROW, LONGEST_ROW = 128, 1024
DEFAULT_LENGTH = 2048
CACHED_LOGITS = 1 << 20  # At most 4 MB, which stays in the processor's cache.
TEXTS_AT_ONCE = 1000
Projection = Callable[[torch.Tensor], torch.Tensor]
_last_encoded: dict[str, list[list[int]]] = {}
"""An experiment's models share one tokenizer, which takes a sixth of a small one's time."""


class SharedContextModel(lighteval.LightevalModel):
    add_special_tokens = False  # No BOS, as in the paper.

    def __init__(self, folder: Path, device: torch.device) -> None:
        dtype = "auto" if device.type == "cuda" else torch.float32  # A GPU keeps the model's own.
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, trust_remote_code=False, split_special_tokens=True
            )
            model: Any = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=dtype, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise LabError(
                f"transformers cannot load {folder} as a causal model: {first_line(error)}. "
                "Check model=."
            ) from None
        self.model, self.device = model.to(device).eval(), device
        for module in list(model.modules()):
            if device.type == "cpu" and type(module) in (torch.nn.Linear, Conv1D):
                weight = module.weight if type(module) is Conv1D else module.weight.T
                module.forward = partial(_affine, weight.detach(), module.bias)
            for name, child in module.named_children():
                if type(child).__name__ == "NewGELUActivation":  # The same, in one pass of eight.
                    setattr(module, name, torch.nn.GELU("tanh"))
        self.config = lighteval.ModelConfig(model_name=folder.name)
        # lighteval's own cache is keyed by the model's path. The store does that job by content.
        self._cache = SimpleNamespace(_init_registry=lambda _: None)

    @property
    def tokenizer(self) -> Any:
        return self._tokenizer

    @property
    def max_length(self) -> int:
        config = self.model.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or DEFAULT_LENGTH

    def loglikelihood(self, docs: list[Any]) -> list[Any]:
        pairs = self.encode(docs)
        scores = iter(self.score([pair for doc in pairs for pair in doc]))
        return [
            lighteval.ModelResponse(
                logprobs=[next(scores) for _ in doc], output_tokens=[answer for _, answer in doc]
            )
            for doc in pairs
        ]

    def encode(self, docs: list[Any]) -> list[list[tuple[list[int], list[int]]]]:
        """Encode each context together with each choice, as the paper did, and split them after."""
        texts = [t for d in docs for t in (d.query.rstrip(), *(d.query + c for c in d.choices))]
        encoded = iter(self._token_ids(texts))
        start = self._tokenizer.bos_token_id
        start = self._tokenizer.eos_token_id if start is None else start
        pairs = []
        for doc in docs:
            context, wholes = next(encoded), [next(encoded) for _ in doc.choices]
            splits = [min(len(context), len(whole) - 1) for whole in wholes]
            pairs.append([(w[:n] or [start], w[n:]) for w, n in zip(wholes, splits, strict=True)])
        return pairs

    def _token_ids(self, texts: list[str]) -> list[list[int]]:
        backend = getattr(self._tokenizer, "backend_tokenizer", None)
        key = digest(backend and backend.to_str(), texts)
        if backend is None or key not in _last_encoded:
            _last_encoded.clear()
            parts = (texts[i : i + TEXTS_AT_ONCE] for i in range(0, len(texts), TEXTS_AT_ONCE))
            encoded = (self._tokenizer(p, add_special_tokens=False, verbose=False) for p in parts)
            _last_encoded[key] = [ids for part in encoded for ids in part["input_ids"]]
        return _last_encoded[key]

    @torch.inference_mode()
    def score(self, pairs: Sequence[tuple[Sequence[int], Sequence[int]]]) -> list[float]:
        """Return the log-likelihood of each answer after its context."""
        requests = tuple((tuple(context), tuple(answer)) for context, answer in pairs)
        limit, tokens = self.max_length, BATCH_TOKENS[self.device.type]
        longest = min(
            LONGEST_ROW, getattr(self.model.config, "sliding_window", None) or LONGEST_ROW
        )
        found = packed(requests, limit, min(USUAL_ROW, longest), longest, tokens)
        if found.probe and not self._follows_trees(*found.probe):
            found = packed(requests, limit, 0, 0, tokens)
        totals, scored = torch.zeros(len(pairs), dtype=torch.float64), []
        for batch in found.batches:
            scored.append(self._forward(batch))
            progress.report(len(scored) / len(found.batches))
        for batch, logprobs in zip(found.batches, scored, strict=True):
            totals.index_add_(0, batch.targets[2], logprobs.cpu())
        return totals.tolist()

    def _follows_trees(self, tree: Batch, branch: Batch) -> bool:
        """Check that the model obeys masks and positions. ALiBi does not."""
        expected = self._forward(branch)
        try:
            found = self._forward(tree)[-len(expected) :]
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        tolerance = 1e-3 if self.model.dtype == torch.float32 else 0.25
        return torch.allclose(found, expected, atol=tolerance)

    def _forward(self, batch: Batch) -> torch.Tensor:
        """Return the log-probability of each scored token."""
        places, (index, tokens, _) = batch.places.to(self.device), batch.targets.to(self.device)
        inputs, head = (
            batch.inputs(self.device, self.model.dtype),
            self.model.get_output_embeddings(),
        )
        if self._ends_at_its_head:
            hidden = self._logits(inputs, lambda x: x.flatten(0, 1)[places])
            right = (hidden[index] * head.weight[tokens]).sum(1)
            normaliser = _log_sum_exp(hidden, head.weight)
        else:
            # Within the model, so that whatever it does after its output layer still happens.
            project = partial(_in_fp32, head) if type(head) is torch.nn.Linear else head.forward
            logits = self._logits(inputs, lambda x: project(x.flatten(0, 1)[places])).float()
            right, top = logits[index, tokens], logits.amax(1, keepdim=True)
            normaliser = logits.sub_(top).exp_().sum(1).log_() + top[:, 0]
        return (right - normaliser[index]).double()

    def _logits(self, inputs: dict[str, torch.Tensor], project: Projection) -> torch.Tensor:
        """Run the model with `project` in the place of its output layer."""
        head = self.model.get_output_embeddings()
        with patch.object(head, "forward", lambda x: project(x)[None]), gpus.varied_attention():
            return self.model(**inputs, use_cache=False).logits[0]

    @cached_property
    def _ends_at_its_head(self) -> bool:
        """Whether the logits are a bare product, which a CPU takes faster in pieces."""
        head = self.model.get_output_embeddings()
        if self.device.type != "cpu" or type(head) is not torch.nn.Linear or head.bias is not None:
            return False
        given = torch.linspace(-100, 100, head.out_features)[None]
        found = self._logits({"input_ids": torch.zeros(1, 1).long()}, lambda _: given.clone())
        return torch.equal(found, given)

    def greedy_until(self, docs: list[Any]) -> list[Any]:
        raise NotImplementedError("Ablation models are scored by likelihood alone.")

    loglikelihood_rolling = greedy_until


def _affine(weight: torch.Tensor, bias: torch.Tensor | None, x: torch.Tensor) -> torch.Tensor:
    product = multiply(x.reshape(-1, x.shape[-1]), weight).view(*x.shape[:-1], -1)
    return product if bias is None else product.add_(bias)


def _in_fp32(layer: torch.nn.Linear, x: torch.Tensor) -> torch.Tensor:
    """In bf16, a logit of 64 would be rounded to the nearest half."""
    if x.dtype == torch.float32:
        return _affine(layer.weight.T, layer.bias, x)
    logits = torch.mm(x, layer.weight.T, out_dtype=torch.float32)
    return logits if layer.bias is None else logits.add_(layer.bias)


def _log_sum_exp(hidden: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Of each row of `hidden @ weight.T`. In bits, since 2 is raised to a power faster than e."""
    in_bits, tops, sums = hidden / math.log(2), [], []
    # A power of two, so that oneDNN meets few shapes.
    for part in weight.split(max(CACHED_LOGITS >> len(hidden).bit_length(), 256)):
        logits = multiply(in_bits, part.T)
        tops.append(logits.amax(1))
        sums.append(logits.sub_(tops[-1][:, None]).exp2_().sum(1))
    return (torch.stack(tops) * math.log(2) + torch.stack(sums).log_()).logsumexp(0)

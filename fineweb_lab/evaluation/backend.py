"""A lighteval backend for causal models that reads each context once for all its choices.

It also computes logits only where a token is scored, which for a small model is half the work.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.evaluation import lighteval_patches as lighteval
from fineweb_lab.evaluation.packing import Row, pack, windows
from fineweb_lab.execution import progress
from fineweb_lab.keys import digest

BATCH_TOKENS = {"cpu": 1024, "cuda": 8192}
USUAL_ROW, LONGEST_ROW = 192, 1024
DEFAULT_LENGTH = 2048
TEXTS_AT_ONCE = 1000
_last_encoded: dict[str, list[list[int]]] = {}
"""An experiment's models share one tokenizer, which takes a sixth of a small one's time."""


class SharedContextModel(lighteval.LightevalModel):
    add_special_tokens = False  # No BOS, as in the paper.

    def __init__(self, folder: Path, device: torch.device) -> None:
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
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
        self._logits = torch.empty(0)
        for module in list(model.modules()):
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
        limit = self.max_length
        pieces = [w for n, pair in enumerate(pairs) for w in windows(*pair, n, limit)]
        longest = min(
            LONGEST_ROW, getattr(self.model.config, "sliding_window", None) or LONGEST_ROW
        )
        rows = pack(pieces, min(USUAL_ROW, longest), longest)
        if not self._follows_trees(rows):
            rows = pack(pieces, 0, 0)
        totals, done = torch.zeros(len(pairs), dtype=torch.float64), 0
        for batch in self._batches(rows):
            totals.index_add_(0, *self._forward(batch))
            done += len(batch)
            progress.report(done / len(rows))
        return totals.tolist()

    def _follows_trees(self, rows: list[Row]) -> bool:
        """Check on the longest tree that the model obeys masks and positions. ALiBi does not."""
        tree = max((r for r in rows if r.branches), key=lambda r: len(r.ids), default=None)
        if tree is None:
            return True
        last = tree.windows[-1]
        try:
            packed = self._forward([tree])[1][-last.scored :]
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        tolerance = 1e-3 if self.model.dtype == torch.float32 else 0.25
        return torch.allclose(packed, self._forward(pack([last], 0, 0))[1], atol=tolerance)

    def _batches(self, rows: list[Row]) -> Iterator[list[Row]]:
        for branches in (False, True):
            alike = sorted((r for r in rows if r.branches == branches), key=lambda r: -len(r.ids))
            start = 0
            while start < len(alike):
                count = max(BATCH_TOKENS[self.device.type] // len(alike[start].ids), 1)
                yield alike[start : start + count]
                start += count

    def _forward(self, rows: list[Row]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the request and the log-probability of each scored token."""
        width = len(rows[0].ids)

        def padded(name: str) -> torch.Tensor:
            lists = [getattr(row, name) + [0] * (width - len(row.ids)) for row in rows]
            return torch.tensor(lists, device=self.device)

        inputs = {"input_ids": padded("ids")}
        if rows[0].branches:
            place = torch.arange(width, device=self.device)
            ends = padded("ends").maximum(place + 1)  # Padding sees itself, or it would be NaN.
            seen = (place <= place[:, None]) & (place[:, None] < ends[:, None, :])
            mask = torch.where(seen, 0, torch.finfo(self.model.dtype).min).to(self.model.dtype)
            inputs |= {"attention_mask": mask[:, None], "position_ids": padded("depths")}
        targets = [(n * width + p, *rest) for n, row in enumerate(rows) for p, *rest in row.targets]
        places, tokens, requests = torch.tensor(targets, device=self.device).T
        needed, index = places.unique(return_inverse=True)
        # Within the model, so that whatever it does after its output layer still happens.
        head = self.model.get_output_embeddings()
        head.forward = lambda hidden: self._project(head, hidden.flatten(0, 1)[needed])[None]
        try:
            logits = self.model(**inputs, use_cache=False).logits[0].float()
        finally:
            del head.forward
        right, top = logits[index, tokens], logits.amax(1, keepdim=True)
        normaliser = logits.sub_(top).exp_().sum(1).log_() + top[:, 0]
        return requests.cpu(), (right - normaliser[index]).double().cpu()

    def _project(self, head: Any, hidden: torch.Tensor) -> torch.Tensor:
        """Apply the output layer, into memory that is kept: new pages cost as much as the sums."""
        if type(head) is not torch.nn.Linear or head.bias is not None or hidden.is_cuda:
            return type(head).forward(head, hidden)
        if len(self._logits) < len(hidden):
            self._logits = hidden.new_empty(len(hidden), head.out_features)
        return torch.mm(hidden, head.weight.T, out=self._logits[: len(hidden)])

    def greedy_until(self, docs: list[Any]) -> list[Any]:
        raise NotImplementedError("Ablation models are scored by likelihood alone.")

    loglikelihood_rolling = greedy_until

"""Running a Hugging Face encoder over many documents, in batches of like length."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.execution import gpus, progress
from fineweb_lab.execution.ahead import ahead
from fineweb_lab.execution.processes import available_cores
from fineweb_lab.io.pretrained import Pretrained, input_limit

BATCH_TOKENS = {"cpu": 1024, "cuda": 65_536}
TOKENIZED_AT_ONCE, MOST_THREADS = {"cpu": 1 << 30, "cuda": 256}, 8
"""A GPU classifies texts several times faster than one core tokenizes them."""
CHARACTERS_PER_TOKEN = 8
"""A first guess at how much of a long text is worth tokenizing."""


def classify(
    model: Pretrained, device: str, texts: Sequence[str], label: int | None
) -> NDArray[np.float32]:
    tokenizer, network = _load(model, device, None, as_classifier=True)

    def forward(inputs: Any) -> torch.Tensor:
        logits: torch.Tensor = network(**inputs).logits.float()
        if label is None:
            return logits[:, 0]
        is_multiple = network.config.problem_type == "multi_label_classification"
        return (logits.sigmoid() if is_multiple else logits.softmax(1))[:, label]

    return _run(tokenizer, network, texts, input_limit(model), forward)


def embed(
    model: Pretrained, device: str, texts: Sequence[str], limit: int, depths: Sequence[int]
) -> NDArray[np.float32]:
    """Return each text's mean hidden state after each of `depths` layers. No deeper one runs."""
    tokenizer, network = _load(model, device, max(depths), as_classifier=False)

    def forward(inputs: Any) -> torch.Tensor:
        states = network(**inputs, output_hidden_states=True).hidden_states
        mask = inputs["attention_mask"].float()
        shares = (mask / mask.sum(1, keepdim=True))[:, None]
        return torch.cat([shares @ states[depth].float() for depth in depths], 1)

    return _run(tokenizer, network, texts, limit, forward)


@torch.inference_mode()
def _run(
    tokenizer: Any,
    network: Any,
    texts: Sequence[str],
    limit: int,
    forward: Callable[[Any], torch.Tensor],
) -> NDArray[np.float32]:
    device, pad = network.device, network.config.pad_token_id
    # Texts of like length have like numbers of tokens, so each part pads little.
    by_length = sorted(range(len(texts)), key=lambda i: -len(texts[i]))
    size = TOKENIZED_AT_ONCE[device.type]
    parts = [sorted(by_length[start : start + size]) for start in range(0, len(texts), size)]

    def prepare(part: list[int]) -> list[tuple[list[int], dict[str, torch.Tensor]]]:
        encoded = {i: _head(tokenizer, texts[i], limit) for i in part}
        return list(_batches(encoded, pad, BATCH_TOKENS[device.type]))

    _head(tokenizer, "", limit)  # A first call sets its limit, which threads must not race to do.
    threads = max(available_cores() // max(len(gpus.memories()), 1) - 1, 1)
    order, outputs = [], []
    with gpus.varied_attention():
        for rows, inputs in chain.from_iterable(ahead(prepare, parts, min(threads, MOST_THREADS))):
            order += rows
            outputs.append(forward({name: value.to(device) for name, value in inputs.items()}))
            progress.report(len(order) / len(texts))
    return torch.cat(outputs).cpu().numpy()[np.argsort(order)]


def _batches(
    encoded: dict[int, list[int]], pad: int | None, tokens: int
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    order, start = sorted(encoded, key=lambda i: -len(encoded[i])), 0
    while start < len(order):
        width = len(encoded[order[start]])
        # Decoders without a padding token find a text's end only if it is alone.
        rows = order[start : start + (1 if pad is None else max(tokens // width, 1))]
        mask = np.arange(width) < np.array([len(encoded[i]) for i in rows])[:, None]
        ids = np.full(mask.shape, pad or 0)
        ids[mask] = np.concatenate([encoded[i] for i in rows])
        yield rows, {"input_ids": torch.tensor(ids), "attention_mask": torch.tensor(mask).long()}
        start += len(rows)


def _head(tokenizer: Any, text: str, limit: int) -> list[int]:
    """Return a text's first tokens, without tokenizing the rest of it."""
    size = CHARACTERS_PER_TOKEN * limit
    while True:
        # Cut at a space, so that no word's tokens change.
        cut = text.rfind(" ", 0, size) if len(text) > size else len(text)
        ids = tokenizer(text[: max(cut, 0)], truncation=True, max_length=limit)["input_ids"]
        if len(ids) >= limit or cut == len(text):
            return list(ids) or [tokenizer.eos_token_id or 0]
        size *= 4


@lru_cache(maxsize=2)
def _load(
    model: Pretrained, device: str, layers: int | None, as_classifier: bool
) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = transformers.AutoModel
    if as_classifier:
        kind = transformers.AutoModelForSequenceClassification
    options = {"num_hidden_layers": layers} if layers else {}
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            model.folder, trust_remote_code=False
        )
        network = kind.from_pretrained(
            model.folder, dtype=dtype, trust_remote_code=False, **options
        )
    except (OSError, ValueError) as error:
        raise LabError(f"transformers cannot load {model.folder}: {first_line(error)}.") from None
    # An encoder's last state may get a norm of its own, which must not follow the depth we cut at.
    network.config.tie_last_hidden_states = False
    return tokenizer, network.to(gpus.own_device(device)).eval()

"""Tokenizers: GPT-2's for counting, and any other, whole or cut short, for training."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.io.downloads import hub_file
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.keys import Asset
from fineweb_lab.store.tasks import Task

GPT2 = "openai-community/gpt2"
LEARNT = "learnt"
"""In place of a name: one that is learnt from the baseline's source."""
GPT2_REVISION = "607a30d783dfa663caf39e06633721c8d4cfcd7e"
# The bound on whitespace is ours: a million spaces in a row would overflow the matcher's stack.
GPT2_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s{1,10000}(?!\S)|\s"
Codec = tuple[Callable[[str], list[int]], Callable[[list[int]], str]]
END_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>")


@dataclass(frozen=True)
class Tokenizer(Task):
    """A `tokenizer.json`, with its `size` and the id `end` that follows each document."""

    source: Asset
    cut_to: int | None
    is_gpt2: bool
    kind = "tokenizers"
    purpose = "downloads"
    libraries = ("tokenizers", "tiktoken")

    @property
    def path(self) -> Path:
        return self.entry.folder / "tokenizer.json"

    @property
    def size(self) -> int:
        return int(self.entry.meta["size"])

    @property
    def end(self) -> int:
        return int(self.entry.meta["end"])

    @property
    def encode(self) -> Callable[[str], list[int]]:
        """The function from text to ids. A special token written in the text stays text."""
        return _codec(self)[0]

    @property
    def decode(self) -> Callable[[list[int]], str]:
        return _codec(self)[1]

    def compute(self, folder: Path) -> Meta:
        import tokenizers

        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(self.source.path))
        except Exception as error:  # tokenizers raises nothing narrower.
            raise LabError(
                f"{self.source.path} is not a tokenizer.json: {first_line(error)}. "
                "Give scale.tokenizer.name= a Hub model or a folder that has one."
            ) from None
        end = next((t for t in END_TOKENS if tokenizer.token_to_id(t) is not None), None)
        if end is None:
            raise LabError(
                f"The tokenizer {self.source.path} has no token to end a document with. "
                f"Add one of {', '.join(END_TOKENS)} to it."
            )
        if self.cut_to and self.cut_to < tokenizer.get_vocab_size():
            tokenizer = tokenizers.Tokenizer.from_str(self._cut(tokenizer.to_str(), end))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        size = max(tokenizer.get_vocab().values()) + 1
        return {"size": size, "end": tokenizer.token_to_id(end), "end_token": end}

    def _cut(self, serialised: str, end: str) -> str:
        """Keep the bytes, the earliest merges and the end token."""
        if not self.is_gpt2 or not self.cut_to or self.cut_to <= 256:
            raise LabError(
                "Only GPT-2's tokenizer can be cut short, to more than 256 tokens. For another, "
                "set scale.tokenizer.cut_to=null and scale.model.vocabulary= to its size."
            )
        spec = json.loads(serialised)
        model, last = spec["model"], self.cut_to - 1
        model["vocab"] = {t: i for t, i in model["vocab"].items() if i < last} | {end: last}
        model["merges"] = model["merges"][: last - 256]
        spec["added_tokens"] = [token | {"id": last} for token in spec["added_tokens"]]
        return json.dumps(spec)


@dataclass(frozen=True)
class Gpt2File(Task):
    """A copy in the store, since every command needs it and the Hub's client is slow to load."""

    commit: str
    kind = "downloads"
    purpose = "downloads"

    def compute(self, folder: Path) -> Meta:
        remedy = (
            "It is needed once, to count tokens: check the network, or point HF_HOME at a cache "
            "that has it."
        )
        shutil.copyfile(
            hub_file(GPT2, "tokenizer.json", self.commit, remedy), folder / "tokenizer.json"
        )
        return {}


def load_tokenizer(store: Store, name: str = GPT2, cut_to: int | None = None) -> Tokenizer:
    """Return the tokenizer of a Hub model, a folder or a `tokenizer.json`."""
    local = Path(name).expanduser()
    path = local / "tokenizer.json" if local.is_dir() else local
    if name == GPT2 and not path.is_file():
        path = Gpt2File(store, GPT2_REVISION).entry.folder / "tokenizer.json"
    elif not path.is_file():
        remedy = "Check the name and the network, or give scale.tokenizer.name= a local folder."
        path = hub_file(name, "tokenizer.json", None, remedy)
    tokenizer = Tokenizer(store, store.asset(path), cut_to, is_gpt2=name == GPT2)
    tokenizer.ensure()
    return tokenizer


@lru_cache(maxsize=4)
def _codec(stored: Tokenizer) -> Codec:
    if stored.is_gpt2:
        return _tiktoken(json.loads(stored.path.read_bytes())["model"]["vocab"])
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(stored.path))
    tokenizer.encode_special_tokens = True
    return (
        lambda text: tokenizer.encode(text, add_special_tokens=False).ids,
        lambda ids: tokenizer.decode(ids, skip_special_tokens=False),
    )


def _tiktoken(vocabulary: dict[str, Any]) -> Codec:
    """Rebuild GPT-2's vocabulary for tiktoken, which gives the same ids ten times as fast."""
    import tiktoken

    # GPT-2 spells printable bytes as themselves, and the others as code points from 256 up.
    unprintable = [b for b in range(256) if not chr(b).isprintable() or b == 32]
    spelling = {256 + i: b for i, b in enumerate(unprintable)}
    ranks = {
        token.translate(spelling).encode("latin-1"): rank
        for token, rank in vocabulary.items()
        if token not in END_TOKENS
    }
    ends = {token: vocabulary[token] for token in END_TOKENS if token in vocabulary}
    encoding = tiktoken.Encoding(
        "gpt2", pat_str=GPT2_PATTERN, mergeable_ranks=ranks, special_tokens=ends
    )
    return encoding.encode_ordinary, encoding.decode

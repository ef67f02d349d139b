"""What the corpus hands to reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Share:
    """What a rule's `removes` came to."""

    asked: float
    removes: float
    threshold: float


@dataclass(frozen=True)
class Funnel:
    """What went in, what each rule took, and what came out. Tokens are GPT-2's."""

    documents_in: int
    documents_out: int
    tokens_in: int
    tokens_out: int
    dropped: dict[str, int]
    tokens_dropped: dict[str, int]
    """A dropped document counts with its text as extracted; `line_edits` is what the rest lost."""
    shares: dict[str, dict[str, float]]
    """The fields of a `Share`, for each rule that has one."""
    copies: int = field(default=0, kw_only=True)
    """The rows that repeats add to `documents_out`."""
    copy_tokens: int = field(default=0, kw_only=True)
    repeats: list[dict[str, Any]] = field(default_factory=list, kw_only=True)
    """Each group of `repeat`: its `by`, `group` and `weight`, and the `documents` that reach it."""

    @property
    def tokens_written(self) -> int:
        return self.tokens_out + self.copy_tokens


def together(funnels: Sequence[Funnel]) -> Funnel:
    """Add up a mix's parts. Thresholds and groups stay each part's own."""
    if len(funnels) == 1:
        return funnels[0]
    sums: dict[str, Any] = {"shares": {}}
    for name in ("documents_in documents_out tokens_in tokens_out copies copy_tokens").split():
        sums[name] = sum(getattr(funnel, name) for funnel in funnels)
    for name in ("dropped", "tokens_dropped"):
        counts: Counter[str] = Counter()
        for funnel in funnels:
            counts.update(getattr(funnel, name))
        sums[name] = dict(counts)
    return Funnel(**sums)

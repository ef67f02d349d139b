"""A recipe: how a corpus is made from documents."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

Comparison = Literal["<", "<=", ">", ">=", "==", "!="]
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Rule:
    """Drop a document if `signal` compares to `threshold`. A null threshold turns it off."""

    signal: str
    drop_if: Comparison
    threshold: float | None = None


@dataclass(frozen=True)
class Language:
    keep: tuple[str, ...] | None = ("en",)
    """fastText's labels of the languages to keep; null for any that it is confident about."""
    newline: str = ""
    """What fastText, which reads one line, is given in place of each newline."""


@dataclass(frozen=True)
class LineEdits:
    """C4's line steps. Null turns off a number, and false a switch."""

    max_word_length: PositiveInt | None = 1000
    remove_citations: bool = True
    terminal_punctuation: bool = False
    min_words: NonNegativeInt | None = 3
    javascript: bool = True
    policy: bool = True


@dataclass(frozen=True)
class Dedup:
    method: Literal["minhash", "exact", "url", "line", "span"] = "minhash"
    scope: Literal["snapshot", "global"] = "snapshot"
    ngram: PositiveInt = 5
    bands: PositiveInt = 14
    band_size: PositiveInt = 8
    hash: Literal["sha1", "xxhash"] = "sha1"
    span: PositiveInt = 3
    """Lines per unit, for the method `span`."""
    min_words: NonNegativeInt = 0
    """For `line` and `span`: units with fewer words are never duplicates."""
    then: "Dedup | None" = None
    """Another deduplication, of what this one leaves."""

    @property
    def steps(self) -> list["Dedup"]:
        return [self, *(self.then.steps if self.then else [])]


@dataclass(frozen=True)
class Masking:
    emails: bool = True
    ips: bool = True


@dataclass(frozen=True)
class Recipe:
    rules: dict[str, Rule] = field(default_factory=dict)
    """In the order of evaluation: the first that fires gives the reason."""
    language: Language = Language()
    blocklists: tuple[str, ...] = ()
    line_edits: LineEdits | None = None
    dedup: Dedup | None = None
    pii: Masking | None = None

    @property
    def active_rules(self) -> dict[str, Rule]:
        return {
            name: rule
            for name, rule in self.rules.items()
            if rule.threshold is not None and (self.blocklists or rule.signal != "own_blocklist")
        }

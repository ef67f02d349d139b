"""A recipe: how a corpus is made from documents."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from fineweb_lab.errors import LabError

Comparison = Literal["<", "<=", ">", ">=", "==", "!="]
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def fires(values: Any, drop_if: str, threshold: float) -> Any:
    """Return where a rule fires, which is never on NaN, a missing value."""
    fired = COMPARISONS[drop_if](values, threshold)
    return fired & (values == values) if drop_if == "!=" else fired


@dataclass(frozen=True)
class Rule:
    """Drop a document if `signal` compares to `threshold`. A null threshold turns it off."""

    signal: str
    drop_if: Comparison
    threshold: float | None = None
    function: str | None = None
    """`file.py:name`. This or any of the next four gives the rule a signal of its own."""
    filter: str | None = None
    model: str | None = None
    table: str | None = None
    column: str | None = None
    """Of `table`, or else of the input."""
    id_column: str = "id"
    missing: float | None = None
    label: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    """What a function or a filter reads, so that a change to it is noticed."""
    rounded: bool = False
    after_dedup: bool | None = None
    """By default only for a model, which is costly."""
    export_as: str | None = None
    removes: float | None = None
    """In place of a threshold: the share to drop of the tokens that reach the rule."""
    keep: tuple[str, ...] | None = None
    """With `column`: the only names to keep."""
    drop: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.removes is not None:
            self._check_share(self.removes)
        if self.names is not None:
            self._check_names()
        given = [self.function, self.filter, self.model, self.table or self.column]
        if sum(map(bool, given)) > 1:
            raise LabError(
                f"The rule {self.signal} takes only one of function, filter, model and column."
            )
        if self.filter and self.after_dedup:
            raise LabError(f"The filter {self.filter} may edit text, so it cannot be after_dedup.")
        needs = {
            "args": (self.args, ("function", "filter")),
            "files": (self.files, ("function", "filter")),
            "label": (self.label is not None, ("model",)),
            "missing": (self.missing is not None, ("column", "table")),
            "id_column": (self.id_column != "id", ("table",)),
        }
        for key, (is_given, kinds) in needs.items():
            if is_given and not any(getattr(self, kind) for kind in kinds):
                raise LabError(
                    f"The rule {self.signal} cannot use `{key}`, which is for a rule with a "
                    f"{' or a '.join(kinds)}. Take it out."
                )

    def _check_share(self, share: float) -> None:
        if not 0 <= share <= 1:
            raise LabError(
                f"The rule {self.signal} removes {share:g}. Give a share from 0 to 1, such as 0.9."
            )
        if self.drop_if in ("==", "!=") or self.filter or self.names:
            raise LabError(
                f"The rule {self.signal} does not rank documents, so it cannot remove a share."
            )
        if self.threshold is not None:
            raise LabError(
                f"The rule {self.signal} has both `removes` and a threshold. Set one to null."
            )

    def _check_names(self) -> None:
        if not self.column or self.table or self.missing is not None:
            raise LabError(
                f"The rule {self.signal} has `keep` or `drop`, which take a `column` of the input, "
                "and neither `table` nor `missing`."
            )
        if not self.names or None not in (self.keep, self.drop):
            raise LabError(f"The rule {self.signal} needs names under one of `keep` and `drop`.")

    @property
    def is_on(self) -> bool:
        return self.threshold is not None or self.removes is not None

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.drop if self.keep is None else self.keep

    @property
    def own_signal(self) -> str | None:
        """Where the signal comes from, unless it is built in."""
        return self.function or self.filter or self.model or self.table or self.column

    @property
    def is_own(self) -> bool:
        return bool(self.own_signal)

    @property
    def is_late(self) -> bool:
        return bool(self.model) if self.after_dedup is None else self.after_dedup


def has_script(label: str) -> bool:
    """Whether a language's label is like GlotLID's, such as deu_Latn."""
    return bool(re.fullmatch(r"[a-z]{3}_[A-Z][a-z]{3}", label))


@dataclass(frozen=True)
class Language:
    keep: tuple[str, ...] | None = ("en",)
    """fastText's labels of the languages to keep; null for any that it is confident about."""
    newline: str = ""
    """What fastText, which reads one line, is given in place of each newline."""
    stop_words: tuple[str, ...] | None = None
    """Null for the languages' own."""
    config: None = None
    """A FineWeb-2 language file, until it has been read into the recipe."""


@dataclass(frozen=True)
class LineEdits:
    """C4's line steps. Null turns off a number, and false a switch."""

    max_word_length: PositiveInt | None = 1000
    remove_citations: bool = True
    terminal_punctuation: bool = False
    min_words: NonNegativeInt | None = 3
    javascript: bool = True
    policy: bool = True


METHODS_USING = {
    "ngram": ("minhash",),
    "bands": ("minhash",),
    "band_size": ("minhash",),
    "span": ("span",),
    "min_words": ("line", "span"),
}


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
    keep: Literal["survivors", "duplicates"] = "survivors"
    against: str | tuple[str, ...] | None = None
    """Files of another corpus, whose duplicates go first."""
    then: "Dedup | None" = None
    """Another deduplication, of what this one leaves."""
    export_as: str | None = field(compare=False, default=None)
    """A column for the size of each survivor's cluster."""

    def __post_init__(self) -> None:
        if self.keep == "duplicates" and self.method in ("line", "span"):
            raise LabError(f"dedup.keep=duplicates needs whole documents, not {self.method}s.")
        if self.against is not None and (
            self.method in ("line", "span") or self.keep != "survivors"
        ):
            raise LabError(
                "dedup.against drops whole documents, by the method minhash, exact or url, and "
                "cannot keep duplicates. Give it a step of its own, with `then`."
            )
        for key, methods in METHODS_USING.items():
            if self.method not in methods and getattr(self, key) != (usual := getattr(Dedup, key)):
                raise LabError(
                    f"dedup.{key} is for the method {' or '.join(methods)}, not {self.method}. "
                    f"Change the method, or leave {key} at {usual}."
                )

    @property
    def has_clusters(self) -> bool:
        """Whether each survivor stands for some whole documents."""
        return self.method not in ("line", "span") and self.keep == "survivors"

    @property
    def reason(self) -> str:
        return f"{'duplicate' if self.keep == 'survivors' else 'unique'}_{self.method}"

    @property
    def steps(self) -> list["Dedup"]:
        return [self, *(self.then.steps if self.then else [])]


@dataclass(frozen=True)
class Decontamination:
    tasks: tuple[str, ...]
    """Suites, tasks and JSONL files."""

    def __post_init__(self) -> None:
        if not self.tasks:
            raise LabError("decontaminate.tasks is empty. Name a suite, a task or a JSONL file.")


CLUSTER_SIZE = "cluster_size"
HEAVIEST = 1000


@dataclass(frozen=True)
class Repeat:
    """How many rows each group of documents gets. Those in no group get one."""

    by: str
    """A column. For ranges also a rule, a signal or `cluster_size`."""
    times: dict[str, float] | None = None
    ranges: dict[float, float] | None = None
    """The weight from each value up to the next."""
    percentiles: dict[float, float] | None = None
    """The same, from each percentile of the tokens."""
    then: "Repeat | None" = None
    """More weights, which multiply these."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.times, self.ranges, self.percentiles))) != 1:
            raise LabError(
                f"repeat by {self.by} needs one of `times`, for a column's values, and `ranges` "
                "or `percentiles`, for numbers."
            )
        if self.by == CLUSTER_SIZE and not self.ranges:
            raise LabError(f"repeat by {self.by} takes `ranges`, such as {{2: 2, 5: 4}}.")
        for group, weight in self.weights.items():
            if weight < 0:
                raise LabError(
                    f"repeat gives the {self.by} {group!r} a negative weight, {weight:g}. "
                    "Give 0 to drop a group, or a share such as 0.5 to thin it."
                )
        for start in (start for start in self.percentiles or () if not 0 <= start < 100):
            raise LabError(f"repeat.percentiles has {start:g}. Give them from 0 to under 100.")
        if (most := math.prod(max(1, *t.weights.values()) for t in self.tables)) > HEAVIEST:
            raise LabError(f"repeat would give {most:,g} rows of a document. The most is 1,000.")

    @property
    def weights(self) -> Mapping[Any, float]:
        return self.times or self.ranges or self.percentiles or {}

    @property
    def tables(self) -> list["Repeat"]:
        return [self, *(self.then.tables if self.then else [])]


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
    edits: tuple[str, ...] = ()
    """Users' functions from text to text, as `file.py:name`."""
    line_edits: LineEdits | None = None
    tidy_lines: bool = True
    """Built-in signals read the text without blank lines, trailing space and carriage returns."""
    dedup: Dedup | None = None
    decontaminate: Decontamination | None = None
    snapshot: str | None = None
    """Keep only this one, after deduplication: a name, `oldest` or `newest`."""
    pii: Masking | None = None
    repeat: Repeat | None = None
    steps: tuple[str | dict[str, Any], ...] | None = None
    """The order, where it is not FineWeb's: each a step's name, or that with its settings."""

    def __post_init__(self) -> None:
        if self.language.keep == ():
            raise LabError("language.keep=[] would keep nothing. Name languages, or give null.")
        if "\n" in self.language.newline:
            raise LabError("language.newline cannot hold a newline: fastText reads one line.")

    def at(self, thresholds: Mapping[str, float | None]) -> "Recipe":
        """Return the recipe with these rules at these thresholds."""
        changed = {
            name: replace(self.rules[name], threshold=threshold, removes=None)
            for name, threshold in thresholds.items()
        }
        return replace(self, rules=self.rules | changed)

    @property
    def languages_kept(self) -> tuple[str, ...]:
        """None are named if it keeps any."""
        return (self.language.keep or ()) if "language" in self.active_rules else ()

    @property
    def may_keep_english(self) -> bool:
        return not self.languages_kept or bool({"en", "eng_Latn"} & {*self.languages_kept})

    @property
    def active_rules(self) -> dict[str, Rule]:
        """Those that are on, in the order of evaluation."""
        rules = dict(self.rules)
        is_off = "empty" not in rules or not rules["empty"].is_on
        if self.edits and is_off and self.steps is None:
            rules["empty"] = Rule("line_count", "<=", 0)  # An edit may leave nothing.
        return {
            name: rule
            for name, rule in sorted(rules.items(), key=lambda pair: pair[1].is_late)
            if rule.is_on and (self.blocklists or rule.signal != "own_blocklist")
        }

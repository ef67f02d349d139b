"""A group of built-in signals. Any subclass with `SIGNALS` in a file of this folder is found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import pyarrow as pa

from fineweb_lab.corpus.pool.columns import Measure, Rows, ShardReader, View
from fineweb_lab.corpus.recipe import LineEdits, Recipe
from fineweb_lab.corpus.signals.splitters import Languages, languages_of
from fineweb_lab.corpus.signals.tidy import TidyLines
from fineweb_lab.errors import LabError
from fineweb_lab.store.entries import Store
from fineweb_lab.store.keys import digest

Reads = Literal["URL", "text", "edited text"]


@dataclass(frozen=True)
class Context:
    """What a group may depend on."""

    store: Store
    recipe: Recipe
    language_model: str
    views: dict[Reads, View]
    line_edits: LineEdits | None

    def tidied(self, view: View) -> View:
        return (*view, TidyLines()) if self.recipe.tidy_lines else view

    def view(self, reads: Reads) -> View:
        return () if reads == "URL" else self.tidied(self.views[reads])

    @property
    def languages(self) -> Languages:
        """Those whose tokenizer and stop words apply."""
        if not self.recipe.language.keep:
            raise LabError(
                "recipe.language.keep=null keeps any language, but words, sentences and stop words "
                "are counted by the rules of named ones. Name them, as in "
                "'recipe.language.keep=[de,fr]', or start from recipe=raw with "
                "recipe.rules.language.threshold=0.65 and add no rule that counts those."
            )
        return languages_of(self.recipe.language)


@dataclass(frozen=True)
class Group(Measure):
    """Signals that are measured together, and stored as one column."""

    SIGNALS: ClassVar[dict[str, str]] = {}
    """Each one's name, and what it means."""
    READS: ClassVar[Reads] = "edited text"

    @classmethod
    def of(cls, context: Context) -> Self:
        """Make the group for a recipe. One with fields of its own replaces this."""
        return cls(context.view(cls.READS))

    def measure(self, text: str) -> dict[str, Any]:
        """Return each signal by its name."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        return digest(super().key, sorted(self.types))

    @property
    def types(self) -> dict[str, pa.DataType]:
        return dict.fromkeys(self.SIGNALS, pa.float64())

    def measure_rows(self, reader: ShardReader, rows: Rows) -> dict[str, Any]:
        inputs = (
            reader.labels("url", rows) if self.READS == "URL" else reader.texts(self.view, rows)
        )
        measured = list(map(self.measure, inputs))
        return {name: [values[name] for values in measured] for name in self.types}


@dataclass(frozen=True)
class WordGroup(Group):
    """A group that splits the text into a language's words."""

    languages: Languages

    @classmethod
    def of(cls, context: Context) -> Self:
        return cls(context.view(cls.READS), context.languages)

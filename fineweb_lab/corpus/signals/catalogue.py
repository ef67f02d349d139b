"""Every signal by name, and the measure that gives it under a recipe."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.pool.columns import VALUE, Edit, Measure, Rows, ShardReader, View
from fineweb_lab.corpus.recipe import LineEdits, Recipe, Rule
from fineweb_lab.corpus.signals import columns, functions
from fineweb_lab.corpus.signals.c4 import EditLines
from fineweb_lab.corpus.signals.classifiers import classifier_measure
from fineweb_lab.corpus.signals.group import Context, Group, Reads
from fineweb_lab.corpus.signals.language import LanguageId, label_of
from fineweb_lab.corpus.signals.names import Unwanted
from fineweb_lab.corpus.signals.user_code import UserCode, declared_assets, locate_code
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.imports import subclasses_in
from fineweb_lab.store.entries import Store
from fineweb_lab.store.keys import digest

HIGHEST_SCORE = 5
Found = TypeVar("Found")


def _by_signal() -> dict[str, type[Group]]:
    found: dict[str, type[Group]] = {}
    for kind in sorted(
        subclasses_in(__package__, Group), key=lambda kind: get_args(Reads).index(kind.READS)
    ):
        for name in kind.SIGNALS:
            if found.setdefault(name, kind) is not kind:
                raise TypeError(f"{found[name].__name__} and {kind.__name__} both have {name}.")
    return found


GROUPS = _by_signal()
DESCRIPTIONS = {name: kind.SIGNALS[name] for name, kind in GROUPS.items()}
SIGNAL_NAMES = tuple(GROUPS)
TEXT_SIGNALS = tuple(name for name, kind in GROUPS.items() if kind.READS != "URL")


@dataclass(frozen=True)
class Signal:
    measure: Measure
    name: str

    def values(self, reader: ShardReader, rows: Rows) -> NDArray[Any]:
        return reader.column(self.measure, rows).numbers(self.name, rows)


@dataclass(frozen=True)
class LanguageScore(Signal):
    """fastText's confidence in its first choice, or 0 if the recipe does not keep that language."""

    keep: tuple[str, ...] | None

    def values(self, reader: ShardReader, rows: Rows) -> NDArray[Any]:
        import pyarrow as pa
        import pyarrow.compute as pc

        scores = super().values(reader, rows)
        if self.keep is None or not len(rows):
            return scores
        labels = reader.column(self.measure, rows).values("language", rows)
        return np.where(pc.is_in(labels, pa.array(self.keep, pa.string())).to_numpy(), scores, 0.0)


@dataclass(frozen=True)
class Rounded(Signal):
    """FineWeb-Edu's `int_score`."""

    highest: int = HIGHEST_SCORE

    def values(self, reader: ShardReader, rows: Rows) -> NDArray[Any]:
        return super().values(reader, rows).clip(0, self.highest).round()


@dataclass(frozen=True)
class Signals:
    """The signals of one filter. Models, lists and code are located here, for workers."""

    store: Store
    recipe: Recipe
    language_model: str
    device: str | None = None
    text: View = ()
    """As it reaches the filter."""
    line_edits: LineEdits | None = None
    rules: tuple[Rule, ...] = ()
    _located: dict[str, Any] = field(default_factory=dict, repr=False)

    def at(self, text: View, line_edits: LineEdits | None, rules: tuple[Rule, ...]) -> "Signals":
        return replace(self, text=text, line_edits=line_edits, rules=rules)

    @property
    def edited(self) -> View:
        """The text after the filter's line edits."""
        return self.text + ((EditLines(self.line_edits),) if self.line_edits else ())

    def filtered(self, before: Rule | None = None) -> View:
        """The text after its datatrove filters too, up to the rule `before`."""
        view = self.edited
        for rule in self.rules:
            if rule is before:
                break
            if rule.filter:
                view += (functions.StoredEdit(self._stock_filter(rule, view)),)
        return view

    def own_edit(self, reference: str, view: View) -> Edit:
        return functions.StoredEdit(functions.FunctionText(view, self._code(reference), "{}"))

    def of_rule(self, rule: Rule) -> Signal:
        signal = Signal(self._own(rule), VALUE) if rule.is_own else self.built_in(rule.signal)
        return Rounded(signal.measure, signal.name) if rule.rounded else signal

    def built_in(self, name: str) -> Signal:
        if name not in GROUPS:
            raise unknown("signal", name, SIGNAL_NAMES)
        views: dict[Reads, View] = {"text": self.text, "edited text": self.edited}
        group = GROUPS[name].of(
            Context(self.store, self.recipe, self.language_model, views, self.line_edits)
        )
        if isinstance(group, LanguageId):
            keep = self.recipe.language.keep
            return LanguageScore(
                group, name, keep and tuple(label_of(group.model, k) for k in keep)
            )
        return Signal(group, name)

    def _code(self, reference: str, files: tuple[str, ...] = ()) -> UserCode:
        return self.once(locate_code, reference, files)

    def once(self, locate: Callable[..., Found], *arguments: object) -> Found:
        """A recipe is applied anew each time that more of its source has been read."""
        if (key := digest(locate.__name__, arguments)) not in self._located:
            self._located[key] = locate(self.store, *arguments)
        found: Found = self._located[key]
        return found

    def _own(self, rule: Rule) -> Measure:
        if rule.filter:
            return self._stock_filter(rule, self.filtered(before=rule))
        if rule.function:
            code = self._code(rule.function, rule.files)
            return functions.FunctionValue(self.edited, code, _arguments(rule))
        if rule.model:
            return self.once(classifier_measure, self.edited, rule.model, rule.label, self.device)
        if rule.table:
            if not Path(rule.table).expanduser().is_file():
                raise LabError(f"The table {rule.table} is not a file. Give one Parquet file.")
            file = self.store.asset(Path(rule.table).expanduser())
            table = columns.ScoreTable(self.store, file, rule.id_column, rule.column or "score")
            return columns.JoinedColumn((), rule.missing, table)
        if rule.names:
            names = tuple(sorted({name.strip() for name in rule.names}))
            return Unwanted((), rule.column or "", names, rule.keep is not None)
        return columns.InputColumn((), rule.missing, rule.column or "")

    def _stock_filter(self, rule: Rule, view: View) -> functions.StockFilter:
        name = rule.filter or ""
        code = self._code(name, rule.files) if ":" in name else name.rpartition(".")[2]
        files = declared_assets(self.store, rule.files, name)
        return functions.StockFilter(view, code, _arguments(rule), files)


def _arguments(rule: Rule) -> str:
    return json.dumps(rule.args, sort_keys=True)

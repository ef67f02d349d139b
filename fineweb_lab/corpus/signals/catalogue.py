"""Every signal by name, and the measure that gives it under a recipe."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.pool import VALUE, Measure, Pool, Rows, View
from fineweb_lab.corpus.recipe import Recipe, Rule
from fineweb_lab.corpus.signals import columns, functions, surface
from fineweb_lab.corpus.signals.c4 import NO_EDITS, C4Statistics, EditLines
from fineweb_lab.corpus.signals.classifiers import classifier_measure
from fineweb_lab.corpus.signals.gopher import LineRepetition, WordStatistics
from fineweb_lab.corpus.signals.language import LanguageId, check_languages, language_model
from fineweb_lab.corpus.signals.lines import LineStatistics, ListRatio
from fineweb_lab.corpus.signals.urls import Blocklist, OwnBlocklist, UrlStatistics
from fineweb_lab.corpus.signals.user_code import declared_assets, locate_code
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.store import Store

HIGHEST_SCORE = 5
_SURFACE = (surface.CharacterStatistics, surface.LayoutStatistics, surface.VocabularyStatistics)
MEASURES: dict[str, tuple[type[Measure], ...]] = {
    "URL": (UrlStatistics, OwnBlocklist),
    "text": (LanguageId, LineRepetition, WordStatistics, C4Statistics),
    "edited text": (LineStatistics, ListRatio, *_SURFACE),
}
"""By what they read."""
DESCRIPTIONS = {n: t for kinds in MEASURES.values() for k in kinds for n, t in k.SIGNALS.items()}
SIGNAL_NAMES = tuple(DESCRIPTIONS)


@dataclass(frozen=True)
class Signal:
    measure: Measure
    name: str

    def values(self, pool: Pool, rows: Rows) -> NDArray[Any]:
        return pool.column(self.measure, rows).numbers(self.name, rows)


@dataclass(frozen=True)
class LanguageScore(Signal):
    """fastText's confidence in its first choice, or 0 if the recipe does not keep that language."""

    keep: tuple[str, ...] | None

    def values(self, pool: Pool, rows: Rows) -> NDArray[Any]:
        import pyarrow as pa
        import pyarrow.compute as pc

        scores = super().values(pool, rows)
        if self.keep is None or not len(rows):
            return scores
        labels = pool.column(self.measure, rows).values("language", rows)
        return np.where(pc.is_in(labels, pa.array(self.keep, pa.string())).to_numpy(), scores, 0.0)


@dataclass(frozen=True)
class Rounded(Signal):
    """FineWeb-Edu's `int_score`."""

    highest: int = HIGHEST_SCORE

    def values(self, pool: Pool, rows: Rows) -> NDArray[Any]:
        return super().values(pool, rows).clip(0, self.highest).round()


@dataclass
class Signals:
    """A recipe's views and signals. Models, lists and code are located here, but not loaded."""

    store: Store
    recipe: Recipe
    language_model: str
    device: str | None = None

    @property
    def languages(self) -> tuple[str, ...]:
        return self.recipe.language.keep or ("en",)

    @cached_property
    def rewritten(self) -> View:
        """The text after the user's own edits."""
        view: View = ()
        for reference in self.recipe.edits:
            code = locate_code(self.store, reference)
            view += (functions.StoredEdit(functions.FunctionText(view, code, "{}")),)
        return view

    @property
    def edited(self) -> View:
        """The text after C4's line steps too."""
        edits = self.recipe.line_edits
        return self.rewritten + ((EditLines(edits),) if edits else ())

    def filtered(self, before: Rule | None = None) -> View:
        """The text after the recipe's datatrove filters too, up to the rule `before`."""
        view = self.edited
        for rule in self.recipe.active_rules.values():
            if rule is before:
                break
            if rule.filter:
                view += (functions.StoredEdit(self._stock_filter(rule, view)),)
        return view

    def of_rule(self, rule: Rule) -> Signal:
        signal = Signal(self._own(rule), VALUE) if rule.is_own else self.built_in(rule.signal)
        return Rounded(signal.measure, signal.name) if rule.rounded else signal

    def built_in(self, name: str) -> Signal:
        if name == "language_score":
            model, language = language_model(self.store, self.language_model), self.recipe.language
            check_languages(model, language.keep or ())
            return LanguageScore(LanguageId((), model, language.newline), name, language.keep)
        if name in OwnBlocklist.SIGNALS:
            return Signal(OwnBlocklist((), self._own_blocklist()), name)
        for measure in self._plain_measures:
            if name in measure.SIGNALS:
                return Signal(measure, name)
        raise unknown("signal", name, SIGNAL_NAMES)

    @cached_property
    def _plain_measures(self) -> list[Measure]:
        return [
            UrlStatistics((), Blocklist(self.store, ())),
            LineRepetition(self.rewritten),
            WordStatistics(self.rewritten, self.languages),
            C4Statistics(self.rewritten, self.recipe.line_edits or NO_EDITS, self.languages),
            LineStatistics(self.edited),
            ListRatio(self.edited, self.languages),
            *(kind(self.edited) for kind in _SURFACE),
        ]

    def _own(self, rule: Rule) -> Measure:
        if rule.filter:
            return self._stock_filter(rule, self.filtered(before=rule))
        if rule.function:
            code = locate_code(self.store, rule.function, rule.files)
            return functions.FunctionValue(self.edited, code, _arguments(rule))
        if rule.model:
            return classifier_measure(self.store, self.edited, rule.model, rule.label, self.device)
        if rule.table:
            if not Path(rule.table).expanduser().is_file():
                raise LabError(f"The table {rule.table} is not a file. Give one Parquet file.")
            file = self.store.asset(Path(rule.table).expanduser())
            table = columns.ScoreTable(self.store, file, rule.id_column, rule.column or "score")
            return columns.JoinedColumn((), rule.missing, table)
        return columns.InputColumn((), rule.missing, rule.column or "")

    def _stock_filter(self, rule: Rule, view: View) -> functions.StockFilter:
        name = rule.filter or ""
        code = locate_code(self.store, name) if ":" in name else name.rpartition(".")[2]
        files = declared_assets(self.store, rule.files, name)
        return functions.StockFilter(view, code, _arguments(rule), files)

    def _own_blocklist(self) -> Blocklist:
        paths = [Path(path).expanduser() for path in self.recipe.blocklists]
        for path in paths:
            if not path.is_file():
                raise LabError(f"The blocklist {path} does not exist. Check recipe.blocklists=.")
        return Blocklist(self.store, tuple(map(self.store.asset, paths)))


def _arguments(rule: Rule) -> str:
    return json.dumps(rule.args, sort_keys=True)

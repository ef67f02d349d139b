"""Every signal by name, and the measure that gives it under a recipe."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.pool import Measure, Pool, Rows, View
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.corpus.signals.c4 import NO_EDITS, C4Statistics, EditLines
from fineweb_lab.corpus.signals.gopher import LineRepetition, WordStatistics
from fineweb_lab.corpus.signals.language import LanguageId, check_languages, language_model
from fineweb_lab.corpus.signals.lines import LineStatistics, ListRatio
from fineweb_lab.corpus.signals.urls import Blocklist, OwnBlocklist, UrlStatistics
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.store import Store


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


_MEASURES = (
    UrlStatistics,
    OwnBlocklist,
    LineRepetition,
    WordStatistics,
    C4Statistics,
    LineStatistics,
    ListRatio,
)
SIGNAL_NAMES = ("language_score", *(name for kind in _MEASURES for name in kind.SIGNALS))


def edited_view(recipe: Recipe) -> View:
    return (EditLines(recipe.line_edits),) if recipe.line_edits else ()


def word_languages(recipe: Recipe) -> tuple[str, ...]:
    return recipe.language.keep or ("en",)


def find_signal(store: Store, recipe: Recipe, name: str, language_choice: str) -> Signal:
    """Return a signal, with whatever model or list it needs located but not yet loaded."""
    languages = word_languages(recipe)
    if name == "language_score":
        model = language_model(store, language_choice)
        check_languages(model, recipe.language.keep or ())
        identify = LanguageId((), model, recipe.language.newline)
        return LanguageScore(identify, name, recipe.language.keep)
    if name in OwnBlocklist.SIGNALS:
        return Signal(OwnBlocklist((), _own_blocklist(store, recipe)), name)
    for measure in (
        UrlStatistics((), Blocklist(store, ())),
        LineRepetition(()),
        WordStatistics((), languages),
        C4Statistics((), recipe.line_edits or NO_EDITS, languages),
        LineStatistics(edited_view(recipe)),
        ListRatio(edited_view(recipe), languages),
    ):
        if name in measure.SIGNALS:
            return Signal(measure, name)
    raise unknown("signal", name, SIGNAL_NAMES)


def _own_blocklist(store: Store, recipe: Recipe) -> Blocklist:
    paths = [Path(path).expanduser() for path in recipe.blocklists]
    for path in paths:
        if not path.is_file():
            raise LabError(f"The blocklist {path} does not exist. Check recipe.blocklists=.")
    return Blocklist(store, tuple(map(store.asset, paths)))

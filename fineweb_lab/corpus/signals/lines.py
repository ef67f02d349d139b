"""FineWeb's own line signals (Penedo et al., 2024, section 3.6), read after C4's edits."""

from dataclasses import dataclass

import pyarrow as pa
from datatrove.utils.text import TERMINAL_PUNCTUATION

from fineweb_lab.corpus.pool import Measure, floats, ratio
from fineweb_lab.corpus.signals.gopher import repeats

SHORT_LINE = 30
RELEASED_STOPS = frozenset(".!?\"'")


@dataclass(frozen=True)
class LineStatistics(Measure):
    libraries = ("datatrove",)
    SIGNALS = (
        "line_count",
        "line_punct_ratio",
        "short_line_ratio",
        "nonblank_line_punct_ratio",
        "nonblank_short_line_ratio",
        "dup_line_char_ratio",
    )

    @property
    def types(self) -> dict[str, pa.DataType]:
        return floats(*self.SIGNALS)

    def measure(self, text: str) -> list[float]:
        every = text.split("\n")
        nonblank = [line for line in every if line and not line.isspace()]
        values: list[float] = [len(nonblank)]
        for lines, stops in ((every, RELEASED_STOPS), (nonblank, TERMINAL_PUNCTUATION)):
            punctuated = sum([line[-1:] in stops for line in lines])
            short = sum([len(line) <= SHORT_LINE for line in lines])
            values += [ratio(punctuated, len(lines)), ratio(short, len(lines))]
        return [*values, ratio(repeats(nonblank)[1], len(text) - len(every) + 1)]


@dataclass(frozen=True)
class ListRatio(Measure):
    languages: tuple[str, ...]
    libraries = ("spacy",)
    SIGNALS = ("list_ratio",)

    @property
    def types(self) -> dict[str, pa.DataType]:
        return floats(*self.SIGNALS)

    def measure(self, text: str) -> tuple[float]:
        from fineweb_lab.corpus.signals import words

        return (ratio(text.count("\n"), len(words.words(self.languages).tokens(text))),)

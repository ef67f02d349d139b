"""FineWeb's own line signals (Penedo et al., 2024, section 3.6), read after C4's edits."""

from dataclasses import dataclass
from typing import ClassVar

from datatrove.utils.text import TERMINAL_PUNCTUATION

from fineweb_lab.corpus.pool import Measure, ratio
from fineweb_lab.corpus.signals.gopher import repeats

SHORT_LINE = 30
RELEASED_STOPS = frozenset(".!?\"'")


@dataclass(frozen=True)
class LineStatistics(Measure):
    libraries = ("datatrove",)
    SIGNALS: ClassVar = {
        "line_count": "Lines that are not blank.",
        "line_punct_ratio": "Lines that end in one of `. ! ? \" '`.",
        "short_line_ratio": f"Lines of at most {SHORT_LINE} characters.",
        "nonblank_line_punct_ratio": "Lines ending a sentence in any script, as datatrove has it.",
        "nonblank_short_line_ratio": "Short lines without the blank ones, as datatrove has it.",
        "dup_line_char_ratio": "Repeated lines' share of the characters.",
    }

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
    SIGNALS: ClassVar = {
        "list_ratio": "Newlines per token.",
    }

    def measure(self, text: str) -> tuple[float]:
        from fineweb_lab.corpus.signals import words

        return (ratio(text.count("\n"), len(words.words(self.languages).tokens(text))),)

"""The places in a document that made a rule fire.

Where a signal is a share of lines, words or characters, its own measure is asked about each.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from fineweb_lab.corpus.recipe import Rule
from fineweb_lab.corpus.signals.c4 import C4Statistics, edit_lines
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.corpus.signals.group import Group
from fineweb_lab.corpus.signals.surface import CharacterStatistics, VocabularyStatistics

Span = tuple[int, int]
_LINE, _WORD, _CHARACTER = re.compile(r"\S(?:.*\S)?"), re.compile(r"\S+"), re.compile(r".")
_TOKEN = re.compile(r"\w+|[^\w\s]")
"""Near enough to spaCy's for the eye, and without the seconds that it takes to load."""
_C4 = {"lorem_ipsum": (1, "(?i)lorem ipsum"), "curly_bracket": (2, r"\{")}
"""Each one's place in what `edit_lines` returns, and what it looks for."""
LONG_LINE = 200
"""In a longer one only the find is marked, which the line could push out of an excerpt."""


@dataclass(frozen=True)
class Evidence:
    legend: str
    find: Callable[[str], Iterable[Span]]

    def spans(self, text: str) -> list[Span]:
        """Return them in order, joined where they touch."""
        joined: list[Span] = []
        for start, end in self.find(text):
            if joined and text[joined[-1][1] : start] in ("", " "):
                start, before = joined.pop()
                end = max(end, before)
            joined.append((start, end))
        return joined


def evidence_for(rule: Rule, signal: Signal) -> Evidence | None:
    """Return None if the signal is of the document as a whole, as its length is, or a user's."""
    name, group, drops_low = signal.name, signal.measure, "<" in rule.drop_if
    if not isinstance(group, Group):
        return None

    @cache
    def counts(unit: str) -> bool:
        return bool(group.measure(unit)[name] > 0)

    if re.search(r"line(_punct)?_ratio|long_line_char", name):
        legend = f"the lines that {name} {'does not count' if drops_low else 'counts'}"
        return Evidence(legend, partial(_where, _LINE, lambda line: counts(line) != drops_low))
    if name.startswith("alphabetic_") and drops_low:
        lacks_letters = partial(_where, _WORD, lambda word: not any(map(str.isalpha, word)))
        return Evidence("the words without a letter", lacks_letters)
    if drops_low:
        return None
    if isinstance(group, C4Statistics) and name in _C4:
        return Evidence(f"the lines that {name} counts", partial(_c4_finds, group, *_C4[name]))
    if isinstance(group, CharacterStatistics) and re.fullmatch(r"(?!compression).*_ratio", name):
        return Evidence(f"the characters that {name} counts", partial(_where, _CHARACTER, counts))
    if isinstance(group, VocabularyStatistics) and not re.search("entropy|unique", name):
        return Evidence(f"the words that {name} counts", partial(_where, _WORD, counts))
    return _of_gopher(name)


def _of_gopher(name: str) -> Evidence | None:
    if name.startswith("dup_"):
        return Evidence("the lines that occur more than once", _repeated_lines)
    if found := re.fullmatch(r"top_(\d+)_gram", name):
        legend = f"the commonest run of {found[1]} words and marks"
        return Evidence(legend, partial(_grams, int(found[1]), only_top=True))
    if found := re.fullmatch(r"duplicated_(\d+)_n_grams", name):
        legend = f"the runs of {found[1]} words and marks that occur more than once"
        return Evidence(legend, partial(_grams, int(found[1]), only_top=False))
    if pattern := {"hashes": "#", "ellipses": r"\.\.\.|…"}.get(kind := name.partition("_")[0]):
        return Evidence(f"the {kind}", partial(_where, re.compile(pattern), bool))
    return None


def _where(units: re.Pattern[str], is_wanted: Callable[[str], bool], text: str) -> Iterator[Span]:
    return (found.span() for found in units.finditer(text) if is_wanted(found[0]))


def _c4_finds(group: C4Statistics, place: int, pattern: str, text: str) -> Iterator[Span]:
    for start, end in _where(_LINE, lambda line: bool(edit_lines(line, group.edits)[place]), text):
        finds = (found.span() for found in re.compile(pattern).finditer(text, start, end))
        yield from finds if end - start > LONG_LINE else [(start, end)]


def _repeated_lines(text: str) -> Iterator[Span]:
    times = Counter(_LINE.findall(text))
    return _where(_LINE, lambda line: times[line] > 1, text)


def _grams(size: int, text: str, only_top: bool) -> Iterator[Span]:
    tokens = list(_TOKEN.finditer(text))
    words = [token[0] for token in tokens]
    grams = list(zip(*(words[shift:] for shift in range(size)), strict=False))
    times = Counter(grams)
    wanted = dict(times.most_common(1)) if only_top else {g for g, n in times.items() if n > 1}
    for place, gram in enumerate(grams):
        if gram in wanted:
            yield tokens[place].start(), tokens[place + size - 1].end()

"""MassiveText's repetition and quality signals (Rae et al., 2021, appendix A).

Where FineWeb's release and today's datatrove measure differently, both forms are here.
"""

import re
from dataclasses import dataclass
from typing import ClassVar

from fineweb_lab.corpus.pool import Measure, ratio

TOP_NGRAMS, DUPLICATED_NGRAMS = range(2, 5), range(5, 11)
_PARAGRAPH_BREAK, _LINE_BREAKS = re.compile(r"\n{2,}"), re.compile(r"\n+")


def repeats(items: list[str]) -> tuple[int, int]:
    """Count the items that equal an earlier one, and their characters."""
    distinct = set(items)
    return len(items) - len(distinct), sum(map(len, items)) - sum(map(len, distinct))


@dataclass(frozen=True)
class LineRepetition(Measure):
    SIGNALS: ClassVar = {
        "dup_para_frac": "Paragraphs that repeat an earlier one.",
        "dup_para_char_frac": "Repeated paragraphs' share of the characters.",
        "dup_line_frac": "Lines that repeat an earlier one, blank ones included.",
        "dup_line_char_frac": "Repeated lines' share of the characters.",
        "dup_nonblank_line_frac": "Repeated lines without the blank ones, as in today's datatrove.",
        "dup_nonblank_line_char_frac": "Repeated lines' share, as in today's datatrove.",
        "bullet_line_ratio": "Lines that start with a bullet or a dash.",
        "end_ellipsis_line_ratio": "Lines that end in an ellipsis.",
    }

    def measure(self, text: str) -> list[float]:
        values, lines = [], text.splitlines()
        for items in (_PARAGRAPH_BREAK.split(text.strip()), lines, _LINE_BREAKS.split(text)):
            count, characters = repeats(items)
            values += [ratio(count, len(items)), ratio(characters, len(text))]
        stripped = [line.strip() for line in lines]
        bullets = sum([line.startswith(("•", "-")) for line in stripped])
        trailing = sum([line.endswith(("...", "…")) for line in stripped])
        return [*values, ratio(bullets, len(lines)), ratio(trailing, len(lines))]


@dataclass(frozen=True)
class WordStatistics(Measure):
    languages: tuple[str, ...]
    libraries = ("spacy", "datatrove")
    SIGNALS: ClassVar = {
        **{
            f"top_{n}_gram": f"The commonest {n}-gram's share of the characters."
            for n in TOP_NGRAMS
        },
        **{
            f"duplicated_{n}_n_grams": f"Repeated {n}-grams' share of the characters."
            for n in DUPLICATED_NGRAMS
        },
        "word_count": "Words.",
        "mean_word_length": "Characters per word.",
        "stop_words": "Occurrences of *the, be, to, of, and, that, have, with*.",
        "distinct_stop_words": "How many of eight common words occur, as in today's datatrove.",
        "hashes_per_word": "`#` per word.",
        "ellipses_per_word": "Ellipses per word.",
        "alphabetic_per_word": "Tokens with a letter, per word.",
        "hashes_per_token": "`#` per token, as in today's datatrove.",
        "ellipses_per_token": "Ellipses per token, as in today's datatrove.",
        "alphabetic_per_token": "Tokens with a letter, per token, as in today's datatrove.",
    }

    def measure(self, text: str) -> list[float]:
        from fineweb_lab.corpus.signals import kernels, words

        tokens = words.words(self.languages).tokens(text)
        count, characters, alphabetic, stops, distinct_stops = kernels.word_counts(tokens)
        marks = (text.count("#"), text.count("...") + text.count("…"), alphabetic)
        return [
            *(ratio(part, len(text)) for part in kernels.ngram_characters(tokens)[2:].tolist()),
            *(count, ratio(characters, count), stops, distinct_stops),
            *(ratio(part, whole) for whole in (count, len(tokens)) for part in marks),
        ]

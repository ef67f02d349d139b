"""A language's words, as arrays.

spaCy splits at whitespace first and treats each chunk alone, so a chunk's tokens can be remembered.
A document then costs one dictionary look-up per chunk. Other splitters read the whole text.
"""

import re
import struct
import unicodedata
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from datatrove.utils.text import PUNCTUATION_SET, simplify_text
from numpy.typing import NDArray

from fineweb_lab.corpus.signals.spacy_patches import import_spacy
from fineweb_lab.corpus.signals.splitters import Languages, Lexicon, stock_splitter, table
from fineweb_lab.errors import LabError

# `hash` is polynomial in the characters and `power` is the base raised to the length, so that the
# hash of tokens joined together follows from their own.
TOKEN = np.dtype([("hash", "<u8"), ("power", "<u8"), ("length", "<u4"), ("flags", "<u4")])
WORD, ALPHABETIC, STOP_WORD, PUNCTUATION, SENTENCE_END = 1, 2, 4, 8, 16
HASH_BASE = 0x9E3779B97F4A7C15

# Gopher's list (Rae et al., 2021, appendix A). Other languages take spaCy's.
ENGLISH_STOP_WORDS = frozenset({"the", "be", "to", "of", "and", "that", "have", "with"})
LONGEST_CHUNK = 1000
"""Longer runs without a space are tokenized in parts, because spaCy is quadratic in them."""
REMEMBERED_CHUNKS = 300_000
LONGEST_SUFFIX = 24
"""No rule of spaCy's takes more off the end of a chunk, but those for a run of one mark."""

# A word or number with at most one mark on each side, which a language's rules always split off.
# Most new chunks are of this kind, and spaCy takes twenty times as long to say so.
_PLAIN = {
    "en": re.compile(r"""([("“\[]?)([A-Za-z]+|[0-9]+)([,;:!?)"”\]]|(?<=[a-z0-9])\.|)"""),
    "de": re.compile(r"""([("„\[]?)([A-Za-zÄÖÜäöüß]+)([,;:!?)"“\]]|(?<=[a-zäöüß])\.|)"""),
}

_pack = struct.Struct("<QQII").pack
_MASK = (1 << 64) - 1


@cache
def _power(length: int) -> int:
    return pow(HASH_BASE, length, 1 << 64)


class ChunkCache(dict[str, bytes]):
    """What `compute` gives for each chunk of a text, laid end to end."""

    def __init__(self, compute: Callable[[str], bytes], on_full: Callable[[], object]) -> None:
        self._compute, self._on_full = compute, on_full

    def __missing__(self, chunk: str) -> bytes:
        if len(self) >= REMEMBERED_CHUNKS:
            self.clear()
            self._on_full()
        value = self._compute(chunk)
        if len(chunk) <= 64:
            self[chunk] = value
        return value

    def joined(self, text: str) -> bytes:
        return b"".join(map(self.__getitem__, text.split()))


class Words:
    """The tokenizer and stop words for a recipe's languages. The first sets the tokenizer."""

    def __init__(self, languages: Languages) -> None:
        first, self._spacy = languages[0], import_spacy()
        splitter = first if isinstance(first, str) else first.splitter
        self._has_rules = isinstance(first, str) or not first.versions
        self._label = first.label if isinstance(first, Lexicon) else first
        self._rules = self._defaults(splitter if self._has_rules else "xx")
        self._plain = _PLAIN.get(splitter)
        # datatrove's splitter keeps a few abbreviations with a space in them whole, as `EE. UU.`.
        special = self._rules.tokenizer_exceptions if self._label in table() else None
        self._spaced = [text for text in special or () if len(text.split()) > 1]
        self._stop_words = frozenset().union(*map(self._stop_list, languages))
        self._sentence_ends = frozenset(self._spacy.pipeline.Sentencizer.default_punct_chars)
        self._cache = ChunkCache(self._describe_chunk, self.forget)
        self._token_cache = ChunkCache(self._describe, self.forget)
        self._plain_cache = ChunkCache(self._plain_chunk, self.forget)
        self.forget()

    @cached_property
    def _split_whole(self) -> Callable[[str], list[str]]:
        return stock_splitter(self._label)

    def forget(self) -> None:
        """Start spaCy's tokenizer afresh, since its vocabulary only grows."""
        util, rules = self._spacy.util, self._rules
        self._tokenizer = self._spacy.tokenizer.Tokenizer(
            self._spacy.vocab.Vocab(),
            rules=rules.tokenizer_exceptions,
            prefix_search=util.compile_prefix_regex(rules.prefixes).search,
            suffix_search=_near_the_end(util.compile_suffix_regex(rules.suffixes)),
            infix_finditer=util.compile_infix_regex(rules.infixes).finditer,
            token_match=rules.token_match,
            url_match=rules.url_match,
        )

    def split(self, chunk: str) -> list[str]:
        """Return the tokens of a run of characters without whitespace."""
        special = self._rules.tokenizer_exceptions or {}
        if not self._has_rules:
            return self._split_whole(chunk)
        if len(chunk) > LONGEST_CHUNK:
            starts = range(0, len(chunk), LONGEST_CHUNK)
            return [t for i in starts for t in self.split(chunk[i : i + LONGEST_CHUNK])]
        if chunk.isascii() and chunk.isalpha() and chunk not in special:
            return [chunk]
        if self._plain and (plain := self._plain.fullmatch(chunk)):
            before, core, after = plain.groups()
            if special.keys().isdisjoint((chunk, core, before + core, core + after)):
                return [token for token in (before, core, after) if token]
        return [token.text for token in self._tokenizer(chunk)]

    def tokens(self, text: str) -> NDArray[np.void]:
        if not self._has_rules:
            tokens = self._split_whole(text)
        elif found := [spaced for spaced in self._spaced if spaced in text]:
            tokens = self._around(found, text)
        else:
            return np.frombuffer(self._cache.joined(text), TOKEN)
        return np.frombuffer(b"".join(map(self._token_cache.__getitem__, tokens)), TOKEN)

    def plain(self, text: str) -> bytes:
        """Return the words as deduplication compares them, each followed by a space."""
        if self._has_rules:
            return self._plain_cache.joined(text)
        return "".join([f"{word} " for word in self._split_whole(simplify_text(text))]).encode()

    def _plain_chunk(self, chunk: str) -> bytes:
        word = chunk.strip(',.;:!?()"')
        if word != chunk and word.isalpha():
            return self._plain_cache[word]
        simple = chunk.lower() if chunk.isascii() and chunk.isalpha() else simplify_text(chunk)
        return "".join([f"{t} " for part in simple.split() for t in self.split(part)]).encode()

    def _around(self, spaced: list[str], text: str) -> list[str]:
        """Split chunk by chunk, but hand spaCy those that an abbreviation joins together."""
        joined = "|".join(map(re.escape, sorted(spaced, key=len, reverse=True)))
        return [
            token
            for run in re.findall(rf"(?:{joined}|\S){{1,{LONGEST_CHUNK // 4}}}\S*", text)
            for token in self.split(run)
        ]

    def _describe_chunk(self, chunk: str) -> bytes:
        tokens = self.split(chunk)
        if len(tokens) == 1:
            return self._describe(chunk)
        return b"".join(map(self._token_cache.__getitem__, tokens))

    def _describe(self, token: str) -> bytes:
        value = 0
        for code in map(ord, token):
            value = (value * HASH_BASE + code + 1) & _MASK
        flags = STOP_WORD * (token in self._stop_words)
        if token.isalpha():
            flags |= ALPHABETIC | WORD * (not PUNCTUATION_SET.issuperset(token))
        else:
            flags |= (
                WORD * (not PUNCTUATION_SET.issuperset(token))
                | ALPHABETIC * any(map(str.isalpha, token))
                | PUNCTUATION * all(unicodedata.category(c)[0] == "P" for c in token)
                | SENTENCE_END * (token in self._sentence_ends)
            )
        return _pack(value, _power(len(token)), len(token), flags)

    def _defaults(self, language: str) -> Any:
        try:
            return self._spacy.util.get_lang_class(language).Defaults
        except ImportError:
            raise LabError(
                f"spaCy has no words or stop words for {language!r}. In recipe.language.keep, give "
                "its label with the script, as in deu_Latn, and add recipe.language.stop_words=."
            ) from None

    def _stop_list(self, language: str | Lexicon) -> frozenset[str]:
        if isinstance(language, Lexicon) and language.stop_words is not None:
            return frozenset(language.stop_words)
        if isinstance(language, Lexicon):
            language = table()[language.label]["code_1"] or language.label
        if language == "en":
            return ENGLISH_STOP_WORDS
        return frozenset(self._defaults(language).stop_words)


def _near_the_end(suffixes: re.Pattern[str]) -> Callable[[str], re.Match[str] | None]:
    """spaCy tries every suffix at every place in a chunk, again for each one that it takes off."""

    def search(chunk: str) -> re.Match[str] | None:
        start = max(len(chunk) - LONGEST_SUFFIX, 0)
        found = suffixes.search(chunk, start)
        return suffixes.search(chunk) if start and found and found.start() == start else found

    return search


@cache
def words(languages: Languages) -> Words:
    return Words(languages)

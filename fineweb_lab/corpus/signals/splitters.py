"""Which word splitter a language has, by datatrove's table, and what that needs installed."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata, resources

from fineweb_lab.corpus.recipe import Language, has_script
from fineweb_lab.corpus.signals.spacy_patches import import_spacy
from fineweb_lab.errors import LabError, first_line, unknown
from fineweb_lab.store.keys import library_version

UNSPACED = {"zh": "cmn_Hani", "ja": "jpn_Jpan", "th": "tha_Thai"}
"""spaCy has these languages, but its rules cannot find their words."""
PACKAGES = {
    "zh": ("jieba",),
    "ja": ("sudachipy", "sudachidict_core"),
    "vi": ("pyvi",),
    "ThaiTokenizer": ("pythainlp",),
    "IndicNLPTokenizer": ("indic-nlp-library",),
    "KiwiTokenizer": ("kiwipiepy",),
    "StanzaTokenizer": ("stanza",),
    "KhmerTokenizer": ("khmer-nltk",),
    "LaoTokenizer": ("laonlp",),
    "TibetanTokenizer": ("botok",),
    "BurmeseTokenizer": ("pyidaungsu-numpy2",),
}
"""By splitter. Any other is a set of spaCy's rules."""
SUDACHI_BYTES = 40_000


@dataclass(frozen=True)
class Lexicon:
    """A language with more to it than spaCy's rules and stop words."""

    label: str
    splitter: str
    """A language of spaCy's, or one of datatrove's classes."""
    versions: tuple[tuple[str, str], ...]
    stop_words: tuple[str, ...] | None


Languages = tuple[str | Lexicon, ...]
"""The first sets the splitter."""


@cache
def table() -> dict[str, dict[str, str]]:
    """Return datatrove's row for each of GlotLID's labels."""
    text = (
        resources.files("datatrove").joinpath("assets/tokenizer_assignment.csv").read_text("utf-8")
    )
    rows = list(csv.DictReader(text.splitlines()))
    return {f"{row['code_3']}_{row['script']}": row for row in reversed(rows)}


def languages_of(language: Language) -> Languages:
    return tuple(_lexicon(label, language.stop_words) for label in language.keep or ())


def splitter_of(language: Language) -> str | Lexicon:
    """For work without stop words. Any splitter will do that splits every copy alike."""
    first = _lexicon((language.keep or ("en",))[0], None)
    return first if isinstance(first, str) else replace(first, stop_words=())


def _lexicon(label: str, stop_words: tuple[str, ...] | None) -> str | Lexicon:
    label = UNSPACED.get(label, label)
    if not has_script(label):
        return label if stop_words is None else Lexicon(label, label, (), stop_words)
    if label not in table():
        raise unknown("language", label, table())
    kind, code = table()[label]["type"], table()[label]["tok_code"]
    if not kind:
        raise LabError(
            f"datatrove cannot split {label} into words. Start from recipe=raw, and use no rule "
            "or deduplication that counts words."
        )
    splitter = {"SpaCyTokenizer": code, "WhitespaceTokenizer": "xx"}.get(kind, kind)
    packages = PACKAGES.get(splitter, ())
    try:
        versions = tuple((name, library_version(name)) for name in packages)
    except metadata.PackageNotFoundError:
        raise LabError(
            f"Splitting {label} into words needs more than the plain install. "
            f"Run: pip install {' '.join(packages)}"
        ) from None
    return Lexicon(label, splitter, versions, stop_words)


def stock_splitter(label: str) -> Callable[[str], list[str]]:
    """Return datatrove's splitter for whole texts."""
    from datatrove.utils.word_tokenizers import load_word_tokenizer

    row = table()[label]
    if row["tok_code"] == "ja":
        return _sudachi()
    if row["tok_code"] == "zh":
        return _jieba()
    if row["type"] in ("SpaCyTokenizer", "WhitespaceTokenizer"):
        import_spacy()
    try:
        (split := load_word_tokenizer(label).word_tokenize)("a")
    except Exception as error:  # Each library raises its own, and some download a model.
        raise LabError(
            f"datatrove's {row['type']} for {label} cannot start ({first_line(error)}). "
            "Check that library's installation, and the network if it needs a model."
        ) from None
    return split


# datatrove asks the next two through spaCy, which spends most of the time on tags that go unused.
def _jieba() -> Callable[[str], list[str]]:
    import jieba

    jieba.setLogLevel("ERROR")
    return lambda text: [word for piece in jieba.cut(text) if (word := piece.strip())]


def _sudachi() -> Callable[[str], list[str]]:
    import sudachipy
    from datatrove.utils.word_tokenizers import chunk_text_on_bytes

    tokenizer = sudachipy.Dictionary().create(sudachipy.SplitMode.A)

    def split(text: str) -> list[str]:
        if len(text.encode()) > SUDACHI_BYTES:
            parts = chunk_text_on_bytes(text, SUDACHI_BYTES)
        else:
            try:
                return [w for token in tokenizer.tokenize(text) if (w := token.surface().strip())]
            except sudachipy.errors.SudachiError:  # Normalising has made the text too long.
                parts = [text[: len(text) // 2], text[len(text) // 2 :]]
        return [word for part in parts for word in split(part)]

    return split

"""C4's line steps and its three document signals (Raffel et al., 2020), as datatrove has them."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

from fineweb_lab.corpus.pool.columns import Edit
from fineweb_lab.corpus.recipe import LineEdits
from fineweb_lab.corpus.signals.group import Context, Group
from fineweb_lab.corpus.signals.splitters import Languages

NO_EDITS = LineEdits(None, False, False, None, False, False)
_CITATION = re.compile(r"\[(?:\d*|edit|citation needed)]")
_POLICY = re.compile(r"terms of use|(?:privacy|cookie) policy|use(?:s| of)? cookies")
# spaCy makes a token of any whitespace but one space after a word. It counts as a word would.
_WHITESPACE_TOKEN = re.compile(r"^\s+|\s{2,}|[^\S ]")


def edit_lines(text: str, edits: LineEdits) -> tuple[list[str], int, int]:
    """Return the lines that stay, and how many lines had lorem ipsum and a curly bracket."""
    kept, lorem_ipsum, curly = [], 0, 0
    longest, fewest = edits.max_word_length or len(text), edits.min_words or 0
    lower_text = text.lower()
    # Most documents have none of the phrases, and need no line lower-cased.
    suspect = edits.remove_citations and "[" in text
    suspect = suspect or any(
        word in lower_text
        for word in ("lorem ipsum", "javascript", " policy", "s of use", "cookies")
    )
    for line in map(str.strip, text.splitlines()):
        if len(line) > longest and max(map(len, line.split())) > longest:
            continue
        if len(line.split(None, fewest)) < fewest:
            continue
        edited = _CITATION.sub("", line) if edits.remove_citations and "[" in line else line
        if edits.terminal_punctuation and (
            not edited.endswith((".", "?", "!", '"', "'")) or edited.endswith("...")
        ):
            continue
        lower = edited.lower() if suspect else ""
        lorem_ipsum += "lorem ipsum" in lower
        if edits.javascript and "javascript" in lower:
            continue
        curly += "{" in edited
        if not (edits.policy and lower and _POLICY.search(lower)):
            kept.append(edited)
    return kept, lorem_ipsum, curly


@dataclass(frozen=True)
class EditLines(Edit):
    edits: LineEdits

    def apply(self, text: str, row: int = 0) -> str:
        return "\n".join(edit_lines(text, self.edits)[0]).strip()


@dataclass(frozen=True)
class C4Statistics(Group):
    """Measured while the lines are edited, so a line that is removed early cannot count."""

    edits: LineEdits
    languages: Languages
    libraries = ("spacy",)
    READS = "text"
    SIGNALS: ClassVar = {
        "lorem_ipsum": "Lines with lorem ipsum, among those that C4's edits leave by that step.",
        "curly_bracket": "Lines with `{`, among those that C4's edits leave by that step.",
        "sentence_count": "Sentences in the lines that C4's edits leave.",
    }

    @classmethod
    def of(cls, context: Context) -> Self:
        edits = context.line_edits or NO_EDITS
        return cls(context.view(cls.READS), edits, context.languages)

    def measure(self, text: str) -> dict[str, float]:
        from fineweb_lab.corpus.signals import _kernels, words

        lines, lorem_ipsum, curly = edit_lines(text, self.edits)
        tokens = words.words(self.languages).tokens
        sentences = 0
        for line in lines:
            plain = line.isprintable() and "  " not in line
            spaced = line if plain else _WHITESPACE_TOKEN.sub(" x ", line)
            sentences += _kernels.sentence_count(tokens(spaced))
        return {"lorem_ipsum": lorem_ipsum, "curly_bracket": curly, "sentence_count": sentences}

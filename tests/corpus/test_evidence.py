"""What is marked in a document is what its signal counted."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fineweb_lab.corpus.inspection.evidence import evidence_for
from fineweb_lab.corpus.inspection.excerpts import DOCUMENT_CHARACTERS, excerpt
from fineweb_lab.corpus.recipe import LineEdits, Rule
from fineweb_lab.corpus.signals.c4 import C4Statistics
from fineweb_lab.corpus.signals.catalogue import GROUPS, TEXT_SIGNALS, Signal
from fineweb_lab.corpus.signals.gopher import LineRepetition, WordStatistics
from fineweb_lab.corpus.signals.language import LanguageId
from fineweb_lab.corpus.signals.lines import ListRatio

LINES = ["- a b", "A LOUD ONE", "1 | 2?", "so it goes...", "A line of more than thirty characters."]
FIELDS = {
    C4Statistics: (LineEdits(), ("en",)),
    LineRepetition: (True,),
    WordStatistics: (("en",),),
    ListRatio: (("en",),),
}


def signal(name):
    return Signal(GROUPS[name]((), *FIELDS.get(GROUPS[name], ())), name)


def evidence(name, drop_if=">"):
    return evidence_for(Rule(name, drop_if), signal(name))


def marked(name, text, drop_if=">"):
    return [text[start:end] for start, end in evidence(name, drop_if).spans(text)]


@pytest.mark.parametrize(
    "name", [n for n in TEXT_SIGNALS if n.endswith(("line_ratio", "line_punct_ratio"))]
)
@given(st.lists(st.sampled_from(LINES), min_size=1, max_size=8))
def test_the_marked_share_of_lines_is_the_signal(name, lines):
    text = "\n".join(lines)
    value = signal(name).measure.measure(text)[name]
    assert len(marked(name, text)) / len(lines) == pytest.approx(value)
    assert len(marked(name, text, "<")) / len(lines) == pytest.approx(1 - value)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("curly_bracket", "One { two three\nSome javascript { here\n{ short", ["One { two three"]),
        ("curly_bracket", "word " * 90 + "a{b", ["{"]),
        ("lorem_ipsum", "It is plain.\nSo Lorem Ipsum it is", ["So Lorem Ipsum it is"]),
        ("dup_line_char_ratio", "a b\nc\na b", ["a b", "a b"]),
        ("top_2_gram", "x buy now y buy now", ["buy now", "buy now"]),
        ("duplicated_5_n_grams", "a b c d e f; z a b c d e f", ["a b c d e f"] * 2),
        ("hashes_per_word", "a #b c", ["#"]),
        ("ellipses_per_token", "a... b…", ["...", "…"]),
        ("digit_ratio", "a 12 b3", ["12", "3"]),
        ("uppercase_word_ratio", "a BIG ONE or TWO", ["BIG ONE", "TWO"]),
    ],
)
def test_the_marks(name, text, expected):
    assert marked(name, text) == expected


@pytest.mark.parametrize("drop_if", "<>")
@given(st.text("aB1 .#{\n🙂", max_size=40))
def test_marks_are_in_order_and_inside_the_text(drop_if, text):
    names = (name for name in TEXT_SIGNALS if GROUPS[name] is not LanguageId)
    for found in filter(None, (evidence(name, drop_if) for name in names)):
        ends = [end for span in found.spans(text) for end in span]
        assert ends == sorted(set(ends))
        assert all(0 <= end <= len(text) for end in ends)


def test_nothing_is_marked_for_a_documents_length():
    assert evidence("word_count", "<") is evidence("character_count", ">") is None


def test_of_a_long_document_the_part_with_the_marks_is_shown():
    text = "Nothing to see here.\n" * DOCUMENT_CHARACTERS + "Ask jo@mail.org { about it\nThe end."
    shown = excerpt(None, text, evidence("curly_bracket"))
    ((start, end),) = shown.marks
    assert shown.text[start:end].endswith("{ about it")
    assert "jo@mail.org" not in shown.text
    assert not shown.is_whole

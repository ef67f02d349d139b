"""Our signals against datatrove's own blocks, and the faults of those that we do not inherit."""

import math
import tarfile

import pytest
from datatrove.data import Document
from datatrove.pipeline import filters
from datatrove.pipeline.filters import gopher_repetition_filter as repetition
from datatrove.utils.text import split_into_sentences, split_into_words
from hypothesis import given, settings
from hypothesis import strategies as st

from fineweb_lab.corpus.recipe import LineEdits
from fineweb_lab.corpus.signals import urls
from fineweb_lab.corpus.signals.c4 import C4Statistics, EditLines
from fineweb_lab.corpus.signals.gopher import LineRepetition, WordStatistics
from fineweb_lab.corpus.signals.lines import LineStatistics, ListRatio
from fineweb_lab.corpus.signals.words import words
from fineweb_lab.errors import LabError
from tests.support import prose, reasons, select_files, write_jsonl

PIECES = [
    *"the the of and be with cats s Mr. e.g. U.S. don't can't cannot re-use 3.5 10km $5".split(),
    *". . ! ? ... … , ( ) \" ' # - • { [1] [edit] [] 。 é 漢字 :) a.b@c.org http://a.b/c".split(),
    *["lorem ipsum", "JavaScript", "use cookies", "Terms of Use", "java[2]script"],
]
GAPS = [" "] * 12 + ["", "", "\n", "\n", "\n\n", "  ", "\t", "\r\n", "\xa0", "\u2028"]
TEXTS = st.lists(
    st.tuples(st.sampled_from(PIECES), st.sampled_from(GAPS)), min_size=1, max_size=90
).map(lambda pairs: "".join(piece + gap for piece, gap in pairs))
REPEATED = st.tuples(TEXTS, TEXTS, st.integers(0, 2)).map(lambda t: t[0] + t[1] + t[0] * t[2])
EN = ("en",)


def signals(measure, text):
    return measure.measure(text)


def stock_reason(block, text):
    outcome = block.filter(Document(text, "id"))
    return None if outcome is True else outcome[1]


@settings(max_examples=300)
@given(REPEATED)
def test_ngram_signals_equal_stocks(text):
    ours, words = signals(WordStatistics((), EN), text), split_into_words(text)
    for n in range(2, 5):
        grams = repetition.get_n_grams(words, n)
        assert ours[f"top_{n}_gram"] == (
            repetition.find_top_duplicate(grams) if grams else 0
        ) / len(text)
    for n in range(5, 11):
        assert ours[f"duplicated_{n}_n_grams"] == repetition.find_all_duplicate(words, n) / len(
            text
        )


@settings(max_examples=1500)
@given(
    st.from_regex(
        r"""[("“\[]?([a-zA-Z]{1,3}|[0-9]{1,2}|cannot|etc|Mr|im|USD)[,;:!?)"”\].]?""", fullmatch=True
    )
)
def test_the_shortcut_for_plain_chunks_splits_as_spacy_does(chunk):
    assert words(EN).split(chunk) == split_into_words(chunk)


QUALITY_OFF = dict.fromkeys(
    "min_doc_words max_doc_words min_avg_word_length max_avg_word_length max_symbol_word_ratio "
    "max_bullet_lines_ratio max_ellipsis_lines_ratio max_non_alpha_words_ratio "
    "min_stop_words".split()
)
REPETITION_OFF = dict.fromkeys(
    ("dup_line_frac", "dup_para_frac", "dup_line_char_frac", "dup_para_char_frac")
)
FINEWEB_OFF = {
    "line_punct_thr": -1,
    "short_line_thr": 9,
    "char_duplicates_ratio": 9,
    "new_line_ratio": 999,
}
BLOCKS = {
    filters.GopherQualityFilter: QUALITY_OFF,
    filters.GopherRepetitionFilter: REPETITION_OFF | {"top_n_grams": (), "dup_n_grams": ()},
    filters.FineWebQualityFilter: FINEWEB_OFF,
}
PARAMETERS = {  # Ours, and whether stock's threshold is a maximum (1) or a minimum (-1).
    "min_doc_words": ("word_count", -1),
    "max_avg_word_length": ("mean_word_length", 1),
    "max_symbol_word_ratio": ("symbols", 1),
    "max_bullet_lines_ratio": ("bullet_line_ratio", 1),
    "max_ellipsis_lines_ratio": ("end_ellipsis_line_ratio", 1),
    "max_non_alpha_words_ratio": ("alphabetic_per_token", -1),
    "min_stop_words": ("distinct_stop_words", -1),
    "dup_line_frac": ("dup_nonblank_line_frac", 1),
    "dup_line_char_frac": ("dup_nonblank_line_char_frac", 1),
    "dup_para_frac": ("dup_para_frac", 1),
    "dup_para_char_frac": ("dup_para_char_frac", 1),
    "line_punct_thr": ("nonblank_line_punct_ratio", -1),
    "short_line_thr": ("nonblank_short_line_ratio", 1),
    "char_duplicates_ratio": ("dup_line_char_ratio", 1),
    "new_line_ratio": ("list_ratio", 1),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=200)
@given(REPEATED)
def test_stock_flips_exactly_at_each_of_our_values(text):
    ours = {}
    for measure in (
        WordStatistics((), EN),
        LineRepetition((), lines_are_paragraphs=False),
        LineStatistics(()),
        ListRatio((), EN),
    ):
        ours |= signals(measure, text)
    ours["symbols"] = max(ours["hashes_per_token"], ours["ellipses_per_token"])
    for block, off in BLOCKS.items():
        for parameter in off.keys() & PARAMETERS.keys():
            name, side = PARAMETERS[parameter]
            value = ours[name]
            if not math.isnan(value):
                assert not stock_reason(block(**off | {parameter: value or side * 1e-9}), text)
            if value > 0 or (value == 0 and side < 0):
                assert stock_reason(block(**off | {parameter: value - side * 1e-9}), text)


@settings(max_examples=400)
@given(TEXTS, st.booleans(), st.booleans(), st.sampled_from([1, 3]), st.sampled_from([7, 1000]))
def test_c4_edits_and_signals_equal_stocks(text, punctuation, citations, min_words, longest):
    edits = LineEdits(longest, citations, punctuation, min_words)
    ours, document = signals(C4Statistics((), edits, EN), text), Document(text, "id")

    def stock(**options):
        document.text = text
        return (
            filters.C4QualityFilter(
                filter_no_terminal_punct=punctuation,
                remove_citations=citations,
                min_words_per_line=min_words,
                max_word_length=longest,
                **{
                    "filter_lorem_ipsum": False,
                    "filter_curly_bracket": False,
                    "min_num_sentences": 0,
                }
                | options,
            ).filter(document)
            is True
        )

    assert stock(filter_lorem_ipsum=True) == (ours["lorem_ipsum"] == 0)
    assert stock(filter_curly_bracket=True) == (ours["curly_bracket"] == 0)
    assert not stock(min_num_sentences=ours["sentence_count"] + 1)
    assert stock(min_num_sentences=ours["sentence_count"])
    assert EditLines(edits).apply(text) == document.text


def test_the_released_forms_of_the_signals():
    text = 'the the cat , .\n\nShe said "go"\n\n漢字。'
    words, lines = signals(WordStatistics((), EN), text), signals(LineStatistics(()), text)
    assert (words["stop_words"], words["distinct_stop_words"]) == (2, 1)
    assert words["alphabetic_per_word"] == 1 > words["alphabetic_per_token"]
    assert (lines["line_punct_ratio"], lines["nonblank_line_punct_ratio"]) == (2 / 5, 2 / 3)
    assert signals(LineRepetition((), lines_are_paragraphs=False), text)["dup_line_frac"] == 1 / 5
    assert (
        len(split_into_sentences(""))
        == signals(C4Statistics((), LineEdits(), EN), "[1] [2] [3]")["sentence_count"]
    )


@pytest.fixture
def decide(shared_executor, tmp_path):
    def decide(rows, *overrides, recipe="raw"):
        path = write_jsonl(
            tmp_path / "a.jsonl", ({"id": str(n)} | row for n, row in enumerate(rows))
        )
        return list(
            reasons(select_files(shared_executor, path, *overrides, recipe=recipe)).values()
        )

    return decide


def test_zero_is_a_threshold_null_is_off_and_a_changed_threshold_gives_a_new_result(decide):
    rows, key = (
        [{"text": "one # two"}, {"text": "one two"}],
        "recipe.rules.gopher_too_many_hashes.threshold",
    )
    assert decide(rows, f"{key}=0") == ["gopher_too_many_hashes", None]
    assert decide(rows, f"{key}=null") == decide(rows, f"{key}=0.5") == [None, None]


def test_a_ratio_of_exactly_the_threshold_is_not_above_it(decide):
    rows = [{"text": "\n".join(["- a"] * 3 + ["b"] * 7)}]
    assert decide(rows, "recipe.rules.gopher_too_many_bullets.threshold=0.3") == [None]


def test_english_is_kept_unless_the_recipe_says_otherwise(decide):
    german = (
        "Die Stadt liegt am Ufer eines breiten Flusses, und ihre Kinder gehen gern in die Schule. "
        "Am Abend treffen sich viele Nachbarn auf dem alten Marktplatz, um zu reden. "
        "Im Winter fällt oft Schnee, der mehrere Wochen auf den Dächern liegen bleibt. Dann fahren "
        "manche Familien in die Berge. Andere bleiben lieber zu Hause und lesen ein gutes Buch."
    )
    rows = [{"text": prose(0)}, {"text": german}]
    assert decide(rows, recipe="fineweb") == [None, "language"]
    assert decide(rows, "recipe.language.keep=[de]", recipe="fineweb") == ["language", None]
    assert decide(rows, "recipe.language.keep=[en,de]", recipe="fineweb") == [None, None]
    with pytest.raises(LabError, match="no words or stop words for 'war'"):
        decide(rows, "recipe.language.keep=[war,en]", recipe="fineweb")
    with pytest.raises(LabError, match="Did you mean 'en'"):
        decide(rows, "recipe.language.keep=[eng]", recipe="fineweb")


def test_listed_domains_and_urls_are_dropped_in_any_case(decide):
    with tarfile.open(next(urls._asset("").glob("url_filter*"))) as archive:
        listed = {m.name: archive.extractfile(m).read(4000).decode().split()[:-1] for m in archive}
    domain = next(name for name in listed["domains"] if name.count(".") == 1 and name.islower())
    addresses = [f"http://{domain}/a", f"HTTP://WWW.{domain.upper()}:80/", "https://example.org/"]
    addresses += [f"https://{url}" for url in listed["urls"] if "/" in url.rstrip("/")][:20]
    rules = [f"recipe.rules.{rule}.threshold=1" for rule in ("domain", "url")]
    rows = [{"text": "Words.", "url": url} for url in addresses]
    assert decide(rows[:3], *rules) == ["domain", "domain", None]
    assert decide(rows[3:], rules[1]) == ["url"] * 20


def test_the_users_blocklist_takes_hosts_with_subdomains_and_single_pages(decide, tmp_path):
    listed = tmp_path / "list.txt"
    listed.write_bytes(
        b"\xef\xbb\xbfSpam.Example\r\n# a comment\r\n\r\nhttps://good.example/bad/ # why\r\n"
    )
    addresses = [
        "http://a.spam.example/x",
        "http://good.example/bad",
        "http://good.example/",
        "http://nospam.example",
    ]
    rows = [{"text": "Words.", "url": url} for url in [*addresses, None]]
    assert decide(rows, f"recipe.blocklists=[{listed}]") == [
        "blocklist",
        "blocklist",
        None,
        None,
        None,
    ]
    listed.write_text("nospam.example")
    assert decide(rows, f"recipe.blocklists=[{listed}]") == [None, None, None, "blocklist", None]

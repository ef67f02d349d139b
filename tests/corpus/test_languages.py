"""`recipe=fineweb2`: language files, labels, word splitters, and a tokenizer that suits them."""

import random
import re
import string
from importlib import metadata
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml
from datatrove.pipeline import formatters
from datatrove.utils.text import simplify_text, split_into_words
from hypothesis import given
from hypothesis import strategies as st

from fineweb_lab.cli import compose
from fineweb_lab.corpus.classifiers import bigrams
from fineweb_lab.corpus.recipe import Language
from fineweb_lab.corpus.signals import language, splitters, words
from fineweb_lab.corpus.steps.finishing import Ftfy, TableLines
from fineweb_lab.errors import LabError
from fineweb_lab.experiment.arms import build_arms
from fineweb_lab.store.entries import Store
from fineweb_lab.tokens.tokenizer import GPT2, load_tokenizer
from tests.support import TINY, prose, write_jsonl

FILE = {
    "language_score": 0.5,
    "dup_line_frac": 0.25,
    "top_n_grams": [[2, 0.2], [3, 0.19], [4, 0.18]],
    "dup_n_grams": [[n, 0.15] for n in range(5, 11)],
    "line_punct_thr": 0.1,
    "new_line_ratio": 0.2,
    "min_avg_word_length": 0,
    "max_avg_word_length": 15,
    "max_non_alpha_words_ratio": 0.7,
    "stopwords": ["und", "die", "の", "に"],
}
GERMAN = (
    "Die Stadt liegt an einem breiten Fluss, über den seit vielen Jahren eine Brücke führt.\n"
    "Jeden Morgen gehen die Kinder zur Schule und kommen erst am Nachmittag zurück.\n"
    "Am Abend treffen sich viele Nachbarn auf dem alten Marktplatz, um z. B. zu reden.\n"
    "Im Winter fällt oft Schnee, der mehrere Wochen auf den Dächern liegen bleibt."
)
JAPANESE = (
    "この町は大きな川のそばにあり、古い橋が今も残っています。\n"
    "子どもたちは毎朝学校に通い、午後になると家へ帰ってきます。\n"
    "夕方には近所の人が広場に集まって、天気や仕事について話します。\n"
    "冬は雪が多く、屋根の上に何週間も積もったままになることがあります。"
)


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def config(name="deu_Latn", **changes):
        tree = {key: value for key, value in (FILE | changes).items() if value is not None}
        Path(f"{name}.yml").write_text(yaml.safe_dump(tree))
        return "recipe=fineweb2", f"recipe.language.config={name}.yml"

    return config


def splitter(label):
    return words.words(splitters.languages_of(Language((label,), stop_words=())))


def test_the_file_gives_what_the_user_does_not(config):
    other = config("jpn_Jpan", new_line_ratio=0.4)[1]
    typed = "recipe.rules.top_2_gram.threshold=0.5"
    settings = compose(*config(stopwords=["${x", "no"]), typed, f"+variants.a.{other}")
    thresholds = {name: rule.threshold for name, rule in settings.recipe.active_rules.items()}
    assert (thresholds["top_2_gram"], thresholds["top_3_gram"]) == (0.5, 0.19)
    assert (thresholds["list_ratio"], "gopher_below_avg_threshold" in thresholds) == (0.2, False)
    assert settings.recipe.language == Language(("deu_Latn",), " ", ("${x", "no"))
    variant = settings.variants["a"].recipe
    assert (variant.language.keep, variant.rules["list_ratio"].threshold) == (("jpn_Jpan",), 0.4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"stopwords": None, "line_punct_thr": None},
            "deu_Latn.yml: it lacks line_punct_thr, stop",
        ),
        ({"language_score": "high"}, "deu_Latn.yml: language_score is 'high'"),
        ({"top_n_grams": [[7, 0.1]]}, "top_n_grams must have each of 2 to 4"),
        ({"stop_words": []}, "Did you mean 'stopwords'"),
        ({"name": "german"}, "not a language's label"),
    ],
)
def test_a_bad_language_file_is_refused(config, changes, message):
    with pytest.raises(LabError, match=message):
        compose(*config(**changes))


def test_one_weight_of_the_rehydrated_recipe_can_be_changed(config):
    recipe = compose("recipe=fineweb2_rehydrated", config()[1], "recipe.repeat.ranges.5=4").recipe
    assert recipe.repeat.ranges == {1: 1, 2: 2, 3: 3, 5: 4, 100: 8, 1000: 1}


def test_the_recipe_and_the_file_need_each_other(config):
    for override, message in zip(config(), ("needs recipe.language", "Add recipe=f"), strict=True):
        with pytest.raises(LabError, match=message):
            compose(override)


@pytest.mark.parametrize(("label", "text"), [("deu_Latn", GERMAN), ("jpn_Jpan", JAPANESE)])
def test_it_deduplicates_before_its_rules_and_can_be_made_again(
    command, config, tmp_path, label, text
):
    short = text.partition("\n")[0]
    texts = [text + "\n| |", text + "\n| |", text + "\n| |", short, short, prose(0)]
    write_jsonl(tmp_path / "in.jsonl", ({"id": n, "text": t} for n, t in enumerate(texts)))
    lenient = [f"recipe.rules.{rule}.threshold=null" for rule in ("domain", "subdomain", "url")]
    lenient += [f"recipe.rules.top_{n}_gram.threshold=null" for n in (2, 3, 4)]
    source = ("build", "source=files", "source.path=in.jsonl")
    result = command(*source, "recipe=fineweb2_rehydrated", config(label)[1], *lenient)
    assert result.dropped == {"language": 1, "duplicate_minhash": 3, "gopher_short_doc": 1}
    rows = pq.read_table("out/data").select(["text", "minhash_cluster_size"]).to_pylist()
    assert rows == [{"text": text + "\n\n", "minhash_cluster_size": 3}] * 3
    Path(f"{label}.yml").unlink()
    command(*source, "recipe=out/provenance/recipe.yaml", "out=again")
    assert pq.read_table("again/data") == pq.read_table("out/data")


def test_glotlids_labels_are_its_own_or_those_of_the_packaged_model(config, store, monkeypatch):
    assert compose(*config(), "source=files", "source.path=x").corpus().language_model == "glotlid"
    packaged = language.language_model(store, "packaged")
    labels = "deu_Latn cmn_Hani arb_Arab als_Latn gsw_Latn nob_Latn ckb_Arab yue_Hani".split()
    found = [language.label_of(packaged, label) for label in labels]
    assert found == "de zh ar sq als no ckb yue".split()
    for label in ("hin_Latn", "aai_Latn"):
        with pytest.raises(LabError, match="Use language_model=glotlid"):
            language.label_of(packaged, label)
    monkeypatch.setattr(bigrams, "LABELS", ("deu_Latn", "eng_Latn"))
    bigrams.fit([GERMAN, prose(0)] * 3, [True, False] * 3).save(Path("model.bin"))
    monkeypatch.setitem(language.DOWNLOADS, "glotlid", Path("model.bin").absolute().as_uri())
    model = language.language_model(Store.open(Path("other")), "glotlid")
    assert language.label_of(model, "deu_Latn") == "deu_Latn"
    with pytest.raises(LabError, match="Unknown language 'fra_Latn'"):
        language.label_of(model, "fra_Latn")


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("deu_Latn", GERMAN),
        ("spa_Latn", "Viajó a EE. UU. en 2020 (¿o no?), y volvió de (EE. UU.) a las 3 p. m."),
        ("jpn_Jpan", JAPANESE + " New York… 12,000円"),
        ("cmn_Hani", "这个城市在一条大河旁边, 有一座 old bridge。\n孩子们每天早上去学校。"),
        ("tha_Thai", "เมืองนี้ตั้งอยู่ริมแม่น้ำสายใหญ่ เด็กๆ ไปโรงเรียนทุกเช้า"),
    ],
)
def test_words_are_datatroves(label, text):
    expected = split_into_words(text, label)
    assert len(expected) > len(text.split())
    assert splitter(label).tokens(text)["length"].tolist() == list(map(len, expected))


@given(
    st.lists(st.sampled_from([*'(",.:!?)„“[] 1Döß', "bzw", "z", "Über", "USA", "m"]), max_size=6)
)
def test_the_short_way_for_german_gives_datatroves_words(pieces):
    text, german = "".join(pieces), splitter("deu_Latn")
    assert [t for c in text.split() for t in german.split(c)] == split_into_words(text, "deu_Latn")
    plain = split_into_words(simplify_text(text), "deu_Latn")
    assert german.plain(text).decode().split() == plain


def test_japanese_of_any_length_is_split():
    for text in (JAPANESE * 200, "ﷺ" * 3000):
        assert splitter("jpn_Jpan").tokens(text)["length"].sum() == len("".join(text.split()))


def test_a_missing_splitter_gives_the_command_that_installs_it(monkeypatch):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(splitters, "library_version", missing)
    with pytest.raises(LabError, match="pip install sudachipy sudachidict_core"):
        splitters.languages_of(Language(("ja",)))


@pytest.mark.parametrize("seed", range(20))
def test_a_long_run_of_marks_is_split_as_spacy_does(seed):
    draw = random.Random(seed)
    marks = [*string.punctuation, "." * 30, "…" * 30, "km", "1", "'s"]
    chunk = "".join(draw.choices(marks, k=40))
    assert words.words(("en",)).split(chunk) == split_into_words(chunk)


def test_suffixes_are_looked_for_near_the_end_only():
    assert words._near_the_end(re.compile("^a|b$"))("a" + "x" * 100 + "b").group() == "b"


@given(
    st.lists(st.sampled_from(["|", " ", "\n", "\r\n", "\t", "a", "Ã¼", "&amp;", "“", "\0", "ﬁ"]))
)
def test_the_last_touches_are_datatroves(pieces):
    text = "".join(pieces)
    assert Ftfy().apply(text) == formatters.FTFYFormatter().format(text)
    assert TableLines().apply(text) == formatters.SymbolLinesFormatter(["|"], "\n").format(text)


def test_a_small_scale_learns_its_tokenizer_from_the_language(executor, tmp_path):
    lines = JAPANESE.split("\n")
    texts = ["\n".join(random.Random(n).choices(lines, k=9)) for n in range(200)] + [prose(0)]
    source = f"source.path={write_jsonl(tmp_path / 'in.jsonl', ({'text': t} for t in texts))}"
    japanese = ("recipe.language.keep=[ja]", "recipe.rules.language.threshold=0.5")
    given = ("source=files", source, "recipe=raw", "language_model=packaged", *japanese, *TINY)

    def tokenizer(*overrides):
        settings = compose(*given, *overrides)
        return build_arms(executor, settings, settings.every_variant)[0].index.tokenizer

    own, cut = tokenizer(), load_tokenizer(executor.store, GPT2, 4096)
    assert len(own.encode(JAPANESE)) < len(cut.encode(JAPANESE)) / 5
    assert own.decode(own.encode(GERMAN)) == GERMAN
    assert tokenizer("recipe.rules.character_count.threshold=270") == own
    assert tokenizer(f"scale.tokenizer.name={GPT2}") == cut

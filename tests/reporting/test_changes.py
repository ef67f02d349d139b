import json

import pytest

from fineweb_lab.cli import compose
from fineweb_lab.config import library
from fineweb_lab.reporting.changes import describe

BUNDLED = sorted({path.stem for path in library.bundled("experiment").glob("*.yaml")})


def change(tmp_path, variant, *overrides):
    (tmp_path / "mine.yaml").write_text(json.dumps({"variants": {"v": variant}}))
    return describe("v", compose(f"experiment={tmp_path}/mine.yaml", *overrides).every_variant)


@pytest.mark.parametrize(
    ("recipe", "sentence", "steps"),
    [
        ({}, "Changes nothing.", ()),
        (
            {"rules": {"gopher_short_doc": {"threshold": None}}},
            "No longer drops documents whose word_count (words) is below 50.",
            (),
        ),
        (
            {"rules": {"longest_line": {"threshold": 9}, "digit_ratio": {"threshold": 0.5}}},
            "Also drops documents whose digit_ratio is above 0.5 or whose longest_line is below 9.",
            ("digit_ratio", "longest_line"),
        ),
        (
            {"rules": {"mine": {"column": "score", "drop_if": "<", "removes": 0.9}}},
            "Also drops the 90% of tokens that rank lowest by mine (from score).",
            ("mine",),
        ),
        (
            {"rules": {"mine": {"column": "topic", "keep": ["Health", "Games"]}}},
            "Also drops documents whose topic is not Health or Games.",
            ("mine",),
        ),
        (
            {"dedup": {"scope": "global", "bands": 20}},
            "Removes duplicates by minhash across all snapshots (bands=20).",
            ("duplicate_minhash",),
        ),
        ({"language": {"keep": ["de", "fr"]}}, "Sets language.keep=[de,fr].", ()),
        ({"dedup": None, "pii": None}, "Does not deduplicate; masks no addresses.", ()),
        (
            {"line_edits": {"terminal_punctuation": True}},
            "Takes out lines without final punctuation.",
            ("line_edits",),
        ),
        (
            {"repeat": {"by": "topic", "times": {"Health": 3}}},
            "Repeats documents by topic (Health ×3).",
            (),
        ),
    ],
)
def test_a_change_of_recipe_in_words(tmp_path, recipe, sentence, steps):
    found = change(tmp_path, {"recipe": recipe})
    assert (found.sentence, found.steps) == (sentence, steps)


def test_sources_and_mixes_in_words(tmp_path):
    assert change(tmp_path, {"source": "a/b"}).sentence == "Reads a/b in place of sample."
    mix = [{"weight": 3}, {"source": "a/b", "weight": 1}]
    assert change(tmp_path, {"mix": mix}).sentence == (
        "Takes its tokens 75% from sample and 25% from a/b."
    )


def test_a_changed_credential_is_not_shown(tmp_path):
    rule = "+recipe.rules.mine={function:'f.py:g',drop_if:'<',threshold:1,args:{api_key:old}}"
    found = change(tmp_path, {"recipe": {"rules": {"mine": {"args": {"api_key": "s3cr3t"}}}}}, rule)
    assert found.sentence == "Drops documents whose mine (from f.py:g) is below 1, with other args."


@pytest.mark.parametrize("name", sorted(set(BUNDLED) - {"compare", "sweep"}))
def test_each_bundled_variant_has_a_sentence_of_its_own(name):
    variants = compose(f"experiment={name}").every_variant
    sentences = [describe(one, variants).sentence for one in list(variants)[1:]]
    assert len({*sentences, "Changes nothing."}) == len(sentences) + 1

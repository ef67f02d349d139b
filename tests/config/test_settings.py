import re

import pytest
import yaml

from fineweb_lab.cli import compose
from fineweb_lab.config import library
from fineweb_lab.config.recipe_files import recipe_tree, write_recipes
from fineweb_lab.errors import LabError


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding=encoding)

    return write


def threshold(variant, rule):
    return variant.recipe.rules[rule].threshold


def test_later_wins_recipe_experiment_command_line_variant():
    settings = compose(
        "experiment=filter_lines_ratio", "recipe.rules.short_line_ratio.threshold=0.9"
    )
    assert threshold(settings, "list_ratio") == 0.3
    assert threshold(settings, "line_punct_ratio") is None
    assert threshold(settings, "short_line_ratio") == 0.9
    assert threshold(settings.variants["line_punct"], "short_line_ratio") == 0.9
    assert threshold(settings.variants["short_lines"], "short_line_ratio") == 0.67


@pytest.mark.parametrize(
    "name", [name for name in library.files("recipe") if "fineweb2" not in name]
)
def test_a_written_recipe_reads_back_the_same(name, write):
    recipe = compose(f"recipe={name}").recipe
    write("recipes/copy.yaml", yaml.safe_dump(recipe_tree(recipe)))
    copy = compose("recipe=copy").recipe
    assert list(copy.active_rules.items()) == list(recipe.active_rules.items())
    assert (copy.dedup, copy.pii, copy.line_edits) == (recipe.dedup, recipe.pii, recipe.line_edits)


def test_each_variant_gets_a_recipe_file_of_its_own(tmp_path):
    names = ["chars>5000", "chars<5000", "../new=1", "Long", "long", "a b", "a_b"]
    write_recipes(tmp_path / "variants", dict.fromkeys(names, compose().recipe))
    files = {path.name: path.read_text() for path in tmp_path.glob("variants/*")}
    assert len({name.lower() for name in files}) == len(names)
    assert "'chars<5000'" in files["chars_lt_5000.yaml"]
    assert ".._new_1.yaml" in files


@pytest.mark.parametrize("name", library.files("scale"))
def test_each_scale_has_its_suite_and_seeds(name):
    settings = compose(f"scale={name}")
    is_paper = name.startswith("fineweb")
    assert settings.eval.metric == ("acc_norm" if is_paper else "bits_per_byte")
    assert settings.seeds == (3 if is_paper or name == "demo" else 5)
    assert compose(f"scale={name}", "eval=small").eval.name == "small"


def test_files_in_the_current_directory_add_to_the_bundled_ones(write):
    write(
        "recipes/mine.yml",
        "extends: c4\r\nrules:\r\n  word_count: {drop_if: <, threshold: 1e2}",
        "utf-8-sig",
    )
    write("recipes/broken.yaml", "rules: [")
    write("experiments/mine.yaml", "variants:\n  a: {recipe: mine}\n  b: {recipe: {pii: null}}")
    variants = compose("experiment=mine").variants
    assert threshold(variants["a"], "word_count") == 100
    assert variants["a"].recipe.line_edits.terminal_punctuation
    assert variants["b"].recipe.pii is None


@pytest.mark.parametrize("path", ["a=b/[x] é, (1).jsonl", "2024_10", "it's ${here}", "s3://b/*.gz"])
def test_a_path_stays_as_typed(path):
    settings = compose("source=files", f"source.path={path}", "out=1e3")
    assert (settings.source.path, str(settings.out)) == (path, "1e3")


def test_a_list_of_paths_and_numbers_as_people_write_them():
    settings = compose("source=files", "source.path=[2024_10, é.jsonl]", "source.tokens=1e9")
    assert (settings.source.paths, settings.source.tokens) == (("2024_10", "é.jsonl"), 10**9)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("experiment=filter_line_ratio", "Did you mean 'filter_lines_ratio'"),
        ("recipe=finweb", "Did you mean 'fineweb'"),
        ("scale=huge", "Choose from: 150m"),
        ("biuld", "Did you mean 'build'"),
        ("sedes=3", "Did you mean 'seeds'"),
        ("experimnt=sweep", "Did you mean 'experiment'"),
        ("+scale.step=3", "Did you mean 'scale.steps'"),
        ("recipe.rules.short_lines_ratio.threshold=1", "Did you mean 'short_line_ratio'"),
        ("+recipe.rules.short_lines_ratio.threshold=1", "Did you mean 'short_line_ratio'"),
        ("recipe.rules.language.treshold=1", "Did you mean 'recipe.rules.language.threshold'"),
        ("recipe.rules.language.signal=words", "Unknown signal 'words'"),
        ("recipe.rules.language.threshold=high", "'high', which is not a number"),
        ("recipe.rules.language.threshold=nan", "not a number"),
        ("recipe.rules.language.threshold=true", "not a number"),
        ("recipe.rules.language.threshold=0,5", "Write a decimal with a point"),
        ("recipe.rules.language=0.5", "Write recipe.rules.language.threshold=0.5"),
        ("recipe.dedup.method=fuzzy", "recipe.dedup.method is 'fuzzy', but must be 'minhash'"),
        ("recipe.language.keep=de", "must be a list"),
        ("seeds=0", "seeds is 0, but must be greater than 0"),
        ("source.path=x", "Add source=files"),
        ("sweep.rule=x", "Add experiment=sweep"),
        ("scale.model.heads=5", "must be an even multiple of heads"),
        ("seeds=[1", "Cannot parse"),
        ("+variants.a.scale.model.layers=4", "changes scale.model.layers. Runs that differ"),
        ("+variants.a.eval.max_items=4", "changes eval.max_items"),
        ("+variants.placebo.recipe=c4", "'placebo' is taken"),
        ("+variants.a.rules.empty.threshold=1", "Unknown key 'variants.a.rules'"),
    ],
)
def test_bad_settings_name_the_cause_and_the_remedy(overrides, message):
    with pytest.raises(LabError, match=re.escape(message)) as caught:
        compose(*overrides.split())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rules:\n\tempty: {}", "line 2"),
        ("rules: {}\nrules: {}", "duplicate key"),
        ("", "must hold settings"),
        ("- a", "must hold settings"),
        ("extends: bad", "extends itself"),
        ("extends: finweb", "Did you mean 'fineweb'"),
        ("dedupe: null", "Did you mean 'recipe.dedup'"),
        ("rules: {word_count: {threshold: 5}}", "drop_if is missing"),
        ("rules:\n  empty:\n    threshold: 0,5", "not a number"),
    ],
)
def test_a_bad_recipe_file_is_explained(write, text, message):
    write("recipes/bad.yaml", text)
    with pytest.raises(LabError, match=re.escape(message)):
        compose("recipe=bad")

"""Repeats and mixes, as `build` writes them."""

import json
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from fineweb_lab.cli import compose
from fineweb_lab.errors import LabError
from tests.support import prose, write_jsonl

TOPICS = ("Health", "Games", "Home & Hobbies", None)


def rows(folder="out/data"):
    files = sorted(Path(folder).rglob("*.parquet"))
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def times(folder="out/data"):
    return Counter(int(row["id"]) for row in rows(folder))


@pytest.fixture
def build(command, tmp_path):
    for part in range(2):
        documents = (
            {
                "id": n,
                "text": f"{n:03d}" + " a" * 9,
                "topic": TOPICS[n % 4],
                "q": n / 400,
                "url": f"https://{'ab'[n % 2]}.example.org/{n}",
            }
            for n in range(part, 400, 2)
        )
        write_jsonl(tmp_path / "in" / f"{part}.jsonl", documents)

    def build(recipe, *overrides, path="in"):
        Path("mine.yaml").write_text(recipe)
        source = ("source=files", f"source.path={path}")
        return command("build", *source, "recipe=mine.yaml", *overrides)

    return build


def test_weights_by_name_repeat_thin_and_leave_the_rest(build):
    recipe = "repeat: {by: topic, times: {Health: 3, Games: 0.5, Home & Hobbies: 1.25}}"
    result = build(recipe, "export.dropped=true", "export.tokens=true", "export.samples=[2000]")
    seen = times()
    health, games, home, none = (Counter(seen[n] for n in range(k, 400, 4)) for k in range(4))
    assert (health, none) == ({3: 100}, {1: 100})
    assert (games.keys(), home.keys()) == ({0, 1}, {1, 2})
    assert (games[1], home[2]) == pytest.approx((50, 25), abs=12)
    assert (result.documents_out, result.dropped) == (len(seen), {"thinned": games[0]})
    assert result.documents_out + result.copies == seen.total()
    assert result.tokens_written == sum(row["token_count"] for row in rows())
    assert {row["dropped_by"] for row in rows("out/dropped")} == {"thinned"}
    ids = sum(path.stat().st_size for path in Path("out/tokens").glob("*.ds")) // 2
    assert ids == result.tokens_written + seen.total()
    sample = rows("out/sample")
    assert 2000 <= sum(row["token_count"] for row in sample) < 2012
    assert np.mean([row["topic"] == "Health" for row in sample]) == pytest.approx(0.52, abs=0.1)
    assert {"by": "topic", "group": "Games", "weight": 0.5, "documents": 100} in result.repeats


def test_a_lower_weight_keeps_a_subset_and_shared_ids_are_drawn_apart(build, tmp_path):
    kept = []
    write_jsonl(
        tmp_path / "same.jsonl", ({"id": 1, "text": n, "k": "x"} for n in map(str, range(200)))
    )
    for weight in (0.25, 0.5):
        build(f"repeat: {{by: k, times: {{x: {weight}}}}}", path="same.jsonl")
        kept.append({row["text"] for row in rows()})
    assert kept[0] < kept[1]
    assert len(kept[1]) == pytest.approx(100, abs=20)


@pytest.mark.parametrize(
    "recipe",
    [
        "repeat: {by: q, ranges: {0.5: 2, 0.25: 0, 0.9: 4}}",
        "repeat: {by: q, percentiles: {25: 0, 50: 2, 90: 4}}",
        "{rules: {good: {column: q, drop_if: <, threshold: null}},"
        " repeat: {by: good, ranges: {0.25: 0, 0.5: 2, 0.9: 4}}}",
    ],
)
def test_ranges_run_from_each_value_to_the_next(build, tmp_path, recipe):
    write_jsonl(tmp_path / "q.jsonl", ({"id": n, "text": "a", "q": n / 400} for n in range(400)))
    build(recipe, path="q.jsonl")
    assert [times()[n] for n in (0, 99, 100, 199, 200, 359, 360, 399)] == [1, 1, 0, 0, 2, 2, 4, 4]


def test_tables_multiply_and_a_host_goes_by_its_nearest_name(build):
    hosts = "{by: host, times: {example.org: 2, B.example.org: 5}}"
    build(f"repeat: {{by: topic, times: {{Health: 3, Games: 0}}, then: {hosts}}}")
    assert [times()[n] for n in range(4)] == [6, 0, 2, 5]


def test_survivors_repeat_by_the_size_of_their_cluster(build, tmp_path):
    sizes = [1, 2, 3, 4, 7]
    texts = [prose(n) for n, size in enumerate(sizes) for _ in range(size)]
    for part in range(3):
        documents = ({"id": n, "text": texts[n]} for n in range(part, len(texts), 3))
        write_jsonl(tmp_path / "copies" / f"{part}.jsonl", documents)
    repeat = "{by: cluster_size, ranges: {2: 2, 3: 3, 5: 5, 1000: 1}}"
    build(f"{{dedup: {{method: exact, export_as: size}}, repeat: {repeat}}}", path="copies")
    found = Counter((row["text"], row["size"]) for row in rows())
    assert [found[prose(n), size] for n, size in enumerate(sizes)] == [1, 2, 3, 3, 5]


def test_a_variant_that_repeats_by_another_column_starts_afresh():
    own = ("recipe.repeat.by=topic", "recipe.repeat.times.Health=3")
    other = "+variants.a.recipe.repeat={by:format,times:{Tutorial:2}}"
    settings = compose(*own, other, "+variants.b.recipe.repeat.times.Games=2")
    assert [variant.recipe.repeat.times for variant in settings.variants.values()] == [
        {"Tutorial": 2},
        {"Health": 3, "Games": 2},
    ]


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("repeat: {by: topic, times: {Health: -1}}", "'Health' a negative weight"),
        ("repeat: {by: topic, times: {Helth: 2}}", "Did you mean 'Health'"),
        ("repeat: {by: topics, times: {Health: 2}}", "Did you mean 'topic'"),
        ("repeat: {by: topic}", "needs one of"),
        ("repeat: {by: topic, ranges: {1: 2}}", "must hold numbers"),
        ("repeat: {by: q, ranges: {0.5: 2, 7: 3}}", "q from 7, and no document"),
        ("repeat: {by: q, percentiles: {100: 2}}", "under 100"),
        ("repeat: {by: q, ranges: {0: 100}, then: {by: q, ranges: {0: 11}}}", "1,100 rows"),
        ("repeat: {by: cluster_size, ranges: {2: 2}}", "needs a deduplication"),
        ("{dedup: {method: url}, repeat: {by: cluster_size, ranges: {2: 2}}}", "no document"),
        ("dedup: {method: line, export_as: size}", "export_as is for the last"),
        ("{repeat: {by: q, ranges: {0: 2}}, steps: [repeat, filter]}", "must be the last"),
        (
            "{rules: {a: {column: topic, drop: [Games]}}, repeat: {by: topic, times: {Games: 2}}}",
            "no document that has it is left",
        ),
    ],
)
def test_weights_that_make_no_sense_are_refused(build, recipe, message):
    with pytest.raises(LabError, match=message):
        build(recipe)


@pytest.fixture
def mix(build, tmp_path):
    more = ({"id": n, "text": f"{n}" + " b" * 9, "year": 1900} for n in range(1000, 1050))
    write_jsonl(tmp_path / "books.jsonl", more)

    def mix(parts, *overrides):
        Path("mixing.yaml").write_text(f"variants: {{both: {{mix: {parts}}}}}")
        return build("rules: {}", "experiment=mixing.yaml", "variant=both", *overrides)

    return mix


@pytest.mark.parametrize(("size", "book_times"), [("null", {1}), (5000, {2, 3})])
def test_a_mix_has_each_parts_share_of_the_tokens(mix, size, book_times):
    result = mix("[{weight: 3}, {source: books.jsonl, weight: 1}]", f"export.mix_tokens={size}")
    crawl, books = (
        sum(row["token_count"] for row in rows() if row["year"] == year) for year in (None, 1900)
    )
    assert [part.tokens_written for part in result.mix] == [crawl, books]
    assert crawl == pytest.approx(3 * books, abs=36)
    assert {count for n, count in times().items() if n >= 1000} == book_times
    assert {count for n, count in times().items() if n < 1000} == {1}
    assert result.documents_in == result.documents_out + result.dropped["beyond_its_share"]
    assert "25.0% of the mix is part 2" in Path("out/README.md").read_text().replace("24.9", "25.0")


def test_parts_that_share_documents_repeat_them_only_if_they_must(mix):
    health = "[{weight: 1}, {recipe: {rules: {h: {column: topic, keep: [Health]}}}, weight: 1}]"
    mix(health, "export.mix_tokens=1200")
    assert set(times().values()) == {1}
    assert np.mean([row["topic"] == "Health" for row in rows()]) == pytest.approx(0.625, abs=0.08)


def test_a_mix_is_made_again_from_what_build_wrote(mix, command):
    repeating = "recipe: {repeat: {by: q, ranges: {0.5: 2.5}}}"
    mix(f"[{{weight: 3, {repeating}}}, {{source: books.jsonl, weight: 1}}]")
    shutil.copytree("out/provenance", "provenance")
    again = shlex.split(json.loads(Path("provenance/build.json").read_text())["command"])
    command(*again[3:], "out=again")
    assert rows("again/data") == rows()


def test_what_cannot_be_done_with_a_mix_is_refused(mix, build, command):
    with pytest.raises(LabError, match=r"part 2 .* keeps no text"):
        mix("[{weight: 1}, {recipe: {rules: {gopher_short_doc: {threshold: 99}}}, weight: 1}]")
    with pytest.raises(LabError, match="is a mix, and inspect reads one"):
        command("inspect", "experiment=mixing.yaml", "variant=both")
    with pytest.raises(LabError, match="for a variant that is a mix"):
        build("rules: {}", "export.mix_tokens=10")

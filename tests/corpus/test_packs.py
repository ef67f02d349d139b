"""Many files become few tasks, and large shards few files, with the same documents."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fineweb_lab.corpus.formats.source_file import SourceFile
from fineweb_lab.corpus.indexing.tokenized import indexed, token_index
from fineweb_lab.corpus.pool import shard_files
from fineweb_lab.corpus.sources import drawing, hashing
from fineweb_lab.execution import stage
from fineweb_lab.tokens.tokenizer import load_tokenizer
from tests.support import exported, prose, select_files, write_jsonl
from tests.toy_tasks import Toy


@pytest.fixture
def many(tmp_path):
    for n in range(200):
        write_jsonl(tmp_path / "in" / f"{n}.jsonl", [{"id": n, "text": prose(n)[:200]}])
    return tmp_path / "in"


def test_small_files_are_packed_and_each_document_keeps_its_path(executor, many):
    corpus = select_files(executor, many)
    assert len(corpus.selections) < 25
    found = {
        name: path
        for s in corpus.selections
        for name, path in zip(
            s.shard.read("id")[0].to_pylist(), s.shard.file_paths(s.kept), strict=True
        )
    }
    assert found == {str(n): str(many / f"{n}.jsonl") for n in range(200)}
    write_jsonl(many / "new.jsonl", [{"text": "One more."}])
    before = {task.key for task in corpus.reading.files}
    assert len({task.key for task in select_files(executor, many).reading.files} - before) <= 3


def test_a_file_that_is_there_twice_is_one_file_in_packs_too(executor, many):
    def tokens():
        tokenizer = load_tokenizer(executor.store)
        (tasks,) = indexed(executor, [select_files(executor, many)], tokenizer)
        return token_index(tasks, tokenizer).tokens

    before = tokens()
    for n in range(3):
        (many / f"copy of {n}.jsonl").write_bytes((many / f"{n}.jsonl").read_bytes())
    assert tokens() == before


def test_packed_parquet_files_keep_their_own_types(executor, tmp_path):
    (tmp_path / "in").mkdir()
    values = [2**53 + 1, 0.5, None, 7] * 10
    for n, value in enumerate(values):
        table = pa.table({"id": [str(n)], "text": [f"Text {n}."], "x": [value]})
        pq.write_table(table, tmp_path / "in" / f"{n}.parquet")
    rows = exported(executor, select_files(executor, tmp_path / "in"), tmp_path / "out")
    assert {r["id"]: r["x"] for r in rows} == {str(n): v and str(v) for n, v in enumerate(values)}


def test_a_snapshot_is_few_tasks_and_a_small_source_is_many():
    def tasks(count):
        names = (f"https://x.example/CC-MAIN-2019-18/warc/{n}.warc.gz" for n in range(count))
        return drawing.drawn([SourceFile("", name, 10**9) for name in names])

    assert len(tasks(60)) == 60
    assert len(pieces := tasks(9000)) < 1000
    assert max(piece.size for piece in pieces) <= 16 << 30


def test_shards_of_several_blocks_give_the_same_corpus(executor, tmp_path, monkeypatch):
    texts = [f"{prose(n % 25)}\nMail me at a{n}@example.org, or not.\nMenu" for n in range(30)]
    path = write_jsonl(tmp_path / "in.jsonl", ({"id": "x", "text": text} for text in texts))
    recipe = (
        "recipe.dedup={method:minhash,then:{method:line}}",
        "recipe.line_edits={}",
        "recipe.rules.gopher_short_doc.threshold=520",
    )

    def built(name):
        corpus = select_files(executor, path, *recipe)
        return corpus, exported(executor, corpus, tmp_path / name)

    plain, expected = built("plain")
    monkeypatch.setattr(shard_files, "BLOCK_CHARACTERS", 20_000)
    monkeypatch.setattr(drawing, "_shard_characters", lambda *_: 25 << 20)
    wide, rows = built("wide")
    (shard,) = wide.reading.shards
    assert len(shard.cuts) >= 4
    assert (rows, wide.funnel) == (expected, plain.funnel)
    assert 5 < len(rows) < 25
    columns = list((executor.store.root / "columns").iterdir())
    assert Counter(len(list(column.iterdir())) for column in columns).keys() == {1}


def test_a_block_with_other_columns_starts_a_shard(executor, tmp_path, monkeypatch):
    monkeypatch.setattr(shard_files, "BLOCK_ROWS", 2)
    monkeypatch.setattr(drawing, "_shard_characters", lambda *_: 25 << 20)
    given = [{"id": str(n), "text": f"Text {n}.", "x": n if n < 4 else "late"} for n in range(7)]
    corpus = select_files(executor, write_jsonl(tmp_path / "in.jsonl", given))
    assert [(shard.rows, shard.cuts) for shard in corpus.reading.shards] == [(4, (2,)), (3, (2,))]
    rows = exported(executor, corpus, tmp_path / "out")
    assert [(r["id"], r["x"]) for r in rows] == [(r["id"], str(r["x"])) for r in given]


def test_workers_hash_a_large_local_source(executor, tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "BYTES_PER_TASK", 150_000)
    for n in range(4):
        write_jsonl(tmp_path / "in" / f"{n}.jsonl", [{"text": "Text.", "x": str(n) * 70_000}])
    select_files(executor, tmp_path / "in")
    hashed = [task.files for task in executor.computed if isinstance(task, hashing.HashFiles)]
    assert [len(files) for files in hashed] == [2, 2]


def test_the_command_leaves_a_large_stage_for_workers_to_look_up(store, monkeypatch):
    monkeypatch.setattr(stage, "MOST_LOOKED_UP", 2)
    for name in "ad":
        Toy(store, name).ensure()
    left = stage.Stage("Toys", [Toy(store, name) for name in "abcde"]).unfinished().tasks
    assert left == [Toy(store, name) for name in "bcde"]

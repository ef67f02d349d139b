"""Sources and exports on a real S3 server."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from s3fs import S3FileSystem

from fineweb_lab.corpus.sources import drawing
from fineweb_lab.errors import LabError
from tests.corpus.test_parts import ids, parquet, rows
from tests.servers import jsonl
from tests.services import S3
from tests.support import lab, select_files, start, wait_until

pytestmark = pytest.mark.integration

RAW = ("build", "source=files", "recipe=raw", "executor.workers=1")


@pytest.fixture
def s3(tmp_path_factory):
    S3FileSystem.clear_instance_cache()  # Or this process would go on calling the last server.
    with S3(tmp_path_factory.mktemp("s3")) as server:
        server.files.mkdir("lab")
        yield server


def put(s3, name, text):
    s3.files.pipe_file(f"lab/{name}", json.dumps({"text": text}).encode())


def test_a_source_on_s3_gives_the_local_results_and_leaks_no_key(study, s3, tmp_path):
    s3.files.put(f"{study.crawl}/", "lab/crawl/", recursive=True)
    more = ("source.path=s3://lab/crawl", "executor.workers=1", "wandb.mode=offline")
    assert study.run(tmp_path, *more, env=s3.env) == study.expected
    assert not [
        p for p in tmp_path.rglob("*") if p.is_file() and s3.secret.encode() in p.read_bytes()
    ]


def test_an_export_replaces_its_own_files_and_sees_a_changed_source(s3, command, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)

    def build(out, *more):
        return command(*RAW, "source.path=s3://lab/in", f"out=s3://{out}", *more)

    put(s3, "corpus/notes.jsonl", "Mine.")
    # The source keeps its name and size.
    for text, dump in (("First.", "old"), ("Other.", "old"), ("Other.", "new")):
        put(s3, "in/a.jsonl", text)
        build("lab/corpus", f"source.dump={dump}")
        (file,) = s3.files.find("lab/corpus/data")
        assert pq.read_table(file, filesystem=s3.files)["text"].to_pylist() == [text]
    assert json.loads(s3.files.cat("lab/corpus/results.json"))["documents_out"] == 1
    assert s3.files.exists("lab/corpus/notes.jsonl")
    assert not list(Path().glob("store/outgoing/*"))
    build("lab/corpus", "export.samples=[1]")
    s3.files.rm_file("lab/corpus/notes.jsonl")
    assert command(*RAW, "source.path=s3://lab/corpus").documents_out == 1  # Not the sample.
    before = s3.files.cat("lab/corpus/results.json"), s3.files.find("lab/corpus/data")
    command("inspect", *RAW[1:], "source.path=s3://lab/in", "out=s3://lab/corpus")
    assert (s3.files.cat("lab/corpus/results.json"), s3.files.find("lab/corpus/data")) == before
    put(s3, "theirs/data/a.jsonl", "Theirs.")
    with pytest.raises(LabError, match="was not written by fineweb_lab"):
        build("lab/theirs")
    with pytest.raises(LabError, match="no such bucket"):
        build("absent/corpus")


def test_parts_of_files_are_read_from_s3(s3, executor, monkeypatch):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(drawing, "PART_BYTES", 10_000)
    s3.files.pipe({"lab/parts/0.parquet": parquet(0), "lab/parts/1.jsonl": jsonl(rows(1))})
    small, whole = (
        select_files(executor, "s3://lab/parts", f"source.tokens={n}") for n in (1, 10**9)
    )
    assert 0 < len(ids(small)) < len(rows(0))
    assert sorted(ids(whole)) == sorted(row["id"] for row in rows(0) + rows(1))


def test_a_server_that_goes_away_costs_only_what_was_unfinished(s3, tmp_path):
    for number in range(40):
        put(s3, f"in/{number}.jsonl", f"Text {number}.")
    given = (*RAW, "source.path=s3://lab/in")
    command = start(tmp_path, *given, env=s3.env | {"AWS_MAX_ATTEMPTS": "1"})
    wait_until(lambda: len(list(tmp_path.glob("workdir/documents/*"))) >= 3)
    s3.__exit__()
    assert command.wait() == 1
    assert "s3://lab/in/" in command.stderr.read()
    finished = {
        path: path.stat().st_mtime_ns for path in tmp_path.glob("workdir/documents/*/*.parquet")
    }
    assert 3 <= len(finished) < 40
    s3.__enter__()
    assert lab(tmp_path, *given, "out=s3://lab/out", env=s3.env).returncode == 0
    assert json.loads(s3.files.cat("lab/out/results.json"))["documents_out"] == 40
    assert {path: path.stat().st_mtime_ns for path in finished} == finished

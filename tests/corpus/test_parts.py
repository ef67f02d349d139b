"""Samples are small parts of many files, and the parts of a file hold each record once."""

import gzip
import io
import json
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

from analysis.serving import COMMIT, serving
from fineweb_lab.cli import compose
from fineweb_lab.corpus import gather
from fineweb_lab.corpus.forecast import check_readable, forecast
from fineweb_lab.corpus.formats import parts
from fineweb_lab.corpus.formats.source_file import Part, SourceFile
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.corpus.sources import drawing
from fineweb_lab.errors import LabError
from fineweb_lab.io import downloads
from tests.servers import jsonl
from tests.support import prose, select, warc_record

HUB = ("source=hub", "source.dataset=Org/web", "recipe=raw")
ROWS, GROUP = 128, 4


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(drawing, "PART_BYTES", 2000)
    monkeypatch.setattr(downloads, "FIRST_WAIT_SECONDS", 0.001)


def rows(file):
    texts = (prose((ROWS * file + n) % 997)[:600] for n in range(ROWS))
    return [{"id": f"{file} {n}", "text": text} for n, text in enumerate(texts)]


def parquet(file):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows(file)), sink, GROUP, write_statistics=False)
    return sink.getvalue()


def ids(corpus):
    return [i for s in corpus.selections for i in s.shard.read("id")[0].to_pylist()]


@pytest.fixture
def hub(executor, monkeypatch):
    with serving({}) as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        files = {f"data/CC-MAIN-2024-1{n % 2}/{n:03d}.parquet": parquet(n) for n in range(24)}
        server.publish("Org/web", files, "data/*/*")
        server.size = sum(map(len, files.values()))
        yield server


@given(st.lists(st.binary(max_size=40), max_size=30), st.integers(1, 70), st.booleans())
def test_the_parts_of_a_file_have_each_record_once(records, count, is_warc):
    members = [gzip.compress(b"WARC/1.0" + b"\x1f\x8b\x08" + record, 0) for record in records]
    whole, copy = b"".join(members) if is_warc else b"\n".join(records), io.BytesIO()
    for index in range(count):
        span = parts.byte_span(Part(index, count), len(whole))
        (parts.copy_members if is_warc else parts.copy_lines)(io.BytesIO(whole), span, copy)
    assert copy.getvalue() == whole
    groups = [
        n for index in range(count) for n in parts.row_groups(Part(index, count), len(records))
    ]
    assert groups == list(range(len(records)))


@given(st.integers(1, 150), st.sampled_from([1, 4, 16, 64]), st.integers(0, 9), st.integers(1, 9))
def test_a_draw_has_all_of_every_file_once(count, split, seed, digits):
    files = [SourceFile("", f"/CC-MAIN-2024-1{n % 3}/{n}.jsonl", 10**digits) for n in range(count)]
    cells = Counter()
    for piece in drawing.drawn(files, seed, split):
        part = piece.part or Part(0, 1)
        own = range(64 * part.index // part.count, 64 * (part.index + 1) // part.count)
        cells.update((file.location, cell) for file in piece.files for cell in own)
    assert (len(cells), set(cells.values())) == (64 * count, {1})


def test_every_place_in_a_file_is_as_likely_and_snapshots_get_their_shares():
    files = [SourceFile("", f"/CC-MAIN-2024-1{n % 4 // 3}/{n}.jsonl", 1) for n in range(40)]
    draws = [drawing.drawn(files, seed, 4)[:8] for seed in range(100)]
    places = Counter(piece.part.index for draw in draws for piece in draw)
    assert all(160 < places[index] < 240 for index in range(4))
    assert {sum(p.snapshot == "CC-MAIN-2024-11" for p in draw) for draw in draws} == {2}


def test_a_sample_of_the_hub_is_row_groups_of_many_files(executor, hub):
    small = select(executor, *HUB, "source.tokens=6000")
    assert 6000 <= small.funnel.tokens_out < 9000
    source = describe_source(executor.store, small)
    assert source["files_read"] >= 10
    assert not source["few_files"]
    assert sum(source["share_read"].values()) / 2 == pytest.approx(len(ids(small)) / ROWS / 24)
    assert hub.sent.total() < hub.size / 10
    large = select(executor, *HUB, "source.tokens=20000")
    assert set(ids(small)) < set(ids(large))
    everything = select(executor, *HUB, "source.tokens=1e9")
    assert sorted(ids(everything)) == sorted(row["id"] for n in range(24) for row in rows(n))
    assert hub.sent.total() < 1.02 * hub.size  # No byte came twice.
    assert describe_source(executor.store, everything)["effective_files"] is None
    hub.files.clear()
    assert ids(select(executor, *HUB, "source.tokens=6000")) == ids(small)


def test_a_sample_from_few_files_says_so(executor, hub):
    few, many = (select(executor, *HUB, f"source.tokens={n}") for n in (900, 9000))
    source = describe_source(executor.store, few, [many])
    assert (source["few_files"], source["effective_files"] <= 3) == (True, True)
    assert source["others_with_few_files"] == []
    assert describe_source(executor.store, many, [few])["others_with_few_files"] == ["Org/web"]


@pytest.mark.parametrize("name", ["jsonl", "parquet"])
@pytest.mark.parametrize("place", ["local", "http", "http without ranges"])
def test_own_files_are_sampled_in_parts_where_they_can_be(executor, tmp_path, name, place):
    bodies = {f"/{n}.{name}": parquet(n) if name == "parquet" else jsonl(rows(n)) for n in (0, 1)}
    for path, body in bodies.items():
        (tmp_path / path[1:]).write_bytes(body)
    with serving(bodies) as server:
        server.has_ranges = place == "http"
        paths = [f"{tmp_path if place == 'local' else server.url}{path}" for path in bodies]
        source = ("source=files", f"source.path={json.dumps(paths)}", "recipe=raw")
        small = select(executor, *source, "source.tokens=1500")
        assert len(ids(small)) == ROWS if "without" in place else 10 <= len(ids(small)) < 30
        assert sorted(ids(select(executor, *source, "source.tokens=1e9"))) == sorted(
            row["id"] for row in rows(0) + rows(1)
        )


def test_a_command_that_only_looks_samples_large_local_files_too(executor, tmp_path, monkeypatch):
    (tmp_path / "a.jsonl").write_bytes(jsonl(rows(0)))
    specs = [compose("source=files", f"source.path={tmp_path}/a.jsonl", "recipe=raw").corpus()]
    assert len(ids(*gather.gather_sample(executor, specs, 1000))) == ROWS
    monkeypatch.setattr(gather, "MOST_LOOKED_AT_BYTES", 10_000)
    assert 8 <= len(ids(*gather.gather_sample(executor, specs, 1000))) <= 16


def test_an_array_is_not_cut_into_lines(executor, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(rows(0), indent=1))
    source = ("source=files", f"source.path={tmp_path}/a.jsonl", "recipe=raw")
    assert len(ids(select(executor, *source, "source.tokens=100"))) == ROWS


def test_common_crawl_is_read_in_parts_that_start_at_a_record(executor):
    folder, files = "crawl-data/CC-MAIN-2019-18", {}
    paths = [f"{folder}/segments/1/wet/{n}.warc.wet.gz" for n in range(3)]
    files[f"/{folder}/wet.paths.gz"] = gzip.compress("\n".join(paths).encode())
    for n, path in enumerate(paths):
        records = (
            warc_record(r["text"].encode(), "conversion", Record_ID=r["id"]) for r in rows(n)
        )
        files[f"/{path}"] = b"".join(map(gzip.compress, records))
    with serving(files) as server:
        source = ("source=commoncrawl", f"source.url={server.url}", "source.extractor=wet")
        small = select(executor, *source, "recipe=raw", "source.tokens=2500")
        assert ({i.split()[0] for i in ids(small)}, len(ids(small)) < 45) == (set("012"), True)
        assert small.reading.snapshots == ["CC-MAIN-2019-18"]
        everything = select(executor, *source, "recipe=raw", "source.tokens=1e9")
    assert sorted(ids(everything)) == sorted(row["id"] for n in range(3) for row in rows(n))


def test_the_forecast_downloads_no_data_and_counts_only_what_is_missing(executor, hub):
    store, source = replace(executor.store, read_only=True), compose(*HUB).source
    assert check_readable(store, source).startswith("24 file(s), about")
    whole = forecast(store, source, None)
    assert (whole.download_bytes, whole.input_bytes, whole.pages) == (hub.size, hub.size, 0)
    assert forecast(store, source, 20_000).input_bytes == pytest.approx(20_000 * 3.07, rel=0.1)
    assert sum(size for path, size in hub.sent.items() if "/api/" not in path) < 10_000
    select(executor, *HUB)
    assert forecast(store, source, None).download_bytes == 0


def test_a_large_download_must_be_asked_for(executor, hub):
    path = f"/api/datasets/Org/web/tree/{COMMIT}/data"
    listed = [item | {"size": 2_150_000_000} for item in json.loads(hub.files[path])]
    hub.files[path] = json.dumps(listed).encode()
    with pytest.raises(LabError, match=r"about 52 GB to download.*source\.tokens=all"):
        select(executor, *HUB)
    assert all("/api/" in path for path in hub.sent)


@pytest.mark.parametrize("tokens", ["all", "2000"])
def test_a_throttled_hub_is_asked_again(executor, hub, monkeypatch, capsys, tokens):
    monkeypatch.setattr("time.sleep", lambda _: None)
    asked = Counter()

    def refusal(method, path):
        asked[method, path] += 1
        # The client itself tries a HEAD seven times.
        is_first_head = method == "HEAD" and sum(m == "HEAD" for m, _ in asked) == 1
        return 429 if asked[method, path] <= (9 if is_first_head else method == "GET") else None

    hub.refusal = refusal
    assert select(executor, *HUB, f"source.tokens={tokens}").funnel.tokens_out >= 2000
    assert "Org/web: the Hub answered 429. Retrying" in capsys.readouterr().err


@pytest.mark.parametrize("tokens", ["all", "1e9"])
def test_bad_files_of_the_hub_are_passed_over(executor, hub, tokens):
    gone, damaged = [path for path in hub.files if path.endswith(".parquet")][:2]
    del hub.files[gone]
    hub.files[damaged] = bytes(len(hub.files[damaged]))
    corpus = select(executor, *HUB, f"source.tokens={tokens}")
    assert {int(name.split()[0]) for name in ids(corpus)} == set(range(2, 24))
    assert describe_source(executor.store, corpus)["bad_files"]["count"] == 2

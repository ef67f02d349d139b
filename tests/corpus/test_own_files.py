"""Folders, JSON, CSV, text and HTML as people bring them, and what becomes of their columns."""

import csv
import datetime
import gzip
import io
import json
from decimal import Decimal

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fineweb_lab.cli import compose
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.corpus.export.writing import export
from fineweb_lab.corpus.formats import loose
from fineweb_lab.corpus.formats.delimited import csv_rows
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.corpus.sources import files
from fineweb_lab.errors import LabError
from fineweb_lab.io.files import json_objects
from tests.support import exported, html, prose, reasons, response, select_files, write_jsonl

ROW = b'{"text": "Words.", "link": "http://a.example/"}\n'
PAGE = response("a", html(prose(0)))
WORDS = st.text(
    st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from('",;\t\n]}')
)


@pytest.fixture
def folder(tmp_path):
    def folder(contents):
        for name, content in contents.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(content)
        return tmp_path / "in"

    return folder


@pytest.fixture
def build(executor, tmp_path):
    def build(path, *overrides):
        rows = exported(executor, select_files(executor, path, *overrides), tmp_path / "out")
        return {row["id"]: row for row in rows}

    return build


def rows_of(content):
    return [row for _, row in csv_rows(io.BytesIO(content), "a.csv", ["text"])]


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize(
    ("pattern", "read", "not_read"),
    [
        ("", "a.jsonl", "b.csv c.txt d.html e.json f.pdf"),
        ("/*", "a.jsonl", "c.txt"),
        ("", "a.json", "c.txt dataset_info.json"),
        ("", "a.csv b.html c.txt.gz", "LICENSE.txt README.txt dataset_info.json notes.md"),
        ("/*.txt", "README.txt c.txt", ""),
        ("/t.parquet", "t.parquet/0.parquet", "t.parquet/_SUCCESS"),
    ],
)
def test_what_a_folder_holds_is_read_or_named(folder, pattern, read, not_read, is_remote):
    contents = dict.fromkeys([*read.split(), *not_read.split(), ".a.jsonl", ".git/a.jsonl"], ROW)
    path = str(folder(contents))
    if is_remote:
        fsspec.filesystem("memory").pipe({f"{path}/{name}": ROW for name in contents})
    listing = files.list_paths("memory://" * is_remote + path + pattern)
    assert [file.location.partition("/in/")[2] for file in listing.files] == read.split()
    assert [name.partition("/in/")[2] for name in listing.not_read] == not_read.split()


def test_results_count_the_files_that_were_not_read(executor, folder):
    path = folder({"a.jsonl": ROW} | {f"{n:02d}.pdf": b"" for n in range(30)})
    found = describe_source(executor.store, select_files(executor, path))["files_not_read"]
    assert found == {"count": 30, "names": [f"{path}/{n:02d}.pdf" for n in range(20)]}
    found = describe_source(executor.store, select_files(executor, path / "a.jsonl"))
    assert found["files_not_read"] == {"count": 0, "names": []}


def test_each_text_or_html_file_is_a_document_under_its_name(build, folder):
    text = "L’été, la traversée coûte 5 € et dure à peine une heure.\r\n"
    path = folder(
        {
            "a.txt": text.encode(),
            "copy/a.txt": text.encode(),
            "packed.txt.gz": gzip.compress(text.encode("utf-8-sig")),
            "notepad.txt": text.encode("utf-16"),
            "old.TXT": text.encode("cp1252"),
            "stray.txt": text.encode() * 2 + b"\0\xa9",
            "image.txt": bytes(range(256)),
            "page.htm": html(prose(0)).encode(),
        }
    )
    names = ("a.txt", "copy/a.txt", "packed.txt.gz", "notepad.txt", "old.TXT")
    expected = dict.fromkeys(names, text) | {"page.htm": prose(0)}
    expected["stray.txt"] = text * 2 + "\0\ufffd"
    assert {name: row["text"] for name, row in build(path).items()} == expected
    assert list(build(path / "a.txt")) == ["a.txt"]


def test_many_small_files_share_a_few_shards_and_a_change_is_seen(executor, folder, monkeypatch):
    monkeypatch.setattr(loose, "BUNDLE_FILES", 50)
    path = folder({f"{n}.txt": b"Number %d." % n for n in range(200)})
    corpus = select_files(executor, path)
    assert (len(corpus.selections), corpus.funnel.documents_out) == (4, 200)
    source = describe_source(executor.store, corpus)
    assert source["files_read"] == source["files_total"] == 200
    executor.computed.clear()
    assert select_files(executor, folder({"7.txt": b" "})).funnel.dropped == {"no_text": 1}
    assert [task.kind for task in executor.computed].count("documents") == 1


@given(st.lists(st.dictionaries(WORDS, WORDS, max_size=2), max_size=4), st.sampled_from([None, 2]))
def test_a_json_array_gives_its_objects_and_is_an_error_if_cut_short(rows, indent):
    content = json.dumps(rows, indent=indent, ensure_ascii=False).encode()
    assert [row for _, row in json_objects(io.BytesIO(content), "a.json")] == rows
    for kept in (len(content) // 2, len(content) - 1):
        with pytest.raises(LabError, match=r"a\.json"):
            list(json_objects(io.BytesIO(content[:kept]), "a.json"))


def test_a_large_compressed_array_and_the_line_of_its_fault(build, folder):
    rows = [{"id": str(n), "text": prose(n) * 100} for n in range(9)]
    content = json.dumps(rows, indent=1).encode()
    found = build(folder({"a.json.gz": gzip.compress(content)}))
    assert {n: row["text"] for n, row in found.items()} == {r["id"]: r["text"] for r in rows}
    with pytest.raises(LabError, match=r"a\.json\.gz, line 35: Expecting value"):
        build(folder({"a.json.gz": gzip.compress(content.replace(b'"id": "8"', b'"id": x'))}))


@given(st.lists(WORDS.filter(str.strip)), st.sampled_from(",;\t"))
def test_csv_gives_back_what_was_written(texts, delimiter):
    rows = [{"id": f"0{n}", "text": text} for n, text in enumerate(texts)]
    writer = csv.DictWriter(saved := io.StringIO(), ["id", "text"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    assert rows_of(saved.getvalue().encode()) == rows


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16", "cp1252"])
def test_csv_as_spreadsheets_save_it(charset):
    content = "sep=;\r\nText; n\r\nL’été, à la plage; 1\r\n;\r\n".encode(charset)
    assert rows_of(content) == [{"text": "L’été, à la plage", "n": "1"}]


def test_quotes_in_a_plain_tsv_are_text():
    texts = ['"No," she said.', '"Yes."']
    content = "".join(f"{text}\t1\n" for text in ["text", *texts]).encode()
    assert [row["text"] for row in rows_of(content)] == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'id,text\n1,a\n2,"cut', "line 3: unexpected end"),
        (b"id,text\n1,one, two\n", "line 2: it has 3 fields"),
        (b"text,text\n", "line 1: 2 columns are called 'text'"),
    ],
)
def test_a_bad_row_of_csv_is_named(content, message):
    with pytest.raises(LabError, match=message):
        rows_of(content)


def test_csv_keeps_zeros_and_long_fields_and_its_numbers_serve_a_rule(executor, folder):
    path = folder({"a.csv": b"id,text,score\n007,%s,10\n08,Few.,9.5\n" % (b"word " * 40_000)})
    rule = "+recipe.rules.score={column:score,drop_if:'<',threshold:9.7}"
    assert reasons(select_files(executor, path, rule)) == {"007": None, "08": "score"}


@pytest.mark.parametrize("key", ["id", "url", "date", "dump"])
def test_a_named_column_must_exist(executor, folder, key):
    with pytest.raises(LabError, match=rf"source\.columns\.{key}.*'lnik'\. Did you mean 'link'"):
        select_files(executor, folder({"a.jsonl": ROW}), f"source.columns.{key}=lnik")


def test_a_mixed_folder_takes_both_settings_and_a_column_can_serve_twice(build, folder):
    path = folder({"a.jsonl": ROW, "b.jsonl": b'{"text": "More."}', "c.warc": PAGE})
    settings = ("source.columns.url=link", "source.columns.id=link", "source.extractor=resiliparse")
    rows = build(path, *settings)
    assert (len(rows), rows["http://a.example/"]["url"]) == (3, "http://a.example/")


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("a.warc", "source.columns.text=body"),
        ("a.txt", "source.columns.url=link"),
        ("a.jsonl", "source.extractor=wet"),
        ("a.warc.wet", "source.extractor=resiliparse"),
    ],
)
def test_a_setting_without_effect_is_refused(executor, folder, name, setting):
    with pytest.raises(LabError, match=f"{setting} has no effect"):
        select_files(executor, folder({name: b""}), setting)


def test_a_variant_may_inherit_a_setting_that_only_the_baseline_uses(executor, folder):
    given = ("source=files", "recipe=raw", "source.extractor=resiliparse")
    paths = folder({"a.jsonl": ROW, "a.warc": PAGE}).iterdir()
    settings = [compose(*given, f"source.path={path}") for path in paths]
    specs = [CorpusSpec(each.source, each.recipe, "packaged") for each in settings]
    corpora = gather(executor, specs)
    assert [corpus.funnel.documents_out for corpus in corpora] == [1, 1]


BIG = 2**53 + 1
FAR = datetime.datetime(9999, 1, 1)
MIXED = {
    "large": (pa.array([BIG]), pa.array([0.5]), [str(BIG), "0.5"]),
    "small": (pa.array([3]), pa.array([0.5]), [3.0, 0.5]),
    "unsigned": (pa.array([2**64 - 1], pa.uint64()), pa.array([1]), [2**64 - 1, 1]),
    "signed": (pa.array([2**63], pa.uint64()), pa.array([-1]), [str(2**63), "-1"]),
    "decimal": (pa.array([Decimal("0.1")]), pa.array([0.5]), ["0.1", "0.5"]),
    "half": (pa.array([2**24 + 1], pa.int32()), pa.array([0.5], pa.float32()), [2**24 + 1, 0.5]),
    "list": (pa.array([[BIG]]), pa.array([[0.5]]), [f"[{BIG}]", "[0.5]"]),
    "nested": (pa.array([{"n": BIG}]), pa.array([{"n": 0.5}]), [f'{{"n": {BIG}}}', '{"n": 0.5}']),
    "sparse": (
        pa.array([{"a": BIG}]),
        pa.array([{"b": 0.5}]),
        [{"a": BIG, "b": None}, {"a": None, "b": 0.5}],
    ),
    "time": (
        pa.array([FAR], pa.timestamp("us")),
        pa.array([1], pa.timestamp("ns")),
        ["9999-01-01 00:00:00.000000", "1970-01-01 00:00:00.000000001"],
    ),
}


def test_no_value_changes_when_files_types_differ(build, folder):
    path = folder({"notes.md": b""})
    for side in (0, 1):
        columns = {name: sides[side] for name, sides in MIXED.items()}
        table = pa.table({"text": ["Words."], "id": [BIG + side], **columns})
        pq.write_table(table, path / f"{side}.parquet")
    rows = build(path)
    assert {name: [rows[str(BIG + side)][name] for side in (0, 1)] for name in MIXED} == {
        name: sides[2] for name, sides in MIXED.items()
    }


def test_no_value_changes_within_a_json_file(build, tmp_path):
    columns = {"a": [0.5, BIG], "b": [BIG, 0.5], "c": [0.5, True], "d": [2**64, 1]}
    columns |= {"e": [{"n": [0.5]}, {"n": [True]}]}
    rows = [{"id": n, "text": "Words."} | {k: v[n] for k, v in columns.items()} for n in (0, 1)]
    found = build(write_jsonl(tmp_path / "a.jsonl", rows))
    for name, values in columns.items():
        assert [found[n][name] for n in "01"] == list(map(json.dumps, values))


def test_compressed_parquet_keeps_its_types(executor, folder, tmp_path):
    kinds = {
        "n": pa.uint64(),
        "at": pa.timestamp("ns"),
        "t": pa.time64("ns"),
        "d": pa.duration("ns"),
    }
    table = pa.table({name: pa.array([1001], kind) for name, kind in kinds.items()})
    pq.write_table(table.append_column("text", [["Words."]]), saved := io.BytesIO())
    corpus = select_files(executor, folder({"a.parquet.gz": gzip.compress(saved.getvalue())}))
    export(executor, [corpus], tmp_path / "out", (), False)
    assert pq.read_table(next(tmp_path.glob("out/data/*/*"))).select(list(kinds)) == table

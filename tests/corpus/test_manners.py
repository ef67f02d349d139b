"""What the lab asks of a server, and what it does when the answer is no."""

import gzip
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from analysis.serving import serving
from fineweb_lab.corpus.formats.source_file import SourceFile
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.corpus.sources import drawing, fetching
from fineweb_lab.errors import LabError
from fineweb_lab.io import downloads
from fineweb_lab.store import leases
from tests.support import select, select_files, warc_record

FOLDER = "crawl-data/CC-MAIN-2019-18"


@pytest.fixture
def crawl(monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_WAIT_SECONDS", 0.001)
    paths = [f"{FOLDER}/segments/1/wet/{n}.warc.wet.gz" for n in range(40)]
    files = {f"/{FOLDER}/wet.paths.gz": gzip.compress("\n".join(paths).encode())}
    for n, path in enumerate(paths):
        records = (warc_record(b"Text.", "conversion", Record_ID=f"{n} {k}") for k in range(300))
        files[f"/{path}"] = gzip.compress(b"".join(records))
    with serving(files) as server:
        server.paths = [f"/{path}" for path in paths]
        source = ("source=commoncrawl", f"source.url={server.url}", "source.extractor=wet")
        server.arguments = (*source, "source.tokens=all", "recipe=raw")
        yield server


def test_only_common_crawls_403_is_a_rate_limit_and_retries_are_told(crawl, tmp_path):
    statuses, told = iter([403, 403, 503, None, 403]), []
    crawl.refusal = lambda *_: next(statuses)
    with downloads.telling_retries(told.append):
        downloads.download(f"{crawl.url}{crawl.paths[0]}?key=secret", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == crawl.files[crawl.paths[0]]
    assert len(told) == 3
    assert told[0].startswith(f"{crawl.url}{crawl.paths[0]}: the server answered 403 Forbidden.")
    with pytest.raises(LabError, match=r"403 Forbidden\. Check the address"):
        downloads.download(f"{crawl.url}/private", tmp_path / "file")


def test_a_file_of_common_crawl_that_is_named_by_its_address_is_waited_for_too(executor, crawl):
    statuses = cycle([403, 503, None])
    crawl.refusal = lambda *_: next(statuses)
    assert select_files(executor, crawl.url + crawl.paths[0]).funnel.documents_out == 300


def test_connections_to_common_crawl_are_capped_among_all_who_share_a_store(
    crawl, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(downloads, "COMMON_CRAWL_CONNECTIONS", 3)
    inside, counts, three = set(), [], threading.Barrier(3)

    def refusal(_, path):
        inside.add(path)
        counts.append(len(inside))
        three.wait(30)
        time.sleep(0.05)
        inside.remove(path)

    def fetch(path):
        with fetching.fetched(store, SourceFile("a:b", crawl.url + path), tmp_path, None) as copy:
            return copy.read_bytes() == crawl.files[path]

    crawl.refusal = refusal
    with ThreadPoolExecutor(9) as threads:
        assert all(threads.map(fetch, crawl.paths[:9]))
    assert max(counts) == 3


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_bad_remote_file_gives_nothing_and_is_counted(executor, crawl, monkeypatch, is_packed):
    monkeypatch.setattr(drawing, "PACK_SHARE", 8 if is_packed else 0)
    crawl.files[crawl.paths[3]] = crawl.files[crawl.paths[3]][:-40]
    del crawl.files[crawl.paths[5]]
    corpus = select(executor, *crawl.arguments)
    assert (len(corpus.reading.files) < 20) == is_packed
    names = Counter(
        i.split()[0] for s in corpus.reading.shards for i in s.read("id")[0].to_pylist()
    )
    assert names == {str(n): 300 for n in range(40) if n not in (3, 5)}
    assert corpus.funnel.documents_in == 38 * 300
    assert all(len(set(shard.id_hashes)) == shard.rows for shard in corpus.reading.shards)
    bad = describe_source(executor.store, corpus)["bad_files"]
    assert (bad["count"], sum("truncated" in cause for cause in bad["causes"])) == (2, 1)


def test_too_many_bad_files_stop_the_command_and_are_tried_again(executor, crawl):
    good = dict(crawl.files)
    crawl.files.update(dict.fromkeys(crawl.paths[:5], b"<html>Please log in.</html>"))
    with pytest.raises(LabError, match="5 of the 40 files read are bad, of which 4 may be"):
        select(executor, *crawl.arguments)
    crawl.files.update(good)
    assert select(executor, *crawl.arguments).funnel.documents_out == 40 * 300


def test_a_server_that_stays_busy_makes_no_file_bad(executor, crawl, monkeypatch):
    monkeypatch.setattr(downloads, "THROTTLED_ATTEMPTS", 2)
    crawl.refusal = lambda _, path: 503 if path == crawl.paths[0] else None
    with pytest.raises(LabError, match="503 Service Unavailable"):
        select(executor, *crawl.arguments)


def test_a_long_wait_for_a_lease_is_few_looks(tmp_path, monkeypatch):
    class Clock:
        waits = [0.0]  # noqa: RUF012

        def monotonic(self):
            return sum(self.waits)

        def sleep(self, seconds):
            self.waits.append(seconds)
            if self.monotonic() > 600:
                raise TimeoutError

    monkeypatch.setattr(leases, "time", Clock())
    with leases.leased(tmp_path / "a"), pytest.raises(TimeoutError), leases.leased(tmp_path / "a"):
        pass
    assert (len(Clock.waits) < 400, Clock.waits[1], max(Clock.waits)) == (True, 0.02, 2)

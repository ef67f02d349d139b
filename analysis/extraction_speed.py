"""Extract every page with stock Trafilatura and with ours, and compare texts and CPU time."""

import argparse
import gc
import time
from collections.abc import Iterator
from pathlib import Path

import trafilatura
from fastwarc import ArchiveIterator, WarcRecordType
from trafilatura.deduplication import LRUCache

from fineweb_lab.corpus.formats.records import Page
from fineweb_lab.corpus.pool.extraction import decoded, trafilatura_text
from fineweb_lab.execution.processes import OBJECTS_PER_COLLECTION


def stock_text(html: str) -> str | None:
    """With FineWeb's options, and no memory of earlier pages."""
    return trafilatura.extract(
        html, favor_precision=True, include_comments=False, deduplicate=LRUCache(4096)
    )


def pages(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        for record in ArchiveIterator(file, WarcRecordType.response):
            yield decoded(Page(record.reader.read(), record.http_headers.get("Content-Type")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help=".warc.gz files")
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    print(f"{'':<34}{'pages':>7}{'differ':>8}{'ours':>9}{'stock':>9}")
    for path in parser.parse_args().files:
        seconds, count, differ = {trafilatura_text: 0.0, stock_text: 0.0}, 0, 0
        for count, html in enumerate(pages(path), 1):
            texts = set()
            # The second finds the page in Trafilatura's caches, so each goes first half the time.
            for extract in list(seconds)[:: (-1) ** count]:
                started = time.process_time()
                texts.add(extract(html))
                seconds[extract] += time.process_time() - started
            differ += len(texts) > 1
        ours, stock = seconds.values()
        times = f"{ours:>7.1f} s{stock:>7.1f} s{stock / ours:>6.2f}x"
        print(f"{path.name:<34}{count:>7}{differ:>8}{times}", flush=True)


if __name__ == "__main__":
    main()

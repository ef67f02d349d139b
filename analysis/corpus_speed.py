"""Time `build` beside stock datatrove, with the same Trafilatura, workers and pages.

Stock gives each worker whole files, so the pages are first dealt into one equal file per worker.
"""

import argparse
import gzip
import io
import json
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import pyarrow.parquet as pq
from fastwarc import ArchiveIterator, WarcRecordType

from analysis.measuring import Cost, build, measure

THRESHOLDS = (0.67, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 0.9)


def deal_pages(source: Path, folder: Path, files: int, most: int | None = None) -> Path:
    folder.mkdir()
    records = (
        record
        for path in sorted(source.glob("*.warc.gz"))
        for record in ArchiveIterator(path.open("rb"), WarcRecordType.response, parse_http=False)
    )
    for number, record in enumerate(islice(records, most)):
        record.write(written := io.BytesIO())
        with (folder / f"{number % files}.warc.gz").open("ab") as file:
            file.write(gzip.compress(written.getvalue(), 1))
    return folder


def deal_text(store: Path, folder: Path, files: int) -> Path:
    """Write the text that our build extracted, for both sides to start from."""
    folder.mkdir()
    table = pq.read_table(
        sorted(store.glob("documents/*/*.parquet")), columns=["id", "url", "text"]
    )
    rows = table.to_pylist()
    for part in range(files):
        (folder / f"{part}.jsonl").write_text(
            "".join(json.dumps(r) + "\n" for r in rows[part::files])
        )
    return folder


def show(work: str, ours: float, theirs: float) -> None:
    print(f"{work:<58}{ours:>7.1f} s{theirs:>8.1f} s{theirs / ours:>7.1f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder of .warc.gz files")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument(
        "--stock-runs", type=int, default=8, help="stock thresholds to time; the rest are scaled"
    )
    parser.add_argument(
        "--beside",
        action="store_true",
        help="for a busy machine: only the CPU time from WARC, with ours repeated while stock runs",
    )
    options = parser.parse_args()
    scratch = tempfile.TemporaryDirectory()
    root, workers, numbers = Path(scratch.name), options.workers, count()

    def seconds(cost: Cost) -> float:
        return cost.cpu_seconds if options.beside else cost.seconds

    def ours(source: Path, store: str, *more: str) -> float:
        given = ("recipe=datatrove", f"executor.workers={workers}", *more)
        return seconds(build(source, root / store, *given))

    def stock(source: Path, *more: object) -> float:
        folder = root / f"stock-{next(numbers)}"
        command = [sys.executable, "-m", "analysis.stock", source, folder, "--workers", workers]
        return seconds(measure([*command, *more]))

    def stock_sweep(source: Path, thresholds: Iterable[float], *more: str) -> list[float]:
        return [stock(source, "--short-lines", threshold, *more) for threshold in thresholds]

    print(f"{'':<58}{'ours':>9}{'stock':>10}")
    few = deal_pages(options.source, root / "few-pages", workers, 60)
    ours(few, "warm-up")  # numba compiles once per installation.
    pages = deal_pages(options.source, root / "pages", workers)
    if options.beside:
        theirs, own = ThreadPoolExecutor().submit(stock, pages), []
        while not theirs.done():
            own.append(ours(pages, f"store-{len(own)}"))
        each = ", ".join(f"{one:.1f}" for one in own)
        show(f"CPU time from WARC (ours: {each})", sum(own) / len(own), theirs.result())
        return
    start = ours(few, "few"), stock(few)
    show("Start-up: a build of 60 pages", *start)
    first = ours(pages, "store")
    from_warc = stock_sweep(pages, THRESHOLDS[: options.stock_runs])
    show("One build from WARC, empty store", first, from_warc[0])
    show("  less start-up", first - start[0], from_warc[0] - start[1])

    text, few_text = (deal_text(root / n, root / f"{n}-jsonl", workers) for n in ("store", "few"))
    after, start = (ours(text, "text"), stock(text)), (ours(few_text, "few-t"), stock(few_text))
    show("Everything after extraction", *after)
    show("  less start-up", after[0] - start[0], after[1] - start[1])

    key = "recipe.rules.short_line_ratio.threshold"
    sweep = first + ours(pages, "store", "-m", f"{key}={','.join(map(str, THRESHOLDS[1:]))}")
    timed = f"({len(from_warc)} of stock's timed)"
    show(f"Eight thresholds {timed}", sweep, 8 * sum(from_warc) / len(from_warc))
    kept = stock_sweep(text, THRESHOLDS[1:][: options.stock_runs], "--urls-done")
    show("  if stock keeps the extracted text", sweep, from_warc[0] + 7 * sum(kept) / len(kept))


if __name__ == "__main__":
    main()

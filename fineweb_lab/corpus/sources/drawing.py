"""The order in which a source is read, and in what pieces.

Every sample is a beginning of one list, so a larger one extends a smaller. The list starts with
small parts of many files, and ends with packs of whole files, so that tasks stay few.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from fineweb_lab.corpus.formats import loose
from fineweb_lab.corpus.formats.source_file import Part, SourceFile, is_url
from fineweb_lab.corpus.sources import fetching
from fineweb_lab.io.downloads import NoRangesError, details, is_common_crawl
from fineweb_lab.io.files import BadFileError, is_jsonl
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.keys import digest
from fineweb_lab.store.tasks import Task

PART_BYTES = 2 << 20
"""About a row group of FineWeb, which is 1,000 documents."""
FEWEST_PARTS = 4
CRAWL_PARTS = 16
"""The same for a WARC file and its WET file, whose parts then hold nearly the same pages."""
FIRST_FILES = 12
"""So many give a part each. After that, the files and the share of each double together.

With more, the footers of FineWeb's files would be most of a small sample's download.
"""

UNPACKED_FILES = 32
SMALL_PACK, LARGEST_PACK = 2 << 20, 2 << 30
"""In `bulk`."""
PACK_SHARE = 1 / 32
"""A pack or a shard is at most this share of what precedes it, so that many workers stay busy."""
SHARD_CHARACTERS = (24 << 20, 768 << 20)
"""A shard's token ids are one array in memory. Few of a crawl's are kept, so its may be double."""
SMALL_SHARDS_UNTIL = 8 << 30
"""Up to this bulk, a file's shards do not depend on its place, so any seed finds them."""


@dataclass(frozen=True)
class Probe(Task):
    """Whether a file can be read in parts. It stands for all of its source's."""

    file: SourceFile
    kind = "probes"

    def compute(self, folder: Path) -> Meta:
        return {"is_divisible": self.look()}

    def look(self) -> bool:
        file = self.file
        if is_common_crawl(file.location) and details(file.location)["size"] < PART_BYTES:
            return False
        try:
            head = fetching.head_of(self.store, file)
        except NoRangesError:
            return False
        return file.format != "jsonl" or is_jsonl(head)


def parts_per_file(store: Store, files: Sequence[SourceFile]) -> int:
    """Return how many of the smallest parts a file has, which is 1 if they are read whole."""
    if not files or not all(map(_has_parts, files)):
        return 1
    mean = sum(file.size for file in files) / len(files)
    if mean < FEWEST_PARTS * PART_BYTES:
        return 1
    for file in files[:3]:
        probe = Probe(store, file)
        try:
            if not (probe.entry.meta["is_divisible"] if is_url(file.location) else probe.look()):
                break
        except BadFileError:
            continue
        return CRAWL_PARTS if file.format == "warc" else 2 ** round(math.log2(mean / PART_BYTES))
    return 1


def _has_parts(file: SourceFile) -> bool:
    """Any other compressed file can only be read from its start, which would be no fair sample."""
    if is_url(file.location) and not (file.content and file.size):
        return False
    if file.format == "warc":  # Other crawls name their snapshot only at a file's start.
        return file.compression == ".gz" and file.snapshot is not None
    return file.shown.lower().endswith((".parquet", ".jsonl", ".ndjson")) and not file.duplicates


def drawn(files: Sequence[SourceFile], seed: int = 0, parts: int = 1) -> list[SourceFile]:
    """Return pieces that together hold each record of these files once, in the order of a draw."""
    ranked = _interleaved(loose.bundled(files), seed)
    pieces, bulk = [], 0
    for file, part in _parts(ranked, parts):
        piece = replace(SourceFile.bundle([file]), part=part, size=file.size // part.count)
        pieces.append(replace(piece, shard_characters=_shard_characters(file, bulk)))
        bulk += piece.bulk
    begun = len({id(piece.first) for piece in pieces})
    return pieces + _packed(ranked, begun)


def draw_order(seed: int, file: SourceFile) -> int:
    """Rank a file at random, in 128 bits. More files or snapshots do not reorder the others."""
    folder, name = ["", *file.first.shown.split("/")][-2:]
    # A Common Crawl WET file is drawn with the WARC file that it was made from.
    place = name.partition(".")[0] if folder in ("warc", "wet") else f"{folder}/{name}"
    return int(digest(seed, file.snapshot, place), 16)


def _interleaved(files: Sequence[SourceFile], seed: int) -> list[tuple[int, SourceFile]]:
    """Rank files, and give each snapshot its share of every beginning of the list."""
    by_snapshot = defaultdict(list)
    for file in files:
        by_snapshot[file.snapshot].append((draw_order(seed, file), file))
    placed = []
    for snapshot, ranked in by_snapshot.items():
        ranked.sort(key=lambda pair: pair[0])
        offset = int(digest(seed, snapshot), 16) / 2**128
        placed += [((n + offset) / len(ranked), pair) for n, pair in enumerate(ranked)]
    return [pair for _, pair in sorted(placed, key=lambda one: one[0])]


def _parts(ranked: list[tuple[int, SourceFile]], count: int) -> Iterator[tuple[SourceFile, Part]]:
    """Each file has a random point. Its parts are ever larger halves around that point."""

    def around(rank: int, count: int) -> int:
        return (rank % 2**64) * count >> 64

    begun, wanted = 0, FIRST_FILES
    while count > 1 or begun:
        for rank, file in ranked[:begun]:  # First, since a new Parquet file costs its footer.
            yield file, Part(around(rank, 2 * count) ^ 1, 2 * count)
        for rank, file in ranked[begun:wanted] if count > 1 else ():
            yield file, Part(around(rank, count), count)
        begun, wanted, count = wanted * (count > 1), 2 * wanted, count // 2


def _packed(ranked: list[tuple[int, SourceFile]], begun: int) -> list[SourceFile]:
    """Pack all but the first files. A pack stands where its first file stood."""
    kinds: dict[object, list[int]] = defaultdict(list)
    before: Counter[object] = Counter()
    placed = []
    for place, (_, file) in enumerate(ranked):
        kind = (file.snapshot, file.format, file.holds_pages)
        if place < begun:
            before[kind] += file.bulk
        elif file.members:
            placed.append((place, file))
        else:
            kinds[kind].append(place)
    for key, places in kinds.items():
        own, bulk = [ranked[place] for place in places], before[key]
        is_many = len(own) > UNPACKED_FILES
        for start, end in _runs(own, bulk) if is_many else ((n, n + 1) for n in range(len(own))):
            members = [file for _, file in own[start:end]]
            piece, characters = members[0], _shard_characters(members[0], bulk)
            if len(members) > 1 or characters > SHARD_CHARACTERS[0]:
                piece = replace(SourceFile.bundle(members), shard_characters=characters)
            placed.append((places[start], piece))
            bulk += piece.bulk
    return [piece for _, piece in sorted(placed, key=lambda one: one[0])]


def _runs(ranked: list[tuple[int, SourceFile]], bulk: int) -> Iterator[tuple[int, int]]:
    """Halve the range of ranks until each is small enough, so that a new file changes one pack."""
    ranks = [rank for rank, _ in ranked]
    ends = list(accumulate((file.bulk for _, file in ranked), initial=bulk))
    waiting = [(0, len(ranked), 0, 2**128)]
    while waiting:
        start, end, low, high = waiting.pop()
        before = ends[start]
        most = max(min(before, SMALL_PACK), min(before * PACK_SHARE, LARGEST_PACK))
        fits = ends[end] - before <= most and end - start <= loose.BUNDLE_FILES
        if end - start <= 1 or fits:
            yield from [(start, end)] * (end > start)
        elif ranks[start] == ranks[end - 1]:  # The same names, in other folders.
            waiting += [
                ((start + end) // 2, end, low, high),
                (start, (start + end) // 2, low, high),
            ]
        else:
            middle = (low + high) // 2
            cut = bisect_left(ranks, middle, start, end)
            waiting += [(cut, end, middle, high), (start, cut, low, middle)]


def _shard_characters(file: SourceFile, bulk_before: int) -> int:
    least, most = SHARD_CHARACTERS
    if bulk_before < SMALL_SHARDS_UNTIL:
        return least
    doublings = math.floor(math.log2(max(bulk_before * PACK_SHARE / least, 1)))
    return min(least << doublings, 2 * most if file.format == "warc" else most)

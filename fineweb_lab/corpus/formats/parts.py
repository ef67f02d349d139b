"""Cutting a file into parts, so that each of its records is in exactly one.

A part has the lines or gzip members that start within its share of the bytes, or the row groups
whose middles lie within its share of their number.
"""

import re
import zlib
from contextlib import suppress
from typing import IO, Any

from fineweb_lab.corpus.formats.source_file import Part
from fineweb_lab.io.downloads import Span
from fineweb_lab.io.files import MAX_LINE_BYTES, damaged

BLOCK_BYTES = 1 << 14
MEMBER_HEAD_BYTES = 1 << 10
"""Enough of a gzip member to inflate its first bytes."""
_GZIP = re.compile(rb"\x1f\x8b\x08")


def byte_span(part: Part, size: int) -> Span:
    return part.index * size // part.count, (part.index + 1) * size // part.count


def copy_lines(source: IO[bytes], span: Span, target: IO[bytes]) -> None:
    start, end = span
    if source.seek(max(start - 1, 0)) < start:
        source.readline(min(MAX_LINE_BYTES, end - start + 1))
    while source.tell() < end and (line := source.readline(MAX_LINE_BYTES)):
        target.write(line)


def copy_members(source: IO[bytes], span: Span, target: IO[bytes]) -> None:
    """Copy the records of a WARC file that compresses each by itself, as Common Crawl's do."""
    start, end = span
    source.seek(start and _next_member(source, start, end))
    while source.tell() < end:
        inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
        while not inflater.eof:
            if not (block := source.read(BLOCK_BYTES)):
                return  # The reader of the copy finds it cut short.
            try:
                inflater.decompress(block)
            except zlib.error:
                target.write(block)  # Or damaged.
                return
            target.write(block[: len(block) - len(inflater.unused_data)])
        source.seek(-len(inflater.unused_data), 1)


def _next_member(source: IO[bytes], start: int, end: int) -> int:
    for at in range(start, end, BLOCK_BYTES):
        source.seek(at)
        block = source.read(BLOCK_BYTES + MEMBER_HEAD_BYTES)
        for found in _GZIP.finditer(block, 0, BLOCK_BYTES + 2):
            with suppress(zlib.error):
                inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
                if inflater.decompress(block[found.start() :], 5) == b"WARC/":
                    return at + found.start()
    return end


def footer_span(tail: bytes, size: int, shown: str) -> Span:
    """Return where a Parquet file's metadata lies, from its last eight bytes."""
    start = size - 8 - int.from_bytes(tail[:4], "little")
    if tail[4:] != b"PAR1" or start < 4:
        raise damaged(shown, "it does not end as Parquet does")
    return start, size - 8


def row_groups(part: Part, groups: int) -> list[int]:
    return [n for n in range(groups) if (2 * n + 1) * part.count // (2 * groups) == part.index]


def row_group_span(metadata: Any, groups: list[int]) -> Span:
    chunks = [metadata.row_group(g).column(c) for g in groups for c in range(metadata.num_columns)]
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
    ends = (start + c.total_compressed_size for start, c in zip(starts, chunks, strict=True))
    return min(starts, default=0), max(ends, default=0)

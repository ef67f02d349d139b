"""WARC and WET files, read with FastWARC."""

import re
from collections.abc import Iterator
from typing import IO

from fastwarc import ArchiveIterator, WarcRecord, WarcRecordType

from fineweb_lab.corpus.sources.records import MAX_DOCUMENT_BYTES, Page, Record
from fineweb_lab.files import damaged

HTML_TYPES = ("text/html", "application/xhtml+xml")
_DOCUMENT_TYPES = (WarcRecordType.response, WarcRecordType.resource, WarcRecordType.conversion)


def read_warc(stream: IO[bytes], shown: str) -> Iterator[Record]:
    """Yield one record for each response and WET text. Requests and metadata are no documents."""
    dump = None
    for item in ArchiveIterator(stream, parse_http=False, stream_detect=False):
        headers, length = item.headers, item.content_length
        block = item.reader.read(MAX_DOCUMENT_BYTES + 1)
        found = len(block) + (item.consume() if length > len(block) else 0)
        if found != length or headers.get("Content-Length") is None:
            raise damaged(shown, "its last record is cut short")
        if item.record_type == WarcRecordType.warcinfo:
            part_of = re.search(rb"(?im)^isPartOf:[ \t]*(\S[^\r\n]*)", block)
            dump = part_of[1].decode(errors="replace").strip() if part_of else None
        elif item.record_type in _DOCUMENT_TYPES:
            record = (
                Record(dropped="too_large") if found > MAX_DOCUMENT_BYTES else _open(item, block)
            )
            # A WET record takes the id of its page, so that the two pair up in training.
            record.id = headers.get("WARC-Refers-To") or item.record_id
            record.url = (headers.get("WARC-Target-URI") or "").strip("<>") or None
            record.date, record.dump = headers.get("WARC-Date"), dump
            yield record


def _open(item: WarcRecord, block: bytes) -> Record:
    content_type = item.headers.get("Content-Type")
    if item.record_type == WarcRecordType.conversion:
        return Record(text=block.decode("utf-8-sig", errors="replace"))
    if item.is_http:
        try:
            status, content_type, block = _http(block)
        except (OSError, ValueError):
            return Record(dropped="bad_http")
        if status != 200:
            return Record(dropped="http_status")
        if len(block) > MAX_DOCUMENT_BYTES:
            return Record(dropped="too_large")
    declared = item.headers.get("WARC-Identified-Payload-Type") or content_type
    if declared:
        is_html = declared.strip().lower().startswith(HTML_TYPES)
    else:
        is_html = re.search(rb"(?i)<(?:!doctype html|html|head|body)", block[:1024]) is not None
    return Record(page=Page(block, content_type)) if is_html else Record(dropped="not_html")


def _http(block: bytes, decode: bool = True) -> tuple[int | None, str | None, bytes]:
    message = WarcRecord()
    message.set_bytes_content(block)
    message.is_http = True
    try:
        message.parse_http(auto_decode="all" if decode else "none", quirks_mode=True)
        body = message.reader.read(MAX_DOCUMENT_BYTES + 1)
    except OSError:
        if not decode:
            raise
        # Crawlers often store the decoded body under the server's original encoding headers.
        return _http(block, decode=False)
    return message.http_headers.status_code, message.http_headers.get("Content-Type"), body

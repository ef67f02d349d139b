"""Reading compressed files and JSON, with errors that name the place, and writing files whole."""

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fineweb_lab.errors import LabError, first_line

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_LINE_BYTES = 128 << 20
MAX_DICTIONARY_BYTES = 32 << 20
_NOT_JSONL = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[|\{[ \t]*[\r\n])")
_BETWEEN_OBJECTS = re.compile(r"[^\s,]")


class BadFileError(LabError):
    """A file is missing or its bytes are wrong, so that no setting would make it readable."""


def _open_zstd(raw: IO[bytes]) -> Any:
    """A .warc.zst may start with its dictionary in a skippable frame, itself compressed or not."""
    if raw.read(4) != b"\x5d\x2a\x4d\x18":
        raw.seek(0)
        return zstd.open(raw)
    content = raw.read(min(int.from_bytes(raw.read(4), "little"), MAX_DICTIONARY_BYTES))
    if content.startswith(b"\x28\xb5\x2f\xfd"):
        content = zstd.ZstdDecompressor().decompress(content, MAX_DICTIONARY_BYTES)
    raw.seek(0)
    is_dictionary = content.startswith(b"\x37\xa4\x30\xec") and len(content) >= 8
    return zstd.open(raw, zstd_dict=zstd.ZstdDict(content) if is_dictionary else None)


# Unlike most faster decoders, each of these raises on a truncated stream.
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
    "": lambda raw: raw,
}


def compression_of(name: str) -> str:
    """Return the suffix that declares a file's compression, which is empty for none."""
    return next(suffix for suffix in _DECOMPRESSORS if name.lower().endswith(suffix))


@contextmanager
def open_stream(
    path: Path, compression: str, shown: str
) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    """Give a file's decompressed bytes, and a function that says how much of it has been read."""
    size = path.stat().st_size or 1
    try:
        with path.open("rb") as raw, _DECOMPRESSORS[compression](raw) as stream:
            yield stream, lambda: raw.tell() / size
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise damaged(shown, first_line(error)) from None


def is_utf8(content: bytes) -> bool:
    """Whether nearly all that is not ASCII is UTF-8, which no other charset is by chance."""
    text = content.decode(errors="ignore")
    valid = len(text.encode())
    return valid - len(text) > 9 * (len(content) - valid)


def charset_of(head: bytes) -> str:
    """Return the codec of plain text that starts so. A tag within it declares nothing."""
    from frostwork.encoding import autodetect_encoding, codec_name, detect_encoding

    guess = "utf-8" if is_utf8(head) else autodetect_encoding(head)
    return str(codec_name(detect_encoding(head, guess)))


def read_mapped(path: str) -> Any:
    """Return the one record batch of an Arrow stream, backed by the file itself."""
    import pyarrow as pa

    with pa.memory_map(path) as mapped:
        return pa.ipc.open_stream(mapped.read_buffer()).read_next_batch()


def damaged(shown: str, cause: str) -> BadFileError:
    return BadFileError(
        f"{shown} is truncated, damaged or not what its name says ({cause}). "
        "Fetch it again, or leave it out."
    )


def json_objects(stream: IO[bytes], shown: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the objects of JSONL, of an array or of indented JSON, each with its first line."""
    has_lines = is_jsonl(stream.read(1 << 12))
    stream.seek(0)
    return json_lines(stream, shown) if has_lines else _json_items(stream, shown)


def is_jsonl(head: bytes) -> bool:
    return not _NOT_JSONL.match(head)


def _json_items(stream: IO[bytes], shown: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Hold one object at a time, since an array can be larger than memory."""
    decode = json.JSONDecoder(strict=False).raw_decode
    text = io.TextIOWrapper(stream, "utf-8-sig")
    held, at, line, in_array = "", 0, 1, False
    try:
        while True:
            found = _BETWEEN_OBJECTS.search(held, at)
            start = found.start() if found else len(held)
            line, at = line + held.count("\n", at, start), start
            if not found:
                held, at = text.read(1 << 20), 0
                if not held:
                    break
            elif found[0] == ("]" if in_array else "["):
                at, in_array = at + 1, not in_array
            elif found[0] != "{":
                raise ValueError("it is not an object")
            else:
                try:
                    row, end = decode(held, at)
                except json.JSONDecodeError as error:
                    if len(held) - at >= MAX_LINE_BYTES:
                        raise ValueError(
                            f"no object ends within {MAX_LINE_BYTES >> 20} MiB"
                        ) from None
                    if not (more := text.read(max(len(held) - at, 1 << 20))):
                        line += held.count("\n", at, error.pos)
                        raise
                    held, at = held[at:] + more, 0
                else:
                    yield line, row
                    line, at = line + held.count("\n", at, end), end
    except UnicodeError:
        raise LabError(f"{shown} is not UTF-8, as JSON must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise BadFileError(
            f"{shown}, line {line}: {getattr(error, 'msg', first_line(error))}. "
            "JSON must hold an array of objects, or one object per line; fix this line."
        ) from None
    finally:
        text.detach()
    if in_array:
        raise damaged(shown, "its array does not end")


def json_lines(stream: IO[bytes], shown: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object. Blank lines are passed over."""
    decode = json.JSONDecoder(strict=False).decode
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), start=1):
        try:
            if len(line) == MAX_LINE_BYTES:
                raise ValueError(f"it is longer than {MAX_LINE_BYTES >> 20} MiB")
            text = line.decode("utf-8-sig").strip()
            if not text:
                continue
            row = decode(text)
            if not isinstance(row, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            cause = "it is not UTF-8" if isinstance(error, UnicodeError) else first_line(error)
            raise BadFileError(
                f"{shown}, line {number}: {getattr(error, 'msg', cause)}. "
                "JSONL has one JSON object per line, in UTF-8; fix or remove this line."
            ) from None
        yield number, row

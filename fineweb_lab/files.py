"""Reading compressed files and JSONL, with errors that name the place, and writing files whole."""

import bz2
import gzip
import json
import lzma
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fineweb_lab.errors import LabError, first_line

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE_BYTES = 128 << 20

# Unlike most faster decoders, each of these raises on a truncated stream.
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zstd": zstd.open,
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


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file so that readers see the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_mapped(path: str) -> Any:
    """Return the one record batch of an Arrow stream, backed by the file itself."""
    import pyarrow as pa

    with pa.memory_map(path) as mapped:
        return pa.ipc.open_stream(mapped.read_buffer()).read_next_batch()


def damaged(shown: str, cause: str) -> LabError:
    return LabError(
        f"{shown} is truncated, damaged or not what its name says ({cause}). "
        "Fetch it again, or leave it out."
    )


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
            raise LabError(
                f"{shown}, line {number}: {getattr(error, 'msg', cause)}. "
                "JSONL has one JSON object per line, in UTF-8; fix or remove this line."
            ) from None
        yield number, row

"""A remote file as a stream, of which only the bytes that are read are fetched."""

import io
from collections.abc import Callable
from typing import IO, Any

from fineweb_lab.io.downloads import Span

FIRST_FETCH_BYTES = 1 << 16


class Window(io.RawIOBase):
    """Holds one span at a time, in a scratch file. `fetch` appends a span to a file."""

    def __init__(self, fetch: Callable[[IO[bytes], Span], int], scratch: IO[bytes], size: int):
        self._fetch, self._scratch, self._size = fetch, scratch, size
        self._held, self._position, self._ahead = range(0), 0, FIRST_FETCH_BYTES

    def hold(self, start: int, end: int) -> None:
        """Fetch a span in one request, since all of it will be read."""
        self._scratch.seek(self._scratch.truncate(0))
        if start < (end := min(end, self._size)):
            self._fetch(self._scratch, (start, end))
        self._held = range(start, start + self._scratch.tell())

    def readinto(self, buffer: Any) -> int:
        if self._position not in self._held:
            self.hold(self._position, self._position + self._ahead)
            self._ahead *= 2
        self._scratch.seek(self._position - self._held.start)
        block = self._scratch.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

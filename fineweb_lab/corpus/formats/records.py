"""What readers yield."""

from dataclasses import dataclass, field
from typing import Any

MAX_DOCUMENT_BYTES = 16 << 20
"""Common Crawl cuts pages at 5 MiB, and cut them at 1 MiB before 2025."""


@dataclass(frozen=True)
class Page:
    """An HTML page as it was served."""

    body: bytes
    content_type: str | None


@dataclass(slots=True)
class Record:
    """A document as read, with its `text`, a `page` to extract it from, or why it is `dropped`."""

    text: str | None = None
    page: Page | None = None
    dropped: str | None = None
    id: str | None = None
    url: str | None = None
    date: str | None = None
    dump: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    member: int = 0
    """The place of its file in a bundle."""

    @property
    def fault(self) -> str | None:
        """Why this gives no document, once any page has been extracted."""
        if self.dropped or not self.text or self.text.isspace():
            return self.dropped or "no_text"
        return "too_large" if len(self.text) > MAX_DOCUMENT_BYTES else None

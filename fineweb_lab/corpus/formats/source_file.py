"""A source's file: where it is, what it is known by, and its format."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from fineweb_lab.io.downloads import download, is_http, without_credentials
from fineweb_lab.io.files import compression_of
from fineweb_lab.io.hub import PREFIX, download_dataset_file

Format = Literal["warc", "jsonl", "parquet", "csv", "txt", "html"]
TABULAR = ("jsonl", "parquet", "csv")
LOOSE = ("txt", "html")
"""The formats in which a file is one document."""
MARKUP = 8
"""A file of pages is about so many times the size of their text."""
UNKNOWN_BYTES = 1_000_000_000
"""What a web server's file is taken to hold, if its listing gives no size."""

# As Common Crawl and RedPajama-V2 lay out their files.
_SNAPSHOT = re.compile(r"(?:CC-MAIN-|/documents/(?=.{7}/\d{4}/))(\d{4}-\d{2})(?!\d)")

FORMATS: dict[str, Format] = {
    ".warc": "warc",
    ".wet": "warc",
    ".arc": "warc",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "txt",
    ".html": "html",
    ".htm": "html",
}


@dataclass(frozen=True)
class Columns:
    """What a JSON, CSV or Parquet file calls each of the columns that the lab reads."""

    text: str = "text"
    id: str = "id"
    url: str = "url"
    date: str = "date"
    dump: str = "dump"


@dataclass(frozen=True)
class Part:
    """One of so many equal parts of a file, from 0."""

    index: int
    count: int

    def __str__(self) -> str:
        return f"part {self.index + 1} of {self.count}"


@dataclass(frozen=True)
class SourceFile:
    """One input file, or a bundle: what one task reads, if that is not simply one file.

    `content` is its hash or ETag, or is empty until it has been looked up. A bundle's covers its
    members, its part and the size of its shards.
    """

    content: str
    location: str = field(compare=False, repr=False)
    """Of a bundle of text or HTML files, the folder above them."""
    size: int = field(compare=False, default=0)
    duplicates: str | None = field(compare=False, repr=False, default=None)
    """Where the publisher lists the lines to leave out, as ids that end in a line's number."""
    members: tuple["SourceFile", ...] = field(compare=False, repr=False, default=())
    part: Part | None = field(compare=False, default=None)
    """Of a bundle's only member."""
    shard_characters: int | None = field(compare=False, default=None)

    @classmethod
    def bundle(cls, files: Sequence["SourceFile"]) -> "SourceFile":
        return cls("", files[0].location, sum(file.size for file in files), members=tuple(files))

    @property
    def files(self) -> tuple["SourceFile", ...]:
        return self.members or (self,)

    @property
    def first(self) -> "SourceFile":
        """The file itself, or the one that stands for a bundle."""
        return self.members[0] if self.members else self

    @property
    def count(self) -> float:
        """How many files' worth it is."""
        return 1 / self.part.count if self.part else len(self.files)

    @property
    def likely_size(self) -> int:
        return self.size or sum(UNKNOWN_BYTES * is_http(file.location) for file in self.files)

    @property
    def bulk(self) -> int:
        """Roughly the bytes of text that it gives."""
        return self.likely_size // (MARKUP if self.holds_pages else 1) + 1

    def name_of(self, member: "SourceFile") -> str:
        return member.shown.removeprefix(f"{self.location}/")

    @cached_property
    def format(self) -> Format:
        found = file_type(self.first.location)
        assert found, "listings hold readable files only"
        return found[0]

    @property
    def compression(self) -> str:
        return "" if self.members else compression_of(self.shown)

    @property
    def holds_pages(self) -> bool:
        is_wet = ".wet" in self.first.shown.rpartition("/")[2].lower()
        return self.format == "html" or (self.format == "warc" and not is_wet)

    @cached_property
    def shown(self) -> str:
        return without_credentials(self.location)

    @property
    def is_pinned(self) -> bool:
        """Whether it is known by a commit or a published name, under which it never changes."""
        return ":" in self.content

    @cached_property
    def snapshot(self) -> str | None:
        """The Common Crawl snapshot that the path names, if any."""
        found = _SNAPSHOT.findall(self.first.shown)
        return f"CC-MAIN-{found[-1]}" if found else None

    def listed_duplicates(self, scratch: Path) -> set[int]:
        if not self.duplicates:
            return set()
        import pyarrow.parquet as pq

        with SourceFile("", self.duplicates).local(scratch) as path:
            ids = pq.read_table(path, columns=["doc_id"])["doc_id"].to_pylist()
        return {int(name.rpartition("/")[2]) for name in ids}

    @contextmanager
    def local(
        self, scratch: Path, turn: AbstractContextManager[None] | None = None
    ) -> Iterator[Path]:
        """Give the file as a local path, for as long as it is needed. A download holds `turn`."""
        if not is_url(self.location):
            yield Path(self.location)
            return
        import tempfile

        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            if self.location.startswith(PREFIX):
                yield download_dataset_file(self.location, Path(folder))
            else:
                with turn or nullcontext():
                    download(self.location, Path(folder) / "download")
                yield Path(folder) / "download"


def is_url(path: str) -> bool:
    return "://" in path and not path.startswith("file://")


def file_type(name: str) -> tuple[Format, str] | None:
    """Return the format and the compression suffix that a file's name declares."""
    name = without_credentials(name).lower()
    compression = compression_of(name)
    found = FORMATS.get(os.path.splitext(name.removesuffix(compression))[1])
    return (found, compression) if found else None

"""Files that are deduplicated with a sample, but whose text is not kept.

A skimmed file has the key of the same file kept, so the two share every column and selection. Its
text is there only while a command measures it, and is read again if a later one needs more.
"""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from fineweb_lab.corpus.pool.documents import ReadFile
from fineweb_lab.corpus.pool.shard_files import ID_HASHES, shard_name
from fineweb_lab.errors import LabError
from fineweb_lab.store.entries import Entry, Meta

T = TypeVar("T", bound=ReadFile)


@dataclass(frozen=True)
class PassingText(ReadFile):
    """Apart from the text of any sample, so that deleting it takes nothing from another command."""

    kind = "passing"


@dataclass(frozen=True)
class Skim(ReadFile):
    """What clustering needs of each document: the hash of its id, and its snapshot."""

    kind = "skims"
    is_skimmed = True

    @cached_property
    def key(self) -> str:
        return recast(self, ReadFile).key

    def compute(self, folder: Path) -> Meta:
        import pyarrow.parquet as pq

        text = self._text()
        if text.meta["shards"]:
            shutil.copyfile(text.folder / ID_HASHES, folder / ID_HASHES)
        for index, shard in enumerate(text.meta["shards"]):
            if len(shard["dumps"]) > 1:
                dumps = pq.ParquetFile(text.folder / shard_name(index)).read(["dump"])
                pq.write_table(dumps, folder / shard_name(index))
        return text.meta

    def forget(self) -> None:
        super().forget()
        drop_text([self])

    def shard_path(self, index: int, columns: tuple[str, ...] = ()) -> Path:
        if columns == ("dump",) and len(self.entry.meta["shards"][index]["dumps"]) > 1:
            return super().shard_path(index)
        if (text := self._text()).meta["shards"] != self.entry.meta["shards"]:
            raise LabError(f"{self.label} now gives other documents. Run `clean`, and then this.")
        return text.folder / shard_name(index)

    def _text(self) -> Entry:
        return recast(self, ReadFile).find() or recast(self, PassingText).entry


def drop_text(tasks: Iterable[ReadFile]) -> None:
    for task in tasks:
        recast(task, PassingText).forget()


def recast(task: ReadFile, kind: type[T]) -> T:
    return kind(**{field.name: getattr(task, field.name) for field in fields(task)})

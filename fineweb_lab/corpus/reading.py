"""The files of a source that have been read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fineweb_lab.corpus.formats.source_file import SourceFile
from fineweb_lab.corpus.pool.documents import ReadFile, Shard
from fineweb_lab.corpus.pool.skimming import Skim
from fineweb_lab.corpus.sources import drawing, files, hashing, usable
from fineweb_lab.corpus.sources.listing import Listing
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Store
from fineweb_lab.store.tasks import Task

BAD_FILES, BAD_SHARE_OF_READ, BAD_SHARE_OF_SOURCE = 2, 0.05, 0.1
"""So many bad files are passed over, and this share more, but no more than that of the source."""
EXTRACTORS_PER_READER = 8
"""One process reads pages about as fast as twenty extract them."""
UNNAMED = "source"
"""Stands for the snapshot of files whose path names none."""


@dataclass(frozen=True)
class Reading:
    files: tuple[ReadFile, ...] = ()
    """In the order in which they were drawn."""
    files_listed: Counter[str] = field(default_factory=Counter)
    """The source's files per snapshot, read or not."""
    files_not_read: Sequence[str] = ()
    """Those beside them that are not taken for data."""
    skimmed: tuple[ReadFile, ...] = ()
    """The rest of the source, if it is deduplicated with them."""

    @cached_property
    def whole(self) -> "Reading":
        """All that is deduplicated together."""
        return replace(self, files=self.files + self.skimmed, skimmed=()) if self.skimmed else self

    @cached_property
    def shards(self) -> list[Shard]:
        """In order of content, so that neither names nor the order of listing can matter."""
        return [shard for task in sorted(self.files, key=lambda t: t.key) for shard in task.shards]

    @property
    def files_read(self) -> Counter[str]:
        """Per snapshot, in files' worth: a part counts as its share of a file."""
        return count_by_snapshot(task.file for task in self.files)

    @property
    def inputs(self) -> list[SourceFile]:
        """The files that were read, whole or in part."""
        return list({f.location: f for task in self.files for f in task.file.files}.values())

    @property
    def locations(self) -> list[str]:
        return [file.location for file in self.inputs]

    @property
    def bad_files(self) -> dict[str, str]:
        """What is wrong with each remote file that was passed over."""
        return {name: why for task in self.whole.files for name, why in task.bad_files.items()}

    @property
    def snapshots(self) -> list[str]:
        """Those of the documents that have been read, oldest first."""
        return sorted({dump for task in self.files for s in task.shards for dump in s.dumps})

    @property
    def every_snapshot(self) -> list[str]:
        """The same, with those that the paths of unread files name."""
        unread = self.files_listed if self.files_read < self.files_listed else ()
        return sorted({*self.snapshots, *unread} - {UNNAMED})

    @property
    def knows_snapshots(self) -> bool:
        return self.files_read == self.files_listed or UNNAMED not in self.files_listed

    @property
    def share_read(self) -> dict[str, float]:
        """The share of each snapshot's files that was read."""
        read, listed = self.files_read, self.files_listed
        if read != listed:
            read = Counter()
            for task in self.files:
                read[task.file.snapshot or UNNAMED] += files_worth(task)
        return {name: min(read[name] / listed[name], 1.0) for name in sorted(read)}

    @property
    def draws(self) -> float | None:
        """How many equal random draws a sample is worth (Kish's count), or None if all was read.

        A file is one draw, however many of its parts were read, until every file has been begun.
        """
        if self.files_read == self.files_listed:
            return None
        is_by_part = len(self.inputs) == self.files_listed.total()
        rows: Any = Counter()
        for task in self.files:
            members, count = task.file.files, sum(shard.rows for shard in task.shards)
            for file in members:
                rows[file.location, is_by_part and task.file.part] += count / len(members)
        return float(rows.total() ** 2 / (sum(count**2 for count in rows.values()) or 1))


def files_worth(task: ReadFile) -> Any:
    """A part of a Parquet file has whole row groups, which are more or less than its share."""
    return task.entry.meta.get("share", task.file.count)


def in_draw_order(source: Source, listing: Listing, store: Store | None = None) -> list[SourceFile]:
    """Return what each task reads: of the whole source, or with a store, for a sample of it."""
    if store is None:
        return drawing.drawn(listing.files)
    return drawing.drawn(listing.files, source.seed, drawing.parts_per_file(store, listing.files))


def read(
    executor: Executor,
    source: Source,
    listing: Listing,
    count: int,
    lists: Sequence[Task] = (),
    skimmed: Sequence[SourceFile] = (),
) -> Reading:
    """Read the first `count` of a listing's files, beside other tasks that will be needed."""
    listed, store = listing.files, executor.store
    executor.run("Hashing files", hashing.tasks(store, [*listed[:count], *skimmed]))
    kept = reading_tasks(store, source, listed[:count])
    rest = reading_tasks(store, source, skimmed, Skim)
    # Extraction runs in processes under the reader, so one file can keep every core busy.
    unread = [task for task in kept + rest if not task.find()]
    has_pages = any(task.file.holds_pages for task in unread)
    readers, processes = executor.share_cores(len(unread), EXTRACTORS_PER_READER)
    unread = [replace(task, processes=processes) for task in unread]
    largest_first = sorted(unread, key=lambda task: -task.weight)
    if has_pages:
        executor.run("Extracting", [*largest_first, *lists], readers)
    else:
        executor.run("Reading", [*lists, *largest_first])
    reading = Reading(tuple(kept), count_by_snapshot(listed), listing.not_read, tuple(rest))
    _check_bad_files(reading)
    usable.check_columns(source, list({n for task in kept for n in task.entry.meta["columns"]}))
    return reading


def _check_bad_files(reading: Reading) -> None:
    if not (bad := reading.bad_files):
        return
    tried, listed = len(reading.whole.inputs), reading.files_listed.total()
    allowed = int(min(BAD_FILES + BAD_SHARE_OF_READ * tried, BAD_SHARE_OF_SOURCE * listed))
    if len(bad) > allowed:
        for task in [task for task in reading.whole.files if task.bad_files]:
            task.forget()  # The fault may well be the server's, and pass.
        count = f"{len(bad):,} of the {tried:,} files read are bad, of which {allowed:,} may be. "
        raise LabError(count * bool(allowed or len(bad) > 1) + next(iter(bad.values())))


def reading_tasks(
    store: Store, source: Source, listed: Sequence[SourceFile], kind: type[ReadFile] = ReadFile
) -> list[ReadFile]:
    return [kind.of(store, source, file, 1) for file in hashing.identified(store, listed)]


def whole_files(store: Store, paths: str | tuple[str, ...]) -> tuple[ReadFile, ...]:
    """Return the tasks that read all that some paths hold, in order of content."""
    source = files.Files(path=paths)
    tasks = reading_tasks(store, source, in_draw_order(source, source.listing(store)))
    return tuple(sorted(tasks, key=lambda task: task.key))


def count_by_snapshot(files: Iterable[SourceFile]) -> Counter[str]:
    counts: Any = Counter()
    for file in files:
        counts[file.snapshot or UNNAMED] += file.count
    return counts

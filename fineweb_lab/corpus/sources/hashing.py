"""Giving files and bundles the contents by which the store knows them."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from pathlib import Path

from fineweb_lab.corpus.formats.source_file import LOOSE, SourceFile, is_url
from fineweb_lab.corpus.sources.files import SMALL_FILE_BYTES, identify
from fineweb_lab.store.entries import Meta, Store
from fineweb_lab.store.keys import digest
from fineweb_lab.store.tasks import Task

BYTES_PER_TASK = 16 << 30
"""Up to this much, the command hashes local files itself."""


@dataclass(frozen=True)
class HashFiles(Task):
    """Leaves each file's hash noted in the store."""

    states: tuple[str, ...]
    files: tuple[SourceFile, ...] = field(compare=False)
    kind = "hashed"

    @property
    def label(self) -> str:
        return self.files[0].shown

    def compute(self, folder: Path) -> Meta:
        for file in self.files:
            identify(self.store, file)
        return {}


def tasks(store: Store, listed: Sequence[SourceFile]) -> list[HashFiles]:
    local = [f for f in _distinct(listed) if f.size > SMALL_FILE_BYTES and not is_url(f.location)]
    new = []
    for file in local if sum(file.size for file in local) > BYTES_PER_TASK else ():
        with suppress(OSError):  # Which `identify` explains.
            note, known = store.noted_hash(file.location)
            new += [] if known else [(note.name, file)]
    ends = accumulate(file.size for _, file in new)
    groups = [list(group) for _, group in groupby(new, lambda _: next(ends) // BYTES_PER_TASK)]
    found = [HashFiles(store, *zip(*group, strict=True)) for group in groups]
    return found if len(found) > 1 else []


def identified(store: Store, listed: Sequence[SourceFile]) -> list[SourceFile]:
    """A file that is there twice leaves its pack, so that its copies are seen to be one file."""
    known = {file.location: file for file in _distinct(listed)}
    unknown = [file for file in known.values() if not file.content]
    with ThreadPoolExecutor(8) as threads:
        dealt = filter(None, (unknown[n::8] for n in range(8)))
        shares = threads.map(lambda share: [identify(store, file) for file in share], dealt)
        known |= {file.location: file for share in shares for file in share}
    copies = Counter(file.content for file in known.values())
    found = []
    for one in listed:
        members = [known[file.location] for file in one.files]
        if len(members) > 1 and one.format not in LOOSE:
            found += [file for file in members if copies[file.content] > 1]
            members = [file for file in members if copies[file.content] == 1]
        found += [_with_members(one, members)] if one.members and members else members
    return found


def _distinct(listed: Sequence[SourceFile]) -> list[SourceFile]:
    return list({file.location: file for one in listed for file in one.files}.values())


def _with_members(bundle: SourceFile, members: Sequence[SourceFile]) -> SourceFile:
    """Return a bundle of files whose contents are known, with its own."""
    if bundle.format in LOOSE:  # A member's name is its document's id.
        content = digest(sorted((bundle.name_of(member), member.content) for member in members))
    else:
        members = sorted(members, key=lambda member: member.content)
        listed = [(member.content, member.compression) for member in members]
        content = digest(listed, bundle.part, bundle.shard_characters)
    return replace(bundle, content=content, members=tuple(members))

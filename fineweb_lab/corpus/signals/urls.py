"""URL signals: RefinedWeb's blocklists as datatrove ships them, and the user's own."""

import re
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np
import xxhash
from numpy.typing import NDArray

from fineweb_lab.corpus.pool import Measure
from fineweb_lab.errors import LabError
from fineweb_lab.keys import Asset
from fineweb_lab.store import Meta, Task

_NOT_ALPHANUMERIC = re.compile(r"[^a-zA-Z0-9]+")
_URL = re.compile(r"(?s)(?:[A-Za-z][A-Za-z0-9+.-]*://)?(?:[^/?#@]*@)?([^/?#]*)([^#]*)")


def split_url(url: str) -> tuple[str, str]:
    """Return the host in lower case, and the address without scheme, fragment or final slash."""
    match = _URL.match(url)
    assert match, "every part of the pattern is optional"
    authority = match[1].lower()
    return re.sub(r"\.?(:\d*)?$", "", authority, count=1), (authority + match[2]).rstrip("/")


@dataclass(frozen=True)
class Blocklist(Task):
    """Hosts and addresses as a sorted array of hashes, which workers map instead of loading."""

    files: tuple[Asset, ...]
    """The user's lists. Without any, this is datatrove's."""
    kind = "blocklists"
    libraries = ("datatrove",)

    def compute(self, folder: Path) -> Meta:
        entries = chain.from_iterable(map(_own, self.files)) if self.files else _bundled()
        hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, entries), np.uint64)
        hashes.sort()
        np.save(folder / "hashes.npy", hashes)
        return {"entries": len(hashes)}

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        return np.asarray(np.load(self.entry.folder / "hashes.npy", mmap_mode="r"))

    def has_any(self, *entries: str) -> float:
        """Return 1 if any of the entries is listed, else 0."""
        for entry in filter(None, entries):
            key = np.uint64(xxhash.xxh3_64_intdigest(entry.encode()))
            place = self._hashes.searchsorted(key)
            if place < len(self._hashes) and self._hashes[place] == key:
                return 1
        return 0


@dataclass(frozen=True)
class _Listed(Measure):
    blocklist: Blocklist
    reads = "url"

    @property
    def prerequisites(self) -> tuple[Task, ...]:
        return (self.blocklist,)


@dataclass(frozen=True)
class UrlStatistics(_Listed):
    libraries = ("datatrove", "tldextract")
    SIGNALS: ClassVar = {
        "domain": "1 if the registered domain is in datatrove's blocklist.",
        "subdomain": "1 if the host is in datatrove's blocklist.",
        "url": "1 if the address is in datatrove's blocklist.",
        "banned_words": "Banned words in the URL.",
        "soft_words": "Suspect words in the URL.",
        "banned_subwords": "Banned strings anywhere in the URL.",
    }

    def measure(self, text: str) -> tuple[float, ...]:
        host, address = split_url(text)
        parts = _suffix_list()(host)
        runs = {*_NOT_ALPHANUMERIC.split(text), *_NOT_ALPHANUMERIC.split(host)}
        squeezed = _NOT_ALPHANUMERIC.sub("", text).lower()
        return (
            self.blocklist.has_any(parts.top_domain_under_public_suffix),
            self.blocklist.has_any(parts.fqdn),
            self.blocklist.has_any(address, address.removeprefix("www.")) if "/" in address else 0,
            len(runs & _word_list("banned_words")),
            len(runs & _word_list("soft_banned_words")),
            sum([subword in squeezed for subword in _word_list("banned_subwords")]),
        )


@dataclass(frozen=True)
class OwnBlocklist(_Listed):
    """A listed host blocks its subdomains too."""

    SIGNALS: ClassVar = {
        "own_blocklist": "1 if the host, a parent of it, or the address is in `blocklists`.",
    }

    def measure(self, text: str) -> tuple[float]:
        host, address = split_url(text)
        labels = host.split(".")[-16:]
        names = [".".join(labels[i:]) for i in range(len(labels))]
        return (self.blocklist.has_any(*names, address, address.removeprefix("www.")),)


def _asset(name: str) -> Path:
    return Path(str(metadata.distribution("datatrove").locate_file(f"datatrove/assets/{name}")))


@cache
def _word_list(name: str) -> frozenset[str]:
    lines = _asset(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    words = (_NOT_ALPHANUMERIC.sub("", line).lower() for line in lines if line[:1] != "#")
    return frozenset(filter(None, words))


@cache
def _suffix_list() -> Any:
    import tldextract

    return tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # Never from the network.


def _bundled() -> Iterator[bytes]:
    def blocks(file: IO[bytes]) -> Iterable[bytes]:
        return iter(lambda: file.read(1 << 22) + file.readline(), b"")

    with tarfile.open(next(_asset("").glob("url_filterblacklists*.tar.gz"))) as archive:
        for member in archive:
            file = archive.extractfile(member)
            for block in blocks(file) if file else ():
                if member.name == "urls":
                    urls = block.decode(errors="replace").split()
                    yield from (
                        split_url(url)[1].encode() for url in urls if "/" in url.rstrip("/")
                    )
                else:
                    yield from block.split()


def _own(file: Asset) -> Iterator[bytes]:
    try:
        lines = file.path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise LabError(f"The blocklist {file.path} is not UTF-8. Save it as UTF-8.") from None
    for number, line in enumerate(lines, start=1):
        fields = re.sub(r"(^|\s)#.*", "", line).split()
        if len(fields) > 1:
            raise LabError(f"{file.path}, line {number}: write one host or URL per line.")
        if fields:
            yield split_url(fields[0].removeprefix("*."))[1].encode()

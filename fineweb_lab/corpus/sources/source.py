"""A source of documents. Any subclass with a `kind` in a file of this folder is found."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

from pydantic import PositiveInt

from fineweb_lab.corpus.formats.source_file import Columns
from fineweb_lab.corpus.sources.listing import Listing
from fineweb_lab.imports import subclasses_in
from fineweb_lab.store.entries import Meta, Store

Extractor = Literal["trafilatura", "resiliparse", "wet"]


class _Unset:
    """How files are read where a source has no such setting."""

    columns: Columns = Columns()
    optional_columns: tuple[str, ...] = ()
    dump: str | None = None


@dataclass(frozen=True, kw_only=True)
class Source(_Unset):
    """Its fields are its keys under `source`."""

    extractor: Extractor = "trafilatura"
    tokens: PositiveInt | Literal["auto", "all"] | None = None
    """Read random parts of its files until each recipe keeps this many GPT-2 tokens."""
    seed: int = 0
    deduplicate: Literal["sample", "all"] = "sample"
    """With `all`, a sample loses its duplicates in the whole source, all of which is read."""

    kind: ClassVar[str]
    """Its name, for `source=`."""
    implied_by: ClassVar[str | None] = None
    """The key that makes a variant's source one of this kind."""
    is_vast: ClassVar[bool] = False
    """Whether it must never be read whole unasked."""
    language_model: ClassVar[str] = "lid176"

    def listing(self, store: Store) -> Listing:
        raise NotImplementedError

    @property
    def is_remote(self) -> bool:
        return True

    @property
    def title(self) -> str:
        """What to call it, in a few words."""
        return self.kind

    def provenance(self, store: Store) -> Meta:
        """Return what results should say of it, which must be safe to publish."""
        return {}

    def attribution(self, store: Store) -> str:
        """Return the credit and the terms, for a corpus's card."""
        return f"{self.title}. Its own terms apply to this corpus."

    def check(self) -> None:
        """Refuse what can be seen to be wrong without the store."""

    def pinned(self, store: Store) -> "Source":
        """Return the same source, as it will give the same files later."""
        return self

    def anchored(self) -> "Source":
        """Return the same source, as it can be read from any directory."""
        return self


@dataclass(frozen=True, kw_only=True)
class Tables(Source):
    """A source whose files may have columns."""

    columns: Columns = Columns()
    optional_columns: tuple[str, ...] = ()
    """Those that a bundled source names unasked, which a copy or a variant's dataset may lack."""
    dump: str | None = None
    """The snapshot of documents whose file does not name one."""


@cache
def kinds() -> dict[str, type[Source]]:
    found = subclasses_in(__package__, Source)
    return {source.kind: source for source in found if "kind" in vars(source)}

"""Tasks: the work that gives one entry."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from fineweb_lab.store.entries import Entry, Meta, Purpose, Store
from fineweb_lab.store.keys import Keyed


@dataclass(frozen=True)
class Task(Keyed):
    """One entry's worth of work. Tasks can be pickled, and talk only through the store."""

    store: Store = field(compare=False, repr=False)
    kind: ClassVar[str]
    purpose: ClassVar[Purpose] = "corpus"

    def compute(self, folder: Path) -> Meta:
        """Write the entry's files into `folder` and return its metadata."""
        raise NotImplementedError

    @property
    def label(self) -> str:
        """What to call the task in a message."""
        return self.name

    @property
    def weight(self) -> float:
        """The task's cost beside others of its kind, for progress estimates."""
        return 1

    @property
    def wants_gpu(self) -> bool:
        return False

    @property
    def follows(self) -> "Task | None":
        """One that must be finished first, by a stage of its own, which reports its failure."""
        return None

    @property
    def is_dead_end(self) -> bool:
        """Whether it is finished, and has left nothing for those that follow it to do."""
        return False

    @property
    def is_settled(self) -> bool:
        return bool(self.find() or (self.follows and self.follows.is_dead_end))

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.key}"

    def find(self) -> Entry | None:
        """Return the entry if it is already there."""
        if "entry" not in self.__dict__ and (found := self.store.get(self.name)):
            self.__dict__["entry"] = found
        return self.__dict__.get("entry")

    def ensure(self, wait: bool = True) -> bool:
        """Compute the entry unless it is there. Return whether this call computed it."""
        if self.is_settled or (self.follows and not self.follows.find()):
            return False
        with self.store.lease(self.name, wait):
            if self.find():
                return False
            self.__dict__["entry"] = self.store.put(self.name, self.compute, self.purpose)
            return True

    def forget(self) -> None:
        """Delete the entry, so that it is computed again when it is next needed."""
        if not self.store.read_only and self.store.manifest(self.name):
            with self.store.lease(self.name):
                self.store.delete(self.name)
        self.__dict__.pop("entry", None)

    @cached_property
    def entry(self) -> Entry:
        """The task's result, computed in this process if it is missing or damaged."""
        self.ensure()
        entry: Entry = self.__dict__["entry"]
        return entry

"""Text columns as signals: whether a document's topic, host or snapshot is one of some names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fineweb_lab.corpus.pool.columns import VALUE, Measure, Rows, ShardReader
from fineweb_lab.corpus.pool.documents import LABELS, Shard
from fineweb_lab.corpus.signals.columns import input_columns
from fineweb_lab.corpus.signals.urls import ascii_host, split_url
from fineweb_lab.errors import LabError, unknown

HOST = "host"
SUGGESTED = 10_000
"""The most values among which a near miss is looked for."""


@dataclass(frozen=True)
class Unwanted(Measure):
    """1 for a document that a rule's `keep` leaves out, or that its `drop` names."""

    column: str
    names: tuple[str, ...]
    keeps: bool

    def measure_rows(self, reader: ShardReader, rows: Rows) -> dict[str, Any]:
        groups, places = groups_of(reader.shard, self.column)
        wanted = self._spelt.keys()
        is_named = np.array([not wanted.isdisjoint(names) for names in groups])
        return {VALUE: (is_named[places[rows]] != self.keeps).astype(np.float64)}

    def check_source(self, shards: Sequence[Shard]) -> None:
        unmet, met = self._spelt, set[str]()
        for shard in shards:
            found = {name for names in groups_of(shard, self.column)[0] for name in names}
            if not (unmet := {name: given for name, given in unmet.items() if name not in found}):
                return
            met |= found if len(met) < SUGGESTED else set()
        if shards:
            raise unknown(f"{self.column} among the documents read:", min(unmet.values()), met)

    @property
    def _spelt(self) -> dict[str, str]:
        """Each name as documents spell it, and as it was given."""
        return {spelling(self.column, name): name for name in self.names}


def spelling(column: str, name: str) -> str:
    return ascii_host(name.lower()) if column == HOST else name


def groups_of(shard: Shard, name: str) -> tuple[list[tuple[str, ...]], Rows]:
    """Return the names that each distinct value answers to, and each row's place among those.

    A host answers to its own name and to those of its parents. A missing value answers to none.
    """
    from fineweb_lab.corpus.formats.tabular import as_label

    if name in (HOST, *LABELS):
        column = shard.read("url" if name == HOST else name)[0]
    elif (column := (columns := input_columns(shard)).get(name)) is None:
        raise unknown(f"column of {shard.documents.label}", name, [*columns, HOST, *LABELS])
    if pa.types.is_nested(column.type):
        raise LabError(f"The column {name!r} must hold one name per document, not a list.")
    if pa.types.is_boolean(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.string())
    encoded = column.combine_chunks().dictionary_encode()
    values = [as_label(value) for value in encoded.dictionary.to_pylist()]
    groups = [() if not v else _with_parents(v) if name == HOST else (v,) for v in values]
    return [*groups, ()], encoded.indices.fill_null(len(groups)).to_numpy()


def _with_parents(url: str) -> tuple[str, ...]:
    labels = ascii_host(split_url(url)[0]).split(".")
    return tuple(".".join(labels[start:]) for start in range(len(labels)))

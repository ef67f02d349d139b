"""Writing out the documents that a recipe removed, each with its reason."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fineweb_lab.corpus.pool.columns import ShardReader, View
from fineweb_lab.corpus.pool.documents import LABELS
from fineweb_lab.corpus.pool.selection import Selection
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task

FOLDER = "dropped"
SCHEMA = pa.schema(dict.fromkeys(("text", *LABELS, "dropped_by"), pa.string()))


@dataclass(frozen=True)
class WriteDropped(Task):
    number: int
    selections: tuple[Selection, ...]
    reasons: tuple[str, ...]
    masks: View
    """The recipe's own. Otherwise the text is as it was extracted."""
    kind = "files"

    @property
    def weight(self) -> float:
        return sum(selection.weight for selection in self.selections)

    def compute(self, folder: Path) -> Meta:
        (folder / FOLDER).mkdir()
        path = folder / FOLDER / f"{self.number:05d}.parquet"
        with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
            for selection in self.selections:
                shard, reasons = selection.shard, selection.reasons
                reader, labels = ShardReader(shard), shard.read(*LABELS)
                for rows in filter(len, shard.blocks(np.flatnonzero(reasons))):
                    columns = [
                        reader.texts(self.masks, rows),
                        *labels.take(rows).columns,
                        pa.array(self.reasons).take(reasons[rows] - 1),
                    ]
                    writer.write_table(pa.table(columns, schema=SCHEMA))
        return {}

"""The columns of an export, and one type for each that fits every shard."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.documents import EXTRA, as_json_text
from fineweb_lab.corpus.signals.catalogue import Rounded, Signal
from fineweb_lab.errors import LabError

FINEWEB_COLUMNS = {
    **dict.fromkeys(("text", "id", "dump", "url", "date", "file_path", "language"), pa.string()),
    "language_score": pa.float64(),
    "token_count": pa.int64(),
}


def exported_signals(corpus: Corpus) -> Iterator[tuple[str, Signal]]:
    for rule in corpus.recipe.active_rules.values():
        if rule.export_as in FINEWEB_COLUMNS:
            raise LabError(f"export_as: {rule.export_as} is one of FineWeb's columns. Rename it.")
        if rule.export_as:
            signal = corpus.signals.of_rule(rule)
            yield rule.export_as, Signal(signal.measure, signal.name) if rule.rounded else signal
            yield from [(f"int_{rule.export_as}", signal)] if rule.rounded else []


def schema_of(corpus: Corpus, signals: dict[str, Signal]) -> pa.Schema:
    """Return FineWeb's columns, then the input's other ones in a type that fits every shard."""
    seen: dict[str, set[pa.DataType]] = {}
    for selection in corpus.selections:
        for column in pq.read_schema(selection.shard.path):
            if column.name.startswith(EXTRA):
                seen.setdefault(column.name.removeprefix(EXTRA), set()).add(column.type)
    types = dict(FINEWEB_COLUMNS)
    seen.setdefault("language_score", set()).add(pa.float64())  # The input's own may be text.
    for name in seen.keys() - (types.keys() - {"language_score"}):
        schemas = [pa.schema({name: kind}) for kind in sorted(seen[name], key=str)]
        try:
            types[name] = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            types[name] = pa.string()
    types |= {n: pa.int64() if isinstance(s, Rounded) else pa.float64() for n, s in signals.items()}
    return pa.schema({name: types[name] for name in (*FINEWEB_COLUMNS, *signals, *seen)})


def conform(values: pa.Array | None, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    try:
        return values.cast(kind, safe=False)
    except pa.ArrowException:
        if kind == pa.string():
            return as_json_text(values.to_pylist())
        raise

"""The columns of an export, and one type for each that fits every shard."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.pool.documents import EXTRA, as_json_text
from fineweb_lab.corpus.signals.catalogue import Rounded, Signal
from fineweb_lab.corpus.steps.order import deduplications
from fineweb_lab.errors import LabError

FINEWEB_COLUMNS = {
    **dict.fromkeys(("text", "id", "dump", "url", "date", "file_path", "language"), pa.string()),
    "language_score": pa.float64(),
    "token_count": pa.int64(),
}


def exported_signals(corpus: Corpus) -> Iterator[tuple[str, Signal]]:
    for rule in corpus.recipe.active_rules.values():
        if rule.export_as:
            name, signal = _own_name(rule.export_as), corpus.signal(rule)
            yield name, Signal(signal.measure, signal.name) if rule.rounded else signal
            yield from [(f"int_{name}", signal)] if rule.rounded else []


def cluster_column(corpus: Corpus) -> str | None:
    names = (dedup.export_as for dedup in deduplications(corpus.recipe))
    return next(map(_own_name, filter(None, names)), None)


def _own_name(name: str) -> str:
    if name in FINEWEB_COLUMNS:
        raise LabError(f"export_as: {name} is one of FineWeb's columns. Rename it.")
    return name


def schema_of(corpora: Sequence[Corpus]) -> pa.Schema:
    """Return FineWeb's columns, then the input's other ones in a type that fits every shard."""
    seen: dict[str, dict[pa.DataType, list[Path]]] = {}
    for path in (selection.shard.path for corpus in corpora for selection in corpus.selections):
        for column in pq.read_schema(path):
            if column.name.startswith(EXTRA):
                name = column.name.removeprefix(EXTRA)
                seen.setdefault(name, {}).setdefault(column.type, []).append(path)
    types = dict(FINEWEB_COLUMNS)
    # The input's own may be text.
    seen.setdefault("language_score", {}).setdefault(pa.float64(), [])
    for name in seen.keys() - (types.keys() - {"language_score"}):
        types[name] = _common_type(name, seen[name])
    signals = {
        name: pa.int64() if isinstance(signal, Rounded) else pa.float64()
        for corpus in corpora
        for name, signal in exported_signals(corpus)
    } | dict.fromkeys(filter(None, map(cluster_column, corpora)), pa.int64())
    types |= signals
    return pa.schema({name: types[name] for name in (*FINEWEB_COLUMNS, *signals, *seen)})


def _common_type(name: str, shards: dict[pa.DataType, list[Path]]) -> pa.DataType:
    """Return a type in which every value stays what it is. Text is the last resort."""
    candidates = []
    with suppress(pa.ArrowException):
        schemas = [pa.schema({name: kind}) for kind in sorted(shards, key=str)]
        candidates += pa.unify_schemas(schemas, promote_options="permissive").types
    if all(pa.types.is_integer(kind) or pa.types.is_null(kind) for kind in shards):
        candidates.append(pa.uint64())
    for candidate in candidates:
        others = (path for kind in shards.keys() - {candidate, pa.null()} for path in shards[kind])
        columns = (pq.ParquetFile(path).read([EXTRA + name])[EXTRA + name] for path in others)
        with suppress(pa.ArrowException):
            if all(_fits(chunk, candidate) for column in columns for chunk in column.chunks):
                return candidate
    return pa.string()


def _fits(values: pa.Array, kind: pa.DataType) -> bool:
    own = values.type
    if own == kind or pa.types.is_null(own):
        return True
    cast = values.cast(kind)  # This raises where a number would overflow or be rounded.
    if pa.types.is_struct(own):
        fields = zip(values.flatten(), own, strict=True)
        return all(_fits(child, kind.field(field.name).type) for child, field in fields)
    if pa.types.is_map(own):
        return _fits(values.keys, kind.key_type) and _fits(values.items, kind.item_type)
    if pa.types.is_nested(own):
        return _fits(values.flatten(), kind.value_type)
    return not pa.types.is_decimal(own) or cast.to_pylist() == values.to_pylist()


def conform(values: pa.Array | None, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    if kind != pa.string():
        return values.cast(kind, safe=False)  # `schema_of` has seen that the input's values fit.
    if not pa.types.is_duration(values.type):  # The cast would leave out the unit.
        with suppress(pa.ArrowException):
            return values.cast(kind)
    return as_json_text(values.to_pylist())

"""Where a corpus came from, in a form that is safe to publish."""

from collections.abc import Sequence
from typing import Any

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.corpus.steps.order import deduplications
from fineweb_lab.io.downloads import without_credentials
from fineweb_lab.store.entries import Store

NAMED_FILES = 20
FEW_DRAWS = 8
"""With fewer, which files were drawn can matter as much as the seeds, and no interval covers it."""


def describe_source(store: Store, corpus: Corpus, others: Sequence[Corpus] = ()) -> dict[str, Any]:
    """`others` are compared with it, and may have other sources."""
    reading = corpus.reading
    bad, draws = reading.bad_files, reading.draws
    elsewhere = {other.source: other.reading for other in others if other.source != corpus.source}
    deduplicated = reading.whole if deduplications(corpus.recipe) else reading
    first = map(without_credentials, reading.locations[:NAMED_FILES])
    return {
        "kind": corpus.source.kind,
        "files_read": len(reading.inputs),
        "files_total": round(reading.files_listed.total()),
        "files_not_read": {
            "count": len(reading.files_not_read),
            "names": reading.files_not_read[:NAMED_FILES],
        },
        "bad_files": {"count": len(bad), "causes": list(bad.values())[:NAMED_FILES]},
        "share_read": reading.share_read,
        "share_deduplicated": deduplicated.share_read,
        "effective_files": draws,
        "few_files": _are_few(draws),
        "others_with_few_files": sorted(
            source_name(source) for source, own in elsewhere.items() if _are_few(own.draws)
        ),
        "snapshots": reading.snapshots,
        **corpus.source.provenance(store),
        "first_files": [location.rpartition("/")[2] for location in first],
    }


def _are_few(draws: float | None) -> bool:
    return draws is not None and draws < FEW_DRAWS


def source_name(source: Source) -> str:
    is_usual = source.extractor == "trafilatura"
    return source.title if is_usual else f"{source.title} ({source.extractor})"

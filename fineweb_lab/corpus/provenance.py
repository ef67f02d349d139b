"""Where a corpus came from, in a form that is safe to publish."""

from typing import Any

from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.sources import hub
from fineweb_lab.downloads import without_credentials
from fineweb_lab.store import Store


def describe_source(store: Store, corpus: Corpus) -> dict[str, Any]:
    source = corpus.source
    described: dict[str, Any] = {
        "kind": source.kind,
        "files_read": len(corpus.files),
        "files_total": corpus.files_listed.total(),
        "share_deduplicated": corpus.share_read,
        "snapshots": sorted({dump for s in corpus.selections for dump in s.shard.dumps}),
    }
    if source.kind == "files":
        described["paths"] = [without_credentials(path) for path in source.paths]
    if source.kind == "hub":
        described |= {"dataset": source.dataset, "config": source.config}
        described |= hub.listing(store, source).entry.meta
    return described

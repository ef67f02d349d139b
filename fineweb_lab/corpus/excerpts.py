"""Documents as they are shown to people: cut short, and always with addresses masked."""

from dataclasses import dataclass
from urllib.parse import unquote

import numpy as np

from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.masking import Mask
from fineweb_lab.corpus.pool import Pool, Rows, View
from fineweb_lab.corpus.recipe import Masking
from fineweb_lab.errors import scrubbed

CHARACTERS, URL_CHARACTERS = 500, 200
SHOWN_PER_VARIANT, SHARDS_SEARCHED, COMPARED_PER_SHARD = 6, 4, 100
_MASK = Mask(Masking())


@dataclass(frozen=True)
class Excerpt:
    url: str
    text: str
    note: str = ""


def shown_url(url: str | None) -> str:
    """A URL's own password goes, and so does any address in its host, path or query."""
    address, mark, query = (url or "")[: 4 * URL_CHARACTERS].partition("?")
    return _MASK.apply(unquote(scrubbed(address) + mark + query))[:URL_CHARACTERS]


def shown_text(text: str) -> str:
    # Masked well past the cut, so that the cut cannot leave half of an address.
    masked = _MASK.apply(text[: 4 * CHARACTERS])
    return masked[:CHARACTERS] + "…" * (len(text) > CHARACTERS)


def excerpts(pool: Pool, view: View, rows: Rows) -> list[Excerpt]:
    urls = pool.shard.read("url")[0].take(rows).to_pylist()
    texts = pool.texts(view, rows)
    return [Excerpt(shown_url(u), shown_text(t)) for u, t in zip(urls, texts, strict=True)]


def removed_by(variant: Corpus, baseline: Corpus, pools: dict[str, Pool]) -> list[Excerpt]:
    """Draw documents that a variant drops and the baseline keeps, then lines that it takes out."""
    theirs = {selection.shard.key: selection for selection in variant.selections}
    shared = [selection for selection in baseline.selections if selection.shard.key in theirs]
    names = ["", *variant.reason_names]
    dropped: list[tuple[int, Excerpt]] = []
    edited: list[tuple[int, Excerpt]] = []
    for base in sampling.spread_out(shared, SHARDS_SEARCHED):
        own, pool = theirs[base.shard.key], pools.setdefault(base.shard.key, Pool(base.shard))
        draws, reasons = sampling.draws(base.shard, np.arange(base.shard.rows)), own.reasons
        rows = base.kept[np.argsort(draws[base.kept])]
        gone = rows[reasons[rows] != 0][:SHOWN_PER_VARIANT]
        for row, one in zip(
            gone, excerpts(pool, base.view, gone) if len(gone) else [], strict=True
        ):
            dropped.append(
                (draws[row], Excerpt(one.url, one.text, f"dropped by {names[reasons[row]]}"))
            )
        if own.view != base.view:
            both = rows[reasons[rows] == 0][:COMPARED_PER_SHARD]
            pairs = zip(pool.texts(base.view, both), pool.texts(own.view, both), strict=True)
            urls = base.shard.read("url")[0].take(both).to_pylist()
            for row, url, (before, after) in zip(both, urls, pairs, strict=True):
                left = set(after.split("\n"))
                if lost := "\n".join(line for line in before.split("\n") if line not in left):
                    edited.append(
                        (draws[row], Excerpt(shown_url(url), shown_text(lost), "lines lost"))
                    )
    first = (sorted(found, key=lambda pair: pair[0]) for found in (dropped, edited))
    return [excerpt for found in first for _, excerpt in found[:SHOWN_PER_VARIANT]]

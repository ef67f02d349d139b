"""Documents as they are shown to people: without addresses and credentials."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

import numpy as np

from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.inspection.evidence import Evidence, Span, evidence_for
from fineweb_lab.corpus.pool.columns import Rows, ShardReader, View
from fineweb_lab.corpus.recipe import Masking, Rule
from fineweb_lab.corpus.signals.catalogue import Signal
from fineweb_lab.corpus.steps.masking import Mask

CHARACTERS, URL_CHARACTERS = 500, 200
DOCUMENT_CHARACTERS = 20_000
"""Of a longer document, a page holds this much."""
SHOWN_PER_VARIANT, SHARDS_SEARCHED, COMPARED_PER_SHARD = 6, 4, 100
HIDDEN = "…"
_MASK = Mask(Masking())
_IS_URL = re.compile(r"://|www\.|\w\.\w+/|[?&;#][\w.-]+=|%3[Ff]")
_USER = re.compile(r"(?<=://)[^/]*@|^[^/@:]*:[^/@]*@")
_PATH_PARAMETER = re.compile(r"([/;&,][\w.-]+=|;(?![\w.-]+=))[^/;]+")
_RANDOM = re.compile(
    r"(?<![^\W_])(?:(?=[A-Za-z]*[0-9])[^\W_]{20,}|\w{8}(?:-[0-9a-f]{4}){3}-\w{12})"
)
_NAMED = re.compile(r"[A-Za-z_][\w.\[\]-]{0,31}=(?=[^=])")
_PAGE_NUMBER = re.compile(r"(?:id|p|page|page_id|start|offset|t|topic)=[0-9]{1,8}")


@dataclass(frozen=True)
class Excerpt:
    url: str
    text: str
    note: str = ""
    marks: Sequence[Span] = ()
    """The places in `text` that made a rule fire."""
    is_whole: bool = True


def shown_url(url: str | None) -> str:
    # Unescaping can show another URL inside this one, but would also split a value at its %26.
    plain = unquote(_without_credentials(_head(url or "", 4 * URL_CHARACTERS)))
    return _MASK.apply(_without_credentials(plain))[:URL_CHARACTERS]


def shown_text(text: str, most: int = CHARACTERS) -> str:
    lines = _head(text, most + 3 * CHARACTERS).split("\n")
    masked = _MASK.apply("\n".join(map(_with_shown_urls, lines)))
    return masked[:most] + HIDDEN * (max(len(text), len(masked)) > most)


def _with_shown_urls(line: str) -> str:
    if not _IS_URL.search(line):
        return line
    return "".join([shown_url(r) if _IS_URL.search(r) else r for r in re.split(r"(\s+)", line)])


def _head(text: str, size: int) -> str:
    """Cut between words, so that the cut cannot leave half of an address."""
    if len(text) <= size:
        return text
    return text[: size - 200] + re.sub(r"[^\s/]*\Z", "", text[size - 200 : size])


def _without_credentials(url: str) -> str:
    """Hide the password, the fragment, random strings, and every value but a page's number."""
    url, _, fragment = _USER.sub("", url).partition("#")
    address, mark, query = url.partition("?")
    address = _RANDOM.sub(HIDDEN, _PATH_PARAMETER.sub(rf"\1{HIDDEN}", address))
    values = "&".join(map(_parameter, query.split("&")))
    return address + mark + values + (fragment and f"#{HIDDEN}")


def _parameter(pair: str) -> str:
    if not pair or _PAGE_NUMBER.fullmatch(pair):
        return pair
    return (name[0] if (name := _NAMED.match(pair)) else "") + HIDDEN


def excerpt(url: str | None, text: str, evidence: Evidence | None = None) -> Excerpt:
    is_whole = len(text) <= DOCUMENT_CHARACTERS
    first = evidence.spans(text)[0:1] if evidence and not is_whole else []
    if first and first[0][1] > DOCUMENT_CHARACTERS:
        before = text[: first[0][0]]  # The cut is between words, as in `_head`.
        text = f"{HIDDEN} " + text[max(map(before.rfind, " \t\n")) + 1 :]
    shown = shown_text(text, DOCUMENT_CHARACTERS)
    return Excerpt(shown_url(url), shown, "", evidence.spans(shown) if evidence else (), is_whole)


def excerpts(
    reader: ShardReader, view: View, rows: Rows, evidence: Evidence | None = None
) -> list[Excerpt]:
    pairs = zip(reader.labels("url", rows), reader.texts(view, rows), strict=True)
    return [excerpt(url, text, evidence) for url, text in pairs]


def marked_excerpts(reader: ShardReader, rule: Rule, signal: Signal, rows: Rows) -> list[Excerpt]:
    """Return documents as a rule reads them, with what it finds there."""
    return excerpts(reader, signal.measure.view, rows, evidence_for(rule, signal))


def removed_by(variant: Corpus, baseline: Corpus, readers: dict[str, ShardReader]) -> list[Excerpt]:
    """Draw documents that a variant drops and the baseline keeps, then lines that it takes out."""
    theirs = {selection.shard.key: selection for selection in variant.selections}
    shared = [selection for selection in baseline.selections if selection.shard.key in theirs]
    names = ["", *variant.reason_names]
    dropped: list[tuple[int, Excerpt]] = []
    edited: list[tuple[int, Excerpt]] = []
    for base in sampling.spread_out(shared, SHARDS_SEARCHED):
        own, reader = (
            theirs[base.shard.key],
            readers.setdefault(base.shard.key, ShardReader(base.shard)),
        )
        draws, reasons = sampling.draws(base.shard, np.arange(base.shard.rows)), own.reasons
        rows = base.kept[np.argsort(draws[base.kept])]
        for row in rows[reasons[rows] != 0][:SHOWN_PER_VARIANT]:
            name, one = names[reasons[row]], np.array([row])
            (shown,) = (
                marked_excerpts(reader, rule, variant.signal(rule), one)
                if (rule := variant.recipe.active_rules.get(name))
                else excerpts(reader, base.view, one)
            )
            dropped.append((draws[row], replace(shown, note=f"dropped by {name}")))
        if own.view != base.view:
            both = rows[reasons[rows] == 0][:COMPARED_PER_SHARD]
            pairs = zip(reader.texts(base.view, both), reader.texts(own.view, both), strict=True)
            urls = reader.labels("url", both)
            for row, url, (before, after) in zip(both, urls, pairs, strict=True):
                left = set(after.split("\n"))
                if lost := "\n".join(line for line in before.split("\n") if line not in left):
                    edited.append((draws[row], replace(excerpt(url, lost), note="lines lost")))
    first = (sorted(found, key=lambda pair: pair[0]) for found in (dropped, edited))
    return [one for found in first for _, one in found[:SHOWN_PER_VARIANT]]

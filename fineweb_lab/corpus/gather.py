"""Reading enough of each source, and applying the recipes to it."""

import math
import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from fineweb_lab.corpus.corpus import Corpus, CorpusSpec, apply_recipes
from fineweb_lab.corpus.formats.source_file import SourceFile, is_url
from fineweb_lab.corpus.pool.skimming import drop_text
from fineweb_lab.corpus.reading import Reading, files_worth, in_draw_order, read
from fineweb_lab.corpus.sources import usable
from fineweb_lab.corpus.sources.listing import Listing
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.corpus.steps.order import deduplications
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Store

MOST_UNASKED_BYTES = 50_000_000_000
MOST_LOOKED_AT_BYTES = 500_000_000
"""Local files up to this size are read whole, which makes counts exact and serves a later build."""
WAVE = 512
"""Of what is only deduplicated with a sample, the text of so many tasks is on disk at once."""


def gather(
    executor: Executor,
    specs: Sequence[CorpusSpec],
    auto_tokens: int | None = None,
    check: Callable[[Source, Reading], None] = lambda *_: None,
) -> list[Corpus]:
    """Return a corpus for each. `source.tokens=auto` means `auto_tokens`.

    `check` may refuse a source each time that more of its files have been read.
    """
    usable.check_deduplication([(s.source, bool(deduplications(s.recipe))) for s in specs])
    sources = dict.fromkeys(spec.source for spec in specs)
    listings = {source: source.listing(executor.store) for source in sources}
    # Whatever must be downloaded fails now, not after hours of reading.
    outlines = [spec.outline(executor.store) for spec in specs]
    found = {}
    for source, listing in listings.items():
        usable.check_formats(source, listings)
        wanted, listing = to_read(executor.store, source, listing, auto_tokens)
        own = [outline for outline in outlines if outline.source == source]
        corpora = _enough(executor, listing, own, wanted, check)
        for measure in {m.key: m for corpus in corpora for m in corpus.measures}.values():
            measure.check_source(corpora[0].reading.shards)
        for cause in corpora[0].reading.bad_files.values():
            print(f"Passed over: {cause}", file=sys.stderr)
        found[source] = iter(corpora)
    return [next(found[spec.source]) for spec in specs]


def gather_sample(
    executor: Executor, specs: Sequence[CorpusSpec], tokens: int | None
) -> list[Corpus]:
    """As `gather`, for a command that looks at about so many tokens, or with None at all."""

    def sampled(source: Source) -> Source:
        if not tokens or source.tokens is not None or source.is_remote:
            return source
        size = sum(file.size for file in source.listing(executor.store).files)
        return replace(source, tokens="auto") if size > MOST_LOOKED_AT_BYTES else source

    sources = {source: sampled(source) for source in {spec.source for spec in specs}}
    return gather(executor, [replace(spec, source=sources[spec.source]) for spec in specs], tokens)


def to_read(
    store: Store, source: Source, listing: Listing, auto_tokens: int | None
) -> tuple[int | None, Listing]:
    """Return the tokens that are wanted, and the listing in the order and pieces of the draw."""
    wanted = tokens_wanted(source, auto_tokens)
    if wanted is None and source.tokens is None:
        size = sum(file.likely_size for file in listing.files if is_url(file.location))
        if size > MOST_UNASKED_BYTES:
            raise _too_large(f"about {size / 1e9:,.0f} GB to download")
    drawn = in_draw_order(source, listing, store if wanted else None)
    return wanted, replace(listing, files=drawn)


def _enough(
    executor: Executor,
    listing: Listing,
    outlines: list[Corpus],
    wanted: int | None,
    check: Callable[[Source, Reading], None],
) -> list[Corpus]:
    source, drawn = outlines[0].source, listing.files
    lists = [task for outline in outlines for task in outline.prerequisites]
    deduplicating = [outline for outline in outlines if deduplications(outline.recipe)]
    count, has_rest = 1 if wanted else len(drawn), False
    while True:
        reading = read(executor, source, listing, count, lists, drawn[count:] * has_rest)
        check(source, reading)
        corpora = apply_recipes(executor, outlines, reading)
        drop_text(reading.skimmed)
        fewest = min(corpus.funnel.tokens_out for corpus in corpora)
        if not wanted or count == len(drawn):
            return corpora
        if fewest < wanted:
            count = _next_count(drawn, count, reading, fewest, wanted)
        elif source.deduplicate == "all" and deduplicating and not has_rest:
            # Last, since the sample alone shows most faults, and the least text to keep.
            _skim(executor, listing, count, deduplicating)
            has_rest = True
        else:
            return corpora


def _skim(executor: Executor, listing: Listing, first: int, outlines: list[Corpus]) -> None:
    """Measure and sign the rest of a source, a wave at a time. The last is left for the caller."""
    for start in range(first, len(listing.files) - WAVE, WAVE):
        wave = read(executor, outlines[0].source, listing, 0, (), listing.files[start:][:WAVE])
        apply_recipes(executor, outlines, wave)
        drop_text(wave.skimmed)


def tokens_wanted(source: Source, auto_tokens: int | None) -> int | None:
    """Return how many tokens each recipe must keep, or None to read the whole source."""
    if isinstance(source.tokens, int):
        return source.tokens
    if source.tokens == "auto" and auto_tokens is None:
        raise LabError(
            "source.tokens=auto takes its size from an experiment's budget. "
            "Here, give a number of tokens, or 'all'."
        )
    if source.tokens is None and source.is_vast and auto_tokens is None:
        raise _too_large("many terabytes")
    is_auto = source.tokens == "auto" or (source.tokens is None and source.is_remote)
    return auto_tokens if is_auto else None


def _too_large(amount: str) -> LabError:
    return LabError(
        f"This source has {amount}. Say how much to keep with source.tokens=, "
        "such as 1e9, or ask for everything with source.tokens=all."
    )


def _next_count(
    drawn: Sequence[SourceFile], count: int, reading: Reading, have: int, wanted: int
) -> int:
    """Extrapolate from the files read so far, at most 64-fold, since a pilot can be unlucky.

    Amounts come from a ladder, so that a slightly different threshold usually keeps the same pool
    and with it the runs in the store.
    """
    unit = min(drawn[0].count, 1)
    ends = list(accumulate(file.count / unit for file in drawn))
    so_far, worth = ends[count - 1], sum(map(files_worth, reading.files)) / unit
    needed = min(so_far + worth * (wanted / have - 1), 64 * so_far) if have else 4 * so_far
    rung = 2 ** (math.ceil(4 * math.log2(needed)) / 4)
    return min(max(count + 1, bisect_left(ends, rung) + 1), len(drawn))

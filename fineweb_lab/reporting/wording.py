"""Results in words and table rows, the same for the terminal, the report and the card."""

from collections.abc import Iterator
from typing import Any

from fineweb_lab.reporting.results import ExperimentResult, Interval, VariantResult

METRICS = {
    "bits_per_byte": "bits per byte of the right answers",
    "heldout_bits_per_byte": "bits per byte of held-out text",
    "acc_norm": "aggregate accuracy",
}
VERDICT_COLUMNS = ("variant", "removes", "score", "delta", "95% interval", "verdict")
FUNNEL_COLUMNS = ("step", "documents", "share", "tokens", "share")
Row = tuple[str, ...]


def number(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.4f}"


def interval(bounds: Interval | None) -> str:
    return f"{bounds[0]:+.4f} to {bounds[1]:+.4f}" if bounds else ""


def measure(result: ExperimentResult) -> str:
    direction = "higher" if result.higher_is_better else "lower"
    return f"{METRICS[result.metric]} ({direction} is better)"


def setting(result: ExperimentResult) -> str:
    return (
        f"scale={result.scale}: {result.parameters:,} parameters, {result.tokens_per_run:,} tokens "
        f"a run, {len(result.seeds)} seed{'s' * (len(result.seeds) > 1)}. "
        f"The score is {measure(result)}."
    )


def verdict_rows(result: ExperimentResult) -> list[Row]:
    return [
        (
            variant.name,
            f"{1 - variant.tokens_kept_fraction:.1%}" if variant.verdict else "",
            "diverged" if variant.diverged else number(variant.score),
            number(variant.delta, "+"),
            interval(variant.interval),
            variant.verdict or "",
        )
        for variant in result.variants
    ]


def sweep_rows(result: ExperimentResult) -> list[Row]:
    return [
        (
            f"{point.threshold:g}",
            f"{point.tokens_removed_fraction:.1%}",
            str(point.seeds),
            number(point.delta, "+"),
            interval(point.band),
        )
        for point in (result.sweep.curve if result.sweep else [])
    ]


def scale_table(result: ExperimentResult) -> tuple[Row, list[Row]]:
    """Return verdicts side by side. Their scores are never compared."""
    scales = result.across_scales
    names = dict.fromkeys(name for scale in scales for name in scale.verdicts)
    titles = [
        f"{s.scale} (other {', '.join(s.differs_in)})" if s.differs_in else f"{s.scale} (this run)"
        for s in scales
    ]
    rows = [(name, *(scale.verdicts.get(name, "") for scale in scales)) for name in names]
    flagged = [(*row, "REVERSAL" if {"better", "worse"} <= set(row[1:]) else "") for row in rows]
    return ("variant", *titles, ""), flagged


def funnel_rows(funnel: dict[str, Any]) -> list[Row]:
    def row(name: str, documents: int | None, tokens: int | None) -> Row:
        cells = [name]
        for count, whole in ((documents, funnel["documents_in"]), (tokens, funnel["tokens_in"])):
            cells += ["", ""] if count is None else [f"{count:,}", f"{count / (whole or 1):.1%}"]
        return tuple(cells)

    dropped, tokens = funnel["dropped"], funnel["tokens_dropped"]
    return [
        row("in", funnel["documents_in"], funnel["tokens_in"]),
        *(row(f"- {n}", dropped.get(n), tokens.get(n)) for n in dict.fromkeys([*dropped, *tokens])),
        row("out", funnel["documents_out"], funnel["tokens_out"]),
    ]


def answer(result: ExperimentResult) -> str:
    """Return the finding in a sentence or two."""
    if result.sweep and result.sweep.recipe_line:
        return f"Recommended threshold: {result.sweep.recommended!r}."
    tested = [variant for variant in result.variants[1:] if variant.name != "placebo"]
    if result.sweep:
        is_open = any(variant.verdict == "inconclusive" for variant in tested)
        return "No threshold helps" + (", as far as these seeds can tell." if is_open else ".")
    phrases = {
        "better": "Better than the baseline",
        "worse": "Worse than the baseline",
        "equivalent": f"Equivalent to the baseline within {result.margin:g}",
        "inconclusive": "Inconclusive",
    }
    groups = {phrase: _names(tested, verdict=verdict) for verdict, phrase in phrases.items()}
    return " ".join(f"{phrase}: {names}." for phrase, names in groups.items() if names)


def notes(result: ExperimentResult) -> Iterator[str]:
    """Yield whatever a reader must know before trusting the verdicts."""
    variants = result.variants
    for variant in variants:
        yield from (f"Diverged, so not scored: {cause}." for cause in variant.diverged)
        if variant.same_as:
            yield f"{variant.name} keeps the same text as {variant.same_as}, and shares its runs."
        if variant.epochs > 1:
            yield f"{variant.name} went through its text {variant.epochs:.2f} times."
        if variant.name == "placebo" and variant.verdict in ("better", "worse"):
            yield "The placebo drops documents at random, yet got a verdict. Distrust the others."
    if len(result.seeds) == 1:
        yield "One seed gives no interval. Use at least seeds=2."
    elif undecided := [v for v in variants if v.verdict == "inconclusive" and v.interval]:
        needs = [f"{v.name} {v.seeds_to_decide or 'more items'}" for v in undecided]
        yield f"Seeds that would decide, if the estimates hold: {', '.join(needs)}."
    if gains := sorted(v.pairing_gain for v in variants if v.pairing_gain and not v.same_as):
        span = " to ".join(dict.fromkeys(f"{gain:.1f}" for gain in (gains[0], gains[-1])))
        yield f"Unpaired, the variance would be {span} times as large."
    if len(result.seeds) > 1 and (overlapping := _names(variants[1:], seeds_overlap=True)):
        yield f"Seeds read overlapping text, so verdicts hold for this pool only: {overlapping}."
    if seen := {item for variant in variants for item in variant.contamination.items}:
        yield f"{len(seen)} evaluation item(s) were in the training text; see the report."
    yield from source_notes(result.source)
    if result.scale == "demo":
        yield "scale=demo shows the method. It is not a finding about the web."


def source_notes(source: dict[str, Any]) -> Iterator[str]:
    if source["kind"] == "sample":
        yield "The source is the sample crawl, whose junk was planted."
    if source["files_read"] < source["files_total"]:
        shares = source["share_deduplicated"]
        whole = next(iter(shares)) if len(shares) == 1 else "any snapshot"
        yield (
            f"{source['files_read']:,} of {source['files_total']:,} files were read, so "
            f"deduplication saw no more than {100 * max(shares.values()):.3g}% of {whole}. "
            "Most duplicates do not meet in a sample."
        )


def _names(variants: list[VariantResult], **wanted: object) -> str:
    return ", ".join(v.name for v in variants if all(getattr(v, k) == x for k, x in wanted.items()))

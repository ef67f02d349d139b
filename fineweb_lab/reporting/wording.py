"""Results in words, the same for the terminal, the report and the card."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.experiment.results import (
    Board,
    ExperimentResult,
    Interval,
    ScreenUsed,
    VariantResult,
)
from fineweb_lab.reporting.tables import Row, Table

if TYPE_CHECKING:
    from fineweb_lab.experiment.screening.workload import ScreenWork

METRICS = {
    "bits_per_byte": "bits per byte of the right answers",
    "heldout_bits_per_byte": "bits per byte of held-out text",
    "acc_norm": "aggregate accuracy",
}
SHORT_METRICS = {
    "bits_per_byte": "bits per byte",
    "heldout_bits_per_byte": "bits per byte",
    "acc_norm": "accuracy",
}


def number(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.4f}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:z.1%}"


def compact(count: float) -> str:
    """Write 1,234,567 as 1.23M."""
    for size, unit in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{unit}"
    return f"{count:.3g}"


def board_note(board: Board) -> str:
    direction = "higher" if board.higher_is_better else "lower"
    note = f"The score is {METRICS[board.metric]} ({direction} is better)."
    if board.published:
        return f"{note} These are not our runs, and have no intervals."
    apart = f" Its runs differ from the first board's in: {', '.join(board.differs_in)}."
    return note + apart * bool(board.differs_in)


def interval(bounds: Interval | None) -> str:
    return f"{bounds[0]:+.4f} to {bounds[1]:+.4f}" if bounds else ""


def measure(result: ExperimentResult) -> str:
    direction = "higher" if result.higher_is_better else "lower"
    return f"{METRICS[result.metric]} ({direction} is better)"


def setting(result: ExperimentResult) -> str:
    fewest, most = min(len(variant.scores) for variant in result.variants), len(result.seeds)
    seeds = f"{fewest} to {most}" if fewest < most else most
    return (
        f"scale={result.scale}: {result.parameters:,} parameters, {result.tokens_per_run:,} tokens "
        f"a run, {seeds} seed{'s' * (most > 1)}. {design(result)} "
        + (f"Each arm repeats as it would in {target(result)}. " if result.target else "")
        + f"The score is {measure(result)}."
    )


def target(result: ExperimentResult) -> str:
    tokens, pool = map(compact, (result.target or {}).values())
    return f"a run of {tokens} tokens on a pool of {pool}"


def design(result: ExperimentResult) -> str:
    start = f"starts from {result.start_from}" if result.start_from else "is from scratch"
    if not result.branch:
        return f"Each run {start}."
    branches = f"branches from its seed's baseline after {100 * result.branch:.3g}% of the steps"
    return f"Each run {f'{start}, and ' if result.start_from else ''}{branches}."


def screened(used: ScreenUsed) -> str:
    seeds = f"{len(used.seeds)} seed{'s' * (len(used.seeds) > 1)}"
    return f"the last {100 * used.share:.3g}% of a run at scale={used.scale}, from {seeds}"


def predictions(result: ExperimentResult) -> str:
    """Say what a screen's predictions are for, beside what was trained."""
    if not result.screen:
        return ""
    own = 1 - result.branch
    apart = f" These runs differ over {100 * own:.3g}%, so compare signs and order, not sizes."
    return (
        f"The screen predicts {screened(result.screen)}. It decides nothing, and a rule that it "
        "picked may have been lucky there." + apart * (abs(own - result.screen.share) > 0.05)
    )


def slider_note(used: ScreenUsed, is_same_recipe: bool) -> str:
    base = "this recipe" if is_same_recipe else "another recipe, with only this rule added to it"
    direction = "higher" if used.metric == "acc_norm" else "lower"
    return (
        f"By a screen of {base}, over {screened(used)}. The score is {METRICS[used.metric]} "
        f"({direction} is better)."
    )


def screen_work(work: "ScreenWork", device: str) -> str:
    if work.refusal:
        return "too large for this machine"
    count = f"{work.passes} reverse passes, of which {work.passes_cached} are in the store"
    cost = f"; about {duration(3600 * work.hours)} of one {'H100' if device == 'cuda' else 'core'}"
    return count + cost * bool(work.hours)


def duration(seconds: float) -> str:
    size, unit = next(
        (pair for pair in ((3600, "hours"), (60, "minutes")) if seconds >= 2 * pair[0]), (1, "s")
    )
    return f"{max(seconds / size, 1):,.0f} {unit}"


def funnel(funnel: dict[str, Any]) -> Table:
    def row(name: str, documents: int | None, tokens: int | None) -> Row:
        cells = [name]
        for count, whole in ((documents, funnel["documents_in"]), (tokens, funnel["tokens_in"])):
            cells += ["", ""] if count is None else [f"{count:,}", f"{count / (whole or 1):.1%}"]
        return tuple(cells)

    dropped, tokens = funnel["dropped"], funnel["tokens_dropped"]
    steps = [
        ("in", funnel["documents_in"], funnel["tokens_in"]),
        *((n, dropped.get(n), tokens.get(n)) for n in dict.fromkeys([*dropped, *tokens])),
        ("out", funnel["documents_out"], funnel["tokens_out"]),
    ]
    rows = [row(*steps[0]), *(row(f"- {n}", *rest) for n, *rest in steps[1:-1]), row(*steps[-1])]
    if copies := funnel.get("copies"):
        added = ("copies", copies, funnel["copy_tokens"])
        whole = ("rows", steps[-1][1] + copies, steps[-1][2] + added[2])
        steps, rows = [*steps, added, whole], [*rows, row("+ copies", *added[1:]), row(*whole)]
    columns = ("step", "documents", "share", "tokens", "share")
    return Table(columns, rows, exact=[("step", "documents", "tokens"), *steps])


def answer(result: ExperimentResult) -> str:
    """Return the finding in a sentence or two."""
    return f"For {target(result)}: {_finding(result)}" if result.target else _finding(result)


def _finding(result: ExperimentResult) -> str:
    if result.sweep and result.sweep.recipe_line:
        return f"The best threshold of {result.sweep.rule} is {result.sweep.recommended!r}."
    base = "the baseline" if result.baseline == "baseline" else result.baseline
    tested = [variant for variant in result.variants[1:] if variant.name != PLACEBO]
    if result.sweep:
        return _no_best_threshold(result, tested)
    phrases = {
        "better": f"better than {base}",
        "worse": f"worse than {base}",
        "equivalent": f"equivalent to {base} within {result.margin:g}",
        "inconclusive": "inconclusive",
    }
    clauses = []
    for verdict, phrase in phrases.items():
        if names := [variant.name for variant in tested if variant.verdict == verdict]:
            listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
            clauses.append(f"{listed} {'are' if names[1:] else 'is'} {phrase}")
    return f"{'; '.join(clauses)}."


def _no_best_threshold(result: ExperimentResult, tested: list[VariantResult]) -> str:
    """Say that no threshold helps only if every interval leaves no room for a gain that matters."""

    def may_help(variant: VariantResult) -> bool:
        if not variant.interval:
            return True
        low, high = variant.interval
        return (high if result.higher_is_better else -low) > result.margin

    count, every = sum(map(may_help, tested)), len(tested)
    if result.sweep and result.sweep.is_budgeted:
        found = "may or may not help" if count else "does not help"
        return f"Undecided: the search's best threshold {found}, and no other was put to the test."
    if count:
        some = f"{count} of {every} thresholds" if every > 1 else "the threshold"
        return f"Undecided: {some} may or may not help."
    is_harm = all(variant.verdict == "worse" for variant in tested)
    return "No threshold helps" + ("." if is_harm else f" by more than {result.margin:g}.")


def notes(result: ExperimentResult) -> Iterator[str]:
    """Yield whatever a reader must know before trusting the verdicts."""
    variants = result.variants
    for variant in variants:
        yield from (f"Diverged, so not scored: {cause}." for cause in variant.diverged)
        if variant.same_as:
            yield f"{variant.name} keeps the same text as {variant.same_as}, and shares its runs."
        yield from (f"In {variant.name}, {note}" for note in share_notes(variant.funnel or {}))
        if variant.mix:
            parts = (
                f"{p.tokens_trained:,} tokens of {p.name}, {p.epochs:.3g} epochs"
                for p in variant.mix
            )
            yield f"{variant.name} trains on {'; '.join(parts)}."
        elif variant.epochs > 1:
            yield f"{variant.name} went through its text {variant.epochs:.2f} times."
        if variant.name == PLACEBO and variant.verdict in ("better", "worse"):
            yield (
                "The placebo drops documents at random, so its delta is what those repeats cost."
                if variant.epochs > max(variants[0].epochs, 1)
                else "The placebo drops documents at random, yet got a verdict. "
                "Distrust the others."
            )
    if any(len(variant.scores) < len(result.seeds) for variant in variants):
        yield "Scores over different seeds do not compare. Each delta is over the same seeds."
    if len(result.seeds) == 1:
        yield "One seed gives no interval. Use at least seeds=3."
    elif step := result.next_step:
        yield (
            f"The cheapest next step is seeds=auto max_seeds={step.max_seeds}: up to {step.runs} "
            f"more runs, {compact(step.tokens)} tokens and {duration(step.seconds)} of training. "
            f"If the estimates hold, it decides {', '.join(step.decides)}."
        )
    elif result.undecided:
        yield "If the estimates hold, only more evaluation items would decide the rest."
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


def share_notes(funnel: dict[str, Any]) -> Iterator[str]:
    for rule, share in funnel.get("shares", {}).items():
        is_near = abs(share["removes"] - share["asked"]) < 0.005
        ties = f" Ties and whole documents allow nothing nearer to {share['asked']:.1%}."
        yield (
            f"{rule} removes {share['removes']:.1%} of the tokens that reach it, at the threshold "
            f"{share['threshold']!r}." + ("" if is_near else ties)
        )


def source_notes(source: dict[str, Any]) -> Iterator[str]:
    if source["kind"] == "sample":
        yield "The source is the sample crawl, whose junk was planted."
    if count := (skipped := source.get("files_not_read") or {}).get("count"):
        names = skipped["names"][:5]
        rest = f", and {count - len(names):,} more" * (count > len(names))
        yield f"{count:,} file(s) of the source were not read: {', '.join(names)}{rest}."
    if count := (bad := source.get("bad_files") or {}).get("count"):
        yield f"{count:,} bad file(s) were passed over. The first: {bad['causes'][0]}"
    read, shares = source["files_read"], source["share_deduplicated"]
    if read < source["files_total"] or min(shares.values(), default=1) < 1:
        sample = f"The sample is from {read:,} of {source['files_total']:,} files"
        whole = next(iter(shares)) if len(shares) == 1 else "any snapshot"
        if min(shares.values()) == 1 and shares != source.get("share_read", shares):
            yield f"{sample}, and was deduplicated with all of them."
        else:
            yield (
                f"{sample}, so deduplication saw no more than {100 * max(shares.values()):.3g}% of "
                f"{whole}. Most duplicates do not meet in a sample: see source.deduplicate=all."
            )
    if source.get("few_files"):
        yield (
            f"The sample comes from few files, as if from {source['effective_files']:.2g} of equal "
            "size, and no interval covers which were drawn. Repeat with another source.seed=, or "
            "raise source.tokens=."
        )
    if others := source.get("others_with_few_files"):
        yield (
            f"The samples of {', '.join(others)} come from few files, and no interval covers which "
            "were drawn. Repeat with another source.seed=, or raise source.tokens=."
        )


def _names(variants: list[VariantResult], **wanted: object) -> str:
    return ", ".join(v.name for v in variants if all(getattr(v, k) == x for k, x in wanted.items()))

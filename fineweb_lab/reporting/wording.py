"""Results in words, the same for the terminal, the report and the card."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.experiment.results import (
    Board,
    ExperimentResult,
    Interval,
    ScreenUsed,
    VariantResult,
)
from fineweb_lab.reporting.tables import Cell, Row, Table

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
COMPARISONS = {
    "<": "below",
    "<=": "at most",
    ">": "above",
    ">=": "at least",
    "==": "exactly",
    "!=": "other than",
}
DEMO = "scale=demo shows the method. It is not a finding about the web."


def number(value: float | None, sign: str = "") -> str:
    return "" if value is None else Cell(f"{value:{sign}.4f}", value)


def percent(share: float | None) -> str:
    return "" if share is None else Cell(f"{share:z.1%}", share)


def count(value: int | None) -> str:
    return "" if value is None else Cell(f"{value:,}", value)


def rough(ratio: float) -> str:
    """Write two digits of an estimate that is good for no more."""
    return Cell(f"{float(f'{ratio:.2g}'):,.15g}", ratio)


def interval(bounds: Interval | None) -> str:
    low, high = bounds or (None, None)
    return Cell(f"{low:+.4f} to {high:+.4f}" if bounds else "", low=low, high=high)


def spread(bounds: Interval | None) -> str:
    low, high = bounds or (None, None)
    return Cell(f"±{(bounds[1] - bounds[0]) / 2:.4f}" if bounds else "", low=low, high=high)


def with_spread(delta: float | None, bounds: Interval | None) -> str:
    low, high = bounds or (None, None)
    return Cell("\n".join([number(delta, "+"), spread(bounds)]).strip(), delta, low=low, high=high)


def condition(drop_if: str, threshold: float) -> str:
    return Cell(f"{drop_if} {threshold:g}", drop_if, threshold=threshold)


def listed(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def meaning(signal: str, description: str) -> str:
    """Turn a signal's description into plain words that can follow its name."""
    text = description.replace("`", "").replace("*", "").removesuffix(".")
    is_share = signal.endswith(("_ratio", "_frac")) and not re.search(r"share|per |over the", text)
    lowered = text[0].lower() + text[1:] if text[1:2].islower() else text
    return f"the share of {lowered}" if is_share else lowered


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


def board_caveats(boards: Sequence[Board]) -> Iterator[str]:
    """Yield what a reader must know before trusting the ranks."""
    own = {number: board for number, board in enumerate(boards, 1) if not board.published}

    def where(numbers: list[int]) -> str:
        return f" (board {listed([*map(str, numbers)])})" * (len(numbers) < len(own))

    sources = {n: {s for row in b.rows for s in row.source.split(" + ")} for n, b in own.items()}
    if planted := [n for n in own if any(s.partition(" (")[0] == "sample" for s in sources[n])]:
        yield f"The source sample is a made-up crawl, whose junk was planted{where(planted)}."
    if demos := [n for n, board in own.items() if board.title.startswith("scale=demo:")]:
        yield f"{DEMO.removesuffix('.')}{where(demos)}."
    if own:
        yield "A rank holds only for its board's model size, and for this pool of text."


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
    passes = f"{work.passes} reverse passes, of which {work.passes_cached} are in the store"
    cost = f"; about {duration(3600 * work.hours)} of one {'H100' if device == 'cuda' else 'core'}"
    return passes + cost * bool(work.hours)


def duration(seconds: float) -> str:
    size, unit = next(
        (pair for pair in ((3600, "hours"), (60, "minutes")) if seconds >= 2 * pair[0]), (1, "s")
    )
    return f"{max(seconds / size, 1):,.0f} {unit}"


def funnel(funnel: dict[str, Any], marked: Sequence[str] = ()) -> Table:
    """The `marked` steps have a row even if they took nothing."""

    def row(name: str, documents: int | None, tokens: int | None) -> Row:
        cells = [name]
        for part, whole in ((documents, funnel["documents_in"]), (tokens, funnel["tokens_in"])):
            cells += [count(part), percent(None if part is None else part / (whole or 1))]
        return tuple(cells)

    dropped, tokens = funnel["dropped"], funnel["tokens_dropped"]
    idle = {name: 0 for name in marked if name not in dropped and name not in tokens}
    dropped, tokens = dropped | idle, tokens | idle
    steps = list(dict.fromkeys([*dropped, *tokens]))
    rows = [
        row("in", funnel["documents_in"], funnel["tokens_in"]),
        *(row(Cell(f"- {name}", name), dropped.get(name), tokens.get(name)) for name in steps),
        row("out", funnel["documents_out"], funnel["tokens_out"]),
    ]
    if copies := funnel.get("copies"):
        added = copies, funnel["copy_tokens"]
        rows.append(row(Cell("+ copies", "copies"), *added))
        rows.append(row("rows", funnel["documents_out"] + copies, funnel["tokens_out"] + added[1]))
    columns = ("step", "documents", "of all docs", "tokens", "of all tokens")
    return Table(columns, rows, marked=[n for n, name in enumerate(steps, 1) if name in marked])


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
            clauses.append(f"{listed(names)} {'are' if names[1:] else 'is'} {phrase}")
    return f"{'; '.join(clauses)}."


def _no_best_threshold(result: ExperimentResult, tested: list[VariantResult]) -> str:
    """Say that no threshold helps only if every interval leaves no room for a gain that matters."""

    def may_help(variant: VariantResult) -> bool:
        if not variant.interval:
            return True
        low, high = variant.interval
        return (high if result.higher_is_better else -low) > result.margin

    unsure, every = sum(map(may_help, tested)), len(tested)
    if result.sweep and result.sweep.is_budgeted:
        found = "may or may not help" if unsure else "does not help"
        return f"Undecided: the search's best threshold {found}, and no other was put to the test."
    if unsure:
        some = f"{unsure} of {every} thresholds" if every > 1 else "the threshold"
        return f"Undecided: {some} may or may not help."
    is_harm = all(variant.verdict == "worse" for variant in tested)
    return "No threshold helps" + ("." if is_harm else f" by more than {result.margin:g}.")


def notes(result: ExperimentResult) -> list[str]:
    return [*caveats(result), *details(result)]


def caveats(result: ExperimentResult) -> Iterator[str]:
    """Yield whatever a reader must know before trusting the verdicts."""
    variants = result.variants
    for variant in variants:
        yield from (f"Diverged, so not scored: {cause}." for cause in variant.diverged)
        if variant.name == PLACEBO and variant.verdict in ("better", "worse"):
            yield (
                "The placebo drops documents at random, so its delta is what repeats cost."
                if variant.epochs > max(variants[0].epochs, 1)
                else "The placebo drops documents at random, yet got a verdict. "
                "Distrust the others."
            )
    yield from source_notes(result.source)
    if result.scale == "demo":
        yield DEMO
    if len(result.seeds) == 1:
        yield "One seed gives no interval. Use at least seeds=3."
    elif overlapping := _names(variants[1:], seeds_overlap=True):
        yield f"Seeds read overlapping text, so verdicts hold for this pool only: {overlapping}."


def details(result: ExperimentResult) -> Iterator[str]:
    """Yield what else explains the figures."""
    variants = result.variants
    for variant in variants:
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
    if any(len(variant.scores) < len(result.seeds) for variant in variants):
        yield "Scores over different seeds do not compare. Each delta is over the same seeds."
    if step := result.next_step:
        yield (
            f"The cheapest next step is seeds=auto max_seeds={step.max_seeds}: up to {step.runs} "
            f"more runs, {compact(step.tokens)} tokens and {duration(step.seconds)} of training. "
            f"If the estimates hold, it decides {', '.join(step.decides)}."
        )
    elif result.undecided:
        yield "If the estimates hold, only more evaluation items would decide the rest."
    if gains := sorted(v.pairing_gain for v in variants if v.pairing_gain and not v.same_as):
        span = " to ".join(dict.fromkeys(map(rough, (gains[0], gains[-1]))))
        yield f"Unpaired, the variance would be about {span} times as large."
    if seen := {item for variant in variants for item in variant.contamination.items}:
        yield f"{len(seen)} evaluation item(s) were in the training text; see the report."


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
    if files := (skipped := source.get("files_not_read") or {}).get("count"):
        names = skipped["names"][:5]
        rest = f", and {files - len(names):,} more" * (files > len(names))
        yield f"{files:,} file(s) of the source were not read: {', '.join(names)}{rest}."
    if files := (bad := source.get("bad_files") or {}).get("count"):
        yield f"{files:,} bad file(s) were passed over. The first: {bad['causes'][0]}"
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

"""An experiment's tables, the same for the terminal, the report and W&B."""

from fineweb_lab.experiment.results import ExperimentResult, VariantResult
from fineweb_lab.reporting.tables import Table
from fineweb_lab.reporting.wording import interval, number, percent


def verdicts(result: ExperimentResult) -> Table:
    rows = [
        (
            variant.name,
            _removes(variant),
            "diverged" if variant.diverged else number(variant.score),
            number(variant.delta, "+"),
            interval(variant.interval),
            variant.verdict or "",
        )
        for variant in result.variants
    ]
    exact = [
        (v.name, v.tokens_kept_fraction, v.score, v.delta, *(v.interval or [None] * 2), v.verdict)
        for v in result.variants
    ]
    header = ("variant", "tokens_kept_fraction", "score", "delta", "low", "high", "verdict")
    columns = ("variant", "removes", "score", "delta", "95% interval", "verdict")
    counts = [len(variant.scores) for variant in result.variants]
    if len(set(counts)) > 1:
        shown = [(*row, str(count)) for row, count in zip(rows, counts, strict=True)]
        whole = [(*row, count) for row, count in zip(exact, counts, strict=True)]
        return Table((*columns, "seeds"), shown, exact=[(*header, "seeds"), *whole])
    return Table(columns, rows, exact=[header, *exact])


def sweep(result: ExperimentResult) -> Table:
    points = result.sweep.curve if result.sweep else []
    rows = [
        (
            f"{point.threshold:g}",
            percent(point.tokens_removed_fraction),
            str(point.seeds),
            number(point.delta, "+"),
            interval(point.band),
        )
        for point in points
    ]
    exact = [
        (p.threshold, p.tokens_removed_fraction, p.seeds, p.delta, *(p.band or [None] * 2))
        for p in points
    ]
    header = ("threshold", "tokens_removed_fraction", "seeds", "delta", "low", "high")
    band = "rough band" if result.sweep and result.sweep.is_budgeted else "band"
    return Table(("threshold", "removes", "seeds", "delta", band), rows, exact=[header, *exact])


def predictions(result: ExperimentResult) -> Table:
    found = [variant for variant in result.variants if variant.predicted_interval]
    rows = [
        (
            v.name,
            number(v.predicted, "+"),
            interval(v.predicted_interval),
            number(v.delta, "+"),
            v.verdict or "",
        )
        for v in found
    ]
    exact = [
        (v.name, v.predicted, *(v.predicted_interval or ()), v.delta, v.verdict) for v in found
    ]
    header = ("variant", "predicted", "low", "high", "delta", "verdict")
    columns = ("variant", "predicted", "its band", "delta", "verdict")
    return Table(columns, rows, exact=[header, *exact])


def mixes(result: ExperimentResult) -> Table:
    exact = [
        (v.name, p.name, p.weight, p.tokens_trained, p.tokens_available, p.epochs)
        for v in result.variants
        for p in v.mix
    ]
    rows = [(v, p, f"{w:g}", f"{t:,}", f"{a:,}", f"{e:.3g}") for v, p, w, t, a, e in exact]
    columns = ("variant", "part", "weight", "tokens trained", "available", "epochs")
    return Table(columns, rows, 2, exact=[columns, *exact])


def paper(result: ExperimentResult) -> Table:
    """The published figures beside ours. Theirs are in points, where higher is better."""
    published = result.paper.results if result.paper else {}
    base = published[result.baseline].score if result.baseline in published else None
    rows = []
    for variant in (variant for variant in result.variants if variant.name in published):
        theirs = published[variant.name]
        has_gain = variant.verdict and theirs.score is not None and base is not None
        rows.append(
            (
                variant.name,
                "" if theirs.score is None else f"{theirs.score:.2f}",
                f"{(theirs.score or 0) - (base or 0):+.2f}" if has_gain else "",
                percent(theirs.removed),
                _removes(variant),
                variant.verdict or "",
            )
        )
    return Table(("variant", "paper", "its gain", "removed there", "removed here", "verdict"), rows)


def scales(result: ExperimentResult) -> Table:
    """Verdicts side by side. Their scores are never compared."""
    found = result.across_scales
    names = dict.fromkeys(name for scale in found for name in scale.verdicts)
    titles = [
        f"{s.scale} (other {', '.join(s.differs_in)})" if s.differs_in else f"{s.scale} (this run)"
        for s in found
    ]
    rows = [(name, *(scale.verdicts.get(name, "") for scale in found)) for name in names]
    flagged = [(*row, "REVERSAL" if {"better", "worse"} <= set(row[1:]) else "") for row in rows]
    return Table(("variant", *titles, ""), flagged, len(titles) + 2)


def tasks(result: ExperimentResult) -> Table:
    def cell(variant: VariantResult, task: str) -> str:
        found = variant.tasks.get(task)
        if found is None:
            return ""
        return number(found.delta, "+") if variant.verdict else number(found.score)

    names = dict.fromkeys(task for variant in result.variants for task in variant.tasks)
    rows = [(v.name, *(cell(v, task) for task in names)) for v in result.variants]
    return Table(("variant", *names), rows)


def seeds(result: ExperimentResult) -> Table:
    rows = [
        (
            v.name,
            *map(number, v.scores),
            *[""] * (len(result.seeds) - len(v.scores)),
            f"{v.pairing_gain:.1f}" if v.pairing_gain else "",
        )
        for v in result.variants
    ]
    return Table(("variant", *(f"seed {seed}" for seed in result.seeds), "pairing"), rows)


def contamination(result: ExperimentResult) -> Table:
    rows = []
    for variant in result.variants:
        clean = [score for score in variant.contamination.clean_scores if score is not None]
        without = number(sum(clean) / len(clean) if clean else None)
        seen = str(len(variant.contamination.items))
        rows.append((variant.name, seen, number(variant.score), without))
    return Table(("variant", "items seen", "score", "score without them"), rows)


def _removes(variant: VariantResult) -> str:
    is_comparable = variant.verdict and variant.same_source
    return percent(1 - variant.tokens_kept_fraction) if is_comparable else ""

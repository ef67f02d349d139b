"""An experiment's tables, the same for the terminal and the report."""

from fineweb_lab.experiment.results import ExperimentResult, VariantResult
from fineweb_lab.reporting.tables import Cell, Table
from fineweb_lab.reporting.wording import count, interval, number, percent, rough, with_spread


def verdicts(result: ExperimentResult) -> Table:
    rows = [
        (
            variant.name,
            _removes(variant),
            Cell("diverged") if variant.diverged else number(variant.score),
            number(variant.delta, "+"),
            interval(variant.interval),
            variant.verdict or "",
        )
        for variant in result.variants
    ]
    columns = ("variant", "removes", "score", "delta", "95% interval", "verdict")
    counts = [len(variant.scores) for variant in result.variants]
    if len(set(counts)) > 1:
        counted = [(*row, count(seeds)) for row, seeds in zip(rows, counts, strict=True)]
        return Table((*columns, "seeds"), counted)
    return Table(columns, rows)


def sweep(result: ExperimentResult) -> Table:
    rows = [
        (
            Cell(f"{point.threshold:g}", point.threshold),
            percent(point.tokens_removed_fraction),
            count(point.seeds),
            number(point.delta, "+"),
            interval(point.band),
        )
        for point in (result.sweep.curve if result.sweep else [])
    ]
    band = "rough band" if result.sweep and result.sweep.is_budgeted else "band"
    return Table(("threshold", "removes", "seeds", "delta", band), rows)


def predictions(result: ExperimentResult) -> Table:
    rows = [
        (
            v.name,
            number(v.predicted, "+"),
            interval(v.predicted_interval),
            number(v.delta, "+"),
            v.verdict or "",
        )
        for v in result.variants
        if v.predicted_interval
    ]
    return Table(("variant", "predicted", "its band", "delta", "verdict"), rows)


def mixes(result: ExperimentResult) -> Table:
    rows = [
        (
            variant.name,
            part.name,
            Cell(f"{part.weight:g}", part.weight),
            count(part.tokens_trained),
            count(part.tokens_available),
            Cell(f"{part.epochs:.3g}", part.epochs),
        )
        for variant in result.variants
        for part in variant.mix
    ]
    return Table(("variant", "part", "weight", "tokens trained", "available", "epochs"), rows, 2)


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
        return with_spread(found.delta, found.interval) if variant.verdict else number(found.score)

    names = dict.fromkeys(task for variant in result.variants for task in variant.tasks)
    rows = [(v.name, *(cell(v, task) for task in names)) for v in result.variants]
    return Table(("variant", *names), rows)


def seeds(result: ExperimentResult) -> Table:
    rows = [
        (
            v.name,
            *map(number, v.scores),
            *[""] * (len(result.seeds) - len(v.scores)),
            rough(v.pairing_gain) if v.pairing_gain else "",
        )
        for v in result.variants
    ]
    return Table(("variant", *(f"seed {seed}" for seed in result.seeds), "pairing"), rows)


def contamination(result: ExperimentResult) -> Table:
    rows = []
    for variant in result.variants:
        clean = [score for score in variant.contamination.clean_scores if score is not None]
        without = number(sum(clean) / len(clean) if clean else None)
        seen = count(len(variant.contamination.items))
        rows.append((variant.name, seen, number(variant.score), without))
    return Table(("variant", "items seen", "score", "score without them"), rows)


def _removes(variant: VariantResult) -> str:
    is_comparable = variant.verdict and variant.same_source
    return percent(1 - variant.tokens_kept_fraction) if is_comparable else ""

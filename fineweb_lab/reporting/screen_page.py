"""A screen's result, as a page and on the terminal."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fineweb_lab.corpus.inspection.excerpts import Excerpt, shown_text
from fineweb_lab.corpus.signals.catalogue import DESCRIPTIONS
from fineweb_lab.experiment.screening.results import Group, Prediction, ScreenedRule, ScreenResult
from fineweb_lab.reporting import pages, wording
from fineweb_lab.reporting.colours import BLUE, GREY, INK
from fineweb_lab.reporting.drawing import Drawing, svg
from fineweb_lab.reporting.tables import Cell, Table
from fineweb_lab.reporting.terminal import say, say_whole, show

PLOTTED, LISTED, GROUPS_LISTED = 12, 10, 5
_FIGURES = ("removes", "predicted", "95% band")


def rules_shown(result: ScreenResult) -> list[int]:
    """Return the places of the best rules, and of those that the experiment tests."""
    tested = {name for variant in result.variants for name in variant.rules}
    return [n for n, rule in enumerate(result.rules) if n < PLOTTED or rule.name in tested]


def answer(result: ScreenResult) -> str:
    if not result.rules:
        return (
            "No signal varies enough to make a rule."
            if result.constant
            else "No rule was screened."
        )
    clear = [rule for rule in result.rules if rule.is_clear and _helps(result, rule)]
    if not clear:
        return "No rule is predicted to help by more than chance would."
    best = clear[0]
    return (
        f"Dropping {best.signal} {best.drop_if} {best.threshold:g} removes "
        f"{wording.percent(best.removes)} of the tokens, and is predicted to change the score by "
        f"{best.predicted:+.4f}. {len(clear)} of {len(result.rules)} rules help beyond their band."
    )


def caveats(result: ScreenResult) -> Iterator[str]:
    yield from wording.source_notes(result.source)
    if result.screen.scale == "demo":
        yield wording.DEMO


def notes(result: ScreenResult) -> Iterator[str]:
    used, direction = result.screen, "higher" if result.higher_is_better else "lower"
    yield f"The score is {wording.METRICS[used.metric]} ({direction} is better)."
    yield (
        f"Predictions are for {wording.screened(used)}, in which {result.documents:,} documents "
        "were read. "
        + (
            f"The reverse pass was unstable over the {result.steps_unstable} steps before those, "
            "which are left out."
            if result.steps_unstable
            else "The reverse pass was stable over all those steps."
        )
    )
    yield (
        f"The bands hold together 95% of the time over all {result.thresholds:,} thresholds, for "
        "the screen's own items. They are for the derivative, which understates a large removal."
    )
    dropped = 1 - result.tokens_kept_fraction
    share = f", {wording.percent(dropped)} of the tokens," * (dropped > 0)
    yield (
        f"Documents that the recipe already drops{share} were never trained on, so a looser rule "
        "cannot be predicted. To value one, screen with that rule off."
    )
    if used.metric == "acc_norm":
        yield "Accuracy has no derivative, so each choice was softened. Expect rough predictions."


def ranking(rules: Sequence[ScreenedRule]) -> Table:
    rows = [(r.signal, wording.condition(r.drop_if, r.threshold), *_figures(r)) for r in rules]
    return Table(("signal", "drop if", *_FIGURES), rows)


def grouping(column: str, groups: Sequence[Group]) -> Table:
    names = (shown_text(group.value) for group in groups)
    rows = [
        (Cell(name[:60], name), wording.count(group.documents), *_figures(group))
        for name, group in zip(names, groups, strict=True)
    ]
    return Table((column, "documents", *_FIGURES), rows)


def proposals(result: ScreenResult) -> Table:
    rows = []
    for variant in result.variants:
        rule = variant.rules.get(variant.name)
        condition = wording.condition(rule["drop_if"], rule["threshold"]) if rule else "any"
        rows.append((variant.name, condition, *_figures(variant)))
    return Table(("variant", "drop if", *_FIGURES), rows)


def show_screen(result: ScreenResult) -> None:
    say()
    say(answer(result), "bold")
    if result.rules:
        show(ranking(result.rules[:LISTED]))
        say("The first, to paste under `rules:` in a recipe:")
        say_whole(f"  {result.rules[0].recipe_line}")
    for column, groups in result.groups.items():
        table = grouping(column, groups)
        if len(rows := table.rows) > 2 * GROUPS_LISTED:
            table = replace(table, rows=[*rows[:GROUPS_LISTED], ("…",), *rows[-GROUPS_LISTED:]])
        show(table)
    if result.groups:
        say("Groups go from the most helpful per token. The prediction is for dropping each.")
    for note in (*caveats(result), *notes(result)):
        say(f"- {note}")
    if result.variants:
        show(proposals(result))


def write_screen(
    out: Path, result: ScreenResult, documents: list[list[Excerpt]], command: str
) -> None:
    ranked = {place + 1: result.rules[place] for place in rules_shown(result)}
    names = pages.named("rule", (rule.name for rule in ranked.values()))
    bounds = [b for rule in ranked.values() for point in rule.curve for b in point.interval]
    figures = {names[rule.name]: _figure(result, rule, bounds) for rule in ranked.values()}
    tables = {"rules": ranking(result.rules), "variants": proposals(result)}
    columns = {name: column for column, name in pages.named("groups", result.groups).items()}
    tables |= {name: grouping(column, result.groups[column]) for name, column in columns.items()}
    html = pages.page(
        "screen.html",
        figures,
        tables,
        result=result,
        answer=answer(result),
        caveats=caveats(result),
        notes=list(notes(result)),
        shown=list(zip(ranked.items(), documents, strict=True)),
        names=names,
        meanings=DESCRIPTIONS,
        columns=columns,
        group_lines={column: _group_line(result, column) for column in result.groups},
        command=command,
    )
    pages.write_page(out, html, figures, tables)


def _helps(result: ScreenResult, one: Prediction) -> bool:
    return (one.predicted > 0) == result.higher_is_better


def _group_line(result: ScreenResult, column: str) -> str | None:
    """Return the rule that drops the groups which clearly harm the model."""
    harmful = [g.value for g in result.groups[column] if g.is_clear and _helps(result, g)]
    names = [value for value in harmful if shown_text(value) == value]
    rule = f"{{column: {json.dumps(column)}, drop: {json.dumps(names, ensure_ascii=False)}}}"
    return f"{json.dumps(f'harmful_{column}')}: {rule}" if names else None


def _figures(one: Prediction) -> tuple[str, str, str]:
    predicted = wording.number(one.predicted, "+")
    return wording.percent(one.removes), predicted, wording.interval(one.interval)


def _figure(result: ScreenResult, rule: ScreenedRule, bounds: list[float]) -> Drawing:
    shares = [0, *(point.removes for point in rule.curve)]
    low, high = zip((0, 0), *(point.interval for point in rule.curve), strict=True)
    widest = max(point.removes for one in result.rules for point in one.curve)
    ticks: list[Any] = []
    for point in reversed(rule.curve):
        if not ticks or ticks[-1].removes - point.removes > widest / 4:
            ticks.append(point)
    margin = 0.05 * (max(bounds) - min(bounds)) or 1

    def draw(axes: Any) -> None:
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.fill_between(shares, low, high, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(shares, [0, *(point.predicted for point in rule.curve)], ".-", color=BLUE)
        axes.plot(rule.removes, rule.predicted, "o", color=INK)
        labels = [f"{point.threshold:.4g}\n{point.removes:.0%}" for point in ticks]
        axes.set_xticks([point.removes for point in ticks], labels)
        axes.set(xlim=(0, 1.03 * widest), ylim=(min(bounds) - margin, max(0, *bounds) + margin))
        axes.set(xlabel="Threshold, and tokens removed", ylabel="Predicted change")

    return svg(draw, 3, (0.9, 0.7, 0.2, 0.1))

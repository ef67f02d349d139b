"""The page of `inspect`. Its script moves each rule's threshold over counts made beforehand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fineweb_lab.config.reproduction import command_line
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.inspection.outcomes import Cluster
from fineweb_lab.corpus.inspection.rule_views import RuleView
from fineweb_lab.experiment.recipe_lines import recipe_line
from fineweb_lab.reporting import pages, wording
from fineweb_lab.reporting.colours import BLUE
from fineweb_lab.reporting.drawing import Drawing, signal_axis, svg
from fineweb_lab.reporting.tables import Table

MOST_URLS = 20_000
"""That the page can look up by itself."""
THRESHOLD = "THE_THRESHOLD"
"""Stands for the slider's value in what can be copied."""
_MARGINS = (0.7, 0.55, 0.2, 0.1)


@dataclass(frozen=True)
class Inspection:
    title: str
    funnel: dict[str, Any]
    source: dict[str, Any]
    rules: list[RuleView]
    takeaways: dict[str, dict[str, str]]
    cluster_sizes: dict[int, int]
    clusters: list[Cluster]
    outcomes: list[tuple[str, str]]
    screen: str | None
    """What the rules' predictions are of."""

    def write(self, out: Path) -> None:
        varying = [rule for rule in self.rules if len(rule.levels) > 1]
        names = pages.named("histogram", (rule.name for rule in varying))
        figures = {names[rule.name]: _histogram(rule) for rule in varying}
        tables = {
            "funnel": wording.funnel(self.funnel),
            "clusters": _cluster_sizes(self.cluster_sizes),
        }
        values = {"names": names, "data": self._data(), "placeholder": THRESHOLD}
        html = pages.page("inspection.html", figures, tables, **vars(self), **values)
        pages.write_page(out, html, figures, tables)

    def _data(self) -> dict[str, Any]:
        texts: dict[str, int] = {}  # One document is often near several rules' thresholds.

        def examples(rule: RuleView) -> list[dict[str, Any]]:
            return [
                vars(one.excerpt)
                | {"text": texts.setdefault(one.excerpt.text, len(texts)), "value": one.value}
                | {"later": one.later, "untried": one.untried}
                for one in rule.examples
            ]

        return {
            "rules": [vars(rule) | {"examples": examples(rule)} for rule in self.rules],
            "texts": list(texts),
            "read": [self.funnel["documents_in"], self.funnel["tokens_in"]],
            "margins": _MARGINS,
            "outcomes": self.outcomes[:MOST_URLS],
            "hasEveryOutcome": len(self.outcomes) <= MOST_URLS,
        }


def takeaways(corpus: Corpus, name: str, overrides: Sequence[str] | None) -> dict[str, str]:
    """Return the ways to use a rule's new threshold, each under what it does.

    `overrides` is None for a variant's recipe, which no override of `recipe` is sure to reach.
    """
    if overrides is None or not re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII):
        line = recipe_line(name, replace(corpus.recipe.active_rules[name], threshold=0))
        return {"The line for a recipe": line.replace("threshold: 0", f"threshold: {THRESHOLD}", 1)}
    key = f"recipe.rules.{name}"
    was_share = name in corpus.funnel.shares
    own = [f"{'++' * was_share}{key}.threshold={THRESHOLD}", *[f"{key}.removes=null"] * was_share]
    replaced = (f"{key}.threshold=", f"{key}.removes=", "inspect.", "command=")
    rest = [one for one in overrides if not one.lstrip("+").startswith(replaced)]
    sweep = ["experiment=sweep", f"sweep.rule={name}", f"sweep.values=[{THRESHOLD}]"]
    return {
        "The override": " ".join(own),
        "Build the corpus with it": f"{command_line(['build', *rest, *own])} out=corpus",
        "Train with and without this rule": f"{command_line([*sweep, *rest, *own])} out=tested",
    }


def _histogram(rule: RuleView) -> Drawing:
    from matplotlib import ticker

    counts, edges = rule.histogram, rule.edges

    def draw(axes: Any) -> None:
        axes.stairs(np.maximum(counts, 0.5), edges, color=BLUE, fill=True, alpha=0.75, baseline=0.5)
        axes.set(yscale="log", ylim=(0.5, 2 * max(*counts, 5)), ylabel="Documents (log scale)")
        axes.yaxis.set_minor_locator(ticker.NullLocator())
        axes.yaxis.set_major_formatter(lambda count, _: wording.compact(count))
        signal_axis(axes, rule.signal, edges, rule.is_logarithmic)

    return svg(draw, 2.3, _MARGINS)


def _cluster_sizes(sizes: dict[int, int]) -> Table:
    rows = []
    for low, high in ((2, 2), (3, 9), (10, 99), (100, 999), (1000, max([1000, *sizes]))):
        if inside := {size: count for size, count in sizes.items() if low <= size <= high}:
            removed = sum((size - 1) * count for size, count in inside.items())
            name = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            rows.append((name, wording.count(sum(inside.values())), wording.count(removed)))
    return Table(("documents in the cluster", "clusters", "copies dropped"), rows)

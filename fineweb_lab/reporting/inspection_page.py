"""The page of `inspect`. Its script moves each rule's threshold over counts made beforehand."""

from pathlib import Path
from typing import Any

import numpy as np

from fineweb_lab.reporting import pages, wording
from fineweb_lab.reporting.tables import Table

MOST_URLS = 20_000
"""That the page can look up by itself."""
_BOX = (0.1, 0.14, 0.87, 0.82)


def write_inspection(
    out: Path,
    title: str,
    result: dict[str, Any],
    rules: list[dict[str, Any]],
    clusters: tuple[dict[int, int], list[dict[str, Any]]],
    outcomes: list[tuple[str, str]],
    screen: str | None,
) -> None:
    figures = {f"rule-{place}": _histogram(rule) for place, rule in enumerate(rules)}
    sizes, largest = clusters
    tables = {"funnel": wording.funnel(result["funnel"]), "clusters": _cluster_sizes(sizes)}
    data = {
        "rules": [rule | {"places": _places(rule)} for rule in rules],
        "box": _BOX,
        "outcomes": outcomes[:MOST_URLS],
        "hasEveryOutcome": len(outcomes) <= MOST_URLS,
    }
    values = {"title": title, "result": result, "rules": rules, "clusters": largest, "data": data}
    html = pages.page("inspection.html", figures, tables, screen=screen, **values)
    pages.write_page(out, html, figures, tables)


def _histogram(rule: dict[str, Any]) -> str:
    from matplotlib import ticker

    from fineweb_lab.reporting.drawing import BLUE, signal_axis, svg

    counts, edges = rule["histogram"], rule["edges"]

    def draw(axes: Any) -> None:
        axes.stairs(np.maximum(counts, 0.5), edges, color=BLUE, fill=True, alpha=0.75, baseline=0.5)
        axes.set(yscale="log", ylim=(0.5, 2 * max(*counts, 5)), ylabel="Documents")
        axes.yaxis.set_minor_locator(ticker.NullLocator())
        axes.yaxis.set_major_formatter(lambda count, _: wording.compact(count))
        signal_axis(axes, edges, rule["is_logarithmic"])

    return svg(draw, 2.1, _BOX)


def _places(rule: dict[str, Any]) -> list[float]:
    """Return how far along the histogram each stop lies, from 0 to 1."""
    edges = np.array(rule["edges"])
    return list(np.interp(rule["stops"], edges, np.linspace(0, 1, len(edges))).round(4).tolist())


def _cluster_sizes(sizes: dict[int, int]) -> Table:
    rows = []
    for low, high in ((2, 2), (3, 9), (10, 99), (100, 999), (1000, max([1000, *sizes]))):
        if inside := {size: count for size, count in sizes.items() if low <= size <= high}:
            removed = sum((size - 1) * count for size, count in inside.items())
            name = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            rows.append((name, f"{sum(inside.values()):,}", f"{removed:,}"))
    return Table(("documents in the cluster", "clusters", "copies"), rows)

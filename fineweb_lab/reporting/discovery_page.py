"""The page of `discover`: the ranking, and the histograms behind it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fineweb_lab.corpus.inspection.discovery import Candidate, DiscoverResult
from fineweb_lab.reporting import pages
from fineweb_lab.reporting.colours import GREEN, INK, RED
from fineweb_lab.reporting.drawing import Drawing, signal_axis, svg
from fineweb_lab.reporting.tables import Cell, Table
from fineweb_lab.reporting.wording import condition, percent

PLOTTED = 12


@dataclass(frozen=True)
class Histogram:
    candidate: Candidate
    meaning: str
    recipe_line: str
    edges: list[float]
    is_logarithmic: bool
    better: list[float]
    """Shares of documents, like the next."""
    worse: list[float]


def ranking(candidates: list[Candidate]) -> Table:
    rows = [
        (
            Cell(found.signal + " *" * found.tested, found.signal, tested=found.tested),
            Cell(f"{found.distance:.3f}", found.distance),
            condition(found.drop_if, found.threshold),
            percent(found.removes_worse),
            percent(found.removes_better),
        )
        for found in candidates
    ]
    return Table(("signal", "distance", "drop if", "of worse", "of better"), rows)


def limits(result: DiscoverResult) -> str:
    return (
        f"A threshold may remove at most {100 * result.most_removed:g}% of the worse corpus's "
        f"tokens (discover.most_removed) and {100 * result.most_lost:g}% of the better one's "
        "(discover.most_lost). One that comes close to either was set by that limit."
    )


def write_discovery(
    out: Path, result: DiscoverResult, histograms: list[Histogram], command: str | None
) -> None:
    ranked = enumerate(histograms, start=1)
    shown = {rank: one for rank, one in ranked if rank <= PLOTTED or one.candidate.tested}
    names = pages.named("histogram", (one.candidate.signal for one in shown.values()))
    figures = {names[one.candidate.signal]: _figure(one) for one in shown.values()}
    tables = {"candidates": ranking(result.candidates)}
    values = {"histograms": shown, "names": names, "limits": limits(result), "command": command}
    html = pages.page("discovery.html", figures, tables, result=result, **values)
    pages.write_page(out, html, figures, tables)


def _figure(histogram: Histogram) -> Drawing:
    edges, found = histogram.edges, histogram.candidate

    def draw(axes: Any) -> None:
        for name, shares, colour, dash in (
            ("better", histogram.better, GREEN, "-"),
            ("worse", histogram.worse, RED, "--"),
        ):
            axes.stairs(shares, edges, color=colour, fill=True, alpha=0.15)
            axes.stairs(shares, edges, color=colour, linestyle=dash, label=name)
        end = edges[0] if found.drop_if == "<" else edges[-1]
        axes.axvspan(end, found.threshold, color=INK, alpha=0.1, linewidth=0, label="dropped")
        axes.axvline(found.threshold, color=INK, linewidth=0.8)
        signal_axis(axes, found.signal, edges, histogram.is_logarithmic)
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_ylabel("Of its documents")
        place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        axes.legend(frameon=False, ncols=3, columnspacing=1, handlelength=1.5, **place)

    return svg(draw, 2.5, (0.75, 0.55, 0.2, 0.35))

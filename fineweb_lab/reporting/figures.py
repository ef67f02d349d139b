"""The report's figures, as SVG."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from fineweb_lab.reporting import wording
from fineweb_lab.reporting.results import ExperimentResult

COLOURS = {"better": "#12733a", "worse": "#b3261e", "equivalent": "#1f5fa8", "inconclusive": "#666"}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fineweb_lab",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def differences(result: ExperimentResult) -> str:
    """Each variant's difference from the baseline, with its interval and its seeds."""
    baseline, variants = result.variants[0], result.variants[1:]

    def draw(axes: Any) -> None:
        axes.axvspan(-result.margin, result.margin, color="#eef2f7", linewidth=0)
        axes.axvline(0, color="#222", linewidth=0.8)
        for row, variant in enumerate(variants):
            colour = COLOURS[variant.verdict or "inconclusive"]
            if variant.interval:
                axes.plot(variant.interval, [row, row], color=colour, linewidth=2)
            if variant.delta is not None:
                pairs = zip(variant.scores, baseline.scores, strict=True)
                seeds = [(ours or 0) - (theirs or 0) for ours, theirs in pairs]
                axes.plot(seeds, [row + 0.22] * len(seeds), "|", color=colour, alpha=0.6)
                axes.plot(variant.delta, row, "o", color=colour)
        axes.set_yticks(range(len(variants)), [variant.name for variant in variants])
        axes.set_ylim(len(variants) - 0.4, -0.6)
        axes.set_xlabel(f"Difference in {wording.measure(result)}")

    return _svg(draw, 0.9 + 0.42 * len(variants))


def sweep_curve(result: ExperimentResult) -> str:
    assert result.sweep
    sweep = result.sweep

    def draw(axes: Any) -> None:
        points = [point for point in sweep.curve if point.delta is not None]
        banded = [(point.threshold, *point.band) for point in points if point.band]
        if banded:
            axes.fill_between(*zip(*banded, strict=True), color="#1f5fa8", alpha=0.15, linewidth=0)
        axes.plot([p.threshold for p in points], [p.delta for p in points], "o-", color="#1f5fa8")
        for point in points:
            label, place = f"{point.tokens_removed_fraction:.0%}", (point.threshold, point.delta)
            axes.annotate(label, place, (0, 8), textcoords="offset points", ha="center", size=8)
        axes.axhline(0, color="#222", linewidth=0.8)
        if sweep.recommended is not None:
            axes.axvline(sweep.recommended, color=COLOURS["better"], linestyle=":")
        axes.set(xlabel=f"Threshold of {sweep.rule}", ylabel=f"Difference in {result.metric}")

    return _svg(draw, 3.2)


def training_curves(result: ExperimentResult) -> str:
    def draw(axes: Any) -> None:
        shown = [variant for variant in result.variants if variant.curve]
        lines = [axes.plot(*zip(*v.curve, strict=True), marker=".")[0] for v in shown]
        axes.legend(lines, [variant.name for variant in shown], frameon=False)
        axes.set(xlabel="Tokens trained", ylabel=result.metric)

    return _svg(draw, 3.2)


def _svg(draw: Callable[[Any], None], height: float) -> str:
    with mpl.rc_context(_STYLE):
        figure, text = Figure((7.6, height), layout="constrained"), io.StringIO()
        draw(figure.subplots())
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    return "<svg" + text.getvalue().partition("<svg")[2]

"""The figures of an experiment's report."""

from typing import Any

import numpy as np
from matplotlib import ticker

from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.experiment.results import ExperimentResult
from fineweb_lab.reporting import wording
from fineweb_lab.reporting.drawing import BLUE, COLOURS, GREEN, INK, short, svg

CURVE_POINTS = 40


def differences(result: ExperimentResult) -> str:
    """Each variant's difference from the baseline, with its interval and its seeds."""
    baseline, variants = result.variants[0], result.variants[1:]

    def draw(axes: Any) -> None:
        axes.axvspan(-result.margin, result.margin, color="#eef2f7", linewidth=0)
        axes.axvline(0, color=INK, linewidth=0.8)
        for row, variant in enumerate(variants):
            colour = COLOURS[variant.verdict or "inconclusive"]
            if variant.interval:
                axes.plot(variant.interval, [row, row], color=colour, linewidth=2)
            if variant.delta is not None:
                pairs = zip(variant.scores, baseline.scores[: len(variant.scores)], strict=True)
                seeds = [(ours or 0) - (theirs or 0) for ours, theirs in pairs]
                axes.plot(seeds, [row + 0.22] * len(seeds), "|", color=colour, alpha=0.6)
                face = "white" if variant.name == PLACEBO else colour
                axes.plot(variant.delta, row, "o", color=colour, markerfacecolor=face)
            if variant.predicted is not None:
                axes.plot(variant.predicted, row - 0.22, "x", color=INK)
        axes.set_yticks(range(len(variants)), [short(variant.name) for variant in variants])
        axes.set_ylim(len(variants) - 0.4, -0.6)
        axes.set_xlabel(f"Difference in {wording.measure(result)}")

    return svg(draw, 0.9 + 0.42 * len(variants))


def cost(result: ExperimentResult) -> str:
    """What each variant gains, against the tokens that it removes."""
    shown = [v for v in result.variants[1:] if v.same_source and v.delta is not None]

    def draw(axes: Any) -> None:
        axes.axhline(0, color=INK, linewidth=0.8)
        marks = [axes.plot(0, 0, "s", color=INK, clip_on=False)[0]]
        for place, variant in enumerate(shown):
            removed, is_placebo = 1 - variant.tokens_kept_fraction, variant.name == PLACEBO
            colour = "#999999" if is_placebo else f"C{place % 10}"
            if variant.interval:
                axes.plot([removed] * 2, variant.interval, color=colour, linewidth=1.2)
            face = "white" if is_placebo else colour
            marks += axes.plot(removed, variant.delta, "o", color=colour, markerfacecolor=face)
        _legend(axes, marks, [result.baseline, *(variant.name for variant in shown)])
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        axes.set(xlabel="Tokens removed", ylabel=_difference_label(result))

    return svg(draw, max(3.2, 0.25 * len(shown) + 0.6))


def sweep_curve(result: ExperimentResult) -> str:
    assert result.sweep
    sweep = result.sweep

    def draw(axes: Any) -> None:
        points = [point for point in sweep.curve if point.delta is not None]
        banded = [(point.threshold, *point.band) for point in points if point.band]
        if banded:
            axes.fill_between(*zip(*banded, strict=True), color=BLUE, alpha=0.15, linewidth=0)
        axes.plot([p.threshold for p in points], [p.delta for p in points], "o-", color=BLUE)
        for point in points:
            label, place = f"{point.tokens_removed_fraction:.0%}", (point.threshold, point.delta)
            axes.annotate(label, place, (0, 8), textcoords="offset points", ha="center", size=8)
        axes.axhline(0, color=INK, linewidth=0.8)
        if sweep.recommended is not None:
            axes.axvline(sweep.recommended, color=GREEN, linestyle=":")
        axes.set(xlabel=f"Threshold of {short(sweep.rule)}", ylabel=_difference_label(result))

    return svg(draw, 3.2)


def score_curves(result: ExperimentResult) -> str:
    curves = {v.name: np.array(v.curve, float).T for v in result.variants if v.curve}
    return _curves(result, curves, wording.SHORT_METRICS[result.metric].capitalize(), ".")


def loss_curves(result: ExperimentResult, losses: dict[str, Any]) -> str:
    curves = {}
    for name, loss in losses.items():
        spans = np.array_split(np.arange(len(loss)), min(CURVE_POINTS, len(loss)))
        step_tokens = result.tokens_per_run / len(loss)
        curves[name] = np.array([((s[-1] + 1) * step_tokens, loss[s].mean()) for s in spans]).T
    return _curves(result, curves, "Training loss", "")


def _curves(result: ExperimentResult, curves: dict[str, Any], label: str, marker: str) -> str:
    colours = {v.name: f"C{place % 10}" for place, v in enumerate(result.variants[1:])}
    colours |= {result.baseline: INK, PLACEBO: "#999999"}

    def draw(axes: Any) -> None:
        lines = [
            axes.plot(*curve, marker=marker, linewidth=1.2, color=colours[name])[0]
            for name, curve in curves.items()
        ]
        if result.branch:
            axes.axvline(result.branch * result.tokens_per_run, color="#999999", linestyle=":")
        _legend(axes, lines, list(curves))
        axes.xaxis.set_major_formatter(lambda tokens, _: wording.compact(tokens))
        axes.set(xlabel="Tokens trained", ylabel=label)

    return svg(draw, max(3.2, 0.25 * len(curves) + 0.4))


def _legend(axes: Any, marks: list[Any], names: list[str]) -> None:
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [f" {short(name, 28)}" for name in names]
    axes.legend(marks, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _difference_label(result: ExperimentResult) -> str:
    return f"Difference in {wording.SHORT_METRICS[result.metric]}"

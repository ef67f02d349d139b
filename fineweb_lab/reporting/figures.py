"""The figures of an experiment's report."""

from itertools import accumulate, cycle
from typing import Any

import numpy as np
from matplotlib import ticker

from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.experiment.results import ExperimentResult, VariantResult
from fineweb_lab.reporting import wording
from fineweb_lab.reporting.colours import FAINT, GREY, INK, LINE, PAPER, SERIES, VERDICTS
from fineweb_lab.reporting.drawing import Drawing, height_of, legend, svg, wrapped

CURVE_POINTS = 40
MARKERS, DASHES = "o^vDP<>X*hp", ("-", "--", "-.", ":")
BAR_HEIGHT = 0.32
"""In inches: the room for an interval, below its variant's name."""


def differences(result: ExperimentResult) -> Drawing:
    """Each variant's difference from the baseline, with its interval and its seeds."""
    baseline, variants = result.variants[0], result.variants[1:]
    ends = list(accumulate(height_of([_label(variant)]) + BAR_HEIGHT for variant in variants))

    def draw(axes: Any) -> None:
        axes.axvspan(-result.margin, result.margin, color=FAINT, linewidth=0)
        axes.axvline(0, color=INK, linewidth=0.8)
        for end, variant in zip(ends, variants, strict=True):
            row, colour = end - 0.65 * BAR_HEIGHT, _colour(variant)
            axes.axhline(end, color=LINE, linewidth=0.8)
            axes.text(
                0,
                end - 0.95 * BAR_HEIGHT,
                wrapped(_label(variant)),
                transform=axes.get_yaxis_transform(),
                verticalalignment="bottom",
                bbox={"color": PAPER, "pad": 1, "linewidth": 0},
                in_layout=False,
            )
            if variant.interval:
                axes.plot(variant.interval, [row, row], color=colour, linewidth=2)
            if variant.delta is not None:
                pairs = zip(variant.scores, baseline.scores[: len(variant.scores)], strict=True)
                seeds = [(ours or 0) - (theirs or 0) for ours, theirs in pairs]
                axes.plot(seeds, [row + 0.1] * len(seeds), "|", color=colour)
                axes.plot(variant.delta, row, "o", **_mark(variant))
            if variant.predicted is not None:
                axes.plot(variant.predicted, row, "x", color=INK)
        axes.spines["left"].set_visible(False)
        axes.set(yticks=[], ylim=(max(ends, default=1), 0))
        axes.locator_params("x", nbins=5)
        axes.set_xlabel(_difference_label(result, " "))

    return svg(draw, 0.7 + max(ends, default=1))


def cost(result: ExperimentResult) -> Drawing:
    """What each variant gains, against the tokens that it removes."""
    shown = [v for v in result.variants[1:] if v.same_source and v.delta is not None]
    names = [result.baseline, *map(_label, shown)]

    def draw(axes: Any) -> None:
        axes.axhline(0, color=INK, linewidth=0.8)
        marks = [axes.plot(0, 0, "s", color=INK, clip_on=False)[0]]
        for variant, marker in zip(shown, cycle(MARKERS)):
            removed = 1 - variant.tokens_kept_fraction
            if variant.interval:
                axes.plot([removed] * 2, variant.interval, color=_colour(variant), linewidth=1.2)
            marks += axes.plot(removed, variant.delta, marker, **_mark(variant))
        legend(axes, marks, names)
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        axes.set(xlabel="Baseline's tokens removed", ylabel=_difference_label(result))

    return svg(draw, 3 + height_of(names))


def sweep_curve(result: ExperimentResult) -> Drawing:
    assert result.sweep
    sweep = result.sweep
    # A search's points decide nothing. Otherwise each is a variant, in the same order.
    judged = [] if sweep.is_budgeted else list(zip(sweep.curve, result.variants[1:], strict=False))

    def draw(axes: Any) -> None:
        points = [point for point in sweep.curve if point.delta is not None]
        banded = [(point.threshold, *point.band) for point in points if point.band]
        if banded:
            axes.fill_between(*zip(*banded, strict=True), color=FAINT, linewidth=0)
        axes.plot([p.threshold for p in points], [p.delta for p in points], ".-", color=GREY)
        for point, variant in judged:
            if point.delta is not None:
                axes.plot(point.threshold, point.delta, "o", **_mark(variant))
        for point in points:
            label, place = f"{point.tokens_removed_fraction:.0%}", (point.threshold, point.delta)
            axes.annotate(label, place, (0, 8), textcoords="offset points", ha="center", size=9)
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.margins(x=0.08)
        if sweep.recommended is not None:
            axes.axvline(sweep.recommended, color=VERDICTS["better"], linestyle=":")
        axes.set(xlabel=wrapped(f"Threshold of {sweep.rule}"), ylabel=_difference_label(result))

    return svg(draw, 3.2)


def score_curves(result: ExperimentResult) -> Drawing:
    curves = {v.name: np.array(v.curve, float).T for v in result.variants if v.curve}
    return _curves(result, curves, wording.SHORT_METRICS[result.metric].capitalize(), ".")


def loss_curves(result: ExperimentResult, losses: dict[str, Any]) -> Drawing:
    curves = {}
    for name, loss in losses.items():
        spans = np.array_split(np.arange(len(loss)), min(CURVE_POINTS, len(loss)))
        step_tokens = result.tokens_per_run / len(loss)
        curves[name] = np.array([((s[-1] + 1) * step_tokens, loss[s].mean()) for s in spans]).T
    return _curves(result, curves, "Training loss", "")


def _curves(result: ExperimentResult, curves: dict[str, Any], label: str, marker: str) -> Drawing:
    every = cycle([{"color": colour, "linestyle": dash} for dash in DASHES for colour in SERIES])
    styles = {variant.name: next(every) for variant in result.variants[1:]}
    styles |= {result.baseline: {"color": INK}, PLACEBO: {"color": GREY, "linestyle": ":"}}

    def draw(axes: Any) -> None:
        lines = [
            axes.plot(*curve, marker=marker, linewidth=1.2, **styles[name])[0]
            for name, curve in curves.items()
        ]
        if result.branch:
            axes.axvline(result.branch * result.tokens_per_run, color=GREY, linewidth=0.8)
        legend(axes, lines, list(curves))
        axes.xaxis.set_major_formatter(lambda tokens, _: wording.compact(tokens))
        axes.set(xlabel="Tokens trained", ylabel=label)

    return svg(draw, 3 + height_of(list(curves)))


def _label(variant: VariantResult) -> str:
    return f"{variant.name}: {variant.verdict}"


def _colour(variant: VariantResult) -> str:
    return VERDICTS[variant.verdict or "inconclusive"]


def _mark(variant: VariantResult) -> dict[str, str]:
    face = PAPER if variant.name == PLACEBO else _colour(variant)
    return {"color": _colour(variant), "markerfacecolor": face}


def _difference_label(result: ExperimentResult, between: str = "\n") -> str:
    direction = "higher" if result.higher_is_better else "lower"
    return f"Change in {wording.SHORT_METRICS[result.metric]}{between}({direction} is better)"

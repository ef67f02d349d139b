"""What a stored screen predicts for an experiment's arms, or along a rule's slider."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.corpus.recipe import Rule, fires
from fineweb_lab.corpus.steps.order import repeats
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.arms import Arm
from fineweb_lab.experiment.screening.curves import at_thresholds, measured
from fineweb_lab.experiment.screening.stored import Screened
from fineweb_lab.store.keys import digest
from fineweb_lab.verdicts.effects import Effects, Removals

MOST_UNSEEN = 0.01
"""The share of an arm's documents that the baseline may lack, as when another copy survives."""
MOST_REMOVED = 0.75
"""Beyond this, too few valued documents are left to stand for what is kept."""


def of_arms(screened: Screened, arms: Sequence[Arm]) -> dict[str, Effects]:
    """Return the effect of each arm that only drops some of the screened baseline's documents."""
    drops = {arm.name: found for arm in arms if (found := _drops(screened, arm)) is not None}
    effects = screened.valuation.effects([Removals.one(own) for own in drops.values()])
    return {name: one for name, one in zip(drops, effects, strict=True) if one.removes[0] < 1}


def _drops(screened: Screened, arm: Arm) -> NDArray[np.bool_] | None:
    baseline, corpus = screened.corpus, arm.corpus
    settings = [
        (replace(r, rules={}, steps=None), repeats(r)) for r in (baseline.recipe, corpus.recipe)
    ]
    shards = [
        [(s.shard.key, one.final_view(s)) for s in one.selections] for one in (baseline, corpus)
    ]
    if arm.mix or arm.placebo_tokens or settings[0] != settings[1] or shards[0] != shards[1]:
        return None
    pairs = zip(baseline.selections, corpus.selections, strict=True)
    unseen = sum(np.count_nonzero(theirs.reasons[ours.kept]) for theirs, ours in pairs)
    if unseen > MOST_UNSEEN * corpus.funnel.documents_out:
        return None
    before, after = (
        np.concatenate([s.selection.reasons[s.rows] for s in screened.samples(one)])
        for one in (baseline, corpus)
    )
    return (before == 0) & (after != 0)


def of_stops(
    executor: Executor, screened: Screened, rules: Sequence[tuple[Rule, list[float]]]
) -> list[list[tuple[float, float, float] | str]]:
    """Return, for each rule at each of its stops, the effect and its band, or why there is none."""
    table = measured(executor, screened, [rule for rule, _ in rules])
    return [_along(screened, *pair, values) for pair, values in zip(rules, table, strict=True)]


def _along(
    screened: Screened, rule: Rule, stops: list[float], values: NDArray[np.float64]
) -> list[tuple[float, float, float] | str]:
    if rule.drop_if in ("==", "!="):
        return ["unranked"] * len(stops)
    order, signal = 1 if "<" in rule.drop_if else -1, digest(screened.corpus.signal(rule))
    removals = at_thresholds(values, rule.drop_if, stops[::order])
    count = int((screened.valuation.predicted(removals)[0] <= MOST_REMOVED).sum())
    (effects,) = screened.valuation.effects([Removals(removals.first.clip(max=count), count)])
    own = [
        threshold
        for key, drop_if, threshold in screened.entry.meta["rules"]
        if (key, drop_if[0]) == (signal, rule.drop_if[0])
    ]

    def at(place: int, stop: float) -> tuple[float, float, float] | str:
        if any(fires(stop, rule.drop_if[0], threshold) for threshold in own):
            return "looser"
        if place >= count:
            return "harsh"
        return float(effects.predicted[place]), *effects.interval(place)

    return [at(place, stop) for place, stop in enumerate(stops[::order])][::order]

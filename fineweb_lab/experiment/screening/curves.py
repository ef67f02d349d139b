"""Signals and columns of the valued documents, as the removals that they allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.inspection.excerpts import shown_url
from fineweb_lab.corpus.recipe import Comparison, Recipe, Rule, fires
from fineweb_lab.corpus.signals.catalogue import SIGNAL_NAMES
from fineweb_lab.corpus.signals.names import groups_of
from fineweb_lab.corpus.steps.shares import shortest_between
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.screening.results import Group, Point
from fineweb_lab.experiment.screening.stored import Screened
from fineweb_lab.verdicts.effects import Effects, Removals
from fineweb_lab.verdicts.intervals import Floats

MOST_GROUPS = 100
DIRECTIONS: tuple[Comparison, ...] = ("<", ">")


@dataclass(frozen=True)
class Curve:
    """One signal in one direction."""

    signal: str
    rule: Rule
    values: Floats
    thresholds: list[float]
    removals: Removals
    effects: Effects

    def point(self, place: int) -> Point:
        found = self.effects
        removes, predicted = float(found.removes[place]), float(found.predicted[place])
        return Point(removes, predicted, found.interval(place), self.thresholds[place])

    def rule_at(self, place: int) -> Rule:
        return replace(self.rule, threshold=self.thresholds[place], removes=None, export_as=None)


def signals_of(recipe: Recipe, names: Sequence[str] | None = None) -> dict[str, Rule]:
    """Return these signals, or else every built-in one and the recipe's own."""
    own = {n: r for n, r in recipe.rules.items() if r.is_own}
    every = {name: Rule(name, "<") for name in SIGNAL_NAMES} | own
    if names is not None:
        for name in set(names) - set(every):
            raise unknown("signal", name, every)
        return {name: every[name] for name in names}
    # FineWeb-Edu's classifier costs more than the screen, so it takes a threshold or its name.
    is_idle = {
        "edu_score": "edu_score" not in recipe.active_rules,
        "own_blocklist": not recipe.blocklists,
    }
    return {name: rule for name, rule in every.items() if not is_idle.get(name)}


def measured(executor: Executor, screened: Screened, rules: Sequence[Rule]) -> Floats:
    """Return a row for each rule's signal, with a column for each valued document."""
    signals = [screened.corpus.signal(rule) for rule in rules]
    return sampling.measure(executor, screened.samples(), signals)[1:]


def curves(
    executor: Executor, screened: Screened, rules: dict[str, Rule], shares: Floats
) -> list[Curve]:
    """Return each signal's curves, at the thresholds that come nearest to removing these shares."""
    table, valuation = measured(executor, screened, list(rules.values())), screened.valuation
    found = [
        (name, replace(rule, drop_if=drop_if), values, thresholds)
        for (name, rule), values in zip(rules.items(), table, strict=True)
        for drop_if in DIRECTIONS
        if (thresholds := _thresholds(values, valuation.tokens, drop_if, shares))
    ]
    family = [at_thresholds(values, rule.drop_if, own) for _, rule, values, own in found]
    rest = zip(family, valuation.effects(family), strict=True)
    return [Curve(*first, *second) for first, second in zip(found, rest, strict=True)]


def at_thresholds(values: Floats, drop_if: str, thresholds: Sequence[float]) -> Removals:
    """The thresholds go from the mildest to the harshest."""
    first = np.zeros(len(values), np.int16)
    for threshold in thresholds:
        first += ~fires(values, drop_if, threshold)
    return Removals(first, len(thresholds))


def _thresholds(values: Floats, tokens: Floats, drop_if: str, shares: Floats) -> list[float]:
    sign, known = (1 if drop_if == "<" else -1), ~np.isnan(values)
    levels, place = np.unique(sign * values[known], return_inverse=True)
    removed = np.cumsum(np.bincount(place, tokens[known]))[:-1] / tokens.sum()
    removed = removed[removed <= shares[-1]]
    cuts = sorted({int(np.abs(removed - share).argmin()) for share in shares if len(removed)})
    return [sign * shortest_between(levels[cut], levels[cut + 1]) + 0.0 for cut in cuts]


def groups(screened: Screened, column: str, sign: int) -> tuple[list[Group], int]:
    """Return a column's largest groups, the most helpful first, and how many it has in all."""
    numbers: dict[str, int] = {}
    parts, valuation = [], screened.valuation
    for sample in screened.samples():
        names, places = groups_of(sample.selection.shard, column)
        own = (names[place] for place in places[sample.rows])
        parts += [numbers.setdefault(n[0], len(numbers)) if n and n[0] else -1 for n in own]
    if not numbers:
        raise LabError(f"No document has a {column}. Take it out of screen.by=.")
    codes, values = np.array(parts), list(map(shown_url if column == "url" else str, numbers))
    sizes = np.bincount(codes[codes >= 0], valuation.tokens[codes >= 0])
    largest = np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    ranks = np.full(len(values) + 1, len(largest))
    ranks[largest] = np.arange(len(largest))
    (effects,) = valuation.effects([Removals(ranks[codes], len(largest), are_nested=False)])
    counts = np.bincount(ranks[codes]).tolist()
    found = [
        Group(float(removes), float(predicted), effects.interval(n), values[largest[n]], counts[n])
        for n, (removes, predicted) in enumerate(
            zip(effects.removes, effects.predicted, strict=True)
        )
    ]
    return sorted(found, key=lambda group: sign * group.predicted / group.removes), len(values)

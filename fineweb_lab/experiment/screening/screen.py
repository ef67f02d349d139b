"""A screen, from the baseline to its predictions."""

from dataclasses import dataclass, replace
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field, PositiveInt

from fineweb_lab.config.settings import Settings, Share
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.corpus.recipe import Recipe, Rule
from fineweb_lab.corpus.signals.names import groups_of
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.execution.choice import Machine
from fineweb_lab.experiment.arms import Arm, build_arms
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.recipe_lines import public_rule, recipe_line
from fineweb_lab.experiment.results import ScreenUsed
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.screening import curves, passes, stored
from fineweb_lab.experiment.screening.choosing import Choice, choose
from fineweb_lab.experiment.screening.curves import Curve
from fineweb_lab.experiment.screening.results import Proposed, ScreenedRule, ScreenResult
from fineweb_lab.training.devices import Layout
from fineweb_lab.training.replay import limits
from fineweb_lab.verdicts.effects import Removals

USUAL_BRANCH = 0.4
"""Runs are chaotic before about this point, so the trainer takes those steps at its own speed."""
FEWEST_STABLE = 0.2
"""Of a run's steps. In less, a branch shows too little to confirm."""
MOST_TOGETHER = 0.7
SPARE_TEXT = 1.15
"""A screen's shares are estimates, and every variant must still fill its run."""
COMBINED = "combined"
Own = TypeVar("Own", bound=Settings)


@dataclass(frozen=True)
class Screen:
    by: tuple[str, ...] = ()
    """Columns whose groups are valued, such as [topic,host]."""
    signals: tuple[str, ...] | None = None
    """By default every built-in signal, and the recipe's own."""
    thresholds: Annotated[int, Field(ge=1, le=1000)] = 20
    """For each signal in each direction, at even shares of the tokens."""
    most_removed: Share = 0.5
    """The share of the tokens that one rule may remove."""
    tested: PositiveInt = 3
    """The most rules that go into the experiment."""
    together: Share | None = None
    """The share that those rules are to remove between them."""


@dataclass(frozen=True)
class Findings:
    result: ScreenResult
    screened: stored.Screened
    ranked: list[Choice]
    """Behind each of the result's rules."""
    tested: dict[str, Rule]


def for_screening(settings: Own) -> Own:
    """Return the settings of the runs that a screen of an experiment's baseline goes through."""
    if settings.eval.half == "first":
        raise LabError(
            "A screen takes the second half of the items, and leaves the first to confirm it. "
            "Set eval.half=null."
        )
    if settings.target.epochs:
        raise LabError("A screen cannot predict what a target's repeats cost. Take `target` out.")
    branch, recipe = settings.branch, settings.recipe
    if swept := settings.sweep and settings.sweep.rule:
        if swept not in recipe.rules:
            raise unknown("rule", swept, recipe.rules)
        recipe = recipe.at({swept: None})
    if branch == "auto":
        scale = replace(settings.scale, branch=settings.scale.branch or USUAL_BRANCH)
        branch = Design(replace(settings, scale=scale, variants={})).branch
    suite = replace(settings.eval, half="second")
    return replace(settings, recipe=recipe, branch=branch, eval=suite, variants={}, sweep=None)


def pass_layout(settings: Settings, machine: Machine) -> Layout:
    steps = settings.scale.steps - Design(settings).trunk_steps
    return limits.layout(settings.scale, steps, settings.devices, machine)


def run(runner: TrialRunner, asked: Screen, command: str) -> Findings:
    settings, executor = runner.settings, runner.executor
    (baseline,) = build_arms(executor, settings, settings.every_variant)
    corpus, rules = baseline.corpus, curves.signals_of(settings.recipe, asked.signals)
    for rule in rules.values():  # A missing model, file or column shows before any training.
        corpus.signal(rule)
    for column in asked.by:
        groups_of(corpus.selections[0].shard, column)
    made = passes.reverse_passes(executor, runner.design, baseline, runner.items, runner.layout)
    tokens_computed = passes.finish(runner, made, pass_layout(settings, executor.machine))
    screened = stored.remember(settings, corpus, made, _stable_part(settings, made))
    sign, room = 1 if settings.eval.higher_is_better else -1, _room(settings, baseline)
    shares = np.linspace(0, asked.most_removed, asked.thresholds + 1)[1:]
    found = curves.curves(executor, screened, rules, shares)
    ranked = [(curve, int(np.argmax(sign * curve.effects.predicted))) for curve in found]
    ranked.sort(key=lambda pair: -sign * pair[0].effects.predicted[pair[1]])
    chosen = choose(screened.valuation, found, sign, _plans(asked, room))
    groups = {column: curves.groups(screened, column, sign) for column in asked.by}
    result = ScreenResult(
        rules=[_described(settings.recipe, *choice) for choice in ranked],
        groups={column: shown for column, (shown, _) in groups.items()},
        groups_total={column: count for column, (_, count) in groups.items()},
        variants=_proposed(settings.recipe, screened, found, chosen),
        constant=[name for name in rules if all(curve.signal != name for curve in found)],
        thresholds=sum(len(curve.thresholds) for curve in found),
        documents=len(screened.valuation.tokens),
        tokens_kept_fraction=corpus.funnel.tokens_out / corpus.funnel.tokens_in,
        screen=screened.used,
        steps_unstable=made[0].run.order.steps - screened.used.steps,
        higher_is_better=settings.eval.higher_is_better,
        source=describe_source(runner.store, corpus),
        tokens_computed=tokens_computed,
        seconds=dict(executor.seconds),
        command=command,
    )
    tested = {_name(settings.recipe, curve): curve.rule_at(place) for curve, place in chosen}
    return Findings(result, screened, ranked, tested)


def _stable_part(settings: Settings, made: list[passes.ReversePass]) -> ScreenUsed:
    """All seeds use the same steps, so that their mean predicts one branch."""
    scale, worst = settings.scale, min(made, key=lambda one: one.stable_steps)
    steps = worst.stable_steps
    if steps < min(FEWEST_STABLE * scale.steps, worst.run.order.steps):
        raise LabError(
            f"The reverse pass of {worst.label} is stable over only the last {steps} of "
            f"{scale.steps} steps, and a screen needs {FEWEST_STABLE:.0%} of them. Before that, "
            "training is chaotic and its derivative is noise. Lower scale.optimizer.learning_rate= "
            f"from {scale.optimizer.learning_rate:g}, or raise scale.batch=."
        )
    seeds = [one.run.order.seed for one in made]
    tokens, metric = steps * scale.step_tokens, settings.eval.metric
    return ScreenUsed(scale.name, metric, seeds, steps, steps / scale.steps, tokens)


def _room(settings: Settings, baseline: Arm) -> float:
    """Return the share of the baseline that a variant can do without."""
    return 1 - SPARE_TEXT * settings.scale.tokens / (baseline.tokens * settings.max_epochs)


def _plans(asked: Screen, room: float) -> list[list[float]]:
    whole = min(asked.together or max(MOST_TOGETHER, asked.most_removed), room)
    if not asked.together:
        return [np.linspace(min(asked.most_removed, room), whole, asked.tested).tolist()]
    # One rule with the whole share can beat several that each have a part.
    return [np.linspace(0, whole, count + 1)[1:].tolist() for count in range(1, asked.tested + 1)]


def _name(recipe: Recipe, curve: Curve) -> str:
    name = f"{'low' if curve.rule.drop_if == '<' else 'high'}_{curve.signal}"
    while name in recipe.rules:
        name += "_"
    return name


def _described(recipe: Recipe, curve: Curve, place: int) -> ScreenedRule:
    return ScreenedRule(
        **vars(curve.point(place)),
        name=_name(recipe, curve),
        signal=curve.signal,
        drop_if=curve.rule.drop_if,
        recipe_line=recipe_line(_name(recipe, curve), curve.rule_at(place)),
        curve=[curve.point(one) for one in range(len(curve.thresholds))],
    )


def _proposed(
    recipe: Recipe, screened: stored.Screened, searched: list[Curve], chosen: list[Choice]
) -> list[Proposed]:
    found = []
    for curve, place in chosen:
        point, name = curve.point(place), _name(recipe, curve)
        rules = {name: public_rule(curve.rule_at(place))}
        found.append(Proposed(point.removes, point.predicted, point.interval, name, rules))
    if len(chosen) > 1:
        union = Removals.one(np.any([curve.removals.drops(place) for curve, place in chosen], 0))
        effects = screened.valuation.effects([*(curve.removals for curve in searched), union])[-1]
        every = {name: rule for one in found for name, rule in one.rules.items()}
        figures = float(effects.removes[0]), float(effects.predicted[0]), effects.interval(0)
        found.append(Proposed(*figures, COMBINED, every))
    return found

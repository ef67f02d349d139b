"""What an experiment would have to train, from a store that is only read."""

from contextlib import suppress
from dataclasses import dataclass

from fineweb_lab.config.settings import Settings, Variant
from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment import checks, sweep
from fineweb_lab.experiment.arms import Arm, build_arms, has_placebo, with_placebo
from fineweb_lab.experiment.design import Design
from fineweb_lab.store.entries import NotStoredError
from fineweb_lab.training import devices


@dataclass(frozen=True)
class Workload:
    """With `seeds=auto`, that of the first look."""

    names: list[str]
    arms: int
    """Those that are compared, without any that is known to repeat another's text."""
    baseline: Arm | None
    """If the store has its corpus."""
    runs: int
    runs_cached: int
    runs_at_most: int
    trunks: int
    tokens: int
    """Of the missing runs and trunks."""


def workload(executor: Executor, design: Design) -> Workload:
    settings, seeds = design.settings, design.settings.starting_seeds
    names, variants = _variants(executor, settings)
    checks.check_known_sizes(executor, settings, variants)
    arms = _stored_arms(executor, settings, variants)
    baseline = arms[0] if arms and arms[0].name == settings.baseline_name else None
    if settings.sweep and settings.sweep.max_runs:
        rounds = sweep.round_sizes(executor.store, settings, settings.sweep, baseline)
        count = 2 + has_placebo(settings)
        runs, cached, trunks = count * seeds + sum(rounds), 0, seeds + len(rounds)
    else:
        distinct = list({arm.identity: arm for arm in arms}.values())
        count = len(names) - len(arms) + len(distinct)
        cached, trunks = _stored_runs(executor, design, distinct, baseline, count)
        runs = count * seeds
    trunks = trunks if design.branch else 0
    later = max(count - has_placebo(settings), 1) * (settings.most_seeds - seeds)
    tokens = (runs - cached) * design.own_tokens + trunks * design.trunk_tokens
    return Workload(names, count, baseline, runs, cached, runs + later, trunks, tokens)


def _variants(executor: Executor, settings: Settings) -> tuple[list[str], dict[str, Variant]]:
    variants = settings.every_variant
    names = list(variants)
    if settings.sweep:
        try:
            variants = sweep.variants(executor, settings, settings.sweep)
            names = list(variants)
        except NotStoredError:
            shares = sorted(set(settings.sweep.removed or ()))
            names, variants = (
                [settings.baseline_name, *(f"removing {share:.1%}" for share in shares)],
                {},
            )
    return [*names, *([PLACEBO] if has_placebo(settings) and len(names) > 1 else [])], variants


def _stored_arms(executor: Executor, settings: Settings, variants: dict[str, Variant]) -> list[Arm]:
    arms: list[Arm] = []
    if not variants or not executor.store.names("documents"):
        return arms
    try:
        arms = build_arms(executor, settings, variants)
        arms = with_placebo(arms, settings) if len(arms) > 1 else arms
    except NotStoredError:
        for name, variant in variants.items():
            with suppress(NotStoredError):
                arms += build_arms(executor, settings, {name: variant})
    return arms


def _stored_runs(
    executor: Executor, design: Design, arms: list[Arm], baseline: Arm | None, count: int
) -> tuple[int, int]:
    """Count the runs in the store, of `count` arms, and the trunks that the others need first."""
    first, cached, trunks = design.settings.first_seed, 0, 0
    for seed in range(first, first + design.settings.starting_seeds):
        runs = []
        for arm in arms if baseline or not design.branch else ():
            with suppress(NotStoredError):
                runs += design.runs(executor, [(arm, seed)], baseline or arm, devices.ONE_PROCESS)
        found = sum(bool(run.find()) for run in runs)
        has_trunk = bool(runs) and runs[0].stretches[0].has_models
        cached, trunks = cached + found, trunks + (found < count and not has_trunk)
    return cached, trunks

"""`plan`: what an experiment would do and cost. It computes nothing and reads no document."""

from contextlib import suppress

from fineweb_lab.ablation import history, sweep
from fineweb_lab.ablation.arms import Arm, build_arms, has_placebo, with_placebo
from fineweb_lab.ablation.trials import disk_bytes, run_of
from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Settings, Variant
from fineweb_lab.execution.executor import Executor
from fineweb_lab.reporting.results.commands import PlanResult, PowerResult
from fineweb_lab.reporting.results.experiment import PLACEBO
from fineweb_lab.reporting.results.writing import prepare_folder, write_results
from fineweb_lab.reporting.summaries.models import show_plan
from fineweb_lab.store import NotStoredError, Store
from fineweb_lab.training import devices
from fineweb_lab.verdicts import power, search

PAPER_PARAMETERS = 1_713_670_144


def run(settings: Settings) -> PlanResult:
    scale, store = settings.scale, Store.open(settings.workdir, read_only=True)
    with workspace.new_executor(store, settings.executor) as executor:
        settings = workspace.placed(settings, executor)
    names, variants = _variants(executor, settings)
    seeds, arms, searched = settings.seeds, len(names), 0
    if settings.sweep and settings.sweep.max_runs:
        thresholds = sweep.check(settings, settings.sweep)[1]
        searched = sum(search.round_sizes(thresholds, settings.sweep.max_runs))
        arms = 2 + has_placebo(settings)
    cached, twins = (0, 0) if searched else _cached_runs(executor, settings, variants)
    total = (arms - twins) * seeds + searched
    chosen = devices.numerics(settings.devices)
    # A scale that this machine would refuse is planned for the GPUs that it needs.
    if chosen.kind == "cpu" and devices.hours(scale, "cpu") > devices.LONGEST_CPU_HOURS:
        chosen = devices.numerics(devices.Devices(kind="cuda"))
    result = PlanResult(
        parameters=scale.model.parameters,
        parameters_untied=scale.model.parameters + scale.model.embedding_parameters,
        tokens_per_run=scale.tokens,
        runs_total=total,
        runs_cached=cached,
        variants=names,
        scale=scale.name,
        seeds=seeds,
        gpu_hours=(total - cached) * devices.hours(scale, "cuda"),
        core_hours=(total - cached) * devices.hours(scale, "cpu"),
        device=chosen.kind,
        disk_bytes=disk_bytes(total - cached, scale, chosen, 1),
        power=_power(store, settings, max(arms - twins - 1, 1)),
        paper_setting=settings.paper.setting if settings.paper else None,
    )
    prepare_folder(settings.out)
    write_results(settings.out, result)
    show_plan(result)
    return result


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


def _cached_runs(
    executor: Executor, settings: Settings, variants: dict[str, Variant]
) -> tuple[int, int]:
    """Count the runs in the store, and the arms that are known to repeat another's text."""
    arms: list[Arm] = []
    if not variants or not (executor.store.root / "runs").exists():
        return 0, 0
    try:
        arms = build_arms(executor, settings, variants)
        arms = with_placebo(arms, settings) if len(arms) > 1 else arms
    except NotStoredError:
        for name, variant in variants.items():
            with suppress(NotStoredError):
                arms += build_arms(executor, settings, {name: variant})
    distinct = {arm.identity: arm for arm in arms}.values()
    seeds = range(settings.first_seed, settings.first_seed + settings.seeds)
    runs = [run_of(settings, arm, seed, devices.ONE_PROCESS) for arm in distinct for seed in seeds]
    return sum(bool(run.find()) for run in runs), len(arms) - len(distinct)


def _power(store: Store, settings: Settings, variants: int) -> PowerResult | None:
    is_paper = settings.scale.model.parameters == PAPER_PARAMETERS
    if found := history.known_noise(store, settings):
        noise, origin = found[0], f"{found[1]} comparisons in the store"
    elif is_paper and settings.eval.metric == "acc_norm":
        noise, origin = power.FINEWEB_NOISE, "FineWeb's three unpaired baselines"
    else:
        return None
    level, difference = settings.power.level, settings.power.difference
    return PowerResult(
        origin,
        settings.eval.metric,
        level,
        power.detectable(noise, settings.seeds, variants, level),
        difference,
        power.seeds_needed(noise, difference, variants, level) if difference else None,
    )

"""Handing an experiment's result to the terminal, to `out` and to W&B."""

from collections.abc import Sequence
from dataclasses import asdict

from fineweb_lab.ablation.arms import Arm
from fineweb_lab.ablation.trials import Bench, Trial
from fineweb_lab.config.recipe_files import write_recipes
from fineweb_lab.config.settings import BASELINE
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.keys import library_version
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.report import write_report
from fineweb_lab.reporting.results import (
    ExperimentResult,
    SweepResult,
    VariantResult,
    write_results,
)
from fineweb_lab.reporting.tracking import TrackedRun, Tracker

LIBRARIES = ("fineweb_lab", "datatrove", "trafilatura", "nanotron", "lighteval", "torch")


def summarise(
    bench: Bench,
    arms: Sequence[Arm],
    variants: list[VariantResult],
    seeds: range,
    sweep: SweepResult | None,
) -> ExperimentResult:
    settings = bench.settings
    asked = sweep and f"Which threshold of {sweep.rule} makes the best model?"
    return ExperimentResult(
        name=settings.name or "experiment",
        question=settings.question or asked or "Which variant makes the best model?",
        baseline=BASELINE,
        metric=settings.eval.metric,
        higher_is_better=settings.eval.higher_is_better,
        margin=settings.eval.equivalence_margin,
        scale=settings.scale.name,
        parameters=settings.scale.model.parameters,
        tokens_per_run=settings.scale.tokens,
        device=f"{bench.numerics.kind}, {bench.numerics.precision}",
        seeds=list(seeds),
        runs_trained=len(bench.trained),
        runs_cached=len(bench.used) - len(bench.trained),
        variants=variants,
        source=describe_source(bench.store, arms[0].corpus),
        sweep=sweep,
        seconds=dict(bench.executor.seconds),
        versions={name: library_version(name) for name in LIBRARIES},
    )


def publish(bench: Bench, arms: Sequence[Arm], result: ExperimentResult) -> None:
    """W&B comes last, so that it can neither delay nor lose a result."""
    settings, out = bench.settings, bench.settings.out
    write_results(out, result)
    terminal.show_experiment(result)
    write_recipes(out / "variants", {arm.name: arm.corpus.recipe for arm in arms})
    write_report(out / "report.html", result)
    terminal.say(f"Wrote report.html, results.json and each variant's recipe to {out}.")
    if settings.wandb.mode != "disabled":
        tracker = Tracker(bench.store, settings.wandb.project, settings.wandb.entity)
        tracker.log(result, [_tracked(trial) for trial in bench.used.values()])
        if settings.wandb.mode == "auto":
            tracker.upload_in_background()


def _tracked(trial: Trial) -> TrackedRun:
    run, scale = trial.run, trial.run.scale
    steps = [] if run.diverged else run.export_steps
    config = {"variant": trial.arm.name, "seed": run.order.seed, "scale": asdict(scale)}
    return TrackedRun(
        run.key,
        f"{trial.arm.name}-seed{run.order.seed}",
        config,
        scale.step_tokens,
        lambda: run.curve,
        lambda: {step: trial.scores(step).summary() for step in steps},
    )

"""An experiment, from variants to verdicts."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.evaluation.scoring import Scores
from fineweb_lab.experiment import history, sweep
from fineweb_lab.experiment.arms import Arm, build_arms
from fineweb_lab.experiment.deciding import decide, next_step
from fineweb_lab.experiment.results import ExperimentResult, SweepResult, VariantResult
from fineweb_lab.experiment.runner import TrialRunner
from fineweb_lab.experiment.screening import predicting, stored
from fineweb_lab.store.keys import library_version, lineage
from fineweb_lab.training.run import Run


def conduct(runner: TrialRunner) -> tuple[list[Arm], ExperimentResult]:
    settings = runner.settings
    if settings.sweep:
        arms, variants, swept, seeds = sweep.run(runner, settings.sweep)
    else:
        arms, swept = build_arms(runner.executor, settings, settings.every_variant), None
        variants, seeds = decide(runner, arms, settings.first_seed)
    result = _summarise(runner, arms, variants, seeds, swept)
    _add_predictions(runner, arms, result)
    result.across_scales = history.remember(runner.store, runner.design, arms, result)
    result.next_step = next_step(runner, result)
    return arms, result


def _add_predictions(runner: TrialRunner, arms: Sequence[Arm], result: ExperimentResult) -> None:
    screened = stored.find(runner.store, arms[0].corpus, runner.settings)
    if screened and (effects := predicting.of_arms(screened, arms[1:])):
        result.screen = screened.used
        result.variants = [
            replace(v, predicted=float(own.predicted[0]), predicted_interval=own.interval(0))
            if (own := effects.get(v.name))
            else v
            for v in result.variants
        ]


def _summarise(
    runner: TrialRunner,
    arms: Sequence[Arm],
    variants: list[VariantResult],
    seeds: range,
    swept: SweepResult | None,
) -> ExperimentResult:
    settings = runner.settings
    trained = sum(trial.run.name in runner.trained for trial in runner.used.values())
    asked = swept and f"Which threshold of {swept.rule} makes the best model?"
    return ExperimentResult(
        name=settings.name or "experiment",
        question=settings.question or asked or "Which variant makes the best model?",
        baseline=settings.baseline_name,
        metric=settings.eval.metric,
        higher_is_better=settings.eval.higher_is_better,
        margin=runner.design.margin,
        scale=settings.scale.name,
        parameters=settings.scale.model.parameters,
        tokens_per_run=settings.scale.tokens,
        device=f"{runner.numerics.kind}, {runner.numerics.precision}",
        seeds=list(seeds),
        runs_trained=trained,
        runs_cached=len(runner.used) - trained,
        variants=variants,
        source=describe_source(runner.store, arms[0].corpus, [c for a in arms for c in a.corpora]),
        sweep=swept,
        seconds=dict(runner.executor.seconds),
        versions=_versions(arms),
        paper=settings.paper,
        start_from=settings.start_from,
        target=asdict(settings.target) if settings.target.epochs else None,
        branch=runner.design.branch,
        tokens_computed=sum(run.tokens_computed for run in runner.trained.values()),
    )


def _versions(arms: Sequence[Arm]) -> dict[str, str]:
    """Return those of every library that has shaped a result."""
    measures = [measure for arm in arms for corpus in arm.corpora for measure in corpus.measures]
    kinds = lineage(Run, Scores, *map(type, measures))
    names = ["fineweb_lab", "datatrove", "trafilatura", *(n for k in kinds for n in k.libraries)]
    return {name: library_version(name) for name in names}

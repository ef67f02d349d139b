"""An experiment, from variants to verdicts."""

from fineweb_lab.ablation import history, publishing, sweep
from fineweb_lab.ablation.arms import build_arms, with_placebo
from fineweb_lab.ablation.judging import judge
from fineweb_lab.ablation.trials import Bench
from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus.sources import files
from fineweb_lab.errors import LabError
from fineweb_lab.reporting.results.experiment import ExperimentResult


def run(settings: Settings) -> ExperimentResult:
    check(settings)
    with workspace.opened(settings) as space:
        settings, bench = space.settings, Bench(space.executor, space.settings)
        if settings.sweep:
            arms, variants, swept, seeds = sweep.run(bench, settings.sweep)
        else:
            seeds, swept = range(settings.first_seed, settings.first_seed + settings.seeds), None
            arms = build_arms(space.executor, settings, settings.every_variant)
            variants = judge(bench.trials(with_placebo(arms, settings), seeds), settings.eval)
        result = publishing.summarise(bench, arms, variants, seeds, swept)
        history.remember(space.store, settings, result)
        result.across_scales = history.across_scales(space.store, settings)
        report = publishing.publish(bench, arms, result)
    publishing.track(bench, report)
    if diverged := [cause for variant in variants for cause in variant.diverged]:
        raise LabError(
            f"{len(diverged)} run(s) diverged and have no score ({diverged[0]}). "
            "Lower scale.optimizer.learning_rate=."
        )
    return result


def check(settings: Settings) -> None:
    """Refuse a question that cannot be asked, before anything is read."""
    if settings.sweep:
        sweep.check(settings, settings.sweep)
    elif not settings.variants:
        raise LabError(
            "There is nothing to compare. Name an experiment, such as "
            "experiment=filter_lines_ratio; --help lists them."
        )
    for source in {p.source for v in settings.every_variant.values() for p in v.ingredients}:
        if source.kind == "files":
            files.list_files(*source.paths)

"""An experiment, from variants to verdicts."""

from fineweb_lab.ablation import history, sweep
from fineweb_lab.ablation.arms import build_arms, with_placebo
from fineweb_lab.ablation.judging import judge
from fineweb_lab.ablation.publishing import publish, summarise
from fineweb_lab.ablation.trials import Bench
from fineweb_lab.config.settings import BASELINE, Settings
from fineweb_lab.corpus.sources import files
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.reporting.results import ExperimentResult, prepare_folder
from fineweb_lab.store import Store


def run(settings: Settings) -> ExperimentResult:
    check(settings)
    prepare_folder(settings.out)
    store = Store.open(settings.workdir)
    with Executor(store, settings.executor.workers) as executor:
        bench = Bench(executor, settings)
        if settings.sweep:
            arms, variants, swept, seeds = sweep.run(bench, settings.sweep)
        else:
            seeds, swept = range(settings.first_seed, settings.first_seed + settings.seeds), None
            arms = build_arms(
                executor, settings, {BASELINE: settings.baseline, **settings.variants}
            )
            variants = judge(bench.trials(with_placebo(arms, settings), seeds), settings.eval)
    result = summarise(bench, arms, variants, seeds, swept)
    history.remember(store, settings, result)
    result.across_scales = history.across_scales(store, settings)
    publish(bench, arms, result)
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
    for source in {variant.source for variant in (settings.baseline, *settings.variants.values())}:
        if source.kind == "files":
            files.list_files(*source.paths)

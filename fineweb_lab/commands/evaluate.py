"""`evaluate`: score any Hugging Face causal model on a suite."""

from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Settings
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.evaluation.scoring import Scores
from fineweb_lab.execution.stage import Stage
from fineweb_lab.files import write_atomically
from fineweb_lab.pretrained import locate_model
from fineweb_lab.reporting.results.commands import EvaluationResult
from fineweb_lab.reporting.results.writing import write_results
from fineweb_lab.reporting.summaries.models import show_evaluation
from fineweb_lab.training import devices


def run(settings: Settings) -> EvaluationResult:
    if not settings.model:
        raise LabError("evaluate needs model=: a name on the Hugging Face Hub, or a folder.")
    with workspace.opened(settings) as space:
        items, model = (
            Items.of(space.store, settings.eval),
            locate_model(space.store, settings.model),
        )
        space.executor.run_all([Stage("Preparing benchmarks", [items], needs_network=True)])
        kind, cores = devices.numerics(space.settings.devices).kind, space.executor.machine.cores
        scores = Scores(space.store, model.content, items, kind, model.folder, cores)
        space.executor.run_all([Stage("Evaluating", [scores], runs_models=True)])
        metric = settings.eval.metric
        result = EvaluationResult(
            settings.model, settings.eval.name, metric, scores.mean(metric), scores.by_task()
        )
        write_atomically(settings.out / "items.jsonl", scores.as_jsonl())
        write_results(settings.out, result)
    show_evaluation(result)
    return result

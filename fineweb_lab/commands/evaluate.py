"""`evaluate`: score any Hugging Face causal model on a suite."""

from fineweb_lab.config.settings import Settings
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.evaluation.models import locate_model
from fineweb_lab.evaluation.scoring import Scores
from fineweb_lab.execution.executor import Executor
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.results import EvaluationResult, prepare_folder, write_results
from fineweb_lab.store import Store, write_atomically
from fineweb_lab.training import devices


def run(settings: Settings) -> EvaluationResult:
    if not settings.model:
        raise LabError("evaluate needs model=: a name on the Hugging Face Hub, or a folder.")
    prepare_folder(settings.out)
    store = Store.open(settings.workdir)
    with Executor(store, settings.executor.workers) as executor:
        items = Items.of(store, settings.eval)
        folder, key = locate_model(store, settings.model)
        executor.run("Preparing benchmarks", [items])
        kind = devices.numerics(settings.devices).kind
        scores = Scores(store, key, items, kind, folder, executor.workers)
        executor.run("Evaluating", [scores])
    metric = settings.eval.metric
    result = EvaluationResult(
        settings.model, settings.eval.name, metric, scores.mean(metric), scores.by_task()
    )
    write_atomically(settings.out / "items.jsonl", scores.as_jsonl())
    write_results(settings.out, result)
    terminal.show_evaluation(result)
    return result

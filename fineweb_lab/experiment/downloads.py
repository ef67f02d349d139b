"""What an experiment downloads, beside its sources."""

from fineweb_lab.config.settings import ExperimentOptions, Settings
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.evaluation.items import Items
from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.stage import Stage
from fineweb_lab.experiment import sweep
from fineweb_lab.experiment.arms import training_tokenizer
from fineweb_lab.experiment.starting import started
from fineweb_lab.tokens.tokenizer import load_tokenizer


def corpora(settings: Settings) -> list[CorpusSpec]:
    """Return each corpus that it builds, with one threshold standing for all of a sweep's."""
    parts = [part for variant in settings.every_variant.values() for part in variant.ingredients]
    found = [settings.corpus(part) for part in parts]
    if settings.sweep:
        rule, _ = sweep.check(settings, settings.sweep)
        found.append(settings.corpus(sweep.at_threshold(settings, rule, 0)))
    return found


def download(executor: Executor, settings: ExperimentOptions) -> Items:
    """Put the tokenizers, models, lists and benchmarks in the store."""
    store = executor.store
    load_tokenizer(store)
    training_tokenizer(store, started(store, settings))
    lists = [task for corpus in corpora(settings) for task in corpus.outline(store).prerequisites]
    items = Items.of(store, settings.eval)
    executor.run_all([Stage("Preparing benchmarks and lists", [items, *lists], needs_network=True)])
    return items

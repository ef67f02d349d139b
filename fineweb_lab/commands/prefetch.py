"""`prefetch`: download what an experiment needs, for compute nodes that are offline."""

from dataclasses import replace

from fineweb_lab.ablation import sweep
from fineweb_lab.ablation.arms import new_corpus, training_tokenizer
from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus.gather import list_files
from fineweb_lab.evaluation.items import Items
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.pretrained import locate_model
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.results.upkeep import PrefetchResult
from fineweb_lab.reporting.results.writing import write_unless_taken
from fineweb_lab.tokenizer import load_tokenizer


def run(settings: Settings) -> PrefetchResult:
    parts = [part for variant in settings.every_variant.values() for part in variant.ingredients]
    corpora = [new_corpus(settings, part) for part in parts]
    if settings.sweep:
        rule, _ = sweep.check(settings, settings.sweep)
        corpora.append(new_corpus(settings, sweep.at_threshold(settings, rule, 0)))
    # Here, whatever the executor: this is the machine that has the network.
    with workspace.opened(replace(settings, executor=ExecutorChoice(workers=1))) as space:
        store = space.store
        load_tokenizer(store)
        training_tokenizer(store, settings)
        for corpus in corpora:
            corpus.find_signals(store)
        files = {source: len(list_files(store, source)) for source in {p.source for p in parts}}
        models = [settings.model, settings.classifier.labels and settings.classifier.encoder]
        for name in filter(None, models):
            locate_model(store, name)
        items = Items.of(store, settings.eval)
        lists = [task for corpus in corpora for task in corpus.prerequisites]
        space.executor.run("Preparing benchmarks and lists", [items, *lists])
        remote = sum(count for source, count in files.items() if source.is_remote)
        result = PrefetchResult(len(items.all), sum(files.values()), remote)
        write_unless_taken(settings.out, result)
    terminal.say(f"Every model and list is at hand, with {result.items:,} evaluation items.")
    if remote:
        terminal.say(
            f"The source's {remote:,} files stay remote, so extraction needs nodes that reach them."
        )
    return result

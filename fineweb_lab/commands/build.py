"""`build`: apply a recipe and write the corpus."""

from dataclasses import asdict

from fineweb_lab.ablation.arms import new_corpus
from fineweb_lab.commands import workspace
from fineweb_lab.config.reproduction import as_yaml, public_recipe
from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus import destinations, export
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.card import write_card
from fineweb_lab.reporting.results.commands import BuildResult
from fineweb_lab.reporting.results.writing import write_results
from fineweb_lab.reporting.summaries.corpora import show_funnel


def run(settings: Settings) -> BuildResult:
    out, recipe = settings.out, settings.recipe
    destinations.check_destination(out, settings.source.paths)
    if settings.out_url:
        destinations.check_apart(settings.out_url, settings.source.paths)
    with workspace.opened(settings, (*destinations.FOLDERS, destinations.CARD)) as space:
        executor, corpus = space.executor, new_corpus(space.settings, settings.baseline)
        executor.warm_up(export.__name__)
        gather(executor, [corpus])
        export.export(executor, corpus, out, settings.export.samples, settings.export.tokens)
        source, seconds = describe_source(space.store, corpus), dict(executor.seconds)
        result = BuildResult(**asdict(corpus.funnel), source=source, seconds=seconds)
        write_card(out, result, as_yaml(public_recipe(recipe)), asdict(recipe))
        write_results(out, result)
    show_funnel(result)
    shown = settings.shown_out
    terminal.say(f"Wrote the corpus to {shown}/data, and its card to {shown}/README.md.")
    return result

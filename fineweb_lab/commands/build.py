"""`build`: apply a recipe and write the corpus."""

from dataclasses import asdict

from fineweb_lab.config.recipe_files import recipe_yaml
from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus import export
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.execution.executor import Executor
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.card import write_card
from fineweb_lab.reporting.results import BuildResult, prepare_folder, write_results
from fineweb_lab.store import Store


def run(settings: Settings) -> BuildResult:
    source, out = settings.source, settings.out
    export.check_destination(out, source.paths)
    prepare_folder(out)
    store = Store.open(settings.workdir)
    corpus = Corpus(source, settings.recipe, settings.language_model_for(source))
    with Executor(store, settings.executor.workers) as executor:
        executor.warm_up(export.__name__)
        gather(executor, [corpus])
        export.export(executor, corpus, out, settings.export.samples, settings.export.tokens)
    described = describe_source(store, corpus)
    result = BuildResult(**asdict(corpus.funnel), source=described, seconds=dict(executor.seconds))
    recipe = settings.recipe
    write_card(out, result, recipe_yaml(recipe), asdict(recipe))
    write_results(out, result)
    terminal.show_funnel(result)
    terminal.say(f"Wrote the corpus to {out / 'data'}, and its card to {out / 'README.md'}.")
    return result

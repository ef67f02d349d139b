"""Download what an experiment needs, for nodes that are offline."""

from dataclasses import dataclass, replace

from fineweb_lab import workspace
from fineweb_lab.commands.classifier import Classifier
from fineweb_lab.config.settings import ExperimentOptions
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.experiment import downloads
from fineweb_lab.io.pretrained import locate_model
from fineweb_lab.output.results import publish_unless_taken
from fineweb_lab.reporting.terminal import say


@dataclass(frozen=True, kw_only=True)
class Options(ExperimentOptions):
    model: str | None = None
    """A model that `evaluate` will need."""
    classifier: Classifier = Classifier()


@dataclass(frozen=True)
class Result:
    items: int
    source_files: int
    remote_files: int


def run(options: Options) -> Result:
    sources = {corpus.source for corpus in downloads.corpora(options)}
    # Here, whatever the executor: this is the machine that has the network.
    with workspace.opened(replace(options, executor=ExecutorChoice(workers=1))) as space:
        store, items = space.store, downloads.download(space.executor, options)
        files = {source: len(source.listing(store).files) for source in sources}
        encoder = options.classifier.encoder if options.classifier != Classifier() else None
        for name in filter(None, [options.model, encoder]):
            locate_model(store, name)
        remote = sum(count for source, count in files.items() if source.is_remote)
        result = Result(len(items.all), sum(files.values()), remote)
        publish_unless_taken(options.output(), result)
    say(f"Every model and list is at hand, with {result.items:,} evaluation items.")
    if remote:
        say(
            f"The source's {remote:,} files stay remote, so extraction needs nodes that reach them."
        )
    return result

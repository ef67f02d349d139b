"""A fastText model that tells a better corpus from a worse one."""

import shutil
from dataclasses import dataclass

from fineweb_lab import workspace
from fineweb_lab.commands.classifier.options import Options
from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.labelling import two_corpora
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.output.results import write_results
from fineweb_lab.reporting.terminal import say


@dataclass(frozen=True)
class FastTextResult:
    accuracy: float
    """The mean of the two corpora's, on held-out documents."""
    documents: int
    """Of each."""
    test_documents: dict[str, int]
    in_both: int


def run(options: Options) -> FastTextResult:
    output, documents = options.output(two_corpora.MODEL), options.classifier.documents
    with workspace.opened(options, output) as space:
        specs = [CorpusSpec(corpus.source, Recipe(), "packaged") for corpus in options.corpora]
        corpora = gather(space.executor, specs, documents * sampling.TOKENS_PER_DOCUMENT)
        better, worse = (tuple(sampling.sample(corpus, documents)) for corpus in corpora)
        task = two_corpora.TellApart(space.store, better, worse)
        space.executor.run("Fitting", [task])
        result = FastTextResult(**task.entry.meta)
        with output.writing() as folder:
            shutil.copyfile(task.entry.folder / two_corpora.MODEL, folder / two_corpora.MODEL)
            write_results(folder, result)
    learnt, tested = result.documents, sum(result.test_documents.values())
    say(f"Accuracy {result.accuracy:.1%} on {tested:,} held-out documents. Chance is 50%.", "bold")
    say(f"It learnt from {learnt:,} documents of each corpus.")
    if result.in_both:
        say(f"{result.in_both:,} document(s) are in both corpora, and count as better.")
    if (seen := learnt / corpora[1].funnel.documents_out) > 0.05:
        say(
            f"That is {seen:.0%} of the worse corpus, which now scores lower than other text would."
        )
    say("To test it:")
    model = f"{output.shown}/{two_corpora.MODEL}"
    print(f"  experiment=quality_classifier recipe.rules.quality.model={model}")
    return result

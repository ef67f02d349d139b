"""`inspect`: what each rule removes, with the documents. It trains nothing."""

from dataclasses import asdict

from fineweb_lab.ablation.arms import new_corpus
from fineweb_lab.commands import workspace
from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus import fates
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.inspection import inspect_rules
from fineweb_lab.corpus.provenance import describe_source, source_name
from fineweb_lab.errors import LabError
from fineweb_lab.reporting import terminal
from fineweb_lab.reporting.inspection_page import MOST_URLS, write_inspection
from fineweb_lab.reporting.results.commands import InspectResult
from fineweb_lab.reporting.results.writing import write_results
from fineweb_lab.reporting.summaries.corpora import show_inspection

AUTO_TOKENS = 50_000_000
"""How much of a remote source to keep, unless told."""


def run(settings: Settings) -> InspectResult:
    url = settings.inspect.url
    with workspace.opened(settings) as space:
        corpus = new_corpus(space.settings, settings.baseline)
        gather(space.executor, [corpus], AUTO_TOKENS)
        if not corpus.selections:
            raise LabError("The source has no document with text. `build` says what it holds.")
        funnel, names = corpus.funnel, dict.fromkeys(corpus.reason_names)
        result = InspectResult(
            {
                name: {
                    "documents": funnel.dropped.get(name, 0),
                    "tokens": funnel.tokens_dropped.get(name, 0),
                }
                for name in names
            },
            asdict(funnel),
            describe_source(space.store, corpus),
            [asdict(fate) for fate in fates.explain(corpus, url)] if url else None,
        )
        if not url:
            sizes, largest = fates.clusters(corpus)
            write_inspection(
                settings.out,
                source_name(corpus.source),
                result,
                [asdict(view) for view in inspect_rules(space.executor, corpus)],
                (sizes, [asdict(cluster) for cluster in largest]),
                fates.every_fate(corpus, MOST_URLS + 1),
            )
        write_results(settings.out, result)
    show_inspection(result)
    if not url:
        terminal.say(
            f"The histograms, sliders and documents are in {settings.shown_out}/report.html."
        )
    return result

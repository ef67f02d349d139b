"""Show what each rule removes, or why one URL was dropped."""

from dataclasses import asdict, dataclass
from typing import Any

from fineweb_lab import workspace
from fineweb_lab.config.settings import CorpusOptions
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.gather import gather, gather_sample
from fineweb_lab.corpus.inspection import outcomes
from fineweb_lab.corpus.inspection.rule_views import RuleView, inspect_rules
from fineweb_lab.corpus.provenance import describe_source, source_name
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.output.results import publish, publishing
from fineweb_lab.reporting import pages, wording
from fineweb_lab.reporting.inspection_page import MOST_URLS, Inspection, takeaways
from fineweb_lab.reporting.terminal import say, show

AUTO_TOKENS = 50_000_000
"""How much of a remote source to keep, unless told."""


@dataclass(frozen=True)
class Inspect:
    url: str | None = None
    """A URL or an id to look up, in place of writing the page."""


@dataclass(frozen=True, kw_only=True)
class Options(CorpusOptions):
    inspect: Inspect = Inspect()


@dataclass(frozen=True)
class Result:
    rules: dict[str, dict[str, int]]
    """The `documents` and `tokens` that each takes."""
    funnel: dict[str, Any]
    source: dict[str, Any]
    url: list[dict[str, str]] | None
    """What became of each record with `inspect.url`."""


def run(options: Options) -> Result:
    url = options.inspect.url
    output = options.output(*() if url else pages.FILES)
    with workspace.opened(options, output) as space:
        reading = gather if url else gather_sample  # One URL is looked for in all of the source.
        (corpus,) = reading(space.executor, [space.options.corpus()], AUTO_TOKENS)
        if not corpus.selections:
            raise LabError("The source has no document with text. `build` says what it holds.")
        funnel, names = corpus.funnel, dict.fromkeys(corpus.reason_names)
        result = Result(
            {
                name: {
                    "documents": funnel.dropped.get(name, 0),
                    "tokens": funnel.tokens_dropped.get(name, 0),
                }
                for name in names
            },
            asdict(funnel),
            describe_source(space.store, corpus),
            [asdict(one) for one in outcomes.explain(corpus, url)] if url else None,
        )
        if url:
            publish(output, result)
        else:
            views = inspect_rules(space.executor, corpus)
            overrides = None if options.variant else options.overrides
            page = Inspection(
                source_name(corpus.source),
                result.funnel,
                result.source,
                views,
                {view.name: takeaways(corpus, view.name, overrides) for view in views},
                *outcomes.clusters(corpus),
                outcomes.every_outcome(corpus, MOST_URLS + 1),
                _add_predictions(space.executor, corpus, views),
            )
            with publishing(output, result) as folder:
                page.write(folder)
    _show(result)
    if not url:
        say(f"The histograms, sliders and documents are in {output.shown}/report.html.")
    return result


def _add_predictions(executor: Executor, corpus: Corpus, views: list[RuleView]) -> str | None:
    """Give each rule a screen's prediction at each stop. Return what the predictions are of."""
    if not views or not executor.store.names("screens"):
        return None
    from fineweb_lab.experiment.screening import predicting, stored

    if not (screened := stored.find(executor.store, corpus)):
        return None
    rules = [(corpus.recipe.active_rules[view.name], view.stops) for view in views]
    for view, own in zip(views, predicting.of_stops(executor, screened, rules), strict=True):
        view.predicted = own
    return wording.slider_note(screened.used, screened.entry.meta["method"] == corpus.method)


def _show(result: Result) -> None:
    if result.url is None:
        show(wording.funnel(result.funnel))
    for one in result.url or ():
        snapshot = f" in {one['snapshot']}" if one["snapshot"] else ""
        verb = "kept" if one["reason"] == "kept" else f"dropped by {one['reason']}"
        say(f"{one['url']}{snapshot} is {verb}{': ' * bool(one['detail'])}{one['detail']}.")
    if result.url == []:
        say("No record that was read has this URL or id.")
    for note in (*wording.share_notes(result.funnel), *wording.source_notes(result.source)):
        say(note)

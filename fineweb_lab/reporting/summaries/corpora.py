"""What the commands that read documents print."""

from dataclasses import asdict

from fineweb_lab.reporting import discovery_page, wording
from fineweb_lab.reporting.results.commands import (
    BuildResult,
    ClassifierResult,
    DiscoverResult,
    InspectResult,
    LabelResult,
)
from fineweb_lab.reporting.tables import Table
from fineweb_lab.reporting.terminal import say, show

CANDIDATES_SHOWN = 12


def show_funnel(result: BuildResult) -> None:
    show(wording.funnel(asdict(result)))
    for note in wording.source_notes(result.source):
        say(note)
    if not result.documents_out:
        say("No document is left. The rows above say which rules took them.")


def show_inspection(result: InspectResult) -> None:
    if result.url is None:
        show(wording.funnel(result.funnel))
    for fate in result.url or ():
        snapshot = f" in {fate['snapshot']}" if fate["snapshot"] else ""
        outcome = "kept" if fate["reason"] == "kept" else f"dropped by {fate['reason']}"
        say(f"{fate['url']}{snapshot} is {outcome}{': ' * bool(fate['detail'])}{fate['detail']}.")
    if result.url == []:
        say("No record that was read has this URL or id.")
    for note in wording.source_notes(result.source):
        say(note)


def show_discovery(result: DiscoverResult) -> None:
    if not result.candidates:
        say("No threshold removes more of the worse corpus than of the better one.")
        return
    shown = [c for n, c in enumerate(result.candidates) if n < CANDIDATES_SHOWN or c.tested]
    show(discovery_page.ranking(shown))
    say("The last two columns are shares of tokens. Starred rules are in the experiment.")


def show_labels(result: LabelResult) -> None:
    show(Table(("score", "documents"), [(str(s), f"{n:,}") for s, n in enumerate(result.by_score)]))
    say(
        f"{result.labelled:,} of {result.documents:,} documents are model-labelled, after "
        f"{result.requests:,} new request(s). {result.unparsed:,} replies hold no score, and "
        f"{result.refused:,} requests were refused."
    )


def show_classifier(result: ClassifierResult) -> None:
    rows = [(f"label {n}", *(f"{c:,}" for c in row)) for n, row in enumerate(result.confusion)]
    show(Table(("scored as", *map(str, range(len(rows)))), rows))
    spearman, f1 = ("undefined" if v is None else f"{v:.3f}" for v in (result.spearman, result.f1))
    say(f"Spearman {spearman}, and F1 {f1} at a score of 3.", "bold")
    say(
        f"That is by {result.tested_on}, on {result.test_documents:,} documents. The head learnt "
        f"from {result.documents:,}, and reads {result.layers} layer(s) of {result.encoder}."
    )
    if result.seen_in_training:
        say(f"{result.seen_in_training:,} test document(s) were trained on, which flatters this.")

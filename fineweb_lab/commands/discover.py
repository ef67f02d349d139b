"""Propose rules from a better and a worse corpus.

It ranks every signal by how far the two differ, and writes an experiment that
tests the best. Without a better corpus it screens the worse one, and ranks by
predicted effect.
"""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from pydantic import PositiveInt

from fineweb_lab import workspace
from fineweb_lab.commands import screen
from fineweb_lab.config import options as shared
from fineweb_lab.config import reproduction, variants
from fineweb_lab.config.arguments import keys_given
from fineweb_lab.config.library import Tree
from fineweb_lab.config.options import is_under
from fineweb_lab.config.recipe_files import as_config, rule_tree
from fineweb_lab.config.settings import Share, Variant
from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.corpus.gather import gather_sample
from fineweb_lab.corpus.inspection import discovery, survey
from fineweb_lab.corpus.inspection.discovery import Candidate, DiscoverResult
from fineweb_lab.corpus.provenance import source_name
from fineweb_lab.corpus.recipe import Recipe, Rule
from fineweb_lab.corpus.signals.catalogue import DESCRIPTIONS, TEXT_SIGNALS
from fineweb_lab.errors import LabError
from fineweb_lab.experiment.recipe_lines import recipe_line
from fineweb_lab.experiment.screening.results import (
    PredictedCandidate,
    ScreenedCandidates,
    ScreenResult,
)
from fineweb_lab.output.results import publishing
from fineweb_lab.reporting import pages
from fineweb_lab.reporting.discovery_page import Histogram, limits, ranking, write_discovery
from fineweb_lab.reporting.terminal import say, say_whole, show
from fineweb_lab.validation import checked

EXPERIMENT = "discovered.yaml"
CANDIDATES_SHOWN = 12
SCREENING = (
    "scale",
    "eval",
    "seeds",
    "first_seed",
    "branch",
    "start_from",
    "max_epochs",
    "devices",
)
COMPARING = ("discover.documents", "discover.most_lost")


@dataclass(frozen=True)
class Discover:
    better: str | dict[str, Any] | None = None
    """A path, or the name of a source."""
    worse: str | dict[str, Any] | None = None
    recipe: str = "raw"
    """Applied to both first. Its own signals are ranked too."""
    documents: PositiveInt = 20_000
    """Of each."""
    most_lost: Share = 0.1
    """The share of the better corpus's tokens that a rule may remove."""
    most_removed: Share = 0.5
    """The same for the worse."""
    tested: PositiveInt = 3


@dataclass(frozen=True, kw_only=True)
class Options(shared.Options):
    language_model: str | None
    corpora: tuple[Variant, Variant]
    discover: Discover = Discover()

    @classmethod
    def takes(cls, key: str) -> bool:
        """Both corpora take the source's options, such as its columns."""
        is_of_source = is_under(key, "source") and key != "source.path"
        return (
            is_of_source or is_under(key, *SCREENING) or (super().takes(key) and key != "corpora")
        )

    @classmethod
    def of(cls, tree: Tree, overrides: Sequence[str]) -> Any:
        """Without a better corpus, return the options of a screen of the worse."""
        asked = tree["discover"]
        for key in keys_given(overrides):
            is_unused = is_under(key, *(SCREENING if asked.get("better") else COMPARING))
            if is_unused and key not in shared.EVERYWHERE:
                side = "with" if asked.get("better") else "without"
                raise LabError(
                    f"discover does not use {key} {side} discover.better=. Leave it out."
                )
        if asked.get("better") or not asked.get("worse"):
            return super().of(tree, overrides)
        own = checked(Discover, asked, "discover")
        worse = variants.changed(tree, {"source": own.worse, "recipe": own.recipe}, "worse")
        limits = {"screen": {"most_removed": own.most_removed, "tested": own.tested}}
        return screen.Options.of(tree | worse | limits, overrides)

    @classmethod
    def resolve(cls, tree: Tree) -> Tree:
        asked, sides = tree["discover"], ("better", "worse")
        if not all(asked.get(side) for side in sides):
            raise LabError(
                "discover needs discover.worse=, a path or a source. Add discover.better= to "
                "compare the two, or leave it out to rank by predicted effect."
            )
        changes = {side: {"source": asked[side], "recipe": asked["recipe"]} for side in sides}
        corpora = [variants.with_source(variants.changed(tree, c, s)) for s, c in changes.items()]
        return super().resolve(tree) | {"corpora": corpora}


def run(options: Options | screen.Options) -> DiscoverResult | ScreenedCandidates:
    if isinstance(options, screen.Options):
        asked_for = replace(options.screen, signals=tuple(_rules(options.recipe)))
        return screen.screened(replace(options, screen=asked_for), EXPERIMENT, _with_candidates)
    asked, output = options.discover, options.output(*pages.FILES, EXPERIMENT)
    rules, model = _rules(options.corpora[1].recipe), options.language_model or "packaged"
    with workspace.opened(options, output) as space:
        device = space.options.devices.kind
        specs = [CorpusSpec(side.source, side.recipe, model, device) for side in options.corpora]
        corpora = gather_sample(
            space.executor, specs, sampling.TOKENS_PER_DOCUMENT * asked.documents
        )
        tables = []
        for corpus in corpora:
            if not corpus.funnel.documents_out:
                raise LabError(f"{source_name(corpus.source)} has no document to compare.")
            signals = [corpus.signal(rule) for rule in rules.values()]
            tables.append(
                sampling.measure(space.executor, sampling.sample(corpus, asked.documents), signals)
            )
        sides = {n: [discovery.Side(t[i], t[0]) for t in tables] for i, n in enumerate(rules, 1)}
        proposed = {
            name: proposal
            for name, (better, worse) in sides.items()
            if (proposal := discovery.propose(better, worse, asked.most_lost, asked.most_removed))
        }
        names = sorted(proposed, key=lambda name: -proposed[name].distance)
        tested = discovery.distinct(
            [proposed[n].fires(sides[n][1].values) for n in names], asked.tested
        )
        result = DiscoverResult(
            source_name(corpora[0].source),
            source_name(corpora[1].source),
            [table.shape[1] for table in tables],
            [Candidate(n, **asdict(proposed[n]), tested=i in tested) for i, n in enumerate(names)],
            asked.most_lost,
            asked.most_removed,
        )
        command = shlex.join(
            ["python", "-m", "fineweb_lab", f"experiment={output.shown}/{EXPERIMENT}", "out=tested"]
        )
        histograms = [_histogram(c, rules[c.signal], sides[c.signal]) for c in result.candidates]
        with publishing(output, result) as folder:
            write_discovery(folder, result, histograms, command if tested else None)
            if tested:
                text = _experiment(options.corpora[1], asked.recipe, model, rules, result)
                (folder / EXPERIMENT).write_text(text, "utf-8")
    _show(result)
    if tested:
        say(f"The histograms are in {output.shown}/report.html. To test the rules:")
        say_whole(f"  {command}")
    return result


def _with_candidates(result: ScreenResult) -> ScreenedCandidates:
    tested = {variant.name for variant in result.variants}
    candidates = [
        PredictedCandidate(
            r.signal, r.predicted, r.drop_if, r.threshold, r.removes, r.name in tested
        )
        for r in result.rules
    ]
    return ScreenedCandidates(**vars(result), candidates=candidates)


def _rules(recipe: Recipe) -> dict[str, Rule]:
    """Return every built-in signal of the text, and the recipe's own but for FineWeb-Edu's."""
    built_in = {name: Rule(name, "<") for name in TEXT_SIGNALS}
    return built_in | {n: r for n, r in recipe.rules.items() if r.is_own and n != "edu_score"}


def _histogram(candidate: Candidate, rule: Rule, sides: list[discovery.Side]) -> Histogram:
    every = np.concatenate([side.values for side in sides])
    edges, is_logarithmic = survey.histogram_edges(every, [candidate.threshold])
    better, worse = (
        np.histogram(side.values.clip(edges[0], edges[-1]), edges)[0] / len(side.values)
        for side in sides
    )
    meaning = "" if rule.is_own else DESCRIPTIONS[rule.signal]
    found = replace(rule, drop_if=candidate.drop_if, threshold=candidate.threshold, removes=None)
    line = recipe_line(f"discovered_{candidate.signal}", found)
    return Histogram(
        candidate, meaning, line, edges.tolist(), is_logarithmic, better.tolist(), worse.tolist()
    )


def _experiment(
    worse: Variant, recipe: str, model: str, rules: dict[str, Rule], result: DiscoverResult
) -> str:
    source = reproduction.public_source(worse.source.anchored())
    changes: dict[str, Any] = {}
    for found in (candidate for candidate in result.candidates if candidate.tested):
        rule = rule_tree(rules[found.signal]) | {
            "drop_if": found.drop_if,
            "threshold": found.threshold,
        }
        changes[found.signal] = {"recipe": {"rules": {f"discovered_{found.signal}": rule}}}
    tree = {
        "defaults": [{"override /recipe": recipe}, {"override /source": worse.source.kind}],
        "question": f"Do the rules that set {result.better} apart improve {result.worse}?",
        "language_model": model,
        "source": source,
        "variants": changes,
    }
    return as_config(tree)


def _show(result: DiscoverResult) -> None:
    if not result.candidates:
        say("No threshold removes more of the worse corpus than of the better one.")
        say(limits(result))
        return
    shown = [c for n, c in enumerate(result.candidates) if n < CANDIDATES_SHOWN or c.tested]
    show(ranking(shown))
    say("The last two columns are shares of tokens. Starred rules are in the experiment.")
    say(limits(result))

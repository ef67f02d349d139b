"""Apply a recipe and write the corpus as Parquet."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pydantic import PositiveInt

from fineweb_lab import workspace
from fineweb_lab.config.library import Tree
from fineweb_lab.config.settings import CorpusOptions, Ingredient, Variant
from fineweb_lab.corpus.corpus import Corpus, CorpusSpec
from fineweb_lab.corpus.export import mixes, writing
from fineweb_lab.corpus.funnel import Funnel, together
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.corpus.recipe import Language
from fineweb_lab.corpus.signals.language import LanguageId
from fineweb_lab.corpus.steps.order import deduplications
from fineweb_lab.errors import LabError
from fineweb_lab.output.output import CARD
from fineweb_lab.output.results import write_results
from fineweb_lab.reporting import provenance, wording
from fineweb_lab.reporting.card import card
from fineweb_lab.reporting.terminal import say, show
from fineweb_lab.store.entries import Store


@dataclass(frozen=True)
class Export:
    samples: tuple[PositiveInt, ...] = ()
    """Sizes in tokens of random samples, each inside the next larger."""
    tokens: bool = False
    """Whether to write datatrove's token files too."""
    dropped: bool = False
    """Whether to write the documents that were removed, with the reasons."""
    mix_tokens: PositiveInt | None = None
    """The size of a mix. Null is the largest at which no part repeats."""


@dataclass(frozen=True, kw_only=True)
class Options(CorpusOptions):
    mix: tuple[Ingredient, ...]
    export: Export = Export()

    @classmethod
    def takes(cls, key: str) -> bool:
        return super().takes(key) and key != "mix"

    @classmethod
    def resolve(cls, tree: Tree) -> Tree:
        return {"mix": []} | super().resolve(tree)


@dataclass(frozen=True)
class Part(Funnel):
    """Of a mix."""

    name: str
    weight: float
    source: dict[str, Any]


@dataclass(frozen=True)
class Result(Funnel):
    source: dict[str, Any]
    """Of a mix, its first part's."""
    seconds: dict[str, float]
    mix: list[Part] = field(default_factory=list)


def run(options: Options) -> Result:
    asked, variant = options.export, Variant(options.source, options.recipe, options.mix)
    if asked.mix_tokens and not variant.mix:
        raise LabError("export.mix_tokens is for a variant that is a mix. Try export.samples=.")
    output = options.output(*writing.FOLDERS, provenance.FOLDER, CARD)
    with workspace.opened(options, output) as space:
        executor, store = space.executor, space.store
        specs = [space.options.corpus(part) for part in variant.ingredients]
        for spec in specs:
            _check_languages(spec, store)
        executor.warm_up(writing.__name__)
        whole = corpora = gather(executor, specs)
        for corpus in corpora:
            corpus.check_repeats()
        output.check_apart([place for corpus in corpora for place in corpus.locations])
        if weights := [part.weight for part in variant.mix]:
            corpora = mixes.mixed(executor, whole, weights, asked.mix_tokens)
        with output.writing(executor) as folder:
            writing.export(executor, corpora, folder, asked.samples, asked.tokens, asked.dropped)
            provenance.write_provenance(folder, store, specs, whole, weights, asdict(asked))
            result = Result(
                **asdict(together([corpus.funnel for corpus in corpora])),
                source=describe_source(store, corpora[0]),
                seconds=dict(executor.seconds),
                mix=[_part(store, n, w, whole[n], corpora[n]) for n, w in enumerate(weights)],
            )
            notes = list(_notes(result))
            (folder / CARD).write_text(card(folder, store, asdict(result), corpora, notes), "utf-8")
            write_results(folder, result)
    show(wording.funnel(asdict(result)))
    for note in notes:
        say(note)
    if not result.documents_out:
        say("No document is left. The rows above say which rules took them.")
    say(f"Wrote the corpus to {output.shown}/data, and its card to {output.shown}/{CARD}.")
    return result


def _part(store: Store, place: int, weight: float, whole: Corpus, portion: Corpus) -> Part:
    return Part(
        **asdict(replace(portion.funnel, repeats=whole.funnel.repeats)),
        name=mixes.part_name(place, whole.source),
        weight=weight,
        source=describe_source(store, whole),
    )


def _notes(result: Result) -> Iterator[str]:
    for part in result.mix:
        share = part.tokens_written / result.tokens_written
        copies = f", of which {part.copy_tokens:,} are copies" * bool(part.copies)
        yield f"{share:.1%} of the mix is {part.name}: {part.tokens_written:,} tokens{copies}."
    for one in list(map(vars, result.mix)) or [vars(result)]:
        for note in (*wording.share_notes(one), *wording.source_notes(one["source"])):
            yield f"In {one['name']}: {note}" if result.mix else note


def _check_languages(spec: CorpusSpec, store: Store) -> None:
    """An experiment may leave the rule to its variants, but a build would keep every language."""
    recipe = spec.recipe
    if recipe.language.keep in (Language().keep, None) or "language" in recipe.active_rules:
        return
    measures = spec.outline(store).measures
    is_used = any(isinstance(m, LanguageId) or hasattr(m, "languages") for m in measures)
    if not is_used and not deduplications(recipe):
        raise LabError(
            "The recipe names languages to keep, but its rule `language` is off. Add "
            "recipe.rules.language.threshold=0.65."
        )

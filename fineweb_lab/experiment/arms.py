"""Arms: the corpora that an experiment trains on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from fineweb_lab.config.settings import Settings, Variant
from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.corpus.corpus import Corpus, CorpusSpec
from fineweb_lab.corpus.export.mixes import part_name
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.indexing.learning import learnt_tokenizer
from fineweb_lab.corpus.indexing.mixing import share_out
from fineweb_lab.corpus.indexing.tokenized import IndexTokens, indexed, token_index
from fineweb_lab.corpus.reading import Reading
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.corpus.steps.filter import Filter
from fineweb_lab.corpus.steps.order import deduplications, steps_of
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.results import MixPart
from fineweb_lab.store.entries import Store
from fineweb_lab.tokens.index import Blend, TokenIndex, apportion
from fineweb_lab.tokens.tokenizer import LEARNT, Tokenizer, load_tokenizer

POOL_BUDGETS = 6
"""What `source.tokens=auto` keeps, in budgets: enough for seeds to read different documents.

It does not follow `seeds=`, so that adding seeds keeps the pool and every finished run.
"""


@dataclass(frozen=True)
class Arm:
    name: str
    variant: Variant
    corpora: tuple[Corpus, ...]
    shares: tuple[float, ...]
    """How much of each corpus is used. Text that is there twice counts once."""
    index: TokenIndex
    placebo_tokens: int | None = None
    mix: tuple[MixPart, ...] = ()

    @property
    def corpus(self) -> Corpus:
        return self.corpora[0]

    @property
    def tokens(self) -> int:
        """By the training tokenizer."""
        return self.placebo_tokens or self.index.tokens

    @cached_property
    def tokens_kept(self) -> float:
        """By GPT-2's, with any copies."""
        sizes = (corpus.funnel.tokens_written for corpus in self.corpora)
        kept = sum(share * size for share, size in zip(self.shares, sizes, strict=True))
        return kept * self.tokens / self.index.tokens

    @property
    def identity(self) -> tuple[str, int | None]:
        """Equal for arms that keep the same text."""
        return self.index.key, self.placebo_tokens

    def index_from(self, parts: Sequence[TokenIndex]) -> TokenIndex:
        """Return its index with these in place of its portions, at the same weights."""
        if not isinstance(self.index, Blend):
            return parts[0]
        portions = list(zip(parts, self.index.weights, strict=True))
        return Blend.of(portions, sum(part.tokens for part in parts))


def training_tokenizer(store: Store, settings: Settings) -> Tokenizer | None:
    """Return None for one that is learnt, which the source must be read for."""
    choice, vocabulary = settings.scale.tokenizer, settings.scale.model.vocabulary
    tokenizer = None if choice.name == LEARNT else load_tokenizer(store, choice.name, choice.cut_to)
    if (size := tokenizer.size if tokenizer else choice.cut_to or 0) > vocabulary:
        raise LabError(
            f"The tokenizer {choice.name} has {size:,} tokens, but the vocabulary "
            f"holds {vocabulary:,}. Set scale.model.vocabulary={size}."
        )
    return tokenizer


def build_corpora(
    executor: Executor, settings: Settings, variants: Mapping[str, Variant]
) -> list[Corpus]:
    """Return a corpus for each ingredient of each variant."""
    specs = [settings.corpus(part) for v in variants.values() for part in v.ingredients]
    corpora = gather_checked(executor, settings, specs)
    for corpus in corpora:
        corpus.check_repeats()
    return corpora


def gather_checked(
    executor: Executor, settings: Settings, specs: Sequence[CorpusSpec]
) -> list[Corpus]:
    """Gather corpora, the first of which has the baseline's source."""

    def check(source: Source, reading: Reading) -> None:
        if source == specs[0].source:
            check_requirements(settings, reading)

    return gather(executor, specs, POOL_BUDGETS * settings.scale.tokens, check)


def check_requirements(settings: Settings, reading: Reading) -> None:
    """Refuse a source that cannot answer the question. Its first files have been read."""
    needs, name = settings.requires, f"experiment={settings.name}"
    # Files whose paths name no snapshot may hold any, until all have been read.
    if reading.knows_snapshots and len(found := reading.every_snapshot) < needs.snapshots:
        raise LabError(
            f"{name} needs {needs.snapshots} snapshots, and the source has "
            f"{len(found)} ({', '.join(found)}). Add files of another, or list more in "
            "source.snapshots=."
        )
    if needs.pages and not any(task.file.holds_pages for task in reading.files):
        raise LabError(f"{name} needs raw pages, and the source has only text. Give WARC files.")


def build_arms(
    executor: Executor, settings: Settings, variants: Mapping[str, Variant]
) -> list[Arm]:
    """Return an arm for each variant, or refuse one that cannot fill the budget."""
    scale = settings.scale
    tokenizer = training_tokenizer(executor.store, settings) or learnt_tokenizer(
        executor,
        settings.corpus(),
        scale.tokenizer.cut_to or scale.model.vocabulary,
        POOL_BUDGETS * scale.tokens,
    )
    corpora = build_corpora(executor, settings, variants)
    built = zip(corpora, indexed(executor, corpora, tokenizer), strict=True)
    arms = []
    for name, variant in variants.items():
        own, tasks = zip(*islice(built, len(variant.ingredients)), strict=True)
        indexes = [token_index(group, tokenizer) for group in tasks]
        if len({index.key for index in indexes}) == 1:
            share = _share(indexes[0].tokens, own[0], tasks[0])
            arms.append(Arm(name, _first_part(variant), own[:1], (share,), indexes[0]))
        else:
            arms.append(_mixed(executor, settings, Arm(name, variant, own, (), indexes[0]), tasks))
    if plain := [arm for arm in arms if not arm.mix]:
        smallest = min(plain, key=lambda arm: arm.tokens)
        _require(settings, f"Variant {smallest.name!r}", smallest.tokens, settings.scale.tokens)
    share = min(settings.pool_share(arms[0].tokens), 1)
    return [replace(arm, mix=tuple(_shrunk(part, share) for part in arm.mix)) for arm in arms]


def _shrunk(part: MixPart, share: float) -> MixPart:
    available = round(share * part.tokens_available)
    return replace(part, tokens_available=available, epochs=part.epochs / share)


def _mixed(
    executor: Executor, settings: Settings, arm: Arm, tasks: Sequence[list[IndexTokens]]
) -> Arm:
    """Give an arm of several parts its blend."""
    tokenizer, parts = arm.index.tokenizer, arm.variant.mix
    quotas = apportion(settings.scale.tokens, (part.weight for part in parts))
    names = [part_name(place, part.source) for place, part in enumerate(parts)]
    titles = [f"In variant {arm.name!r}, {name}" for name in names]
    for title, group, quota in zip(titles, tasks, quotas, strict=True):
        if not quota:
            raise LabError(f"{title} weighs too little to get one token. Raise its weight.")
        _require(settings, title, token_index(group, tokenizer).tokens, quota)
    helpings = share_out(executor, tasks, quotas, tokenizer)
    for title, helping in zip(titles, helpings, strict=True):
        _require(settings, f"{title}, sharing text with others,", helping.available, helping.tokens)
    portions = [portion for helping in helpings for portion in helping.portions()]
    sizes = [helping.available for helping in helpings]
    return replace(
        arm,
        shares=tuple(map(_share, sizes, arm.corpora, tasks)),
        index=Blend.of(portions, sum(sizes)),
        mix=tuple(
            MixPart(name, part.weight, helping.tokens, helping.available, helping.epochs)
            for name, part, helping in zip(names, parts, helpings, strict=True)
        ),
    )


def _share(tokens: int, corpus: Corpus, tasks: list[IndexTokens]) -> float:
    sizes = {task.selection.key: task.entry.meta["tokens"] for task in tasks}
    return tokens / (sum(sizes[selection.key] for selection in corpus.selections) or 1)


def _require(settings: Settings, title: str, kept: int, needed: int) -> None:
    scale = settings.scale
    if kept < settings.fewest_tokens(needed):
        repeat = f", or allow repeats with max_epochs={-(-needed // kept)}" if kept else ""
        of_it, weight = (" of it", "lower its weight, ") if needed < scale.tokens else ("", "")
        raise LabError(
            f"{title} keeps {kept:,} tokens, but scale={scale.name} trains on {needed:,}{of_it}. "
            f"Give it more input, loosen its rules, {weight}choose a smaller scale={repeat}."
        )


def _first_part(variant: Variant) -> Variant:
    return Variant(variant.mix[0].source, variant.mix[0].recipe) if variant.mix else variant


def with_placebo(arms: list[Arm], settings: Settings) -> list[Arm]:
    """Add the baseline thinned at random to the size of the harshest variant."""
    baseline = arms[0]
    if not has_placebo(settings):
        return arms
    share = min(arm.tokens_kept for arm in arms) / baseline.tokens_kept
    fewest = max(round(share * baseline.tokens), settings.fewest_tokens(settings.scale.tokens))
    thinned = fewest if fewest < baseline.tokens else None
    return [*arms, replace(baseline, name=PLACEBO, placebo_tokens=thinned)]


def has_placebo(settings: Settings) -> bool:
    """Between different sources there is nothing that dropping documents would stand for."""
    return settings.placebo and all(
        same_source(variant, settings.baseline) for variant in settings.variants.values()
    )


def same_source(variant: Variant, baseline: Variant) -> bool:
    """Whether the two choose among the same documents, so that one can be said to remove some."""

    def population(one: Variant) -> object:
        kept = [s.snapshot for s in steps_of(one.recipe) if isinstance(s, Filter) and s.snapshot]
        return one.source, kept, any(d.keep == "duplicates" for d in deduplications(one.recipe))

    first = _first_part(variant)
    is_plain = all((p.source, p.recipe) == (first.source, first.recipe) for p in variant.mix)
    return is_plain and population(first) == population(baseline)

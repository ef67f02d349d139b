"""Arms: the corpora that an experiment trains on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from fineweb_lab.config.settings import Ingredient, Settings, Variant
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.gather import gather, holds_pages
from fineweb_lab.corpus.tokenized import tokenize
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.reporting.results.experiment import PLACEBO
from fineweb_lab.store import Store
from fineweb_lab.token_index import TokenIndex, blend, blend_sizes
from fineweb_lab.tokenizer import Tokenizer, load_tokenizer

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
    """How much of each corpus is used. Only a mix has more than one, or uses less than all."""
    index: TokenIndex
    placebo_tokens: int | None = None

    @property
    def corpus(self) -> Corpus:
        return self.corpora[0]

    @property
    def tokens(self) -> int:
        """By the training tokenizer."""
        return self.placebo_tokens or self.index.tokens

    @cached_property
    def tokens_kept(self) -> float:
        """By GPT-2's."""
        kept = sum(s * c.funnel.tokens_out for s, c in zip(self.shares, self.corpora, strict=True))
        return kept * self.tokens / self.index.tokens

    @property
    def identity(self) -> tuple[str, int | None]:
        """Equal for arms that keep the same text."""
        return self.index.key, self.placebo_tokens


def training_tokenizer(store: Store, settings: Settings) -> Tokenizer:
    choice, vocabulary = settings.scale.tokenizer, settings.scale.model.vocabulary
    tokenizer = load_tokenizer(store, choice.name, choice.cut_to)
    if tokenizer.size > vocabulary:
        raise LabError(
            f"The tokenizer {choice.name} has {tokenizer.size:,} tokens, but the vocabulary "
            f"holds {vocabulary:,}. Set scale.model.vocabulary={tokenizer.size}."
        )
    return tokenizer


def new_corpus(settings: Settings, part: Variant | Ingredient) -> Corpus:
    language_model = settings.language_model_for(part.source)
    return Corpus(part.source, part.recipe, language_model, settings.devices.kind)


def build_corpora(
    executor: Executor, settings: Settings, variants: Mapping[str, Variant]
) -> list[Corpus]:
    """Return a corpus for each ingredient of each variant."""
    corpora = [new_corpus(settings, part) for v in variants.values() for part in v.ingredients]
    gather(
        executor,
        corpora,
        POOL_BUDGETS * settings.scale.tokens,
        lambda corpus: check_requirements(settings, corpus) if corpus is corpora[0] else None,
    )
    return corpora


def check_requirements(settings: Settings, corpus: Corpus) -> None:
    """Refuse a source that cannot answer the question. Its first files have been read."""
    needs, name = settings.requires, f"experiment={settings.name}"
    # Files whose paths name no snapshot may hold any, until all have been read.
    if corpus.knows_snapshots and len(found := corpus.every_snapshot) < needs.snapshots:
        raise LabError(
            f"{name} needs {needs.snapshots} snapshots, and the source has "
            f"{len(found)} ({', '.join(found)}). Add files of another, or list more in "
            "source.snapshots=."
        )
    if needs.pages and not any(holds_pages(task.file) for task in corpus.files):
        raise LabError(f"{name} needs raw pages, and the source has only text. Give WARC files.")


def build_arms(
    executor: Executor, settings: Settings, variants: Mapping[str, Variant]
) -> list[Arm]:
    """Return an arm for each variant, or refuse one that cannot fill the budget."""
    tokenizer = training_tokenizer(executor.store, settings)
    corpora = build_corpora(executor, settings, variants)
    built = zip(corpora, tokenize(executor, corpora, tokenizer), strict=True)
    arms = [_arm(n, v, list(islice(built, len(v.ingredients)))) for n, v in variants.items()]
    smallest, scale = min(arms, key=lambda arm: arm.tokens), settings.scale
    if smallest.tokens * settings.max_epochs < scale.tokens:
        epochs = -(-scale.tokens // smallest.tokens) if smallest.tokens else None
        repeat = f", or allow repeats with max_epochs={epochs}" if epochs else ""
        raise LabError(
            f"Variant {smallest.name!r} keeps {smallest.tokens:,} tokens, but scale={scale.name} "
            f"trains on {scale.tokens:,}. Give it more input, loosen its rules, "
            f"choose a smaller scale={repeat}."
        )
    return arms


def _arm(name: str, variant: Variant, parts: list[tuple[Corpus, TokenIndex]]) -> Arm:
    corpora, indexes = zip(*parts, strict=True)
    if len(parts) == 1:
        return Arm(name, variant, corpora, (1,), indexes[0])
    weights = [part.weight for part in variant.mix]
    sizes = zip(blend_sizes(indexes, weights), indexes, strict=True)
    shares = tuple(size / (index.tokens or 1) for size, index in sizes)
    return Arm(name, variant, corpora, shares, blend(indexes, weights))


def with_placebo(arms: list[Arm], settings: Settings) -> list[Arm]:
    """Add the baseline thinned at random to the size of the harshest variant."""
    baseline = arms[0]
    if not has_placebo(settings):
        return arms
    share = min(arm.tokens_kept for arm in arms) / baseline.tokens_kept
    fewest = max(round(share * baseline.tokens), -(-settings.scale.tokens // settings.max_epochs))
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
        steps = one.recipe.dedup.steps if one.recipe.dedup else []
        return one.source, one.recipe.snapshot, any(step.keep == "duplicates" for step in steps)

    return not variant.mix and population(variant) == population(baseline)

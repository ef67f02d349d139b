"""Arms: the corpora that an experiment trains on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from fineweb_lab.config.settings import PLACEBO, Settings, Variant
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.tokenized import tokenize
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store import Store
from fineweb_lab.token_index import TokenIndex
from fineweb_lab.tokenizer import Tokenizer, load_tokenizer

POOL_BUDGETS = 6
"""What `source.tokens=auto` keeps, in budgets: enough for seeds to read different documents.

It does not follow `seeds=`, so that adding seeds keeps the pool and every finished run.
"""


@dataclass(frozen=True)
class Arm:
    name: str
    corpus: Corpus
    index: TokenIndex
    placebo_tokens: int | None = None

    @property
    def tokens(self) -> int:
        """By the training tokenizer."""
        return self.placebo_tokens or self.index.tokens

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


def build_corpora(
    executor: Executor, settings: Settings, variants: Mapping[str, Variant]
) -> list[Corpus]:
    corpora = [
        Corpus(v.source, v.recipe, settings.language_model_for(v.source)) for v in variants.values()
    ]
    gather(executor, corpora, POOL_BUDGETS * settings.scale.tokens)
    return corpora


def build_arms(
    executor: Executor, settings: Settings, variants: Mapping[str, Variant]
) -> list[Arm]:
    """Return an arm for each variant, or refuse one that cannot fill the budget."""
    tokenizer = training_tokenizer(executor.store, settings)
    corpora = build_corpora(executor, settings, variants)
    indexes = tokenize(executor, corpora, tokenizer)
    arms = [Arm(*parts) for parts in zip(variants, corpora, indexes, strict=True)]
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


def with_placebo(arms: list[Arm], settings: Settings) -> list[Arm]:
    """Add the baseline thinned at random to the size of the harshest variant."""
    baseline = arms[0]
    if not has_placebo(settings):
        return arms
    share = min(arm.corpus.funnel.tokens_out for arm in arms) / baseline.corpus.funnel.tokens_out
    fewest = max(round(share * baseline.tokens), -(-settings.scale.tokens // settings.max_epochs))
    thinned = fewest if fewest < baseline.tokens else None
    return [*arms, replace(baseline, name=PLACEBO, placebo_tokens=thinned)]


def has_placebo(settings: Settings) -> bool:
    """Between different sources there is nothing that dropping documents would stand for."""
    return settings.placebo and all(v.source == settings.source for v in settings.variants.values())

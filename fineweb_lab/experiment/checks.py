"""Refusing an experiment that cannot answer its question, alike for `plan` and for the run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fineweb_lab.config import library
from fineweb_lab.config.arguments import keys_given
from fineweb_lab.config.settings import ExperimentOptions, Ingredient, Settings, Variant
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.pool.tokens import TokenCount
from fineweb_lab.corpus.reading import in_draw_order, read
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.corpus.steps.order import steps_of
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment import sweep
from fineweb_lab.experiment.arms import POOL_BUDGETS
from fineweb_lab.experiment.design import Design
from fineweb_lab.store.entries import NotStoredError
from fineweb_lab.tokens.tokenizer import GPT2, load_tokenizer

MOST_PER_GPT2_TOKEN = 8
"""No tokenizer gives more tokens than bytes, and web text has about 4.5 to each of GPT-2's."""
MOST_FOR_GPT2 = 1.1
"""Training adds an end token to each document, and masking changes a few."""


def check_question(options: ExperimentOptions) -> None:
    """Refuse what is wrong before anything is read."""
    if options.seeds != "auto" and "max_seeds" in keys_given(options.overrides):
        raise LabError(f"max_seeds is for seeds=auto, not seeds={options.seeds}. Change either.")
    Design(options).check()
    if options.sweep:
        sweep.check(options, options.sweep)
    parts = [part for variant in options.every_variant.values() for part in variant.ingredients]
    for source in {part.source for part in parts}:
        source.check()
    for part in parts:
        steps_of(part.recipe)
    _check_language(options, [part.recipe for part in parts])


def check_known_sizes(
    executor: Executor, settings: Settings, variants: Mapping[str, Variant]
) -> None:
    """Refuse a corpus that the store knows to be too small, whatever tokenizer it was read for."""
    scale = settings.scale
    is_gpt2 = scale.tokenizer.name == GPT2 and not scale.tokenizer.cut_to
    most = MOST_FOR_GPT2 if is_gpt2 else MOST_PER_GPT2_TOKEN
    for name, variant in (variants or settings.every_variant).items():
        for part in variant.ingredients:
            share = part.weight / sum(other.weight for other in variant.ingredients)
            known = _most_tokens(executor, settings, part)
            if known is not None and known * most < settings.fewest_tokens(share * scale.tokens):
                raise LabError(
                    f"{'A part of v' if variant.mix else 'V'}ariant {name!r} keeps at most "
                    f"{known:,} GPT-2 tokens, but scale={scale.name} trains on "
                    f"{round(share * scale.tokens):,}. Give it more input, or a smaller scale=."
                )


def _most_tokens(executor: Executor, settings: Settings, part: Ingredient) -> int | None:
    """Return what a recipe keeps, or else all that its source holds, if the store knows."""
    if not executor.store.names("documents"):
        return None
    with suppress(NotStoredError):
        (corpus,) = gather(executor, [settings.corpus(part)], POOL_BUDGETS * settings.scale.tokens)
        funnel = corpus.funnel
        return funnel.tokens_written + funnel.documents_out + funnel.copies
    if part.recipe.edits or part.recipe.repeat or part.recipe.steps or part.source.is_remote:
        return None
    try:
        listing = part.source.listing(executor.store)
        listing = replace(listing, files=in_draw_order(part.source, listing))
        shards = read(executor, part.source, listing, len(listing.files)).shards
    except NotStoredError:
        return None
    total = 0
    for shard in shards:
        counts = ShardReader(shard).stored(TokenCount((), load_tokenizer(executor.store)))
        if len(counts.lacking(rows := np.arange(shard.rows))):
            return None
        total += int(counts.numbers("token_count", rows).sum()) + shard.rows
    return total


def _check_language(options: ExperimentOptions, recipes: list[Recipe]) -> None:
    """The suites' own benchmarks are English, and say nothing about a corpus without any."""
    suites = [library.load(path)["tasks"] for path in library.files("eval").values()]
    is_named = any(override.lstrip("+").startswith("eval.tasks=") for override in options.overrides)
    if is_named or list(options.eval.tasks) not in suites or "heldout" in options.eval.metric:
        return
    if not any(recipe.may_keep_english for recipe in recipes):
        kept = ", ".join(recipes[0].languages_kept)
        raise LabError(
            f"The recipe keeps only {kept}, but English benchmarks would "
            "decide. Give tasks in that language under eval.custom, with 'eval.tasks=[]'. To "
            "score on English all the same, name the benchmarks in eval.tasks=."
        )

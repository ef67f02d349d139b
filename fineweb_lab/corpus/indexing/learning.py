"""A tokenizer learnt from a source, for languages that GPT-2's first tokens only spell in bytes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fineweb_lab.corpus import sampling
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task
from fineweb_lab.tokens.tokenizer import END_TOKENS, Tokenizer, load_tokenizer

DOCUMENTS = 2000
"""For each 4,096 tokens of the vocabulary."""
CHARACTERS = 5000
"""Of each document, so that a few long ones do not choose the tokens."""
# GPT-2's pattern, but with marks inside words, and with a bound for scripts without spaces.
PATTERN = r" ?[\p{L}\p{M}]{1,24}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]{1,24}|\s{1,24}(?!\S)|\s"


@dataclass(frozen=True)
class LearnMerges(Task):
    """Byte-level BPE."""

    samples: tuple[sampling.Sample, ...]
    size: int
    kind = "tokenizers"
    libraries = ("tokenizers",)

    def compute(self, folder: Path) -> Meta:
        import tokenizers
        from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split

        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
        words = Split(tokenizers.Regex(PATTERN), "isolated")
        tokenizer.pre_tokenizer = Sequence([words, ByteLevel(False, use_regex=False)])
        tokenizer.decoder = tokenizers.decoders.ByteLevel()
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=self.size,
            special_tokens=[END_TOKENS[0]],
            initial_alphabet=ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(self._texts(), trainer)
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        return {}

    def _texts(self) -> Iterator[str]:
        for sample in self.samples:
            shard = sample.selection.shard
            for rows in shard.blocks(sample.rows):
                yield from (text[:CHARACTERS] for text in ShardReader(shard).texts((), rows))


def learnt_tokenizer(executor: Executor, spec: CorpusSpec, size: int, tokens: int) -> Tokenizer:
    """Learn from all the source's text in the recipe's language, so that no filter is favoured.

    `tokens` is what `source.tokens=auto` means.
    """
    if size <= 257:
        raise LabError(f"A learnt tokenizer needs more than 257 tokens, not {size}. Give it more.")
    rules = {name: rule for name, rule in spec.recipe.active_rules.items() if name == "language"}
    recipe = Recipe(rules, spec.recipe.language, tidy_lines=spec.recipe.tidy_lines)
    (corpus,) = gather(executor, [replace(spec, recipe=recipe)], tokens)
    if not corpus.funnel.documents_out:
        raise LabError(
            f"The source has no text in {', '.join(recipe.languages_kept) or 'any language'} to "
            "learn a tokenizer from. Check the source, and the recipe's language."
        )
    samples = sampling.sample(corpus, DOCUMENTS * -(-size // 4096))
    merges = LearnMerges(executor.store, tuple(samples), size)
    executor.run("Learning a tokenizer", [merges])
    return load_tokenizer(executor.store, str(merges.entry.folder))

"""The settings of a corpus and of an experiment, and the options of commands that take them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from fineweb_lab.config import variants
from fineweb_lab.config.arguments import keys_given
from fineweb_lab.config.library import Tree
from fineweb_lab.config.options import Options, is_under
from fineweb_lab.config.paper import Paper
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.corpus.recipe import Recipe, has_script
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.suite import Suite
from fineweb_lab.tokens.tokenizer import GPT2, LEARNT
from fineweb_lab.training.devices import Devices
from fineweb_lab.training.scale import Scale

Share = Annotated[float, Field(gt=0, lt=1)]
FEWEST_SEEDS = 3
"""Where `seeds=auto` starts. Two decide almost nothing."""


@dataclass(frozen=True)
class Ingredient:
    source: Source
    recipe: Recipe
    weight: PositiveFloat


@dataclass(frozen=True)
class Variant:
    source: Source
    recipe: Recipe
    mix: tuple[Ingredient, ...] = ()
    """If given, these make the corpus, with tokens in the ratio of their weights."""

    @property
    def ingredients(self) -> tuple[Ingredient, ...]:
        return self.mix or (Ingredient(self.source, self.recipe, 1),)


@dataclass(frozen=True)
class Requirements:
    """What a source needs, to answer an experiment's question."""

    snapshots: PositiveInt = 1
    pages: bool = False


@dataclass(frozen=True)
class Sweep:
    rule: str | None = None
    values: tuple[float, ...] | None = None
    removed: tuple[Share, ...] | None = None
    max_runs: PositiveInt | None = None


@dataclass(frozen=True)
class Target:
    """The user's real run."""

    tokens: PositiveInt | None = None
    """Its budget."""
    pool_tokens: PositiveInt | None = None
    """The size of the baseline's whole corpus."""

    def __post_init__(self) -> None:
        if (self.tokens is None) != (self.pool_tokens is None):
            raise LabError(
                "A target needs both target.tokens=, the budget of your real run, and "
                "target.pool_tokens=, the size of the baseline's whole corpus."
            )

    @property
    def epochs(self) -> float | None:
        """The baseline's."""
        return self.tokens / self.pool_tokens if self.tokens and self.pool_tokens else None


@dataclass(frozen=True)
class Wandb:
    """The `wandb` settings."""

    mode: Literal["auto", "offline", "disabled"] = "auto"
    project: str = "fineweb_lab"
    entity: str | None = None


@dataclass(frozen=True, kw_only=True)
class CorpusSettings:
    source: Source
    recipe: Recipe
    language_model: str | None
    devices: Devices

    @property
    def baseline(self) -> Variant:
        return Variant(self.source, self.recipe)

    def language_model_for(self, source: Source, recipe: Recipe) -> str:
        is_glotlid = source.language_model == "lid176" and any(
            map(has_script, recipe.language.keep or ())
        )
        return self.language_model or ("glotlid" if is_glotlid else source.language_model)

    def corpus(self, part: Variant | Ingredient | None = None) -> CorpusSpec:
        source, recipe = (part or self).source, (part or self).recipe
        return CorpusSpec(
            source, recipe, self.language_model_for(source, recipe), self.devices.kind
        )


@dataclass(frozen=True, kw_only=True)
class Settings(CorpusSettings):
    """An experiment. Its own source and recipe are the baseline's."""

    scale: Scale
    eval: Suite
    name: str | None
    question: str | None
    baseline_name: str
    variants: dict[str, Variant]
    sweep: Sweep | None
    paper: Paper | None
    requires: Requirements
    start_from: str | None
    branch: Annotated[float, Field(ge=0, lt=1)] | Literal["auto"]
    seeds: PositiveInt | Literal["auto"]
    max_seeds: Annotated[int, Field(ge=FEWEST_SEEDS)]
    first_seed: NonNegativeInt
    placebo: bool
    max_epochs: PositiveInt
    target: Target = Target()

    @property
    def epochs_allowed(self) -> float:
        """A target says by itself how often each arm repeats."""
        return math.inf if self.target.epochs else self.max_epochs

    def pool_share(self, baseline_tokens: int) -> float:
        """Return how much of each corpus the target leaves: above 1 if it could do with more."""
        epochs = self.target.epochs
        return self.scale.tokens / epochs / baseline_tokens if epochs else 1

    def fewest_tokens(self, budget: float) -> int:
        """Return the least text that may fill a budget."""
        return max(math.ceil(budget / self.epochs_allowed), 1)

    @property
    def starting_seeds(self) -> int:
        return FEWEST_SEEDS if self.seeds == "auto" else self.seeds

    @property
    def most_seeds(self) -> int:
        return self.max_seeds if self.seeds == "auto" else self.seeds

    @property
    def every_variant(self) -> dict[str, Variant]:
        """The baseline comes first."""
        return {self.baseline_name: self.baseline, **self.variants}


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(Options, CorpusSettings):
    """Of a command that reads one corpus."""

    variant: str | None = None
    """With experiment=, the variant whose source and recipe to take."""

    @classmethod
    def takes(cls, key: str) -> bool:
        return super().takes(key) or is_under(key, "experiment", "variants")

    @classmethod
    def resolve(cls, tree: Tree) -> Tree:
        tree = variants.chosen(variants.resolve(super().resolve(tree)))
        if tree.get("mix") and not any(field.name == "mix" for field in fields(cls)):
            raise LabError(
                f"The variant {tree['variant']!r} is a mix, and {tree['command']} reads one "
                "corpus. Give the source and the recipe of one of its parts, or `build` it first."
            )
        return tree


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions(Options, Settings):
    """Of a command that takes an experiment's arguments."""

    wandb: Wandb

    @classmethod
    def takes(cls, key: str) -> bool:
        return super().takes(key) or is_under(key, "experiment", "compare", "devices")

    @classmethod
    def resolve(cls, tree: Tree) -> Tree:
        return variants.resolve(super().resolve(tree))

    @classmethod
    def of(cls, tree: Tree, overrides: Sequence[str]) -> Self:
        """GPT-2's first tokens are English, so a small scale learns another language's own."""
        options = super().of(tree, overrides)
        scale, is_named = options.scale, "scale.tokenizer.name" in keys_given(overrides)
        is_cut = scale.tokenizer.name == GPT2 and scale.tokenizer.cut_to
        if not is_cut or is_named or options.start_from or options.recipe.may_keep_english:
            return options
        learnt = replace(scale.tokenizer, name=LEARNT)
        return replace(options, scale=replace(scale, tokenizer=learnt))

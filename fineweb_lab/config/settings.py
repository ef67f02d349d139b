"""Everything that a command is told, as frozen dataclasses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fineweb_lab.corpus.quality.judge import Labelling
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.downloads import without_credentials
from fineweb_lab.evaluation.suite import Suite
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.housekeeping import Purpose
from fineweb_lab.reporting.results.experiment import Paper
from fineweb_lab.reporting.uploading import Wandb
from fineweb_lab.training.devices import Devices
from fineweb_lab.training.scale import Scale

Share = Annotated[float, Field(gt=0, lt=1)]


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
class Export:
    samples: tuple[PositiveInt, ...] = ()
    """Sizes in tokens of random samples, each inside the next larger."""
    tokens: bool = False
    """Whether to write datatrove's token files too."""


@dataclass(frozen=True)
class Sweep:
    rule: str | None = None
    values: tuple[float, ...] | None = None
    removed: tuple[Share, ...] | None = None
    max_runs: PositiveInt | None = None


@dataclass(frozen=True)
class Power:
    level: Share = 0.8
    difference: float | None = None


@dataclass(frozen=True)
class Compare:
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Discover:
    better: Variant | None
    worse: Variant | None
    recipe: str
    documents: PositiveInt
    most_lost: Share
    most_removed: Share
    tested: PositiveInt


@dataclass(frozen=True)
class Classifier:
    labels: str | None
    test: str | None
    encoder: str
    text: str
    score: str
    layers: PositiveInt | None


@dataclass(frozen=True)
class Inspect:
    url: str | None


@dataclass(frozen=True)
class Leaderboard:
    merge: str | tuple[str, ...]


@dataclass(frozen=True)
class Clean:
    what: Purpose | tuple[Purpose, ...]
    unused_days: NonNegativeFloat
    ask: bool


@dataclass(frozen=True)
class Settings:
    command: str
    overrides: tuple[str, ...]
    """The command line, in Hydra's grammar."""
    workdir: Path
    out: Path
    out_url: str | None
    """Where `out`, which is then a folder of the store, is uploaded."""
    executor: ExecutorChoice
    source: Source
    recipe: Recipe
    language_model: str | None
    scale: Scale
    eval: Suite
    devices: Devices
    # The experiment
    name: str | None
    question: str | None
    baseline_name: str
    variants: dict[str, Variant]
    sweep: Sweep | None
    compare: Compare | None
    paper: Paper | None
    requires: Requirements
    seeds: PositiveInt
    first_seed: NonNegativeInt
    placebo: bool
    max_epochs: PositiveInt
    wandb: Wandb
    # Other commands
    model: str | None
    export: Export
    power: Power
    discover: Discover
    label: Labelling
    classifier: Classifier
    inspect: Inspect
    leaderboard: Leaderboard
    clean: Clean

    @property
    def baseline(self) -> Variant:
        return Variant(self.source, self.recipe)

    @property
    def every_variant(self) -> dict[str, Variant]:
        """The baseline comes first."""
        return {self.baseline_name: self.baseline, **self.variants}

    @property
    def shown_out(self) -> str:
        return without_credentials(self.out_url).rstrip("/") if self.out_url else str(self.out)

    def language_model_for(self, source: Source) -> str:
        return self.language_model or ("packaged" if source.kind == "sample" else "lid176")

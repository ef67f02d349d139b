"""Everything that a command is told, as frozen dataclasses."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.evaluation.suite import Suite
from fineweb_lab.training.devices import Devices
from fineweb_lab.training.scale import Scale

BASELINE, PLACEBO = "baseline", "placebo"
Share = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True)
class Variant:
    source: Source
    recipe: Recipe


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
class Wandb:
    mode: Literal["auto", "offline", "disabled"] = "auto"
    project: str = "fineweb_lab"
    entity: str | None = None


@dataclass(frozen=True)
class ExecutorChoice:
    kind: Literal["local"] = "local"
    workers: PositiveInt | None = None


@dataclass(frozen=True)
class Settings:
    command: str
    source: Source
    recipe: Recipe
    scale: Scale
    eval: Suite
    executor: ExecutorChoice
    workdir: Path
    out: Path
    seeds: PositiveInt
    name: str | None = None
    """The experiment's."""
    question: str | None = None
    variants: dict[str, Variant] = field(default_factory=dict)
    sweep: Sweep | None = None
    first_seed: NonNegativeInt = 0
    placebo: bool = True
    max_epochs: PositiveInt = 1
    language_model: str | None = None
    model: str | None = None
    devices: Devices = Devices()
    export: Export = Export()
    power: Power = Power()
    wandb: Wandb = Wandb()

    @property
    def baseline(self) -> Variant:
        return Variant(self.source, self.recipe)

    def language_model_for(self, source: Source) -> str:
        return self.language_model or ("packaged" if source.kind == "sample" else "lid176")

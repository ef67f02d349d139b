"""What each command finds, as it is written to `results.json`."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fineweb_lab.errors import LabError
from fineweb_lab.store import write_atomically

if TYPE_CHECKING:
    from fineweb_lab.verdicts.intervals import Noise

Interval = tuple[float, float]


@dataclass(frozen=True)
class TaskScore:
    metric: str
    score: float | None
    delta: float | None


@dataclass(frozen=True)
class Contaminated:
    items: list[str]
    """Those that any of the variant's runs trained on."""
    clean_scores: list[float | None]
    """Per seed, without the items that any run of the experiment trained on."""


@dataclass(frozen=True)
class VariantResult:
    name: str
    tokens_kept_fraction: float
    """Of the baseline's tokens."""
    tokens_trained: int
    scores: list[float | None]
    epochs: float
    seeds_overlap: bool
    diverged: list[str]
    tasks: dict[str, TaskScore]
    contamination: Contaminated
    curve: list[tuple[int, float | None]]
    """Tokens trained, and the mean score there."""
    models: list[str | None]
    funnel: dict[str, Any] | None
    delta: float | None = None
    interval: Interval | None = None
    verdict: str | None = None
    noise: "Noise | None" = None
    seeds_to_decide: int | None = None
    pairing_gain: float | None = None
    same_as: str | None = None

    @property
    def score(self) -> float | None:
        """The mean over the seeds, unless one of them diverged."""
        known = [score for score in self.scores if score is not None]
        return sum(known) / len(known) if len(known) == len(self.scores) else None


@dataclass(frozen=True)
class SweepPoint:
    threshold: float
    tokens_removed_fraction: float
    delta: float | None
    band: Interval | None
    seeds: int


@dataclass(frozen=True)
class SweepResult:
    rule: str
    curve: list[SweepPoint]
    recommended: float | None
    recipe_line: str | None
    search_runs: int
    """Spent on finding the winner, apart from those that confirm it."""


@dataclass(frozen=True)
class ScaleVerdicts:
    scale: str
    metric: str
    differs_in: list[str]
    verdicts: dict[str, str]
    deltas: dict[str, float | None]


@dataclass
class ExperimentResult:
    name: str
    question: str
    baseline: str
    metric: str
    higher_is_better: bool
    margin: float
    scale: str
    parameters: int
    tokens_per_run: int
    device: str
    seeds: list[int]
    runs_trained: int
    runs_cached: int
    variants: list[VariantResult]
    source: dict[str, Any]
    sweep: SweepResult | None
    seconds: dict[str, float]
    versions: dict[str, str]
    across_scales: list[ScaleVerdicts] = field(default_factory=list)


@dataclass(frozen=True)
class BuildResult:
    documents_in: int
    documents_out: int
    tokens_in: int
    tokens_out: int
    dropped: dict[str, int]
    tokens_dropped: dict[str, int]
    source: dict[str, Any]
    seconds: dict[str, float]


@dataclass(frozen=True)
class EvaluationResult:
    model: str
    suite: str
    metric: str
    aggregate: float | None
    tasks: dict[str, dict[str, float | None]]


@dataclass(frozen=True)
class PowerResult:
    noise_from: str
    metric: str
    level: float
    detectable: float | None
    difference: float | None
    seeds_needed: int | None


@dataclass(frozen=True)
class PlanResult:
    parameters: int
    parameters_untied: int
    tokens_per_run: int
    runs_total: int
    runs_cached: int
    variants: list[str]
    scale: str
    seeds: int
    gpu_hours: float
    core_hours: float
    device: str
    disk_bytes: int
    power: PowerResult | None


def prepare_folder(out: Path) -> None:
    """Make sure that results can be written, before the work that gives them."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise LabError(f"Cannot write to {out}: {error.strerror}. Choose another out=.") from None


def write_results(
    out: Path, result: ExperimentResult | BuildResult | EvaluationResult | PlanResult
) -> None:
    write_atomically(out / "results.json", json.dumps(asdict(result), indent=1, allow_nan=False))

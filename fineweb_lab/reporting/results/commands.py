"""What the other commands find."""

from dataclasses import dataclass, field
from typing import Any

from fineweb_lab.funnel import Funnel
from fineweb_lab.reporting.results.experiment import Interval


@dataclass(frozen=True)
class BuildResult(Funnel):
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
    paper_setting: str | None


@dataclass(frozen=True)
class InspectResult:
    rules: dict[str, dict[str, int]]
    """The `documents` and `tokens` that each takes."""
    funnel: dict[str, Any]
    source: dict[str, Any]
    url: list[dict[str, str]] | None
    """What became of each record with `inspect.url`."""


@dataclass(frozen=True)
class Candidate:
    signal: str
    distance: float
    drop_if: str
    threshold: float
    removes_worse: float
    removes_better: float
    tested: bool
    """Whether it is in the experiment that was written."""


@dataclass(frozen=True)
class DiscoverResult:
    better: str
    worse: str
    documents: list[int]
    candidates: list[Candidate]


@dataclass(frozen=True)
class LabelResult:
    documents: int
    requests: int
    """Documents that this command asked about. The others' replies were in the store."""
    labelled: int
    unparsed: int
    refused: int
    by_score: list[int]


@dataclass(frozen=True)
class ClassifierResult:
    spearman: float | None
    f1: float | None
    confusion: list[list[int]]
    """A row for each label, and a column for each rounded score."""
    tested_on: str
    documents: int
    test_documents: int
    seen_in_training: int
    encoder: str
    layers: int
    spearman_by_layers: dict[int, float]


@dataclass(frozen=True)
class BoardRow:
    name: str
    score: float | None
    interval: Interval | None = None
    rank: int | None = None
    ranks: tuple[int, int] | None = None
    """The best and the worst that the noise allows."""
    seeds: int | None = None
    experiment: str = ""
    source: str = ""
    tokens_kept: int | None = None
    tokens_kept_fraction: float | None = None
    tasks: dict[str, float] = field(default_factory=dict)
    also: list[str] = field(default_factory=list)
    """Other names of the same text."""


@dataclass(frozen=True)
class Board:
    title: str
    metric: str
    higher_is_better: bool
    rows: list[BoardRow]
    differs_in: list[str] = field(default_factory=list)
    """What sets its runs apart from the first board's."""
    published: bool = False


@dataclass(frozen=True)
class LeaderboardResult:
    boards: list[Board]
    problems: list[str]

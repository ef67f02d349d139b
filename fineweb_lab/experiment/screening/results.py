"""What a screen finds. `predicted` is the change in score, with the sign of a verdict's delta."""

from dataclasses import dataclass
from typing import Any

from fineweb_lab.experiment.results import Interval, ScreenUsed


@dataclass(frozen=True)
class Prediction:
    removes: float
    """A share of the tokens that were trained on."""
    predicted: float
    interval: Interval

    @property
    def is_clear(self) -> bool:
        return self.interval[0] > 0 or self.interval[1] < 0


@dataclass(frozen=True)
class Point(Prediction):
    threshold: float


@dataclass(frozen=True)
class ScreenedRule(Point):
    name: str
    signal: str
    drop_if: str
    recipe_line: str
    curve: list[Point]


@dataclass(frozen=True)
class Group(Prediction):
    value: str
    documents: int


@dataclass(frozen=True)
class Proposed(Prediction):
    """A variant of the experiment that a screen writes."""

    name: str
    rules: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class ScreenResult:
    rules: list[ScreenedRule]
    """Each signal and direction at its best threshold, best first."""
    groups: dict[str, list[Group]]
    """The most helpful per token first."""
    groups_total: dict[str, int]
    """Of each column, of which only the largest are in `groups`."""
    variants: list[Proposed]
    constant: list[str]
    """Signals that no threshold makes a rule of."""
    thresholds: int
    documents: int
    tokens_kept_fraction: float
    """By the recipe."""
    screen: ScreenUsed
    steps_unstable: int
    """Beyond the branch point, and so left out."""
    higher_is_better: bool
    source: dict[str, Any]
    tokens_computed: int
    """Trunks and replays, each counted once."""
    seconds: dict[str, float]
    command: str


@dataclass(frozen=True)
class PredictedCandidate:
    signal: str
    predicted: float
    drop_if: str
    threshold: float
    removes_worse: float
    tested: bool


@dataclass(frozen=True)
class ScreenedCandidates(ScreenResult):
    """Of `discover`, whose result has `candidates` with or without a better corpus."""

    candidates: list[PredictedCandidate]

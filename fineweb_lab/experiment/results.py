"""What an experiment and a leaderboard find."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fineweb_lab.config.paper import Paper
from fineweb_lab.config.variants import PLACEBO

if TYPE_CHECKING:
    from fineweb_lab.verdicts.intervals import Noise

Interval = tuple[float, float]


@dataclass(frozen=True)
class TaskScore:
    metric: str
    score: float | None
    delta: float | None
    interval: Interval | None = None
    """Of the delta. It holds for this task and this variant alone."""


@dataclass(frozen=True)
class Contaminated:
    items: list[str]
    """Those that any of the variant's runs trained on."""
    clean_scores: list[float | None]
    """Per seed, without the items that any run of the experiment trained on."""


@dataclass(frozen=True)
class MixPart:
    name: str
    weight: float
    tokens_trained: int
    tokens_available: int
    """A document that several parts hold counts for one of them."""
    epochs: float


@dataclass(frozen=True)
class ScreenUsed:
    """The runs that a screen's predictions are for."""

    scale: str
    metric: str
    seeds: list[int]
    steps: int
    """The last of each run, over which the reverse pass was stable."""
    share: float
    """Of all its steps."""
    tokens: int
    """In those steps."""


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
    same_source: bool = True
    """As the baseline's. If not, `tokens_kept_fraction` is only a ratio of sizes."""
    mix: list[MixPart] = field(default_factory=list)
    text_differs: float | None = None
    """The share of a run's tokens that come from documents that the baseline lacks or edits."""
    predicted: float | None = None
    """The delta that a screen of the baseline predicts, with its band in the next."""
    predicted_interval: Interval | None = None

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
    is_budgeted: bool = False
    """Whether only its winner was put to the test. With a screen, the search may take no run."""


@dataclass(frozen=True)
class ScaleVerdicts:
    scale: str
    metric: str
    differs_in: list[str]
    verdicts: dict[str, str]
    deltas: dict[str, float | None]


@dataclass(frozen=True)
class NextStep:
    """The cheapest way to another verdict, if the estimates hold, and the most that it costs."""

    max_seeds: int
    decides: list[str]
    runs: int
    tokens: int
    seconds: float
    """Of training, at the pace of this experiment's runs and one at a time."""
    command: str = ""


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
    paper: Paper | None = None
    command: str = ""
    across_scales: list[ScaleVerdicts] = field(default_factory=list)
    branch: float = 0
    """The share of each run's steps that is its seed's trunk."""
    tokens_computed: int = 0
    """By this command, with the trunks that it trained."""
    start_from: str | None = None
    next_step: NextStep | None = None
    target: dict[str, int] | None = None
    """The `tokens` and `pool_tokens` of the real run whose repetition the arms have."""
    screen: ScreenUsed | None = None
    """The one behind the variants' predictions, and a budgeted sweep's first round."""

    @property
    def undecided(self) -> list[VariantResult]:
        """The variants that have an interval, but one too wide for a verdict."""
        tested = (variant for variant in self.variants if variant.name != PLACEBO)
        return [v for v in tested if v.verdict == "inconclusive" and v.interval]

    @property
    def seeds_to_decide(self) -> int | None:
        """The fewest seeds that would decide one more variant, if the estimates hold."""
        return min((v.seeds_to_decide for v in self.undecided if v.seeds_to_decide), default=None)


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

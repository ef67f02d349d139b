"""Say what an experiment would do and cost."""

import tempfile
from dataclasses import dataclass, replace

from rich import filesize

from fineweb_lab import workspace
from fineweb_lab.config.settings import ExperimentOptions, Settings, Share
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.experiment import checks, cost, history
from fineweb_lab.experiment.arms import Arm
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.screening.workload import ScreenWork, screen_work
from fineweb_lab.experiment.starting import started
from fineweb_lab.experiment.workload import workload
from fineweb_lab.output.results import publish
from fineweb_lab.reporting import wording
from fineweb_lab.reporting.tables import Table
from fineweb_lab.reporting.terminal import say, show
from fineweb_lab.store.entries import NotStoredError, Store
from fineweb_lab.training import devices
from fineweb_lab.verdicts import power

PAPER_PARAMETERS = 1_713_670_144
KINDS = ("cpu", "cuda")


@dataclass(frozen=True)
class Power:
    level: Share = 0.8
    """How often the difference is to be detected."""
    difference: float | None = None
    """The one that is sought. By default the smallest in the paper, for one of its experiments."""


@dataclass(frozen=True, kw_only=True)
class Options(ExperimentOptions):
    power: Power = Power()


@dataclass(frozen=True)
class PowerResult:
    noise_from: str
    metric: str
    level: float
    detectable: float | None
    difference: float | None
    seeds_needed: int | None
    too_weak: bool


@dataclass(frozen=True)
class Result:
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
    start_from: str | None
    branch: float
    trunks_to_train: int
    tokens_to_compute: int
    """With those trunks. The hours and the disk are for these tokens."""
    max_seeds: int
    runs_at_most: int
    """With `seeds=auto`, the other figures are for the first look."""
    training: cost.TrainingCost
    corpus: cost.CorpusCost | None
    """None if a source could not be listed, or is the sample and has not been made."""
    screen: ScreenWork
    """What `screen` would do with the same arguments."""


def run(settings: Options) -> Result:
    store = Store.open(settings.workdir, read_only=True)
    with workspace.new_executor(store, settings.executor) as executor:
        settings = workspace.placed(settings, executor)
    checks.check_question(settings)
    _check_own_tasks(settings)
    settings = started(store, settings)
    scale, design = settings.scale, Design(settings)
    work = workload(executor, design)
    training, corpus = cost.training_cost(executor, settings, work), _corpus(store, settings)
    runs = work.tokens / scale.tokens
    hours = {kind: runs * devices.hours(scale, kind, settings.devices.precision) for kind in KINDS}
    if training.is_measured:
        hours[training.device] = training.device_hours
    shared = scale.model.embedding_parameters if scale.model.conventions.tied else 0
    result = Result(
        parameters=scale.model.parameters,
        parameters_untied=scale.model.parameters + shared,
        tokens_per_run=scale.tokens,
        runs_total=work.runs,
        runs_cached=work.runs_cached,
        variants=work.names,
        scale=scale.name,
        seeds=settings.starting_seeds,
        gpu_hours=hours["cuda"],
        core_hours=hours["cpu"],
        device=training.device,
        disk_bytes=training.disk_bytes,
        power=_power(store, settings, work.baseline, max(work.arms - 1, 1)),
        paper_setting=settings.paper.setting if settings.paper else None,
        start_from=settings.start_from,
        branch=design.branch,
        trunks_to_train=work.trunks,
        tokens_to_compute=work.tokens,
        max_seeds=settings.most_seeds,
        runs_at_most=work.runs_at_most,
        training=training,
        corpus=corpus,
        screen=screen_work(executor, settings, training.device),
    )
    publish(settings.output(), result)
    _show(result)
    return result


def _corpus(store: Store, settings: Settings) -> cost.CorpusCost | None:
    try:
        return cost.corpus_cost(store, settings)
    except NotStoredError:
        return None
    except LabError as error:  # A laptop without a network can still plan the training.
        say(f"The corpus's cost is left out. {error}")
        return None


def _check_own_tasks(settings: Settings) -> None:
    """Read the user's task files as the run would, in a store that is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        items = Items.of(Store.open(folder), settings.eval)
        own = replace(items, tasks=()).all
    if not items.tasks:
        settings.eval.check(own)


def _power(
    store: Store, settings: Options, baseline: Arm | None, variants: int
) -> PowerResult | None:
    is_paper = settings.scale.model.parameters == PAPER_PARAMETERS
    if found := history.known_noise(store, Design(settings), baseline):
        noise, origin = found[0], f"{found[1]} comparisons in the store"
    elif is_paper and settings.eval.metric == "acc_norm" and not Design(settings).branch:
        noise, origin = power.FINEWEB_NOISE, "FineWeb's three unpaired baselines"
    else:
        return None
    level, difference = settings.power.level, settings.power.difference or _published(settings)
    detectable = power.detectable(noise, settings.most_seeds, variants, level)
    return PowerResult(
        origin,
        settings.eval.metric,
        level,
        detectable,
        difference,
        power.seeds_needed(noise, difference, variants, level) if difference else None,
        bool(difference and (detectable is None or detectable > abs(difference))),
    )


def _published(settings: Settings) -> float | None:
    """Return the smallest difference from the baseline that the paper found, if it compares."""
    found = settings.paper.results if settings.paper else {}
    scores = {name: one.score for name, one in found.items() if one.score is not None}
    base = scores.get(settings.baseline_name)
    if base is None or settings.eval.metric != "acc_norm" or Design(settings).branch:
        return None
    return min((round(abs(s - base) / 100, 6) for s in scores.values() if s != base), default=None)


def _show(result: Result) -> None:
    start = f"from {result.start_from or ('a trunk' if result.branch else 'scratch')}"
    rows = [
        ("parameters", f"{result.parameters:,}"),
        ("tokens per run", f"{result.tokens_per_run:,}"),
        ("variants", ", ".join(result.variants)),
        (
            "design",
            start + f", branch={result.branch:g}" * bool(result.branch),
        ),
        ("seeds", " to ".join(map(str, sorted({result.seeds, result.max_seeds})))),
        ("runs", f"{result.runs_total}, of which {result.runs_cached} are in the store"),
    ]
    if result.runs_at_most > result.runs_total:
        rows.append(("if none is decided", f"{result.runs_at_most} runs"))
    if result.trunks_to_train:
        rows.append(("trunks to train", str(result.trunks_to_train)))
    if result.corpus and result.corpus.input_bytes:
        rows += _corpus_rows(result.corpus)
    if result.runs_cached < result.runs_total:
        rows += _training_rows(result)
    rows.append(("a screen", wording.screen_work(result.screen, result.device)))
    show(Table((f"scale={result.scale}", ""), rows, 2))
    if result.scale.startswith("fineweb") and not result.start_from:
        say(
            f'The paper\'s "1.82B" is this model. Its count, {result.parameters_untied:,}, has the '
            "embedding twice, though the input and output layers share it."
        )
    if result.power:
        _show_power(result.power, result.max_seeds)
    else:
        say("The noise at this scale is not known yet. After one experiment, plan gives the power.")
    if result.paper_setting:
        say(f"The paper's setting: {result.paper_setting}")


def _corpus_rows(corpus: cost.CorpusCost) -> list[tuple[str, str]]:
    read = filesize.decimal(corpus.input_bytes)
    rows = [("corpus", f"about {_time(corpus.core_hours)} of a core, for {read} of input")]
    if corpus.download_bytes:
        rows.append(("download", f"about {filesize.decimal(corpus.download_bytes)}"))
    return [*rows, ("disk for the corpus", f"about {filesize.decimal(corpus.disk_bytes)}")]


def _training_rows(result: Result) -> list[tuple[str, str]]:
    training = result.training
    origin = "as doctor measured" if training.is_measured else "a guess; doctor measures it"
    total = f"{_time(result.core_hours)} of a core"
    if result.device == "cuda":
        total = f"{_time(result.gpu_hours)} of {'a GPU' if training.is_measured else 'an H100'}"
    return [
        ("devices", training.devices),
        ("speed", f"{training.tokens_per_second:,.0f} tokens/s a run ({origin})"),
        ("training", f"about {_time(training.hours)} on the clock, {total}"),
        ("disk for models", f"about {filesize.decimal(training.disk_bytes)}"),
    ]


def _time(hours: float) -> str:
    if hours < 2 / 60:
        return f"{3600 * hours:.0f} seconds"
    return f"{60 * hours:.0f} minutes" if hours < 2 else f"{hours:,.{int(hours < 10)}f} hours"


def _show_power(power: PowerResult, seeds: int) -> None:
    chance = f"{power.level:.0%} of the time"
    if power.detectable is None:
        say("One seed can detect nothing.")
    else:
        say(
            f"By the noise of {power.noise_from}, {seeds} seeds detect a difference of "
            f"{power.detectable:.4f} in {wording.METRICS[power.metric]}, {chance}."
        )
    if power.too_weak:
        say(f"This design is too weak for the difference sought, {power.difference:g}.", "bold")
    if power.seeds_needed:
        say(f"Detecting {power.difference:g} {chance} takes seeds={power.seeds_needed}.")
    elif power.difference:
        say(f"No practical number of seeds detects {power.difference:g}. Try more eval.max_items=.")

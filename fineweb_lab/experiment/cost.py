"""What an experiment's missing work would take: time on its devices, core hours and disk."""

import math
from dataclasses import dataclass, replace

from fineweb_lab.config.settings import ExperimentOptions, Settings
from fineweb_lab.corpus.corpus import CorpusSpec
from fineweb_lab.corpus.forecast import forecast
from fineweb_lab.corpus.signals.classifiers import FASTTEXT_SUFFIXES
from fineweb_lab.execution import gpus
from fineweb_lab.execution.choice import ExecutorChoice, Machine
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment import downloads
from fineweb_lab.experiment.arms import POOL_BUDGETS
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.runner import disk_bytes
from fineweb_lab.experiment.workload import Workload
from fineweb_lab.store.entries import Store
from fineweb_lab.store.keys import digest
from fineweb_lab.training import devices

H100_BYTES, GPUS_IN_A_NODE = 85_000_000_000, 8
# A core's seconds and the store's bytes, for pages and documents of FineWeb's mean size.
PAGE_SECONDS, DOCUMENT_SECONDS, CLASSIFIER_SECONDS = 0.04, 0.007, 0.5
DOCUMENT_BYTES = 8000


@dataclass(frozen=True)
class TrainingCost:
    device: str
    devices: str
    """In words."""
    tokens_per_second: float
    """Of one run."""
    is_measured: bool
    hours: float
    """On the clock, without queues and scoring."""
    device_hours: float
    disk_bytes: int


@dataclass(frozen=True)
class CorpusCost:
    download_bytes: int
    input_bytes: int
    core_hours: float
    disk_bytes: int


def training_cost(executor: Executor, settings: ExperimentOptions, work: Workload) -> TrainingCost:
    scale, design = settings.scale, Design(settings)
    asked, machine = _placed(settings, executor.machine)
    chosen, layout = devices.numerics(asked), devices.layout(scale, asked, machine)
    noted = machine == executor.machine and executor.store.get(_speed_name(settings, machine))
    speed = noted.meta["tokens_per_second"] if noted else None
    speed = speed or devices.expected_speed(scale, chosen, layout)
    runs = work.runs - work.runs_cached
    at_once = min(_at_once(settings.executor, layout, runs), max(runs, 1))
    turns = math.ceil(work.trunks / at_once), math.ceil(runs / at_once)
    each: float = layout.processes * layout.threads
    if chosen.kind == "cuda" and settings.executor.kind == "local":  # Small runs share one.
        each = min(each, layout.nodes * len(machine.gpu_memories) / layout.side_by_side)
    unit = "core" if chosen.kind == "cpu" else "GPU" if machine == executor.machine else "H100"
    share = f"{each:g} {unit}{'s' * (each > 1)}" if each >= 1 else f"1/{1 / each:.0f} of a {unit}"
    return TrainingCost(
        chosen.kind,
        f"{share} for each run, {at_once} at a time",
        speed,
        bool(noted),
        (turns[0] * design.trunk_tokens + turns[1] * design.own_tokens) / speed / 3600,
        work.tokens / speed * each / 3600,
        disk_bytes(runs, work.trunks, scale, chosen, at_once),
    )


def _at_once(choice: ExecutorChoice, layout: devices.Layout, runs: int) -> int:
    if choice.kind == "local":
        return layout.side_by_side
    # How many jobs Slurm will have room for cannot be known.
    return choice.gpu.workers or (max(runs, 1) if choice.kind == "slurm" else layout.side_by_side)


def corpus_cost(store: Store, settings: Settings) -> CorpusCost:
    """It lists each remote source that the store has not, and so may need the network."""
    specs = downloads.corpora(settings)
    download = read = documents = 0
    seconds = 0.0
    for source in dict.fromkeys(spec.source for spec in specs):
        found = forecast(store, source, POOL_BUDGETS * settings.scale.tokens)
        models = {name for spec in specs if spec.source == source for name in _networks(spec)}
        on_cores = len(models) * (gpus.device_kind(settings.devices.kind) == "cpu")
        seconds += found.pages * PAGE_SECONDS
        seconds += found.documents * (DOCUMENT_SECONDS + on_cores * CLASSIFIER_SECONDS)
        download, read = download + found.download_bytes, read + found.input_bytes
        documents += found.documents
    return CorpusCost(download, read, seconds / 3600, documents * DOCUMENT_BYTES)


def note_speed(executor: Executor, settings: ExperimentOptions, speed: float) -> None:
    store, name = executor.store, _speed_name(settings, executor.machine)
    with store.lease(name):
        store.delete(name)
        store.put(name, lambda _: {"tokens_per_second": speed}, "scores")


def _speed_name(settings: ExperimentOptions, machine: Machine) -> str:
    scale, chosen = settings.scale, devices.numerics(settings.devices)
    layout = replace(devices.layout(scale, settings.devices, machine), checkpoint_minutes=1)
    sizes = scale.model, scale.batch, scale.sequence
    return f"speeds/{digest(sizes, chosen, layout, machine, settings.executor.kind)}"


def _placed(settings: Settings, machine: Machine) -> tuple[devices.Devices, Machine]:
    """Where there is no GPU, a scale or a setting that needs some is planned for H100s."""
    asked = settings.devices
    is_slow = devices.hours(settings.scale, "cpu", asked.precision) > devices.LONGEST_CPU_HOURS
    needs_gpus = (
        asked.kind == "cuda" or asked.precision == "fp8" or (is_slow and not asked.allow_slow)
    )
    if not needs_gpus or (machine.gpu_memories and asked.kind != "cpu"):
        return asked, machine
    count = asked.per_node or GPUS_IN_A_NODE
    return replace(asked, kind="cuda"), Machine((H100_BYTES,) * count, 8 * count, 0, ("srun",))


def _networks(spec: CorpusSpec) -> set[str]:
    names = (rule.model for rule in spec.recipe.active_rules.values())
    return {name for name in names if name and not name.endswith(FASTTEXT_SUFFIXES)}

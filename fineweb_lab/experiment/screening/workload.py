"""What a screen of an experiment's baseline would compute, from a store that is only read."""

from contextlib import suppress
from dataclasses import dataclass, replace

from fineweb_lab.config.settings import Settings, Target
from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.arms import build_arms
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.screening.passes import reverse_passes
from fineweb_lab.experiment.screening.screen import for_screening
from fineweb_lab.store.entries import NotStoredError
from fineweb_lab.training import devices
from fineweb_lab.training.replay import limits


@dataclass(frozen=True)
class ScreenWork:
    passes: int
    passes_cached: int
    trunks_to_train: int
    hours: float
    """Of one core or one GPU, for what is missing."""
    memory_bytes: int
    """Of main memory for each pass, like the disk in the next."""
    disk_bytes: int
    refusal: str | None
    """Why this machine could not make it."""


def screen_work(executor: Executor, settings: Settings, kind: str) -> ScreenWork:
    """`kind` is the device that the hours are for."""
    whole = replace(settings.eval, half=None)
    settings = for_screening(replace(settings, eval=whole, target=Target()))
    design, scale, seeds = Design(settings), settings.scale, settings.starting_seeds
    steps, missing, trunks, refusal = scale.steps - design.trunk_steps, seeds, seeds, None
    if executor.store.names("runs") or executor.store.names("reversals"):
        with suppress(NotStoredError):
            (baseline,) = build_arms(executor, settings, settings.every_variant)
            items = Items.of(executor.store, settings.eval)
            every = reverse_passes(executor, design, baseline, items, devices.ONE_PROCESS)
            left = [one for one in every if not one.find()]
            missing = len(left)
            trunks = sum(not one.trunk.has_models for one in left if one.trunk)
    try:
        limits.layout(scale, steps, settings.devices, executor.machine)
    except LabError as error:
        refusal = str(error)
    trunks = trunks if design.branch else 0
    hours = trunks * design.branch * devices.hours(scale, kind, settings.devices.precision)
    hours += missing * limits.hours(scale, steps, kind)
    sizes = limits.memory_bytes(scale, steps), limits.disk_bytes(scale, steps)
    return ScreenWork(seeds, seeds - missing, trunks, hours, *sizes, refusal)

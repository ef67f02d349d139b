"""What a reverse pass needs of a machine."""

import math
from dataclasses import replace

from fineweb_lab.errors import LabError
from fineweb_lab.execution.choice import Machine
from fineweb_lab.training import devices
from fineweb_lab.training.devices import Devices, Layout
from fineweb_lab.training.scale import Scale

PASSES = 3
"""Over each step's batch: on the way there, again within its segment, and for the difference."""
WORKING_VECTORS = 18
"""On the device, in one step back."""
GPU_FP32_FLOPS = 2.5e13
"""For estimates only: 40% of an H100's peak without its tensor cores."""
LONGEST_HOURS = 48
REMEDY = "Screen at a smaller scale=, and confirm its rules at this one."


def segment_length(steps: int) -> int:
    return math.ceil(math.sqrt(steps))


def memory_bytes(scale: Scale, steps: int) -> int:
    """The host holds the weights, two moments and the gradient of each step of one segment."""
    return (16 * segment_length(steps) + 4 * WORKING_VECTORS) * scale.model.parameters


def disk_bytes(scale: Scale, steps: int) -> int:
    """The state at the start of each segment."""
    return 12 * (segment_length(steps) + 2) * scale.model.parameters


def hours(scale: Scale, steps: int, kind: str) -> float:
    """Estimate one pass's GPU hours or core hours."""
    rate = GPU_FP32_FLOPS if kind == "cuda" else devices.CORE_FLOPS["fp32"]
    return PASSES * steps * scale.step_tokens * scale.flops_per_token / rate / 3600


def layout(scale: Scale, steps: int, chosen: Devices, machine: Machine) -> Layout:
    """Choose how passes over so many steps run, each on one device, or refuse them."""
    kind, usable = devices.numerics(chosen).kind, devices.USABLE_MEMORY
    needed = memory_bytes(scale, steps) / usable["cpu"]
    _require(scale, "main memory", needed, machine.memory)
    took = hours(scale, steps, kind) / (machine.cores if kind == "cpu" else 1)
    if took > LONGEST_HOURS and not chosen.allow_slow:
        raise LabError(
            f"One reverse pass at scale={scale.name} would take {took / 24:,.0f} days. {REMEDY} "
            "Or insist with devices.allow_slow=true."
        )
    alone = Devices(chosen.kind, "fp32", per_node=1, compile=False, allow_slow=True)
    footprint = devices.footprint(scale, devices.numerics(alone))
    beyond = 4 * WORKING_VECTORS * scale.model.parameters - footprint.state
    if kind == "cuda" and machine.gpu_memories:
        least = beyond + footprint.peak(1) + devices.CONTEXT_BYTES[kind]
        _require(scale, "one GPU's memory", least / usable[kind], min(machine.gpu_memories))
    left = replace(machine, gpu_memories=tuple(m - beyond for m in machine.gpu_memories))
    found = devices.layout(scale, replace(alone, micro_batch=chosen.micro_batch), left)
    return replace(found, side_by_side=min(found.side_by_side, int(machine.memory // needed)))


def _require(scale: Scale, what: str, needed: float, present: int) -> None:
    if needed > present:
        raise LabError(
            f"A screen at scale={scale.name} needs {needed / 1e9:,.0f} GB of {what}, and the "
            f"machine has {present / 1e9:,.0f} GB. {REMEDY}"
        )

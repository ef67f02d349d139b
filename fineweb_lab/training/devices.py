"""Where runs train: the devices at hand, and how a batch is laid over them."""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import PackageNotFoundError
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from fineweb_lab.errors import LabError
from fineweb_lab.execution import gpus, processor
from fineweb_lab.execution.choice import Machine
from fineweb_lab.store.keys import library_version
from fineweb_lab.training.memory import Footprint
from fineweb_lab.training.scale import Scale

ONE_CORE_FLOPS = 1e14
"""Runs smaller than this go side by side on one thread each, which is also exactly repeatable."""
ONE_GPU_FLOPS = 2e18
"""Runs smaller than this, about an hour of an H100, go side by side on one GPU each."""
BUSY_STEP_FLOPS = 1e12
"""A smaller step is done before Python has sent the next, so such runs share a GPU, uncompiled."""
MOST_ON_ONE_GPU, SHORTEST_GPU_STEP_SECONDS = 8, 0.005
LONGEST_CPU_HOURS = 48
# For estimates only: a core's rate at scale=demo, and 40% of an H100's dense bf16 peak.
CORE_FLOPS, GPU_FLOPS = {"fp32": 7e10, "bf16": 1.2e11}, 4e14
USABLE_MEMORY = {"cpu": 0.85, "cuda": 0.92}
CONTEXT_BYTES = {"cpu": 0, "cuda": 1_500_000_000}
"""What CUDA and its libraries take in each process."""
MOST_PASS_TOKENS = {"cpu": 2048, "cuda": 131_072}
"""Nothing is gained by more in one pass, and a CPU loses its caches."""


@dataclass(frozen=True)
class Devices:
    """The `devices` settings. Whatever is null is chosen to suit the machine and the scale."""

    kind: Literal["cpu", "cuda"] | None = None
    precision: Literal["fp32", "bf16", "fp8"] | None = None
    """It is in a run's key, so a run keeps it even on a processor that lacks bf16."""
    fp32_accumulation: bool = True
    """Below fp32, whether a step's gradients are summed in fp32 all the same."""
    per_node: PositiveInt | None = None
    """Data-parallel processes of one run on each node."""
    nodes: PositiveInt = 1
    launcher: tuple[str, ...] = ()
    """A command that runs its arguments once on each node, such as `srun`."""
    micro_batch: PositiveInt | None = None
    compile: bool | None = None
    checkpoint_minutes: PositiveFloat = 20
    allow_slow: bool = False


@dataclass(frozen=True)
class Numerics:
    """What, of the devices, is part of a run's key."""

    kind: str
    precision: str
    fp32_accumulation: bool

    @cached_property
    def weights(self) -> str:
        """The model's own precision. A CPU keeps it in fp32, and narrows only the products."""
        is_wide = self.precision == "fp32" or (self.kind == "cpu" and self.fp32_accumulation)
        return "fp32" if is_wide else "bf16"

    @property
    def gradients(self) -> str:
        return "fp32" if self.fp32_accumulation else self.weights


@dataclass(frozen=True)
class Float8(Numerics):
    """bf16, but for the products in the blocks."""

    torchao: str


@dataclass(frozen=True)
class Layout:
    """How one run is spread. It changes results only by rounding, and is not in the key."""

    per_node: int
    nodes: int
    launcher: tuple[str, ...]
    micro_batch: int
    threads: int
    compile: bool
    checkpoint_minutes: float
    side_by_side: int
    sharded: bool = False
    """Whether each process keeps only a share of the optimiser's state: ZeRO-1."""
    recomputes: bool = False
    """Activation checkpointing."""

    @property
    def processes(self) -> int:
        return self.per_node * self.nodes

    def share(self, batch: int, rank: int) -> range:
        """Return the sequences of each step that a process takes."""
        return range(batch * rank // self.processes, batch * (rank + 1) // self.processes)

    def passes(self, batch: int, rank: int) -> int:
        return -(-len(self.share(batch, rank)) // self.micro_batch)


ONE_PROCESS = Layout(1, 1, (), 1, 1, False, 20, 1)


def numerics(devices: Devices) -> Numerics:
    kind = gpus.device_kind(devices.kind)
    precision = devices.precision or ("bf16" if kind == "cuda" or processor.has_bf16() else "fp32")
    if precision != "fp8":
        return Numerics(kind, precision, devices.fp32_accumulation and precision == "bf16")
    if kind != "cuda":
        raise LabError("devices.precision=fp8 needs a GPU, such as an H100. Choose bf16 or fp32.")
    try:
        return Float8(kind, precision, devices.fp32_accumulation, library_version("torchao"))
    except PackageNotFoundError:
        raise LabError("devices.precision=fp8 needs torchao: pip install torchao") from None


def hours(scale: Scale, kind: str, precision: str | None = None) -> float:
    """Estimate one run's GPU hours or core hours, on a processor like this one."""
    in_bf16 = precision != "fp32" and processor.has_bf16()
    rate = GPU_FLOPS if kind == "cuda" else CORE_FLOPS["bf16" if in_bf16 else "fp32"]
    return scale.tokens * scale.flops_per_token / rate / 3600


def expected_speed(scale: Scale, chosen: Numerics, spread: Layout) -> float:
    """Estimate the tokens a second of one run."""
    alone = scale.tokens / (3600 * hours(scale, chosen.kind, chosen.precision))
    if chosen.kind == "cuda":
        return min(alone * spread.processes, scale.step_tokens / SHORTEST_GPU_STEP_SECONDS)
    return alone * spread.processes * spread.threads


def footprint(scale: Scale, chosen: Numerics, spread: Layout = ONE_PROCESS) -> Footprint:
    weights, gradients = (4 if name == "fp32" else 2 for name in (chosen.weights, chosen.gradients))
    shards = spread.processes if spread.sharded else 1
    return Footprint(
        scale, chosen.kind, weights, gradients, spread.compile, shards, spread.recomputes
    )


def layout(scale: Scale, devices: Devices, machine: Machine) -> Layout:
    """Choose how to run, or refuse what cannot work."""
    chosen = numerics(devices)
    launcher = devices.launcher or (machine.launcher if devices.nodes > 1 else ())
    if devices.nodes > 1 and not launcher:
        raise LabError(
            "devices.nodes needs devices.launcher=, a command that starts one process on each "
            "node, such as [srun,--ntasks-per-node=1]."
        )
    if chosen.precision == "fp8" and (scale.model.width % 16 or scale.model.feed_forward % 16):
        raise LabError("devices.precision=fp8 needs a model whose widths are multiples of 16.")
    asked = replace(
        ONE_PROCESS,
        nodes=devices.nodes,
        launcher=launcher,
        checkpoint_minutes=devices.checkpoint_minutes,
    )
    place = _on_gpus if chosen.kind == "cuda" else _on_cores
    spread, memory = place(scale, devices, machine, asked)
    if spread.processes > scale.batch:
        raise LabError(
            f"A batch of {scale.batch} sequences is too few for {spread.processes} devices. "
            "Change devices.per_node=, devices.nodes= or scale.batch=."
        )
    spread = replace(spread, side_by_side=1) if devices.nodes > 1 else spread
    return _fitted(scale, devices, spread, memory)


def _on_gpus(scale: Scale, devices: Devices, machine: Machine, asked: Layout) -> tuple[Layout, int]:
    seen, chosen = machine.gpu_memories, numerics(devices)
    if len(seen) < (devices.per_node or 1):
        raise LabError(
            f"A run needs {devices.per_node or 1} GPU(s) on a node, and {len(seen)} can be seen. "
            "Check CUDA_VISIBLE_DEVICES, devices.kind= and devices.per_node=."
        )
    is_busy = scale.step_tokens * scale.flops_per_token > BUSY_STEP_FLOPS
    asked = replace(asked, compile=is_busy if devices.compile is None else devices.compile)
    alone, usable = footprint(scale, chosen, asked), USABLE_MEMORY["cuda"] * min(seen)
    fits = alone.peak(1) + CONTEXT_BYTES["cuda"] <= usable
    is_small = fits and scale.tokens * scale.flops_per_token <= ONE_GPU_FLOPS
    per_node = devices.per_node or (1 if is_small else min(len(seen), scale.batch))
    sharing = 1
    if not is_busy and per_node == 1:
        fitting = int(usable // (alone.peak(scale.batch) + CONTEXT_BYTES["cuda"]))
        sharing = max(min(fitting, machine.cores // len(seen), MOST_ON_ONE_GPU), 1)
    spread = replace(asked, per_node=per_node, side_by_side=len(seen) // per_node * sharing)
    return spread, min(seen) // sharing


def _on_cores(
    scale: Scale, devices: Devices, machine: Machine, asked: Layout
) -> tuple[Layout, int]:
    workers, per_node = machine.cores, devices.per_node or 1
    needed = hours(scale, "cpu", devices.precision) / workers
    if needed > LONGEST_CPU_HOURS and not devices.allow_slow:
        raise LabError(
            f"Without a GPU, one run of scale={scale.name} would take {needed / 24:,.0f} days "
            f"on these {workers} cores. Choose scale=cpu, or insist with devices.allow_slow=true."
        )
    is_small = scale.tokens * scale.flops_per_token < ONE_CORE_FLOPS
    threads = 1 if is_small else max(workers // per_node, 1)
    total = machine.memory // per_node
    least = footprint(scale, numerics(devices)).peak(1) / USABLE_MEMORY["cpu"]
    side_by_side = max(min(workers // (per_node * threads), int(total // least)), 1)
    spread = replace(asked, per_node=per_node, threads=threads, compile=bool(devices.compile))
    return replace(spread, side_by_side=side_by_side), total // side_by_side


def _fitted(scale: Scale, devices: Devices, spread: Layout, memory: int) -> Layout:
    """Choose the micro-batch. Shard if that allows a larger one, and recompute as a last resort."""
    chosen = numerics(devices)
    usable = USABLE_MEMORY[chosen.kind] * memory - CONTEXT_BYTES[chosen.kind]
    share = -(-scale.batch // spread.processes)
    wanted = min(devices.micro_batch or MOST_PASS_TOKENS[chosen.kind] // scale.sequence or 1, share)
    least = wanted if devices.micro_batch else 1
    sharded = replace(spread, sharded=spread.processes > 1)
    leanest = replace(sharded, recomputes=True)
    for way, enough in ((spread, wanted), (sharded, least), (leanest, least)):
        if (most := min(footprint(scale, chosen, way).fitting(usable), wanted)) >= enough:
            # Passes of one size compile once.
            even = max(count for count in range(1, most + 1) if share % count == 0)
            return replace(way, micro_batch=even if 2 * even >= most > least else most)
    needed = footprint(scale, chosen, leanest).peak(least) + CONTEXT_BYTES[chosen.kind]
    remedy = "a smaller devices.micro_batch=" if least > 1 else "a smaller scale=, or more devices"
    raise LabError(
        f"The model needs about {needed / USABLE_MEMORY[chosen.kind] / 1e9:,.1f} GB on each "
        f"device, which has {memory / 1e9:,.1f} GB. Choose {remedy}."
    )

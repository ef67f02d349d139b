"""The `executor` settings, and what they say about the machines."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt


@dataclass(frozen=True)
class Resources:
    """What one job of a kind asks for. Whatever is null is left to the cluster."""

    cpus: PositiveInt | None = None
    """For a GPU job, per GPU."""
    memory_gb: PositiveFloat | None = None
    workers: PositiveInt | None = None
    gpus: NonNegativeInt | None = None
    """On each node."""
    gpu_memory_gb: PositiveFloat = 80
    # Slurm
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    hours: PositiveFloat | None = None
    setup: str | None = None
    sbatch: dict[str, str | bool] = field(default_factory=dict)
    # Ray
    custom: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ExecutorChoice:
    kind: Literal["local", "slurm", "ray"] = "local"
    workers: PositiveInt | None = None
    cpu: Resources = Resources()
    """For the corpus stages."""
    gpu: Resources = Resources()
    """For training, evaluation and classifiers."""
    max_array: PositiveInt | None = None
    address: str | None = None


@dataclass(frozen=True)
class Machine:
    """One of the machines that models run on."""

    gpu_memories: tuple[int, ...]
    cores: int
    memory: int
    launcher: tuple[str, ...] = ()
    """A command that runs its arguments once on each node of a job."""

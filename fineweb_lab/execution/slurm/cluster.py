"""Slurm's own commands."""

import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass

from fineweb_lab.errors import LabError

ATTEMPTS = 4
"""A busy controller times out now and then."""


@dataclass(frozen=True)
class Queued:
    """One line of the queue: a running element of an array, or all those that wait."""

    name: str
    array: str
    state: str
    reason: str


@dataclass(frozen=True)
class Partition:
    name: str
    is_default: bool
    gpus: int
    cores: int
    memory: int


def call(*command: str, attempts: int = ATTEMPTS, script: str | None = None) -> str:
    if not shutil.which(command[0]):
        raise LabError(f"Slurm's {command[0]} is not on PATH. Run this on a cluster's login node.")
    for attempt in range(attempts):
        time.sleep(attempt**2)
        done = subprocess.run(command, input=script or "", capture_output=True, text=True)
        if not done.returncode:
            return done.stdout
    raise LabError(f"{command[0]} failed: {' '.join(done.stderr.split())[:400].rstrip('.')}.")


def queue(names: Sequence[str]) -> list[Queued]:
    if not names:
        return []
    listed = call("squeue", "--all", "-h", f"--name={','.join(names)}", "-o", "%j|%F|%T|%r")
    return [Queued(*line.split("|", 3)) for line in listed.splitlines()]


def cancel(names: Sequence[str]) -> None:
    if arrays := sorted({queued.array for queued in queue(names)}):
        # Those that wait go first, or the end of the others would start them.
        call("scancel", "--state=PENDING", "--quiet", *arrays)
        call("scancel", "--quiet", *arrays)


def longest_array() -> int:
    found = re.search(r"MaxArraySize\s*=\s*(\d+)", call("scontrol", "show", "config"))
    if not found or not int(found[1]):
        raise LabError("This cluster allows no job arrays, which executor=slurm needs.")
    return int(found[1])


def partitions() -> list[Partition]:
    """Return each kind of node in each partition."""
    found = []
    for line in call("sinfo", "-h", "--exact", "-o", "%P|%G|%c|%m").splitlines():
        name, resources, cores, megabytes = line.split("|")
        gpus = re.findall(r"(?:^|,)gpu(?::[^:,(]+)?:(\d+)", resources)
        sizes = (sum(map(int, gpus)), int(cores.rstrip("+")), int(megabytes.rstrip("+")) << 20)
        found.append(Partition(name.rstrip("*"), name.endswith("*"), *sizes))
    return found

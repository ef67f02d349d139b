"""Slurm's own commands."""

import math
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
    partition: str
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
            return done.stderr if "--test-only" in command else done.stdout
    raise LabError(f"{command[0]} failed: {' '.join(done.stderr.split())[:400].rstrip('.')}.")


def queue(names: Sequence[str], user: int | None = None) -> list[Queued]:
    """With a user, the controller sends only that one's jobs, and not its whole queue."""
    if not names:
        return []
    chosen = [f"--name={','.join(names)}", *([] if user is None else [f"--user={user}"])]
    listed = call("squeue", "--all", "-h", *chosen, "-o", "%j|%F|%T|%P|%r")
    return [Queued(*line.split("|", 4)) for line in listed.splitlines()]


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


def node_limits(partition: str) -> tuple[int, int]:
    """Return the fewest and the most nodes of a job, were all of the partition's nodes up."""
    shown = call("scontrol", "--all", "show", "partition", partition)
    limits = {name: int(n) for name, n in re.findall(r"\b(Min|Max|Total)Nodes=(\d+)", shown)}
    return max(limits["Min"], 1), min(limits["Total"], limits.get("Max", limits["Total"]))


def longest_hours(partition: str) -> float:
    shown = call("scontrol", "--all", "show", "partition", partition)
    if not (found := re.search(r"MaxTime=(?:(\d+)-)?(\d+):(\d+)", shown)):
        return math.inf
    return 24 * int(found[1] or 0) + int(found[2]) + int(found[3]) / 60


def partitions() -> list[Partition]:
    """Return each kind of node in each partition."""
    found = []
    for line in call("sinfo", "-h", "--exact", "-o", "%P|%G|%c|%m").splitlines():
        name, resources, cores, megabytes = line.split("|")
        gpus = re.findall(r"(?:^|,)gpu(?::[^:,(]+)?:(\d+)", resources)
        sizes = (sum(map(int, gpus)), int(cores.rstrip("+")), int(megabytes.rstrip("+")) << 20)
        found.append(Partition(name.rstrip("*"), name.endswith("*"), *sizes))
    return found

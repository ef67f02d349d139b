"""What Slurm's reason for keeping a job waiting means, after its page "Job Reason Codes"."""

import re
import sys
import time
from collections.abc import Iterable
from functools import cache

from fineweb_lab.errors import LabError
from fineweb_lab.execution.slurm import cluster
from fineweb_lab.execution.slurm.cluster import Queued
from fineweb_lab.execution.stage import Stage

DOUBT_SECONDS = 10.0
"""How long a reason must last to be believed. Some come and go as the controller reconfigures."""

_LIMITS = "Check the {} against executor.cpu and executor.gpu."
_HOPELESS = {
    "DependencyNeverSatisfied": "Run the command again.",
    "PartitionTimeLimit|PartitionConfig|MaxMemPerLimit": _LIMITS.format("partition's limits"),
    r"QOSMax\w*Per(Job|Node)\w*|QOSMin\w+": _LIMITS.format("QOS's limits for one job"),
    r"AssocMax\w*Per(Job|Node)\w*": _LIMITS.format("account's limits for one job"),
    "InvalidAccount|AccountNotAllowed": "Check account= in executor.cpu and executor.gpu.",
    "InvalidQOS|QOSNotAllowed": "Check qos= in executor.cpu and executor.gpu.",
    "BadConstraints": _LIMITS.format("nodes' features and sizes"),
}
_PASSING = {
    "PartitionNodeLimit|ReqNodeNotAvail.*|Nodes required for job are DOWN.*": (
        "Nodes that it needs are down, drained or reserved; `sinfo -R` says why."
    ),
    "PartitionDown|PartitionInactive": "Its partition starts no jobs at present.",
    "JobHeldAdmin": "An administrator holds it, and must release it.",
    "JobHeldUser|JobHoldMaxRequeue|.*requeued.held": "It is held until `scontrol release`.",
    r"(Assoc|QOS)Grp\w*(Min|Wall)\w*|QOSUsageThreshold": "The allocation of time is used up.",
}


class Waiting:
    """Explains once each reason that needs a person, and gives up on those that cannot pass."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self._since: dict[tuple[str, str], float] = {}
        self._said: set[str] = set()
        self._node_limits = cache(cluster.node_limits)

    def look_at(self, lines: Iterable[Queued]) -> None:
        pending = {(q.array, q.reason): q for q in lines if q.state == "PENDING"}
        self._since = {key: self._since.get(key, time.monotonic()) for key in pending}
        for key, line in pending.items():
            if time.monotonic() - self._since[key] >= DOUBT_SECONDS:
                self._judge(line)

    def _judge(self, line: Queued) -> None:
        remedy = _meaning(_HOPELESS, line.reason)
        # With several partitions the reason is that of one, and another may take the job.
        if "," not in line.partition:
            if line.reason == "PartitionNodeLimit":
                least, most = self._node_limits(line.partition)
                if not least <= self.stage.nodes <= most:
                    remedy = f"The partition gives {least} to {most} nodes. Check devices.nodes=."
            if remedy:
                raise LabError(f"{self.stage.name} would never start ({line.reason}). {remedy}")
        meaning = remedy or _meaning(_PASSING, line.reason)
        if meaning and line.reason not in self._said:
            self._said.add(line.reason)
            print(f"{self.stage.name} waits ({line.reason}). {meaning}", file=sys.stderr)


def _meaning(meanings: dict[str, str], reason: str) -> str | None:
    return next((text for codes, text in meanings.items() if re.fullmatch(codes, reason)), None)

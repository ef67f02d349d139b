"""How a command waits for Slurm, against a queue and a clock of the test's own."""

import os

import pytest

from fineweb_lab.errors import LabError
from fineweb_lab.execution.slurm import cluster, jobs, reasons
from fineweb_lab.execution.slurm.cluster import Queued
from fineweb_lab.execution.stage import Stage


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (jobs, reasons):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def wait(clock, monkeypatch):
    monkeypatch.setattr(cluster, "call", lambda *_: "MaxNodes=UNLIMITED MinNodes=0 TotalNodes=4")

    def wait(*seen, nodes=1, partition="main"):
        waiting = reasons.Waiting(Stage("Training", [], nodes=nodes))
        for reason in seen:
            waiting.look_at([Queued("job", "7", "PENDING", partition, reason)])
            clock.sleep(60)

    return wait


@pytest.mark.parametrize(
    "reason",
    [
        "QOSMaxWallDurationPerJobLimit",
        "QOSMaxGRESPerJob",
        "AssocMaxCpuPerNode",
        "QOSMinGRES",
        "InvalidAccount",
        "BadConstraints",
        "PartitionTimeLimit",
    ],
)
def test_a_reason_that_cannot_pass_fails_once_it_has_lasted(wait, reason):
    wait(reason, "Priority", reason, "Resources")
    wait(reason, reason, partition="short,long")
    with pytest.raises(LabError, match=rf"never start \({reason}\)\. Check"):
        wait(reason, reason)


@pytest.mark.parametrize(
    ("reason", "lines"),
    [
        ("PartitionNodeLimit", 1),
        ("JobHeldAdmin", 1),
        ("ReqNodeNotAvail, UnavailableNodes:a", 1),
        ("AssocGrpBillingMinutes", 1),
        ("QOSMaxJobsPerUserLimit", 0),
        ("QOSMaxGRESPerUser", 0),
        ("Priority", 0),
    ],
)
def test_a_reason_that_can_pass_is_waited_out(wait, capsys, reason, lines):
    wait(*[reason] * 5, nodes=4)
    assert capsys.readouterr().err.count(f"Training waits ({reason})") == lines


def test_more_nodes_than_the_partition_has_never_come(wait):
    with pytest.raises(LabError, match="1 to 4 nodes"):
        wait("PartitionNodeLimit", "PartitionNodeLimit", nodes=5)


def test_the_controller_is_asked_rarely_and_an_end_is_seen_soon(clock, store, monkeypatch):
    def squeue(*command):
        assert f"--user={os.getuid()}" in command
        asked.append(clock.now)
        return f"{job.name}|7|RUNNING|main|None" * (clock.now < 61)

    def refresh():
        if clock.now > 60:
            (job.folder / "0.ended").touch()

    job, asked = jobs.Job.create(store, Stage("Reading", [])), []
    monkeypatch.setattr(cluster, "call", squeue)
    assert list(jobs.watch([job], refresh))[-1] == []
    assert len(asked) <= 7
    assert clock.now < 65

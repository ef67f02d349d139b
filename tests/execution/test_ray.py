"""`executor=ray`, on real clusters of one node."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from fineweb_lab.errors import LabError
from fineweb_lab.execution import scheduler
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.execution.ray import RayExecutor
from tests.services import free_port, running
from tests.support import ROOT, lab, results, wait_until, write_jsonl
from tests.toy_tasks import GpuToy

pytestmark = pytest.mark.integration

pytest.importorskip("ray")


def test_a_new_local_cluster_gives_the_local_results(study, tmp_path):
    assert study.run(tmp_path, "executor=ray", "executor.workers=1") == study.expected


def test_a_running_cluster_takes_declared_resources_and_reports_errors(tmp_path):
    port, env = (
        free_port(),
        {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"},
    )
    head = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", f"--port={port}"]
    head += [
        "--node-ip-address=127.0.0.1",
        "--include-dashboard=false",
        "--num-cpus=1",
        '--resources={"ssd": 1}',
    ]
    write_jsonl(tmp_path / "a.jsonl", [{"text": "Text."}])
    (tmp_path / "b.jsonl").write_text("Not JSON.")

    def build(name, *more):
        source = ("source=files", f"source.path={name}.jsonl", "recipe=raw")
        return lab(
            tmp_path,
            "build",
            *source,
            "executor=ray",
            f"executor.address=127.0.0.1:{port}",
            *more,
            env=env,
        )

    # A socket's path must be short.
    with (
        tempfile.TemporaryDirectory() as folder,
        running([*head, f"--temp-dir={folder}"], tmp_path / "log", env | {"PYTHONUNBUFFERED": "1"}),
    ):
        wait_until(lambda: "runtime started" in (tmp_path / "log").read_text())
        assert "which no node of the cluster has" in build("a", "+executor.cpu.custom.ssd=2").stderr
        assert build("a", "+executor.cpu.custom.ssd=1").returncode == 0
        assert results(tmp_path / "out")["documents_out"] == 1
        assert build("b").stderr.startswith(f"Error: {tmp_path}/b.jsonl, line 1")


def test_a_worker_that_had_a_gpu_is_not_used_again(store, monkeypatch):
    import ray

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setattr(ray, "init", partial(ray.init, num_gpus=1))
    with RayExecutor(store, ExecutorChoice("ray", workers=1)) as executor:
        assert scheduler.check(executor, True).count("fits 1 time(s)") == 2
        with pytest.raises(LabError, match="A run needs"):
            scheduler.check(executor, True, processes=2)
        for text in "ab":
            executor.run("Toying", [GpuToy(store, text)])
    assert len({line.split()[1] for line in (store.root / "calls").read_text().splitlines()}) == 2


def test_a_cluster_that_is_not_there_is_named(store):
    executor = RayExecutor(store, ExecutorChoice("ray", address=f"127.0.0.1:{free_port()}"))
    with pytest.raises(LabError, match=r"Cannot use Ray at 127.*refused"):
        scheduler.check(executor, False)

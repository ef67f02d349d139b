"""`executor=slurm`, on a real cluster of one node."""

import json
import os
import re
import signal
import threading
from functools import partial

import pytest

from fineweb_lab import workspace
from fineweb_lab.cli import compose
from fineweb_lab.errors import LabError
from fineweb_lab.execution import scheduler
from fineweb_lab.execution.choice import ExecutorChoice
from fineweb_lab.execution.slurm import cluster, jobs
from fineweb_lab.execution.slurm.arrays import JobArray
from fineweb_lab.execution.slurm.executor import SlurmExecutor
from fineweb_lab.execution.slurm.jobs import Job
from fineweb_lab.execution.stage import Stage
from fineweb_lab.training import devices
from tests import services
from tests.services import ask
from tests.support import ROOT, TINY, lab, results, start, wait_until, write_jsonl
from tests.toy_tasks import Toy

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def slurm():
    with services.slurm() as env:
        yield env


def queue(slurm, stage=""):
    lines = ask(slurm, "squeue", "-h", "-r", "-o", "%j %i %T %r").splitlines()
    return [line.split()[1:] for line in lines if line.split()[0].endswith(stage)]


def test_an_experiment_outlasts_a_logout_and_gives_the_local_results(study, slurm, tmp_path):
    # Three files need two arrays, since this cluster's hold two jobs.
    given = ("executor=slurm", "executor.gpu.workers=1", "executor.cpu.setup=export TOKEN=hunter2")
    given += ("+executor.gpu.sbatch.hold=true",)  # As on a cluster whose GPUs are all taken.
    command = start(tmp_path, *study.arguments, *given, env=slurm)
    wait_until(lambda: queue(slurm, "checking") or command.poll() is not None, 400)
    assert command.poll() is None, command.stderr.read()
    os.killpg(command.pid, signal.SIGHUP)
    command.wait()
    held = [line[0] for stage in ("training", "evaluating") for line in queue(slurm, stage)]
    trunks, branches, evaluating = sorted(held, key=lambda job: int(job.partition("_")[0]))
    for before, job in ((trunks, branches), (branches, evaluating)):
        dependency = ask(slurm, "squeue", "-h", "-j", job, "-o", "%E")
        assert f"afterany:{before.partition('_')[0]}" in dependency
    assert re.search(r"Slurm \d+: Evaluating, 4 task", lab(tmp_path, "status", env=slurm).stdout)

    command = start(tmp_path, *study.arguments, *given, env=slurm)
    assert any("Evaluating: picking up 1 Slurm job" in line for line in command.stderr)
    ask(slurm, "scontrol", "release", ",".join(held))
    assert command.wait() == 0, command.stderr.read()
    assert study.findings(tmp_path / "out") == study.expected
    assert len(list(tmp_path.glob("workdir/logs/*-training*"))) == 2
    assert not list(tmp_path.glob("workdir/jobs/*"))
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


def test_a_run_near_its_time_limit_saves_is_requeued_and_ends_the_same(study, slurm, tmp_path):
    longer = (
        "scale.steps=400",
        "seeds=1",
        "max_epochs=9",
        "+variants.few_commas.recipe.rules.commas.threshold=1",
    )
    longer = (*longer[:-1], longer[-1].replace("+", "++"))
    unbroken = study.run(tmp_path, *longer, "executor.workers=1")
    assert lab(tmp_path, "clean", "clean.what=scores", "clean.ask=false").returncode == 0
    command = start(tmp_path, *study.arguments, *longer, "executor=slurm", env=slurm)
    wait_until(lambda: list(tmp_path.glob("workdir/unfinished/*/progress.json")))
    ((job, *_),) = queue(slurm, "training")
    ask(slurm, "scancel", "--batch", "--signal=USR1", job)  # As Slurm does before the limit.
    (saved,) = wait_until(
        lambda: list(tmp_path.glob("workdir/unfinished/*/checkpoints/*/curve.json"))
    )
    assert 0 < len(json.loads(saved.read_text())["loss"]) < 400
    assert command.wait() == 0, command.stderr.read()
    assert study.findings(tmp_path / "out") == unbroken
    assert "Restarts=1" in ask(slurm, "scontrol", "show", "job", job)


@pytest.mark.parametrize("launcher", ["[]", "[srun,-n1]"])
def test_a_run_on_two_processes_saves_when_stopped_and_resumes(study, slurm, tmp_path, launcher):
    def saved_steps():
        (path,) = tmp_path.glob("workdir/unfinished/*/checkpoints/*/curve.json")
        return len(json.loads(path.read_text())["loss"])

    def training_past(step):
        def has_passed():
            assert command.poll() is None, command.stderr.read()
            curves = tmp_path.glob("workdir/unfinished/*/steps.jsonl")
            return any(f'"step": {step + 2},' in path.read_text() for path in curves)

        wait_until(has_passed, 400)
        return queue(slurm, "training")[0][0]

    def has_restarted(job, times):
        return f"Restarts={times} " in ask(slurm, "scontrol", "show", "job", job)

    given = (*study.arguments, "scale.steps=5000", "seeds=1", "branch=0", "max_epochs=999")
    given += ("++variants.few_commas.recipe.rules.commas.threshold=1", "executor=slurm")
    given += ("devices.per_node=2", f"devices.launcher={launcher}", "executor.gpu.partition=meek")
    command = start(tmp_path, *given, env=slurm)
    job = training_past(0)
    ask(slurm, "sbatch", "--partition=urgent", "-c2", "-o", "/dev/null", "--wait", "--wrap=true")
    assert has_restarted(job, 1)
    steps = [saved_steps()]
    for restarts in (2, 3):  # More warnings of the limit than a job that got nowhere would survive.
        ask(slurm, "scancel", "--batch", "--signal=USR1", training_past(steps[-1]))
        wait_until(partial(has_restarted, job, restarts))
        steps.append(saved_steps())
    ask(slurm, "scancel", training_past(steps[-1]))
    assert command.wait() == 1
    steps.append(saved_steps())
    assert steps == sorted(set(steps))

    (lines,) = tmp_path.glob("workdir/unfinished/*/steps.jsonl")
    taken = [json.loads(line) for line in lines.read_text().splitlines()]
    assert [one["step"] for one in taken] == list(range(1, steps[-1] + 1))  # None lost or repeated.


def test_a_task_that_never_fits_its_time_limit_fails(slurm, store, monkeypatch):
    def warn_each_attempt():
        for attempt in (1, 2):
            wait_until(lambda n=attempt: calls.exists() and calls.read_text().count("\n") == n)
            ask(slurm, "scancel", "--batch", "--signal=USR1", queue(slurm, "toying")[0][0])

    monkeypatch.setenv("SLURM_CONF", slurm["SLURM_CONF"])
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    calls = store.root / "calls"
    threading.Thread(target=warn_each_attempt, daemon=True).start()
    with pytest.raises(LabError, match=r"Toying does not fit its time limit.*hours=.* log is in"):
        SlurmExecutor(store, ExecutorChoice("slurm")).run("Toying", [Toy(store, "a", "stuck")])
    assert calls.read_text().count("\n") == 2
    assert not queue(slurm)


def test_the_check_asks_slurm_and_submits_nothing(slurm, store, monkeypatch):
    def check(*given, processes=2):
        executor = SlurmExecutor(store, compose("executor=slurm", *given).executor)
        return scheduler.check(executor, False, processes)

    monkeypatch.setenv("SLURM_CONF", slurm["SLURM_CONF"])
    said = check("executor.gpu.partition=short", "executor.gpu.hours=0.1")
    assert re.fullmatch(r"A corpus job would .* main\. A run would .* short\.", said)
    with pytest.raises(LabError, match=r"A run asks for 1 hours.* short is 0.167"):
        check("executor.gpu.partition=short", "executor.gpu.hours=1")
    with pytest.raises(LabError, match="A run is refused"):
        check(processes=3)
    with pytest.raises(LabError, match=r"A corpus job is refused.*[iI]nvalid partition"):
        check("executor.cpu.partition=absent")
    assert not queue(slurm)
    assert not jobs.recorded(store)
    assert cluster.node_limits("short") == (1, 1)


@pytest.fixture
def build(tmp_path):
    for name in "ab":
        write_jsonl(tmp_path / "in" / f"{name}.jsonl", [{"text": f"Text {name}."}])
    return "build", "source=files", "source.path=in", "recipe=raw", "executor=slurm"


def test_a_failed_task_is_named_with_its_log_and_alone_is_done_again(build, slurm, tmp_path):
    (tmp_path / "in" / "b.jsonl").write_text("Not JSON.")
    done = lab(tmp_path, *build, env=slurm)
    log = re.search(r"b\.jsonl, line 1.* The log is in (.*)\.", done.stderr)[1]
    assert any("Traceback" in path.read_text() for path in (tmp_path / log).glob("*.log"))
    (kept,) = tmp_path.glob("workdir/documents/*")
    before = (kept / "00000.parquet").stat().st_mtime_ns
    write_jsonl(tmp_path / "in" / "b.jsonl", [{"text": "Mended."}])
    assert lab(tmp_path, *build, "executor.workers=1", env=slurm).returncode == 0
    assert (
        results(tmp_path / "out")["documents_out"],
        (kept / "00000.parquet").stat().st_mtime_ns,
    ) == (2, before)


@pytest.mark.parametrize("how", ["cancel", "interrupt"])
def test_cancel_and_ctrl_c_stop_the_jobs(build, slurm, tmp_path, how):
    command = start(tmp_path, *build, "+executor.cpu.sbatch.begin=now+1hour", env=slurm)
    wait_until(lambda: queue(slurm, "reading"))
    if how == "cancel":
        assert "1 command(s) and 1 Slurm job(s)" in lab(tmp_path, "cancel", env=slurm).stdout
    else:
        os.killpg(command.pid, signal.SIGINT)
    assert command.wait()
    assert not queue(slurm)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["executor.cpu.partition=absent"], "sbatch failed: .*[iI]nvalid partition"),
        (
            ["executor.cpu.partition=short", "executor.cpu.hours=1"],
            r"never start \(Partition",
        ),
        (["executor.cpu.setup=exit 1"], "Reading ended without .*jsonl.* The log is in"),
    ],
)
def test_a_job_that_cannot_run_says_why(build, slurm, tmp_path, more, message):
    done = lab(tmp_path, *build, *more, env=slurm)
    assert done.returncode == 1
    assert re.search(message, done.stderr), done.stderr
    assert not queue(slurm)


def test_gpu_jobs_find_their_partition_and_ask_for_whole_nodes(store, monkeypatch):
    nodes = "cpu*|(null)|64|250000\nbig|gpu:h100:8(S:0-1)|96|2000000\n"
    monkeypatch.setattr(cluster, "call", lambda *_: nodes)
    gpu = (
        "executor.gpu.hours=24",
        "executor.gpu.account=lab",
        "+executor.gpu.sbatch={exclusive:true,comment:'a b'}",
    )
    settings = compose("scale=fineweb", "devices.nodes=4", "executor=slurm", *gpu)
    executor = workspace.new_executor(store, settings.executor)
    settings = workspace.placed(settings, executor)
    layout = devices.layout(settings.scale, settings.devices, executor.machine)
    assert (settings.devices.kind, layout.processes, layout.launcher[0]) == ("cuda", 32, "srun")
    monkeypatch.setattr(Stage, "wants_gpu", True)
    stage = Stage("Training", [], runs_models=True, processes=layout.per_node, nodes=layout.nodes)
    array = JobArray(Job.create(store, stage), stage, executor._resources(stage), 3, 1001, [])
    asked = re.findall(
        "#SBATCH --(.*)", array.get_launch_file_contents(array.get_sbatch_args(3), "")
    )
    wanted = "partition=big nodes=4 gres=gpu:8 cpus-per-task=32 time=1440"
    wanted += " account=lab exclusive requeue array=0-2"
    assert {*wanted.split(), 'comment="a b"', "signal=B:USR1@300"} <= set(asked)
    assert not [option for option in asked if option.startswith(("qos", "mem"))]


def test_doctor_trains_on_two_processes_of_a_job_and_plan_takes_its_speed(study, slurm, tmp_path):
    given = (*study.arguments, "executor=slurm", "devices.per_node=2")
    done = lab(tmp_path, "doctor", *given, env=slurm)
    assert done.returncode == 0, done.stdout + done.stderr
    speed = results(tmp_path / "out")["tokens_per_second"]
    assert not list(tmp_path.glob("workdir/runs/*"))
    assert lab(tmp_path, "plan", *given, env=slurm).returncode == 0
    assert results(tmp_path / "out")["training"]["tokens_per_second"] == speed


def test_a_screen_predicts_as_it_does_locally(study, slurm, tmp_path):
    given = ("screen", *study.corpus, *TINY, "scale.steps=20", "seeds=1", "devices.kind=cpu")
    found = []
    for executor in ("slurm", "local"):
        more = (f"executor={executor}", f"workdir={executor}", "screen.signals=[digit_ratio]")
        done = lab(tmp_path, *given, *more, env=slurm)
        assert done.returncode == 0, done.stderr
        found.append(results(tmp_path / "out")["rules"])
    assert found[0] == found[1] != []

from pathlib import Path
from types import SimpleNamespace

import pytest

from fineweb_lab.errors import LabError
from fineweb_lab.training.nanotron import loop
from tests.support import TINY, results, small_corpus

LONG = "+variants.long.recipe.rules.gopher_short_doc.threshold=60"
PAPER = ("plan", "experiment=filter_lines_ratio", "scale=fineweb")


@pytest.fixture
def given(tmp_path):
    small_corpus(tmp_path / "in.jsonl")
    return ("source=files", "source.path=in.jsonl", "recipe=raw", LONG, *TINY)


def failures():
    checks = results(Path("out"))["checks"]
    return {check["name"]: check["detail"] for check in checks if not check["passed"]}


def test_it_trains_each_time_keeps_no_run_and_gives_plan_its_speed(command, executor, given):
    guessed = command("plan", *given).training
    for _ in range(2):
        found = command("doctor", *given)
        assert all(check.passed for check in found.checks)
        assert {"Trunk", "Branch", "Scores"} <= {type(task).__name__ for task in executor.computed}
    assert not [
        name for kind in ("runs", "scores", "unfinished") for name in executor.store.names(kind)
    ]
    assert all(board.published for board in command("leaderboard").boards)
    planned = command("plan", *given)
    assert (guessed.is_measured, planned.training.is_measured) == (False, True)
    assert planned.training.tokens_per_second == found.tokens_per_second
    assert planned.core_hours == pytest.approx(
        planned.tokens_to_compute / found.tokens_per_second / 3600
    )
    assert not command("plan", *given, "scale.model.layers=3").training.is_measured


def test_it_names_every_failure_and_what_could_not_be_tried(command, given, monkeypatch):
    with pytest.raises(LabError, match="checks failed: devices, scheduler"):
        command("doctor", *given, "devices.per_node=64")
    assert "too few for 64 devices" in failures()["devices"]
    assert failures()["training"].startswith("Not tried")

    Path("mine.py").write_text("def score(text):\n    return 1 / 0\n")
    broken = "+recipe.rules.mine={function:'mine.py:score',drop_if:'<',threshold:1}"
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=20 << 20))
    with pytest.raises(LabError, match="checks failed: disk, recipes, training"):
        command("doctor", *given, broken)
    assert "division by zero" in failures()["recipes"]


def test_a_failure_in_training_is_reported_and_leaves_nothing(
    command, executor, given, monkeypatch
):
    def fail(self):
        if self.iteration_step == 9:
            raise LabError("Out of memory.")

    monkeypatch.setattr(loop.Trainer, "post_train_step", fail)
    with pytest.raises(LabError, match="1 of 8 checks failed"):
        command("doctor", *given)
    assert failures() == {"training": "Out of memory."}
    assert executor.store.names("runs") == executor.store.names("unfinished") == []


def test_plan_gives_the_clock_time_on_the_devices_named(command):
    one, four = (command(*PAPER, f"devices.nodes={nodes}") for nodes in (1, 4))
    assert four.training.devices == "32 H100s for each run, 1 at a time"
    assert one.gpu_hours == four.gpu_hours == pytest.approx(8 * one.training.hours)
    assert four.training.hours == pytest.approx(one.training.hours / 4)


def test_plan_counts_the_corpus_until_the_store_has_read_it(command, given):
    small_corpus(Path("in.jsonl"), 6)
    before = command("plan", *given).corpus
    assert before.input_bytes == Path("in.jsonl").stat().st_size
    assert before.core_hours > 0 == before.download_bytes < before.disk_bytes
    command("build", *given[:3], "out=corpus")
    assert command("plan", *given).corpus.core_hours == 0


def test_a_sweep_with_a_target_is_tried_on_a_sample(command, given):
    swept = ("experiment=sweep", "sweep.rule=line_punct_ratio", "sweep.values=[0.1,0.2]")
    target = ("target.tokens=16e9", "target.pool_tokens=1e9")
    assert command("doctor", *given[:3], *TINY, *swept, *target).tokens_per_second > 0


def test_a_machine_without_a_gpu_can_plan_for_fp8(command, given):
    planned = command(*PAPER, *given[:2], "devices.precision=fp8", "devices.per_node=3")
    assert planned.training.devices.startswith("3 H100s")
    assert planned.corpus

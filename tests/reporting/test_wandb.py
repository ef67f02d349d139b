"""Logging through W&B's real client, to a stand-in for its server."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from fineweb_lab.config.settings import Wandb
from fineweb_lab.errors import LabError
from fineweb_lab.tracking import account, live, records, sender, uploading
from tests.services import free_port
from tests.support import TINY, small_corpus, wait_until
from tests.wandb_server import KEY, serving_wandb

pytestmark = pytest.mark.integration


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user who has never logged in."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("WANDB_CACHE_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def log_in(home, machine):
    (home / "netrc").write_text(f"machine {machine}\n  login user\n  password {KEY}\n")
    (home / "netrc").chmod(0o644)


@pytest.fixture
def server(home):
    """A self-hosted server, named only where `wandb login --host` names it."""
    with serving_wandb() as server:
        (home / "settings").write_text(f"[default]\nbase_url = {server.url}\n")
        yield server


def test_the_key_of_a_fresh_login_is_found_and_another_hosts_is_not(home):
    from wandb.sdk.lib.urls import DEFAULT_BASE_URL

    assert not uploading.has_key()
    log_in(home, "example.org")
    assert not uploading.has_key()
    log_in(home, DEFAULT_BASE_URL.removeprefix("https://"))
    assert uploading.has_key()


def test_a_malformed_key_is_named_as_the_cause(home, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "not a key")
    with pytest.raises(LabError, match=r"WANDB_API_KEY invalid.*wandb login"):
        uploading.has_key()


@pytest.fixture
def logged_in(server, home):
    log_in(home, server.url.removeprefix("http://"))
    return server


@pytest.fixture
def experiment(command, home, store, monkeypatch):
    """Run a comparison of two models, and unless told otherwise wait until all is sent."""
    monkeypatch.setattr(live, "POLL_SECONDS", 0.05)
    source = ("source=files", f"source.path={small_corpus(Path('in.jsonl'))}", "recipe=raw")
    variant = "+variants.long.recipe.rules.gopher_short_doc.threshold=590"

    def experiment(*more):
        return command(
            *source, variant, *TINY, "seeds=1", "placebo=false", "wandb.mode=auto", *more
        )

    yield experiment
    for process in senders():
        process.kill()


def senders():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] * (sender.__name__ in child.cmdline())
    return found


def wait_for_the_sender():
    wait_until(lambda: not senders())


def models(server):
    """Return the rows of each model, by its name."""
    runs = {run["displayName"]: server.history[run_id] for run_id, run in server.runs.items()}
    return {name: rows for name, rows in runs.items() if "seed" in name}


def assert_all_arrived_once(server, result, steps_scored=(12,)):
    assert len(server.runs) == 3
    for variant in result.variants:
        rows = models(server)[f"{variant.name}-seed0"]
        assert [row["tokens"] for row in rows if "loss" in row] == list(range(128, 1537, 128))
        assert all(row["tokens_per_second"] > 0 for row in rows if "loss" in row)
        scored = [row for row in rows if "eval/bits_per_byte" in row]
        assert [row["tokens"] // 128 for row in scored] == list(steps_scored)
        assert scored[-1]["eval/bits_per_byte"] == pytest.approx(variant.score)
    assert set(server.exit_codes.values()) <= {0, None}
    assert {run["host"] for run in server.runs.values() if "host" in run} <= {"fineweb_lab"}
    for name in ("verdicts", "leaderboard"):
        table = next(body for path, body in server.files.items() if f"table/{name}" in path)
        assert {"baseline", "long"} <= {cell for row in json.loads(table)["data"] for cell in row}
    assert b"<html" in server.files["/report.html"]


def at_step(monkeypatch, step, action):
    """Have the trainer do something, once, after it has taken a step."""
    from fineweb_lab.training.nanotron.loop import Trainer

    original, waiting = Trainer.train_step_logs, [action]

    def train_step_logs(trainer, *arguments, **named):
        original(trainer, *arguments, **named)
        if trainer.iteration_step == step and waiting:
            waiting.pop()()

    monkeypatch.setattr(Trainer, "train_step_logs", train_step_logs)


@pytest.mark.parametrize("branch", [0, 0.5])
def test_losses_arrive_while_a_run_trains(experiment, logged_in, store, monkeypatch, branch):
    seen = {}

    def look():
        wait_until(lambda: any(len(rows) >= 3 for rows in logged_in.history.values()), 60)
        seen.update({name: list(rows) for name, rows in models(logged_in).items()})

    at_step(monkeypatch, 4, look)
    result = experiment(f"branch={branch}", "scale.curve_points=3")
    assert list(seen) == ["baseline-seed0"]
    assert [row["tokens"] for row in seen["baseline-seed0"][:3]] == [128, 256, 384]
    wait_for_the_sender()
    assert not uploading.unsent(store)
    assert_all_arrived_once(logged_in, result, (4, 8, 12))
    experiment(f"branch={branch}", "scale.curve_points=3")
    assert not senders()


def test_a_failed_experiment_keeps_its_rows_and_the_next_goes_on(
    experiment, logged_in, monkeypatch
):
    def fail():
        raise LabError("planted")

    at_step(monkeypatch, 5, fail)
    with pytest.raises(LabError, match="planted"):
        experiment("branch=0")
    wait_for_the_sender()
    assert [len(rows) for rows in models(logged_in).values()] == [5]
    assert list(logged_in.exit_codes.values()) == [1]
    result = experiment("branch=0")
    wait_for_the_sender()
    assert_all_arrived_once(logged_in, result)


def test_a_silent_server_holds_nothing_up_and_later_gets_all(experiment, logged_in, store):
    logged_in.answering.clear()
    result = experiment()
    assert len(uploading.unsent(store)) == 3
    logged_in.answering.set()
    wait_for_the_sender()
    assert_all_arrived_once(logged_in, result)


def test_rows_that_were_refused_live_are_sent_again(experiment, logged_in, store, monkeypatch):
    class Everything:
        def __contains__(self, _):
            asked.append(True)
            return True

    asked, logged_in.refused = [], Everything()
    at_step(monkeypatch, 4, lambda: wait_until(lambda: asked, 60))
    result = experiment()
    wait_for_the_sender()
    assert len(uploading.unsent(store)) == 3
    logged_in.refused = set()
    experiment()
    wait_for_the_sender()
    assert_all_arrived_once(logged_in, result)


def test_runs_wait_for_a_login_and_go_where_sync_sends_them(
    experiment, command, server, home, store, capsys
):
    experiment("wandb.entity=taem")
    assert re.search(r"3 W&B run\(s\) .* `wandb login`.* `sync`", capsys.readouterr().err)
    log_in(home, server.url.removeprefix("http://"))
    with pytest.raises(LabError, match=r"3 of 3 .* `sync wandb.entity=`"):
        command("sync", "out=synced")
    assert command("sync", "out=synced", "wandb.entity=other").sent == 3
    result = experiment("wandb.entity=other")
    assert not senders()
    assert {run["entity"] for run in server.runs.values()} == {"other"}
    assert not list(home.glob("wandb/logs/debug-sync*"))
    assert_all_arrived_once(server, result)


@pytest.mark.parametrize("is_live", [False, True])
def test_a_run_that_was_deleted_there_gets_a_new_id(
    experiment, command, logged_in, store, monkeypatch, is_live
):
    result = experiment("wandb.mode=offline")
    runs = uploading.unsent(store)
    logged_in.deleted = {records.id_of(run) for run in runs if not any(run.glob("files/media"))}
    if is_live:  # As when the experiment is run again from an empty store.
        shutil.rmtree(store.root / "tracked")
        shutil.rmtree(store.root / "runs")
        at_step(monkeypatch, 4, lambda: wait_until(lambda: any(logged_in.history.values()), 60))
        experiment()
        wait_for_the_sender()
    else:
        command("sync", "out=synced")
    assert not uploading.unsent(store)
    assert_all_arrived_once(logged_in, result)


def test_the_check_names_what_is_wrong(server, home, monkeypatch):
    assert "no key" in account.check(Wandb())
    log_in(home, server.url.removeprefix("http://"))
    assert account.check(Wandb()) == f"Runs go to team/fineweb_lab at {server.url}."
    with pytest.raises(LabError, match="no entity 'taem'"):
        account.check(Wandb(entity="taem"))
    with pytest.raises(LabError, match=r"a/b.*wandb\.project="):
        account.check(Wandb(project="a/b"))
    monkeypatch.setenv("WANDB_API_KEY", "x" * 40)
    with pytest.raises(LabError, match="does not know the key"):
        account.check(Wandb())
    monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(LabError, match="Check the network"):
        account.check(Wandb())
    assert not server.runs

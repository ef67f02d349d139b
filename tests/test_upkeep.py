"""`status` and `clean`."""

import io
import os
import time

import pytest

from fineweb_lab.execution import activity
from tests.support import TINY, results, small_corpus

VARIANT = "+variants.filtered.recipe.rules.short_line_ratio.threshold=0.67"


@pytest.fixture
def experiment(command, tmp_path):
    source = (
        "source=files",
        f"source.path={small_corpus(tmp_path / 'in.jsonl', 12)}",
        "recipe=raw",
    )
    return lambda *more: command(*source, VARIANT, *TINY, "seeds=1", "placebo=false", *more)


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_clean_asks_and_keeps_the_scores(experiment, command, store, tmp_path, monkeypatch):
    first = experiment()
    stored = command("status").stored
    assert (
        sum(part["bytes"] for part in stored.values())
        == size(store.root) - size(store.root / "leases") - 13
    )
    assert results(tmp_path / "out")["runs_trained"] == 2
    for answer in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert command("clean").freed_bytes == 0
    assert command("status").stored == stored
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert command("clean").freed_bytes == stored["corpus"]["bytes"] + stored["models"]["bytes"]
    assert len(command("leaderboard").boards[0].rows) == 2

    again = experiment()
    assert (again.runs_trained, again.variants[1].models) == (0, [None])
    assert again.variants[1].scores == first.variants[1].scores
    assert experiment("eval.max_items=5").runs_trained == 2  # New scores need the models back.
    assert experiment().variants[1].scores == first.variants[1].scores


def test_clean_spares_what_a_running_command_has_used(experiment, command, store, tmp_path):
    experiment()
    for path in store.root.rglob("entry.json"):
        os.utime(path, (time.time() - 86_400,) * 2)
    used = next(store.root.glob("indexes/*"))
    with activity.registered(store, "experiment long"):
        needed = store.get(f"indexes/{used.name}").meta["needs"]
        assert [c["title"] for c in command("status").commands] == ["experiment long"]
        assert command("clean", "clean.ask=false", "clean.unused_days=2").freed_bytes == 0
        assert command("clean", "clean.ask=false").freed_bytes > 0
    assert list(store.root.glob("indexes/*")) == [used]
    assert store.get(needed[0])
    assert not command("status").commands


def test_clean_touches_no_folder_that_is_not_a_store(command, tmp_path):
    (tmp_path / "project" / "logs").mkdir(parents=True)
    (tmp_path / "project" / "logs" / "mine.log").write_text("Mine.")
    assert command("clean", "workdir=project", "clean.ask=false").freed_bytes == 0
    assert [path.name for path in (tmp_path / "project").rglob("*")] == ["logs", "mine.log"]

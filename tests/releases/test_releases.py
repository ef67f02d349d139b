"""What each release stored opens, whole, in this one."""

import json
import shutil
import tarfile
from importlib import metadata
from pathlib import Path

import pytest

import fineweb_lab
from fineweb_lab.store import MANIFEST, Store
from tests.releases.write import EXPERIMENT, SCORING
from tests.support import results

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def store(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return Store.open(tmp_path / "workdir")


def test_this_release_has_left_its_store():
    assert f"{metadata.version('fineweb_lab')}.tar.xz" in [path.name for path in ARCHIVES]


def test_every_entry_is_whole_and_the_experiment_gives_what_it_gave(command, store, tmp_path):
    names = [str(path.parent.relative_to(store.root)) for path in store.root.rglob(MANIFEST)]
    assert {name.split("/")[0] for name in names} >= {"documents", "columns", "runs", "scores"}
    assert all(map(store.get, names))
    before = fineweb_lab.load_results()
    assert len(fineweb_lab.load_item_scores().groupby(["variant", "seed"])) == 6
    # Other versions of the libraries compute it again, to within rounding.
    again = command(*EXPERIMENT, "out=again")
    assert [v.score for v in again.variants] == pytest.approx(before.score.tolist(), rel=1e-4)
    assert all(map(store.get, names))
    model = results(tmp_path / "out")["variants"][0]["models"][0]
    scored = command("evaluate", f"model={model}", "eval.max_items=8", "out=scored")
    assert scored.aggregate == pytest.approx(before.scores.iloc[0][0], rel=1e-4)


def test_its_leaderboard_is_read_from_the_store_and_from_the_export(command, store, tmp_path):
    expected = [(r["name"], r["score"]) for r in results(tmp_path / "board")["boards"][0]["rows"]]
    stored = command("leaderboard", "out=new")
    shutil.rmtree(store.root / "records")
    for found in (stored, command("leaderboard", "leaderboard.merge=board", "out=new")):
        assert [(row.name, row.score) for row in found.boards[0].rows] == expected
        assert (len(expected), found.problems) == (2, [])


def test_its_scorer_gives_the_same_scores(command, store, tmp_path):
    shutil.rmtree(store.root / "columns")
    shutil.rmtree(store.root / "distributions")
    frame = fineweb_lab.load_signals(
        ["edu_score"], *SCORING, "recipe.rules.edu_score.rounded=false"
    )
    expected = json.loads((tmp_path / "edu" / "scores.json").read_text())
    assert frame.edu_score.tolist() == pytest.approx(expected, abs=1e-3)

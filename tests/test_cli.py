"""The command, run as a user runs it."""

import json
import re
import shutil
import socket
import struct
from pathlib import Path

import pytest
from wandb.proto import wandb_internal_pb2

from tests.servers import Handler, serving
from tests.support import (
    TINY,
    html,
    lab,
    prose,
    response,
    results,
    small_corpus,
    wait_until,
    write_warc,
)

pytestmark = pytest.mark.integration

MAIN_JOB = (
    "experiment=filter_lines_ratio",
    "source=files",
    "source.path=crawl",
    "language_model=packaged",
    "seeds=2",
    *TINY,
)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    lists = ["\n".join(f"{prose(50 * n + i)[:25]}." for i in range(50)) for n in range(1, 11)]
    pages = [
        response(str(n), html(text)) for n, text in enumerate([*map(prose, range(30)), *lists])
    ]
    for part in range(2):
        write_warc(folder / "crawl" / f"{part}.warc.gz", pages[part::2])
    done = lab(
        folder,
        *MAIN_JOB,
        "executor.workers=2",
        env={"WANDB_MODE": "online", "WANDB_API_KEY": "", "NETRC": "absent"},
    )
    assert done.returncode == 0, done.stderr
    return folder, done


def test_the_results_keep_the_contract(finished):
    folder, done = finished
    found = results(folder / "out")
    baseline, *others = found["variants"]
    assert [v["name"] for v in others] == [
        "line_punct",
        "dup_line_chars",
        "short_lines",
        "all_three",
        "placebo",
    ]
    assert (found["baseline"], found["metric"], found["runs_cached"]) == (
        "baseline",
        "bits_per_byte",
        0,
    )
    assert [baseline[key] for key in ("delta", "interval", "verdict", "tokens_kept_fraction")] == [
        None,
        None,
        None,
        1,
    ]
    for variant in others:
        assert variant["tokens_trained"] == 12 * 4 * 32
        assert variant["delta"] == pytest.approx(
            (sum(variant["scores"]) - sum(baseline["scores"])) / 2
        )
        assert variant["interval"][0] <= variant["delta"] <= variant["interval"][1]
        assert f"{variant['delta']:+.4f}" in done.stdout
        assert f"{variant['delta']:+.4f}" in (folder / "out" / "report.html").read_text()


def test_the_terminal_gets_the_table_and_the_stages_but_no_librarys_log(finished):
    _, done = finished
    assert max(map(len, done.stdout.splitlines())) <= 80
    *stages, unsent = done.stderr.splitlines()
    assert all(line.endswith((" s", " left")) for line in stages), done.stderr
    assert "W&B run(s) are not sent" in unsent


def test_one_worker_in_a_new_store_gives_the_same_results(finished):
    folder, _ = finished
    alone = ("executor.workers=1", "workdir=other", "out=alone", "wandb.mode=disabled")
    assert lab(folder, *MAIN_JOB, *alone).returncode == 0
    first, second = (
        [v | {"models": None} for v in results(folder / out)["variants"]]
        for out in ("out", "alone")
    )
    assert first == second


def wandb_records(run_folder):
    """Read the client's log: LevelDB's format, where a record may span blocks of 32 KiB."""
    data, place, pending = next(run_folder.glob("*.wandb")).read_bytes(), 7, b""
    while place + 7 <= len(data):
        _, length, kind = struct.unpack_from("<IHB", data, place)
        pending += data[place + 7 : place + 7 + length]
        place += 7 + length
        place += -place % 32768 if -place % 32768 < 7 else 0
        if kind in (1, 4):  # Whole, or the last part.
            yield wandb_internal_pb2.Record.FromString(pending)
            pending = b""


def test_wandb_has_each_loss_curve_and_the_table_and_a_second_run_adds_nothing(finished):
    folder, _ = finished
    found, runs = results(folder / "out"), sorted(folder.glob("workdir/wandb/offline-run-*"))
    assert len(runs) == found["runs_trained"] + 1
    by_name = {
        next(r.run.display_name for r in records if r.HasField("run")): records
        for records in (list(wandb_records(run)) for run in runs)
    }
    history = [
        {
            "/".join(item.nested_key) or item.key: json.loads(item.value_json)
            for item in record.history.item
        }
        for record in by_name["baseline-seed1"]
        if record.HasField("history")
    ]
    assert [row["tokens"] for row in history if row["loss"] > 0] == list(range(128, 1537, 128))
    assert history[-1]["eval/bits_per_byte"] == found["variants"][0]["scores"][1]
    table = json.loads(next(folder.glob("workdir/wandb/*/files/media/table/verdicts*")).read_text())
    assert table["data"] == [
        [
            v["name"],
            v["tokens_kept_fraction"],
            sum(v["scores"]) / 2,
            v["delta"],
            *(v["interval"] or [None] * 2),
            v["verdict"],
        ]
        for v in found["variants"]
    ]
    run = next(record.run for record in by_name["baseline-seed1"] if record.HasField("run"))
    assert (run.run_group, run.job_type) == ("filter_lines_ratio", "baseline")
    assert {"recipe", "source", "scale", "seed"} <= {item.key for item in run.config.update}
    board = json.loads(
        next(folder.glob("workdir/wandb/*/files/media/table/leaderboard*")).read_text()
    )
    assert {row[3] for row in board["data"]} == {row[2] for row in table["data"][:-1]}

    assert lab(folder, *MAIN_JOB, "out=again").returncode == 0
    assert (
        results(folder / "again")["runs_trained"],
        results(folder / "again")["runs_cached"],
    ) == (0, found["runs_trained"])
    assert sorted(folder.glob("workdir/wandb/offline-run-*")) == runs


def test_wandb_gets_the_report_but_no_document_text(finished):
    folder, _ = finished
    excerpt = re.search(
        r'class="excerpt">.*?<p>([\w ,]{20})', (folder / "out/report.html").read_text()
    )[1]
    (run,) = {
        path.parents[3] for path in folder.glob("workdir/wandb/*/files/media/table/verdicts*")
    }
    artifacts = [record.artifact for record in wandb_records(run) if record.HasField("artifact")]
    (report,) = [a.manifest.contents[0] for a in artifacts if a.type == "report"]
    assert (
        results(folder / "out")["question"].replace("'", "&#39;")
        in Path(report.local_path).read_text()
    )
    files = [path for path in folder.glob("workdir/wandb/**/*") if path.is_file()]
    assert not [path for path in files if excerpt.encode() in path.read_bytes()]


def test_a_wandb_outage_neither_delays_nor_loses_and_sync_says_so(finished, tmp_path):
    class Down(Handler):
        def do_POST(self):
            self.server.requests[self.path] += 1
            self.reply(self.server.status, b"", {})

    folder, _ = finished
    unsent = sorted(folder.glob("workdir/wandb/offline-run-*"))
    assert "wandb login" in lab(folder, "sync", env={"WANDB_API_KEY": "", "NETRC": "absent"}).stderr
    with serving({}, Down) as server:
        server.status, key = 503, "k" * 40
        env = {"WANDB_MODE": "online", "WANDB_API_KEY": key, "WANDB_BASE_URL": server.url}
        done = lab(folder, *MAIN_JOB, f"out={tmp_path}", env=env)
        assert (done.returncode, "in the background" in done.stderr) == (0, True)
        wait_until(lambda: server.requests)
        assert (folder / "workdir/leases/wandb-upload").exists()  # The command ended before it.
        server.status = 401
        wait_until(lambda: not (folder / "workdir/leases/wandb-upload").exists())
        assert (
            f"{len(unsent)} of {len(unsent)} run(s) were not sent"
            in lab(folder, "sync", env=env).stderr
        )
    assert results(tmp_path)["variants"] == results(folder / "out")["variants"]
    assert not [p for p in folder.rglob("*") if p.is_file() and key.encode() in p.read_bytes()]


def test_prefetch_leaves_nothing_for_an_offline_node_to_download(tmp_path):
    small_corpus(tmp_path / "in.jsonl")
    given = (
        "source=files",
        "source.path=in.jsonl",
        "recipe=raw",
        *TINY,
        "seeds=1",
        "placebo=false",
    )
    given += ("+variants.short.recipe.rules.short_line_ratio.threshold=0.67", "executor.workers=1")
    env = {"HF_HUB_CACHE": str(tmp_path / "cache")}
    assert "Cannot download" in lab(tmp_path, *given, env=env | {"HF_HUB_OFFLINE": "1"}).stderr
    assert lab(tmp_path, "prefetch", *given, env=env).returncode == 0
    done = lab(tmp_path, *given, "wandb.mode=disabled", env=env | {"HF_HUB_OFFLINE": "1"})
    assert (done.returncode, "Preparing" in done.stderr) == (0, False)


def test_a_variants_recipe_builds_the_corpus_that_was_judged(finished):
    folder, _ = finished
    shutil.copytree(folder / "out" / "variants", folder / "recipes")
    done = lab(folder, "build", "recipe=all_three", *MAIN_JOB[1:4], "out=corpus")
    assert "Filtering" not in done.stderr
    assert (
        results(folder / "corpus")["tokens_out"]
        == results(folder / "out")["variants"][4]["funnel"]["tokens_out"]
    )


def test_evaluate_gives_a_trained_model_the_experiments_score(finished):
    folder, _ = finished
    baseline = results(folder / "out")["variants"][0]
    done = lab(
        folder, "evaluate", f"model={baseline['models'][0]}", "eval.max_items=8", "out=scores"
    )
    assert done.returncode == 0, done.stderr
    found = results(folder / "scores")
    assert found["aggregate"] == pytest.approx(baseline["scores"][0])
    assert (set(found["tasks"]["arc"]), found["tasks"]["arc"]["items"]) == (
        {"acc_norm", "bits_per_byte", "items"},
        16,
    )
    assert len((folder / "scores" / "items.jsonl").read_text().splitlines()) == 48


@pytest.mark.parametrize("launcher", ["basic", "submitit_local"])
def test_a_multirun_shares_the_store_and_each_job_has_its_results(finished, launcher):
    folder, _ = finished
    sweep = "recipe.rules.short_line_ratio.threshold=0.5,1.1"
    done = lab(
        folder,
        "-m",
        f"hydra/launcher={launcher}",
        "build",
        *MAIN_JOB[1:4],
        sweep,
        f"out={launcher}",
    )
    assert done.returncode == 0, done.stderr
    assert ["short_line_ratio" in results(folder / launcher / job)["dropped"] for job in "01"] == [
        True,
        False,
    ]


def test_a_multirun_leaves_no_password_and_no_folder_named_after_a_url(tmp_path):
    with serving({"/a.jsonl": b'{"text": "Text."}'}) as server:
        server.is_flaky, url = False, server.url.replace("//", "//me:hunter2@")
        given = ("-m", "build", "source=files", f"source.path={url}/a.jsonl", "recipe=raw")
        for out in ("out", f"local://{tmp_path}/far"):
            done = lab(tmp_path, *given, f"out={out}", "executor.workers=1")
            assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"far", "out", "workdir"}
    assert results(tmp_path / "far" / "0")["documents_out"] == 1
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


def test_parallel_jobs_train_their_shared_baseline_once(tmp_path):
    source = ("source=files", f"source.path={small_corpus(tmp_path / 'in.jsonl')}", "recipe=raw")
    sweep = "+variants.long.recipe.rules.gopher_short_doc.threshold=540,580"
    more = ("seeds=2", "placebo=false", "wandb.mode=disabled", "executor.workers=1")
    done = lab(tmp_path, "-m", "hydra/launcher=joblib", *source, *TINY, *more, sweep)
    assert done.returncode == 0, done.stderr
    first, second = (results(tmp_path / "out" / job) for job in "01")
    assert first["runs_trained"] + second["runs_trained"] == 6
    assert first["variants"][0]["scores"] == second["variants"][0]["scores"]


def test_plan_explains_the_papers_model_and_touches_no_store(tmp_path):
    given = ("scale=fineweb", "experiment=filter_lines_ratio", "source=commoncrawl")
    with serving({}) as server:
        done = lab(tmp_path, "plan", *given, f"source.url={server.url}")
    found = results(tmp_path / "out")
    assert found["corpus"] is None
    assert "The corpus's cost is left out" in done.stdout
    assert (found["parameters"], found["runs_total"], found["runs_cached"]) == (
        1_713_670_144,
        18,
        0,
    )
    assert found["tokens_per_run"] == pytest.approx(28e9, rel=1e-3)
    assert "1,816,627,200" in done.stdout
    assert (
        found["power"]["detectable"] > 0.0035
    )  # Three seeds could not have told FineWeb's rules apart.
    assert not (tmp_path / "workdir").exists()


def test_help_and_hydras_own_flags(tmp_path):
    lines = lab(tmp_path, "--help").stdout.splitlines()
    assert "filter_lines_ratio" in "".join(lines)
    assert (len(lines) <= 40, max(map(len, lines)) <= 80) == (True, True)
    assert (
        "terminal_punctuation: true" in lab(tmp_path, "build", "recipe=c4", "--cfg", "job").stdout
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "experiment=filter_lines_ratio"),
        ("experiment=filter_lines", "Did you mean 'filter_lines_ratio'"),
        ("experiment=filter_lines_ratio sedes=3", "Did you mean 'seeds'"),
        ("build recipe.rules.language.threshold=high", "not a number"),
        (
            "experiment=filter_lines_ratio source=files source.path=absent",
            "Nothing exists at absent",
        ),
        ("experiment=filter_lines_ratio scale=fineweb devices.kind=cpu", "devices.allow_slow=true"),
        (
            "experiment=filter_lines_ratio scale.tokenizer.name=no/such",
            "Cannot download tokenizer.json of no/such",
        ),
        ("evaluate model=no/such", "cannot be downloaded"),
        ("build source=files source.path=in.jsonl", "language_model=packaged"),
        ("build source=files source.path=in.jsonl language_model=in.jsonl", "not a fastText model"),
    ],
)
def test_bad_input_gets_one_short_message_before_any_training(
    finished, tmp_path, arguments, message
):
    small_corpus(tmp_path / "in.jsonl", 2)
    with socket.socket() as closed:  # A proxy that refuses, so that nothing can be downloaded.
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = lab(
            tmp_path,
            *arguments.split(),
            env={"https_proxy": proxy, "no_proxy": "", "HF_HUB_OFFLINE": "1"},
        )
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert not (tmp_path / "workdir" / "runs").exists()

"""Every command that the manual shows is run, page by page, at a tiny scale.

Small files and a local server stand in for users' data, Common Crawl, the Hub and a judge. Slurm
has tests of its own, so here its stages run in this process.
"""

import gzip
import json
import re

import pytest

from fineweb_lab.config.arguments import command_named
from fineweb_lab.tokens.tokenizer import load_tokenizer
from tests.manual import PAGES, blocks, commands
from tests.servers import jsonl, parquet, publish, serving
from tests.support import (
    TINY,
    assert_judged,
    html,
    lab,
    prose,
    response,
    results,
    write_jsonl,
    write_warc,
)

pytestmark = pytest.mark.integration

SHOWN = {page.name: page.read_text() for page in PAGES if commands(page.read_text())}
SNAPSHOTS = ("CC-MAIN-2019-18", "CC-MAIN-2024-18")
SMALLER = {
    "classifier": ["classifier.encoder=sentence-transformers/all-MiniLM-L6-v2"],
    "evaluate": ["eval.max_items=1", "eval.tasks=[piqa]"],
    "label": ["label.characters=200"],
}


def page_text(number):
    """Prose, with more lines that end in no punctuation the higher the number."""
    words = prose(500 + number).split()
    headings = [" ".join(words[i : i + 7]).strip(".!?\"'") for i in range(0, 14 * number, 7)]
    return "\n".join([prose(number), *headings])


@pytest.fixture(scope="module")
def server():
    files, rows = {}, [{"text": prose(n)[:400]} for n in range(100, 130)]
    pages = gzip.compress(b"".join(response(str(n), html(page_text(n))) for n in range(8)))
    for snapshot in SNAPSHOTS:
        path = f"crawl-data/{snapshot}/segments/1/warc/0.warc.gz"
        files[f"/crawl-data/{snapshot}/warc.paths.gz"] = gzip.compress(path.encode())
        files[f"/{path}"] = pages
    data = [{"split": "train", "path": "data/*"}]
    configs = [{"config_name": name, "data_files": data} for name in ("default", "sample-10BT")]
    publish(files, "HuggingFaceFW/fineweb", {"data/0.parquet": parquet(rows)}, {"configs": configs})
    publish(files, "allenai/c4", {"en/c4-train.0.json.gz": gzip.compress(jsonl(rows))})
    with serving(files) as server:
        server.is_flaky = False
        yield server


@pytest.fixture
def executor(shared_executor):
    load_tokenizer(shared_executor.store)  # The local Hub has no models.
    return shared_executor


def lay_out_files(folder, text):
    for name in ("crawl", "pages"):
        for start, snapshot in zip((0, 8), SNAPSHOTS, strict=True):
            pages = [response(f"{start}-{n}", html(page_text(n))) for n in range(start, start + 12)]
            write_warc(folder / name / f"{snapshot}.warc.gz", pages)
    corpora = ["good", "corpus_a", "corpus_b", *dict.fromkeys(re.findall(r"text/\w+", text))]
    for number, name in enumerate(corpora):
        rows = ({"text": prose(200 + 20 * number + n)} for n in range(6 if number else 20))
        write_jsonl(folder / name / "a.jsonl", rows)
    for _, body in blocks(text):
        if named := re.match(r"# ([\w/]+\.(?:py|yaml))\n", body):
            (folder / named[1]).parent.mkdir(exist_ok=True)
            (folder / named[1]).write_text(body)


def made_small(arguments, url):
    line = " ".join(arguments)
    name = next((a for a in arguments if "=" not in a and a[0] not in "-~"), "experiment")
    costly = ("scale", "devices.", "executor", "max_seeds", "start_from")
    arguments = [a for a in arguments if not a.startswith(costly)]
    more = [] if "classifier.better" in line else SMALLER.get(name, [])
    if name in ("experiment", "doctor", "plan", "prefetch", "screen"):
        more = [*TINY, "seeds=1", "max_epochs=9"]
    if name == "discover" and "discover.better" not in line:
        more = [*TINY, "seeds=1"]
    if "source=commoncrawl" in line:
        more = [*more, f"source.url={url}"]
    elif not re.search(r"source=|compare|discover|^(leaderboard|evaluate|classifier)", line):
        more = [*more, "source=files", "source.path=crawl"]
    return [a.replace("http://localhost:8000", url) for a in (*arguments, *more)]


@pytest.mark.parametrize("page", SHOWN)
def test_the_commands_of_a_page_run_in_their_order(command, executor, server, tmp_path, page):
    lay_out_files(tmp_path, SHOWN[page])
    for shown in commands(SHOWN[page]):
        arguments = made_small(shown, server.url)
        out = tmp_path / next((a[4:] for a in arguments if a.startswith("out=")), "out")
        out /= "0" if "-m" in arguments else ""
        (out / "results.json").unlink(missing_ok=True)
        if re.search(r"^-m|source=(hub|fineweb)|,c4]", " ".join(arguments)):
            # The Hub's client reads its address on import, and -m needs Hydra's own main.
            places = (f"workdir={executor.store.root}", "executor.workers=1", "wandb.mode=disabled")
            env = {"HF_ENDPOINT": server.url, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
            done = lab(tmp_path, *arguments, *places, "language_model=packaged", env=env)
            assert done.returncode == 0, (shown, done.stderr)
        else:
            command(*arguments)
        aside = out / f"{command_named(arguments) or 'experiment'}-results.json"
        found = json.loads(aside.read_text()) if aside.exists() else results(out)
        if shown[0].startswith("experiment="):
            assert_judged(found)
        assert found.get("documents_out", 1), shown

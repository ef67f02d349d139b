"""Small inputs, and ways to run the lab on them."""

import gzip
import json
import math
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from fineweb_lab.cli import compose
from fineweb_lab.corpus.export import writing
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.sources import sample
from fineweb_lab.execution.executor import Executor
from fineweb_lab.output.output import Output

ROOT = Path(__file__).parent.parent
TINY = (
    "scale.steps=12",
    "scale.batch=4",
    "scale.sequence=32",
    "scale.optimizer.warmup_steps=2",
    "eval.max_items=8",
)
"""A scale at which a run takes a moment."""


class InlineExecutor(Executor):
    """Runs tasks in the test's own process, which saves starting workers, and records them."""

    def __init__(self, store):
        super().__init__(store, 2)
        self.computed = []

    def run_all(self, stages):
        done = [task for stage in stages for task in stage.tasks if task.ensure()]
        self.computed += done
        return {task.name for task in done}

    def warm_up(self, module):
        pass


def real_data(name):
    folder = os.environ.get("FINEWEB_LAB_DATA")
    if not folder:
        pytest.skip("FINEWEB_LAB_DATA is not set")
    return Path(folder) / name


def lab(folder, *arguments, env=None):
    """Run the command as a user would, in `folder`."""
    command = [sys.executable, "-m", "fineweb_lab", *map(str, arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(
        command,
        cwd=folder,
        capture_output=True,
        text=True,
        env=environment,
        stdin=subprocess.DEVNULL,
    )


def start(folder, *arguments, env=None):
    """Start the command in a process group of its own, as a shell would."""
    return subprocess.Popen(
        [sys.executable, "-m", "fineweb_lab", *map(str, arguments)],
        cwd=folder,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=_heed_signals,
    )


def _heed_signals():
    """Tests that run in the background, or under nohup, would pass on their deafness to these."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def program(name):
    """Return a program's path. Without it a test is skipped, or in CI fails."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not path:
        (pytest.fail if os.environ.get("FINEWEB_LAB_CI") else pytest.skip)(
            f"{name} is not installed"
        )
    return path


def results(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def select(executor, *overrides):
    settings = compose("language_model=packaged", *overrides)
    return gather(executor, [settings.corpus()])[0]


def select_files(executor, path, *overrides, recipe="raw"):
    return select(executor, "source=files", f"source.path={path}", f"recipe={recipe}", *overrides)


def exported(executor, corpus, out, samples=(), tokens=False):
    output = Output(str(out), executor.store.root, "build", writing.FOLDERS)
    with output.writing() as folder:
        writing.export(executor, [corpus], folder, samples, tokens)
        (folder / "results.json").write_text("{}")
    files = sorted(out.glob("data/*/*.parquet"))
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def reasons(corpus, by="id"):
    """Return why each document was dropped, or None if it was kept."""
    names = np.array([None, *corpus.reason_names])
    return {
        label: reason
        for selection in corpus.selections
        for label, reason in zip(
            selection.shard.read(by)[0].to_pylist(), names[selection.reasons], strict=True
        )
    }


@cache
def _pages():
    pages = list(sample.prose())
    random.Random(0).shuffle(pages)
    return pages


def prose(number):
    """Return a page of real English that differs from every other."""
    return "\n".join(_pages()[number])


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def html(text):
    paragraphs = "".join(f"<p>{line}</p>" for line in text.split("\n"))
    return f"<html><body><article>{paragraphs}</article></body></html>"


def warc_record(block, kind="response", **headers):
    content_type = "application/http; msgtype=response" if kind == "response" else "text/plain"
    fields = {
        "WARC-Type": kind,
        "WARC-Date": "2024-01-01T00:00:00Z",
        "Content-Type": content_type,
        **{f"WARC-{name.replace('_', '-')}": value for name, value in headers.items()},
        "Content-Length": len(block),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"WARC/1.0\r\n{head}\r\n".encode() + block + b"\r\n\r\n"


def response(name, body, status="200 OK", headers="Content-Type: text/html"):
    body = body.encode() if isinstance(body, str) else body
    block = f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body
    return warc_record(block, Record_ID=name, Target_URI=f"https://example.org/{name}")


def write_warc(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    pack = gzip.compress if path.suffix == ".gz" else bytes
    path.write_bytes(b"".join(map(pack, records)))
    return path


def small_corpus(path, documents=60):
    """Write prose, with every third document a list of short lines."""
    texts = (
        prose(n) if n % 3 else "\n".join(f"Buy item {n * 100 + i} now." for i in range(150))
        for n in range(documents)
    )
    return write_jsonl(path, ({"id": str(n), "text": text} for n, text in enumerate(texts)))


def tiny_bert(folder, labels=1):
    """Save a classifier with the architecture of FineWeb-Edu's, whose scores are about 3.5."""
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    config = transformers.BertConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=64,
        num_labels=labels,
        initializer_range=0.5,
    )
    model = transformers.BertForSequenceClassification(config)
    model.classifier.bias.data.fill_(3.5)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def assert_judged(found):
    """Check that each verdict in an experiment's results follows from the scores beside it."""
    baseline, *others = found["variants"]
    for variant in others:
        pairs = list(zip(variant["scores"], baseline["scores"], strict=False))
        assert variant["delta"] == pytest.approx(sum(a - b for a, b in pairs) / len(pairs))
        low, high = variant["interval"] or (-math.inf, math.inf)
        assert low <= variant["delta"] <= high
        if low > 0 or high < 0:
            expected = "better" if (low > 0) == found["higher_is_better"] else "worse"
        else:
            expected = "equivalent" if max(-low, high) <= found["margin"] else "inconclusive"
        assert variant["verdict"] == expected, variant["name"]

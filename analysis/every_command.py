"""Time each command and Python function on a corpus of your choice, from an empty store.

Each timing is a whole process, in the order of a researcher's day. Training is cut to 20 steps,
since it has a benchmark of its own, and `label` asks a local server that answers at once.
"""

import argparse
import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from analysis.measuring import measure
from tests.servers import serving

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SWEEP = (
    *("experiment=sweep", "sweep.rule=line_punct_ratio", "sweep.values=[0.12,0.5]"),
    *("seeds=2", "scale.steps=20", "scale.optimizer.warmup_steps=2"),
)


def show(name: str, *arguments: str) -> None:
    cost = measure([sys.executable, *arguments])
    outside = cost.seconds - sum(stage.seconds for stage in cost.stages.values())
    slow = [f"{title} {own.seconds:.1f}" for title, own in cost.stages.items() if own.seconds >= 1]
    parts = f"({', '.join([*slow, f'the rest {outside:.1f}'])})" if slow else ""
    print(f"{name:<24}{cost.seconds:7.1f} s{cost.peak_bytes / 1e6:6.0f} MB  {parts}", flush=True)


def time_all(options: argparse.Namespace, url: str) -> None:
    source = ("source=files", f"source.path={options.corpus}", "language_model=packaged")

    def lab(name: str, *arguments: str) -> None:
        show(name, "-m", "fineweb_lab", *source, *arguments)

    def python(call: str) -> None:
        show(call.partition("(")[0], "-c", f"import fineweb_lab; fineweb_lab.{call}")

    lab("prefetch", "prefetch", *SWEEP)
    lab("build", "build", "out=corpus")
    lab("build, again", "build", "out=corpus")
    lab("inspect", "inspect")
    lab("inspect.url", "inspect", "inspect.url=example.org/absent")
    lab("discover", "discover", "discover.better=corpus", f"discover.worse={options.corpus}")
    asking = (f"label.url={url}", "label.model=any", f"label.documents={options.labels}")
    lab("label", "label", *asking, "out=labels")
    learning = ("classifier.labels=labels/labels.jsonl", f"classifier.encoder={ENCODER}")
    lab("classifier", "classifier", *learning)
    lab("a sweep of 8 runs", *SWEEP, "out=sweep")
    lab("the sweep, again", *SWEEP, "out=sweep")
    model = json.loads(Path("sweep/results.json").read_text())["variants"][0]["models"][0]
    lab("evaluate", "evaluate", f"model={model}", f"eval={options.suite}")
    lab("plan", "plan", *SWEEP)
    for name in ("leaderboard", "status", "cancel"):
        lab(name, name)
    python(f"run_experiment('sweep', *{(*source, *SWEEP[1:])!r})")
    python(f"load_signals(['word_count', 'digit_ratio'], *{source!r})")
    python("load_results('sweep')")
    python("load_item_scores('sweep')")
    lab("clean", "clean", "clean.ask=false")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).absolute())
    parser.add_argument("--labels", type=int, default=100, help="for label and classifier")
    parser.add_argument("--suite", default="small", help="for evaluate")
    options = parser.parse_args()
    with serving({}) as server, tempfile.TemporaryDirectory() as folder, chdir(folder):
        time_all(options, f"{server.url}/v1")


if __name__ == "__main__":
    main()

"""Time each step that goes beyond thresholds, through the command, at two sizes ten times apart.

Each starts from a store in which the text has been read and its tokens counted. Times are the CPU
seconds of all processes, so the first row shows how much of each is starting up and writing.
"""

import argparse
import json
import resource
import shutil
import sys
import tempfile
from contextlib import chdir
from itertools import islice
from pathlib import Path

import yaml
from datatrove.pipeline.filters.gopher_quality_filter import STOP_WORDS
from datatrove.pipeline.readers import JsonlReader
from datatrove.utils.logging import logger

from analysis.measuring import measure

FILES = {
    "topics.yaml": "rules: {named: {column: format, drop: [Tutorial]}}",
    "repeat.yaml": "repeat: {by: format, times: {Tutorial: 3, News Article: 0.5}}",
    "ranges.yaml": "repeat: {by: character_count, percentiles: {0: 0.5, 50: 1, 95: 4}}",
    "clusters.yaml": "{dedup: {method: exact}, repeat: {by: cluster_size, ranges: {1: 1, 2: 2}}}",
    "mix.yaml": "variants: {mix: {mix: [{weight: 3}, {source: other.jsonl, weight: 1}]}}",
}
BUILD = "build source=files source.path=text.jsonl"
RAW = f"{BUILD} recipe=raw"
TRAIN = (
    "source=files source.path=text.jsonl recipe=raw +variants.a.recipe.rules.character_count."
    "removes=0.5 seeds=1 scale.steps=12 scale.optimizer.warmup_steps=2 eval.max_items=1 "
    "branch=0 wandb.mode=disabled"
)
STEPS = {
    "no step": RAW,
    "removes": f"{RAW} recipe.rules.character_count.removes=0.9",
    "drop by name": f"{BUILD} recipe=topics.yaml",
    "export.dropped": f"{BUILD} recipe=topics.yaml export.dropped=true",
    "repeat by name": f"{BUILD} recipe=repeat.yaml",
    "repeat by percentile": f"{BUILD} recipe=ranges.yaml",
    "repeat by cluster size": f"{BUILD} recipe=clusters.yaml",
    "mix": f"{RAW} experiment=mix.yaml variant=mix",
    "decontaminate": f"{RAW} recipe.decontaminate.tasks=[piqa]",
    "dedup.against": f"{RAW} recipe.dedup.against=other.jsonl",
    "classifier": "classifier classifier.better=text.jsonl classifier.worse=other.jsonl",
    "fineweb2": f"{BUILD} recipe=fineweb2 recipe.language.config=eng_Latn.yml",
    "experiment": TRAIN,
    "experiment with a target": f"{TRAIN} target.tokens=2e9 target.pool_tokens=1e9",
    "experiment with a learnt tokenizer": f"{TRAIN} scale.tokenizer.name=learnt",
}


def run(command: str, store: str) -> tuple[float, int]:
    """Return the CPU seconds, and the bytes of the largest process."""
    lab = [sys.executable, "-m", "fineweb_lab", "language_model=packaged", "executor.workers=1"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = measure([*lab, *command.split(), f"workdir={store}", f"out={store}-out"])
    waited_for = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return max(waited_for, cost.cpu_seconds), cost.peak_bytes


def write_text(rows: list[dict[str, str]]) -> None:
    """The other corpus is a fifth of the size."""
    for name, own in (("text", rows[len(rows) // 6 :]), ("other", rows[: len(rows) // 6])):
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="JSONL with WebOrganizer's `format`")
    parser.add_argument("language_file", type=Path, help="FineWeb-2's, used here on English")
    parser.add_argument("--documents", type=int, default=8700, help="at the larger size")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    options = parser.parse_args()
    logger.disable("datatrove")
    read = islice(JsonlReader(str(options.source)).run(), options.documents * 6 // 5)
    rows = [{"id": d.id, "text": d.text} | d.metadata for d in read]
    language = yaml.safe_load(options.language_file.read_bytes()) | {"stopwords": STOP_WORDS}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, text in (FILES | {"eng_Latn.yml": yaml.safe_dump(language)}).items():
            Path(name).write_text(text)
        # Lists, benchmarks and compiled loops are made once for a machine, on other pages.
        write_text([row | {"text": row["text"][:2000]} for row in rows[-120:]])
        run(f"{STEPS['fineweb2']} recipe.decontaminate.tasks=[piqa]", "lists")
        run(f"prefetch {TRAIN}", "lists")
        for size in (len(rows) // 10, len(rows)):
            write_text(rows[:size])
            shutil.copytree("lists", f"read-{size}")
            print(f"{size * 5 // 6:,} documents. Reading: {run(RAW, f'read-{size}')[0]:.1f} s")
            for name in options.steps:
                shutil.copytree(f"read-{size}", store := f"{size}-{name.replace(' ', '-')}")
                seconds, peak = run(STEPS[name], store)
                print(f"  {name}: {seconds:.1f} s, {peak / 1e6:,.0f} MB", flush=True)
                shutil.rmtree(store)


if __name__ == "__main__":
    main()

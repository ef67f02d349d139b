"""Kill an experiment at a random moment, run it again, and compare with an unbroken one.

Each trial has a new store, a stage drawn in turn, and a moment drawn within that stage's own time.
The experiment reads raw pages, deduplicates, and trains four runs of 20 steps.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import Any

EXPERIMENT = (
    *("source=files", "recipe=raw", "recipe.dedup={method:exact}", "executor.workers=1"),
    "+variants.filtered.recipe.rules.short_line_ratio.threshold=0.5",
    *("scale.steps=20", "scale.optimizer.warmup_steps=2", "eval.max_items=8", "seeds=2"),
    *("placebo=false", "devices.checkpoint_minutes=0.002", "wandb.mode=disabled"),
)


def start(source: str, folder: Path) -> "subprocess.Popen[str]":
    places = (f"source.path={source}", f"workdir={folder}/store", f"out={folder}/out")
    command = [sys.executable, "-m", "fineweb_lab", *EXPERIMENT, *places]
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, start_new_session=True, **quiet)


def finish(source: str, folder: Path) -> tuple[list[Any], dict[str, float]]:
    process = start(source, folder)
    said = process.communicate()[1]
    if process.returncode:
        raise SystemExit(said)
    found = json.loads((folder / "out" / "results.json").read_text())
    return [variant | {"models": None} for variant in found["variants"]], found["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a small WARC file")
    parser.add_argument("--trials", type=int, default=20)
    options, rng, same = parser.parse_args(), random.Random(0), 0
    with tempfile.TemporaryDirectory() as name:
        expected, seconds = finish(options.source, Path(name, "unbroken"))
        # Training has the most ways to break, so it gets the turns that are left over.
        turns = [*seconds, *["Training"] * 4, *seconds]
        for trial, stage in zip(range(options.trials), cycle(turns)):
            folder = Path(name, str(trial))
            process, mark = (
                start(options.source, folder),
                f"store/logs/*-{stage.split()[0].lower()}*",
            )
            while not any(folder.glob(mark)):
                time.sleep(0.005)
            time.sleep(moment := rng.uniform(0, seconds[stage]))
            os.killpg(process.pid, signal.SIGKILL)
            was_killed = process.wait() == -signal.SIGKILL
            is_same = finish(options.source, folder)[0] == expected
            same += was_killed and is_same
            print(f"{stage} + {moment:.2f} s: killed {was_killed}, the same {is_same}", flush=True)
    print(f"{same} of {options.trials} were killed and then gave the unbroken results")


if __name__ == "__main__":
    main()

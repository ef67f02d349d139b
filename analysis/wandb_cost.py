"""The CPU time that W&B adds to an experiment, against a local server, beside one without it.

Arguments are the experiment's own.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.wandb_server import KEY, serving_wandb


def cpu_seconds(folder: Path, mode: str, environment: dict[str, str]) -> Counter[str]:
    """Return those of the command's own process, of W&B's, and of the workers."""
    places = (f"workdir={folder}/store", f"out={folder}/out", f"wandb.mode={mode}")
    arguments = [sys.executable, "-m", "fineweb_lab", *sys.argv[1:], *places]
    command = psutil.Popen(arguments, env=os.environ | environment, stdout=sys.stderr)
    used: dict[psutil.Process, tuple[str, float]] = {}
    alive = {command}
    while alive:
        command.poll()
        for process in list(alive):
            with suppress(psutil.Error):
                alive.update(process.children())
                said = " ".join(process.cmdline()[:3])
                kind = "W&B" if "wandb" in said or "tracking" in said else "workers"
                if said:
                    kind = "command" if process == command else kind
                    used[process] = kind, sum(process.cpu_times()[:2])
                    continue
            alive.remove(process)
        time.sleep(0.1)
    totals: Counter[str] = Counter()
    for kind, seconds in used.values():
        totals[kind] += seconds
    return totals


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, serving_wandb() as server:
        environment = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY, "WANDB_MODE": "online"}
        for mode in ("disabled", "auto"):
            used = cpu_seconds(Path(folder, mode), mode, environment)
            print(mode, ", ".join(f"{kind} {seconds:.1f} s" for kind, seconds in used.items()))
        rows = [(run, row["_step"]) for run, rows in server.history.items() for row in rows]
        print(f"{len(server.runs)} runs, {len(rows)} rows, {len(rows) - len(set(rows))} twice")


if __name__ == "__main__":
    main()

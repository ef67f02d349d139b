"""What does a screen cost, beside one run in fp32, and beside training what it predicts?

It times the stages of whole commands in CPU seconds, on one worker and an empty store. With
--sweep, TEXT is the pages of `analysis.verdict_cost`, whose sweep is screened on one seed and has
only its winner confirmed.
"""

import argparse
import json
import sys
from pathlib import Path

from analysis import verdict_cost
from analysis.measuring import Cost, measure

SEEDS, BRANCH = 3, 0.4
RULE = "+variants.other.recipe.rules.digit_ratio.threshold=0.02"


def timed(out: Path, *arguments: str) -> tuple[Cost, dict]:
    fixed = (f"workdir={out.parent / 'store'}", f"out={out}", "executor.workers=1")
    cost = measure([sys.executable, "-m", "fineweb_lab", *arguments, *fixed])
    stages = ", ".join(f"{name} {own.cpu_seconds:.1f}" for name, own in cost.stages.items())
    print(f"{out.name}: {cost.cpu_seconds:.0f} s, {cost.peak_bytes / 1e6:.0f} MB. {stages}")
    return cost, json.loads((out / "results.json").read_text())


def seconds(cost: Cost, *stages: str) -> float:
    return sum(cost.stages[name].cpu_seconds for name in stages if name in cost.stages)


def beside_a_run(folder: Path, text: str) -> None:
    given = ("source=files", f"source.path={text}", "recipe=raw", "devices.precision=fp32")
    given += (f"seeds={SEEDS}", "wandb.mode=disabled")
    runs = timed(folder / "runs", *given, RULE, "branch=0", "placebo=false")[0]
    cost, found = timed(folder / "screen", "screen", *given)
    training, scoring = (seconds(runs, name) / (2 * SEEDS) for name in ("Training", "Evaluating"))
    run, passes = training + scoring, seconds(cost, "Training trunks", "Reversing") / SEEDS
    print(f"A run takes {training:.1f} s, and {scoring:.1f} s to score")
    whole = cost.cpu_seconds / SEEDS
    print(f"A seed's trunk and pass are {passes / run:.2f} runs, and all {whole / run:.2f}")
    branches = found["thresholds"] * ((1 - BRANCH) * training + scoring)
    print(f"{found['thresholds']:,} branches would be {branches / whole:,.0f} times that")


def on_the_sweep(folder: Path, pages: str) -> None:
    given = (*verdict_cost.SWEEP, f"source.path={pages}", *verdict_cost.TIMED)
    screen = timed(folder / "screen", "screen", *given, "seeds=1", "screen.signals=[]")[0]
    sweep, found = timed(folder / "sweep", *given, "sweep.max_runs=1")
    winner, both = found["variants"][1], screen.cpu_seconds + sweep.cpu_seconds
    print({key: winner[key] for key in ("name", "predicted", "delta", "interval", "verdict")})
    branch = seconds(sweep, "Training", "Evaluating") / found["runs_trained"]
    others = (verdict_cost.ARMS + 1) * verdict_cost.SEEDS - found["runs_trained"]
    grid = both - seconds(screen, "Training trunks", "Reversing") + others * branch
    print(f"Screened and confirmed: {both:.0f} s. Every threshold, at that pace: {grid:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("--sweep", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    (on_the_sweep if options.sweep else beside_a_run)(options.folder, options.text)


if __name__ == "__main__":
    main()

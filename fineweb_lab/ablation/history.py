"""Earlier experiments: their noise, for planning, and their verdicts at other scales."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fineweb_lab.config.settings import Settings
from fineweb_lab.evaluation.items import Items
from fineweb_lab.keys import digest
from fineweb_lab.reporting.results.experiment import PLACEBO, ExperimentResult, ScaleVerdicts
from fineweb_lab.store import NotStoredError, Store
from fineweb_lab.tokenizer import load_tokenizer
from fineweb_lab.verdicts.intervals import Noise

Conditions = dict[str, str]


def conditions(store: Store, settings: Settings) -> Conditions:
    """Return what must be equal for two runs to be compared or their noise to be shared."""
    scale = settings.scale
    return {
        "model": digest(scale.model),
        "tokenizer": load_tokenizer(store, scale.tokenizer.name, scale.tokenizer.cut_to).key,
        "budget": digest(scale.steps, scale.batch, scale.sequence),
        "optimiser": digest(scale.optimizer),
        "suite": digest(Items.of(store, settings.eval), settings.eval.metric),
    }


def remember(store: Store, settings: Settings, result: ExperimentResult) -> None:
    record = {
        "conditions": conditions(store, settings),
        "scale": result.scale,
        "work": settings.scale.tokens * settings.scale.flops_per_token,
        "seeds": len(result.seeds),
        "metric": result.metric,
        "verdicts": {v.name: v.verdict for v in result.variants[1:] if v.name != PLACEBO},
        "deltas": {v.name: v.delta for v in result.variants[1:] if v.name != PLACEBO},
        "noise": [asdict(v.noise) for v in result.variants if v.noise and not v.same_as],
    }
    folder = f"experiments/{_question(settings)}"
    with store.lease(folder):
        store.put(f"{folder}/{digest(record)}", lambda _: record)


def across_scales(store: Store, settings: Settings) -> list[ScaleVerdicts]:
    """Return this experiment's verdicts under each set of conditions, smallest first."""
    ours, best = conditions(store, settings), {}
    entries = store.children(f"experiments/{_question(settings)}")
    for entry in sorted(entries, key=lambda e: (e.meta["seeds"], e.folder.stat().st_mtime)):
        best[digest(entry.meta["conditions"])] = entry.meta
    return [
        ScaleVerdicts(
            record["scale"],
            record["metric"],
            [name for name, value in record["conditions"].items() if ours[name] != value],
            record["verdicts"],
            record["deltas"],
        )
        for record in sorted(best.values(), key=lambda record: record["work"])
    ]


def known_noise(store: Store, settings: Settings) -> tuple[Noise, int] | None:
    """Return the noise under these conditions, and how many comparisons it comes from.

    This experiment's own is used if the store has it, since noise grows with what is removed.
    """
    every = sorted(path.name for path in (store.root / "experiments").glob("*"))
    try:
        ours = every and conditions(store, settings)
    except NotStoredError:
        return None
    for questions in ([_question(settings)], every):
        records = [e.meta for q in questions for e in store.children(f"experiments/{q}")]
        found: list[tuple[Any, int]] = [
            (noise, record["seeds"] - 1)
            for record in records
            if record["conditions"] == ours
            for noise in record["noise"]
        ]
        if found:
            rows, weights = [list(noise.values()) for noise, _ in found], [w for _, w in found]
            seed, item, items = np.average(rows, 0, weights)
            return Noise(float(seed), float(item), int(items)), len(found)
    return None


def _question(settings: Settings) -> str:
    """Identify an experiment apart from its scale, and from how much of the source that needs."""
    variants = {"": settings.baseline, **settings.variants}
    sweep = settings.sweep and replace(settings.sweep, max_runs=None)
    parts = {
        name: [(p.recipe, replace(p.source, tokens=None), p.weight) for p in variant.ingredients]
        for name, variant in variants.items()
    }
    return digest(parts, sweep)

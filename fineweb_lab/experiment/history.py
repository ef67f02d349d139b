"""Earlier experiments: their noise, for planning, and their verdicts at other scales."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import repeat
from typing import Any

import numpy as np

from fineweb_lab.config.settings import Ingredient, Settings
from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.evaluation.items import Items
from fineweb_lab.evaluation.scoring import Scores
from fineweb_lab.experiment.arms import Arm, training_tokenizer
from fineweb_lab.experiment.design import Design
from fineweb_lab.experiment.records import differing
from fineweb_lab.experiment.results import ExperimentResult, ScaleVerdicts
from fineweb_lab.store.entries import Meta, NotStoredError, Store
from fineweb_lab.store.keys import digest, lineage
from fineweb_lab.training.pools import Shrinking
from fineweb_lab.training.run import Branch, Run
from fineweb_lab.training.sides import Division, Side
from fineweb_lab.verdicts.intervals import Noise

FILES_REMEMBERED = 1000
Conditions = dict[str, str]


def conditions(store: Store, design: Design, baseline: Arm | None) -> Conditions:
    """Return what must be equal for two runs to be compared or their noise to be shared."""
    settings, scale = design.settings, design.settings.scale
    tokenizer = baseline.index.tokenizer if baseline else training_tokenizer(store, settings)
    code = lineage(Run, Scores)
    own = (kind for kind in lineage(Branch, Division, Side) if kind not in code)
    # A revision that is only inherited from `Run` is already in `code`.
    branching = digest(design.trunk_steps, [vars(kind).get("revision", 1) for kind in own])
    trunk = {"design": branching, "trunk": baseline.index.key if baseline else ""}
    pools = digest(settings.target.epochs, baseline and baseline.index, Shrinking.revision)
    return {
        "model": digest(scale.model),
        "tokenizer": tokenizer.key if tokenizer else "",
        "budget": digest(scale.steps, scale.batch, scale.sequence),
        "optimiser": digest(scale.optimizer),
        "suite": digest(Items.of(store, settings.eval), settings.eval.metric),
        "code": digest([kind.revision for kind in code]),
        **(trunk if design.branch else {}),
        **({"target": pools} if settings.target.epochs else {}),
    }


def remember(
    store: Store, design: Design, arms: Sequence[Arm], result: ExperimentResult
) -> list[ScaleVerdicts]:
    """Store an experiment's verdicts, and return them beside those under other conditions."""
    settings = design.settings
    measured = [v for v in result.variants if v.noise and not v.same_as]
    read = {
        task.key: None
        for arm in arms
        for corpus in arm.corpora
        for task in corpus.reading.files[:FILES_REMEMBERED]
    }
    record: Meta = {
        "files": list(read),
        "conditions": conditions(store, design, arms[0]),
        "scale": result.scale,
        "work": settings.scale.tokens * settings.scale.flops_per_token,
        "seeds": len(result.seeds),
        "metric": result.metric,
        "verdicts": {v.name: v.verdict for v in result.variants[1:] if v.name != PLACEBO},
        "deltas": {v.name: v.delta for v in result.variants[1:] if v.name != PLACEBO},
        "noise": [asdict(variant.noise) for variant in measured if variant.noise],
    }
    if any(len(variant.scores) < len(result.seeds) for variant in measured):
        record["noise_seeds"] = [len(variant.scores) for variant in measured]
    folder = f"experiments/{_question(store, settings)}"
    with store.lease(folder):
        store.put(f"{folder}/{digest(record)}", lambda _: record, "scores")
    # A larger sample holds a smaller one, so other files mean another corpus.
    entries = [e for e in store.children(folder) if _nested({*e.meta["files"]}, {*read})]
    entries.sort(key=lambda entry: (entry.meta["seeds"], entry.folder.stat().st_mtime))
    best, ours = {digest(e.meta["conditions"]): e.meta for e in entries}, record["conditions"]
    return [
        ScaleVerdicts(
            record["scale"],
            record["metric"],
            differing(ours, record["conditions"]),
            record["verdicts"],
            record["deltas"],
        )
        for record in sorted(best.values(), key=lambda record: record["work"])
    ]


def known_noise(store: Store, design: Design, baseline: Arm | None) -> tuple[Noise, int] | None:
    """Return the noise under these conditions, and how many comparisons it comes from.

    This experiment's own is used if the store has it, since noise grows with what is removed.
    """
    every, own = store.names("experiments"), []
    try:
        ours = every and conditions(store, design, baseline)
    except NotStoredError:
        return None
    with suppress(NotStoredError):
        own = every and [f"experiments/{_question(store, design.settings)}"]
    for questions in (own, every):
        records = [entry.meta for question in questions for entry in store.children(question)]
        found: list[tuple[Any, int]] = [
            (noise, seeds - 1)
            for record in records
            if record["conditions"] == ours
            for noise, seeds in zip(
                record["noise"], record.get("noise_seeds", repeat(record["seeds"])), strict=False
            )
        ]
        if found:
            rows, weights = [list(noise.values()) for noise, _ in found], [w for _, w in found]
            seed, item, items = np.average(rows, 0, weights)
            return Noise(float(seed), float(item), int(items)), len(found)
    return None


def _nested(ours: set[str], theirs: set[str]) -> bool:
    return ours <= theirs or theirs <= ours


def _question(store: Store, settings: Settings) -> str:
    """Identify an experiment by its content, apart from its scale and how much that reads."""
    variants, asked = {"": settings.baseline, **settings.variants}, settings.sweep
    sources = {part.source for variant in variants.values() for part in variant.ingredients}
    sizes = {
        source: sorted(file.size for file in source.listing(store).files) for source in sources
    }

    def content(part: Ingredient) -> object:
        source, recipe = part.source, part.recipe
        corpus = replace(settings.corpus(part), device="cpu").outline(store)
        swept = recipe.rules[asked.rule] if asked and asked.rule else None
        return (
            (sizes[source], source.seed, part.weight),
            corpus.method,
            swept and (corpus.signal(swept), swept.drop_if),
        )

    parts = {name: list(map(content, variant.ingredients)) for name, variant in variants.items()}
    return digest(parts, asked and replace(asked, max_runs=None))

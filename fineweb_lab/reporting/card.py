"""A corpus's dataset card, whose header also tells `datasets` where each snapshot is."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from fineweb_lab.config.recipe_files import as_yaml
from fineweb_lab.config.reproduction import public_recipe
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.recipe import Masking
from fineweb_lab.corpus.steps.mask import MaskAddresses
from fineweb_lab.corpus.steps.order import deduplications, steps_of
from fineweb_lab.reporting import wording
from fineweb_lab.reporting.pages import render
from fineweb_lab.store.entries import Store


def card(
    out: Path, store: Store, result: dict[str, Any], corpora: Sequence[Corpus], notes: list[str]
) -> str:
    """Of a mix, it claims only what holds for every part."""
    patterns = {"default": "data/*/*.parquet"}
    for parent, prefix in (("data", ""), ("sample", "sample-")):
        for folder in sorted(path for path in out.glob(f"{parent}/*") if path.is_dir()):
            patterns.setdefault(prefix + folder.name, f"{parent}/{folder.name}/*.parquet")
    configs = [
        {"config_name": name, "data_files": [{"split": "train", "path": pattern}]}
        for name, pattern in patterns.items()
    ]
    recipes = [corpus.recipe for corpus in corpora]
    kept = [recipe.languages_kept for recipe in recipes]
    languages = list(dict.fromkeys(chain(*kept))) if all(kept) else []
    codes = list(dict.fromkeys(language.partition("_")[0] for language in languages))
    header = {"task_categories": ["text-generation"], "language": codes, "configs": configs}
    scopes = [{dedup.scope for dedup in deduplications(recipe)} for recipe in recipes]
    sources = [part["source"] for part in result["mix"]] or [result["source"]]
    trees = list(map(public_recipe, recipes))
    mix = [{"weight": p["weight"], "recipe": t} for p, t in zip(result["mix"], trees, strict=False)]
    return render(
        "card.md",
        header=yaml.safe_dump(header, sort_keys=False),
        result=result,
        attributions=dict.fromkeys(corpus.source.attribution(store) for corpus in corpora),
        snapshots=sorted({snapshot for source in sources for snapshot in source["snapshots"]}),
        notes=notes,
        funnel=wording.funnel(result),
        languages=languages,
        scopes=scopes[0],
        is_masked=all(MaskAddresses(Masking()) in steps_of(recipe) for recipe in recipes),
        recipe_text=as_yaml({"mix": mix} if mix else trees[0]),
    )

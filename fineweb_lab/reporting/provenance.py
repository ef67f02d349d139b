"""What `build` writes so that a colleague can make the same corpus again."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fineweb_lab.config.recipe_files import as_config, recipe_tree
from fineweb_lab.config.reproduction import public_source
from fineweb_lab.corpus.corpus import Corpus, CorpusSpec
from fineweb_lab.corpus.pool.documents import ReadFile
from fineweb_lab.corpus.signals.splitters import Lexicon
from fineweb_lab.io.pretrained import Pretrained
from fineweb_lab.store.entries import Store
from fineweb_lab.store.keys import Asset, Keyed, library_version, parts_of

FOLDER = "provenance"
ALWAYS = "fineweb_lab datatrove trafilatura resiliparse lxml warcio w3lib spacy"
"""The libraries behind reading and deduplication. Signals name their own."""


def write_provenance(
    out: Path,
    store: Store,
    specs: Sequence[CorpusSpec],
    corpora: Sequence[Corpus],
    weights: Sequence[float],
    export: dict[str, Any],
) -> None:
    """`weights` are those of a mix. Without them there is one corpus."""
    parts = list(parts_of([spec.outline(store).ingredients for spec in specs]))
    libraries = {name for part in parts if isinstance(part, Keyed) for name in part.libraries}
    libraries |= {name for p in parts if isinstance(p, Lexicon) for name, _ in p.versions}
    used = {(p.path.name, p.content) for p in parts if isinstance(p, Asset)}
    used |= {(p.folder.name, p.content) for p in parts if isinstance(p, Pretrained)}
    used |= {(p.label, p.file.content) for p in parts if isinstance(p, ReadFile)}
    inputs = {(f.shown, f.content): None for c in corpora for f in c.reading.whole.inputs}
    sources = [public_source(spec.source.pinned(store)) for spec in specs]
    recipes = [recipe_tree(corpus.recipe) for corpus in corpora]
    models = list(dict.fromkeys(spec.language_model for spec in specs))
    # Spell out the settings themselves, since the typed command may name files of its own.
    settings = {"language_model": None if models[1:] else models[0], "export": export}
    if weights:
        mix = [
            {"weight": weight, "source": source, "recipe": recipe}
            for weight, source, recipe in zip(weights, sources, recipes, strict=True)
        ]
        name, tree = "mix.yaml", {"variants": {"mix": {"mix": mix}}}
        groups = [f"experiment={FOLDER}/{name}", "variant=mix", "recipe=raw"]
    else:
        name, tree, settings = "recipe.yaml", recipes[0], {"source": sources[0]} | settings
        groups = [f"recipe={FOLDER}/{name}", f"source={sources[0].pop('kind')}"]
    command = ["python", "-m", "fineweb_lab", "build", *groups, *_overrides(settings)]
    record = {
        "command": shlex.join(command),
        "versions": {name: library_version(name) for name in sorted({*ALWAYS.split(), *libraries})},
        "language_model": ", ".join(models),
        "recipe_files": [{"name": name, "hash": content} for name, content in sorted(used)],
        "inputs": [{"name": name, "hash": content} for name, content in inputs],
    }
    (out / FOLDER).mkdir()
    (out / FOLDER / name).write_text(as_config(tree), "utf-8")
    (out / FOLDER / "build.json").write_text(json.dumps(record, indent=2) + "\n")


def _overrides(tree: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _overrides(value, f"{prefix}{key}.")
        else:
            text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            yield f"{prefix}{key}={text}".replace("${", r"\${")

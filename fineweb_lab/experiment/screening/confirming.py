"""The experiment that confirms a screen: on fresh seeds, and on items that it never saw."""

from dataclasses import asdict, replace
from typing import Any

from fineweb_lab.config import library, reproduction
from fineweb_lab.config.recipe_files import as_config, recipe_tree, rule_tree
from fineweb_lab.config.settings import Settings
from fineweb_lab.corpus.provenance import source_name
from fineweb_lab.experiment.screening.screen import COMBINED, Findings

MAX_SEEDS = 8


def experiment_text(settings: Settings, findings: Findings) -> str:
    """`settings` have the scale as it was given, and not that of a checkpoint."""
    used, scale, suite = findings.result.screen, settings.scale, settings.eval
    recipe = findings.screened.corpus.recipe

    def variant(*names: str) -> dict[str, Any]:
        changes: dict[str, Any] = {"rules": {n: rule_tree(findings.tested[n]) for n in names}}
        if recipe.steps is not None and "filter" not in recipe.steps:
            changes["steps"] = [*recipe.steps, {"filter": names}]
        return {"recipe": changes}

    variants = {name: variant(name) for name in findings.tested}
    named = {"scale": asdict(scale), "eval": asdict(replace(suite, half="first"))}
    files = {group: library.files(group).get(tree["name"]) for group, tree in named.items()}
    defaults = {"recipe": "raw", "source": settings.source.kind}
    defaults |= {group: file.stem for group, file in files.items() if file}
    for group, file in files.items():
        usual = library.load(file) if file else {}
        named[group] = _changes(library.as_tree(named[group]), usual.get(group, usual))
    tree = {
        "defaults": [{f"override /{group}": name} for group, name in defaults.items()],
        "question": f"Do the rules that a screen chose improve {source_name(settings.source)}?",
        "variants": variants | ({COMBINED: variant(*variants)} if len(variants) > 1 else {}),
        "branch": round(1 - used.share, 6),
        "first_seed": max(used.seeds) + 1,
        "seeds": "auto",
        "max_seeds": MAX_SEEDS,
        **{key: getattr(settings, key) for key in ("start_from", "max_epochs", "language_model")},
        **{group: changes for group, changes in named.items() if changes},
        "source": reproduction.public_source(settings.source.anchored()),
        "recipe": recipe_tree(recipe),
    }
    return as_config(tree)


def _changes(tree: Any, usual: Any) -> Any:
    if not isinstance(tree, dict) or not isinstance(usual, dict):
        return tree
    found = {k: _changes(v, usual.get(k)) for k, v in tree.items() if v != usual.get(k)}
    return {key: value for key, value in found.items() if value != {}}

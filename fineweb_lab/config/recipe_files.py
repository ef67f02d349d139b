"""A recipe written back as a file that `build` takes."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import yaml

from fineweb_lab.config import library
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.store import write_atomically

HEADER = "# A variant's recipe, written by fineweb_lab.\n"


def write_recipes(folder: Path, recipes: Mapping[str, Recipe]) -> None:
    """Write an experiment's recipes in place of the last one's. Other files there stay."""
    for path in folder.glob("*.yaml"):
        if path.read_bytes().startswith(HEADER.encode()):
            path.unlink()
    for name, recipe in recipes.items():
        plain = re.sub(r"[^\w.-]", "_", name)
        write_atomically(folder / f"{plain}.yaml", HEADER + recipe_yaml(recipe))


def recipe_yaml(recipe: Recipe) -> str:
    """Spell a recipe out in full, so that it depends on no other."""
    tree, built_in = asdict(recipe), library.catalogue()["rules"]
    tree["rules"] = {
        name: rule
        for name, rule in tree["rules"].items()
        if name in recipe.active_rules or rule["threshold"] != built_in.get(name, rule)["threshold"]
    }
    return yaml.safe_dump(tree, sort_keys=False, default_flow_style=None, width=100)

"""A recipe written back as a file that `build` takes."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml

from fineweb_lab.config import library
from fineweb_lab.corpus.recipe import Recipe, Rule
from fineweb_lab.files import write_atomically

HEADER = "# A variant's recipe, written by fineweb_lab.\n"


def write_recipes(folder: Path, recipes: Mapping[str, Recipe]) -> None:
    """Write an experiment's recipes in place of the last one's. Other files there stay."""
    for path in folder.glob("*.yaml"):
        if path.read_bytes().startswith(HEADER.encode()):
            path.unlink()
    for name, recipe in recipes.items():
        plain = re.sub(r"[^\w.-]", "_", name)
        text = yaml.safe_dump(
            recipe_tree(recipe), sort_keys=False, default_flow_style=None, width=100
        )
        write_atomically(folder / f"{plain}.yaml", HEADER + text)


def recipe_tree(recipe: Recipe) -> dict[str, Any]:
    """Spell a recipe out in full, so that it depends on no other."""
    built_in, active = library.catalogue()["rules"], recipe.active_rules
    rules = {
        name: rule_tree(rule)
        for name, rule in recipe.rules.items()
        if name in active or rule.threshold != built_in.get(name, {}).get("threshold")
    }
    return asdict(replace(recipe, rules={})) | {"rules": rules}


def rule_tree(rule: Rule) -> dict[str, Any]:
    usual = asdict(Rule("", "<")) | {"drop_if": None, "threshold": ""}
    return {key: value for key, value in asdict(rule).items() if value != usual[key]}

"""A recipe written back as a file that `build` takes."""

from dataclasses import asdict

import yaml

from fineweb_lab.config import library
from fineweb_lab.corpus.recipe import Recipe


def recipe_yaml(recipe: Recipe) -> str:
    """Spell a recipe out in full, so that it depends on no other."""
    tree, built_in = asdict(recipe), library.catalogue()["rules"]
    tree["rules"] = {
        name: rule
        for name, rule in tree["rules"].items()
        if name in recipe.active_rules or rule["threshold"] != built_in.get(name, rule)["threshold"]
    }
    return yaml.safe_dump(tree, sort_keys=False, default_flow_style=None, width=100)

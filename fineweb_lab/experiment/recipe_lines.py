"""A rule as the line to paste into a recipe."""

import json
import re
from typing import Any

from fineweb_lab.config import library
from fineweb_lab.config.reproduction import public_recipe
from fineweb_lab.corpus.recipe import Recipe, Rule


def public_rule(rule: Rule) -> dict[str, Any]:
    return dict(public_recipe(Recipe({"": rule}))["rules"][""])


def recipe_line(name: str, rule: Rule) -> str:
    built_in = library.catalogue()["rules"].get(name, {})
    fields = [
        f"{key}: {json.dumps(value)}"
        for key, value in public_rule(rule).items()
        if key in ("drop_if", "threshold") or value != ({"signal": name} | built_in).get(key)
    ]
    shown = name if re.fullmatch(r"[\w.-]+", name) else json.dumps(name)
    return f"{shown}: {{{', '.join(fields)}}}"

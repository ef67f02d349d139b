"""The command and the config behind a result, in a form that is safe to send to anyone."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import yaml

from fineweb_lab.config.recipe_files import recipe_tree
from fineweb_lab.config.settings import Settings, Variant
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.errors import scrubbed

HIDDEN = "HIDDEN"
_SECRET = r"(?i:key|token|secret|password|auth|credentials?)"
_WHERE_IT_RAN = ("executor", "wandb", "workdir", "out", "hydra", "label")


def command_line(settings: Settings) -> str:
    """Leave out where the command ran, which changes no result and can hold a token."""
    kept = []
    for override in settings.overrides:
        key, _, value = override.partition("=")
        if re.split(r"[./]", key.lstrip("+~"))[0] in _WHERE_IT_RAN:
            continue
        if re.search(rf"\bargs\b.*{_SECRET}", override):
            value = HIDDEN
        value = value[1:-1] if re.fullmatch(r"'[^'\\]*'", value) else value
        kept.append(value if key == "command" else scrubbed(f"{key}={value}" if value else key))
    return shlex.join(["python", "-m", "fineweb_lab", *kept])


def public_recipe(recipe: Recipe) -> dict[str, Any]:
    tree = recipe_tree(recipe)
    for rule in tree["rules"].values():
        if "args" in rule:
            rule["args"] = _hidden(rule["args"])
    return tree


def public_source(source: Source) -> dict[str, Any]:
    usual = asdict(Source(source.kind))
    changed = {k: v for k, v in asdict(source).items() if k == "kind" or v != usual[k]}
    return dict(_hidden(changed, names=False))


def public_variant(variant: Variant) -> dict[str, Any]:
    parts = [
        {"source": public_source(part.source), "recipe": public_recipe(part.recipe)}
        for part in variant.ingredients
    ]
    mix = [part | {"weight": own.weight} for part, own in zip(parts, variant.mix, strict=False)]
    return {"mix": mix} if mix else parts[0]


def config_text(settings: Settings, variants: Mapping[str, Variant]) -> str:
    tree = {
        "scale": asdict(settings.scale),
        "eval": asdict(settings.eval),
        **{key: getattr(settings, key) for key in ("seeds", "first_seed", "max_epochs", "placebo")},
        "language_model": settings.language_model_for(settings.source),
        "variants": {name: public_variant(variant) for name, variant in variants.items()},
    }
    return as_yaml(tree)


def as_yaml(tree: Any) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return str(yaml.dump(tree, Dumper=dumper, sort_keys=False, default_flow_style=None, width=100))


def _hidden(value: Any, names: bool = True) -> Any:
    if isinstance(value, dict):
        return {
            key: HIDDEN if names and re.search(_SECRET, str(key)) else _hidden(inner, names)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [_hidden(inner, names) for inner in value]
    return scrubbed(value) if isinstance(value, str) else value

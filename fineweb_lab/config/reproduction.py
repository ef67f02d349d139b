"""The command and the config behind a result, in a form that is safe to send to anyone."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from fineweb_lab.config import library, secrets
from fineweb_lab.config.recipe_files import as_yaml, recipe_tree
from fineweb_lab.config.settings import Settings, Variant
from fineweb_lab.corpus.recipe import Recipe
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.errors import scrubbed
from fineweb_lab.training.scale import ImportedShape, Scale

HIDDEN = "HIDDEN"
_WHERE_IT_RAN = ("executor", "wandb", "workdir", "out", "hydra")
_FREE_TEXT = re.compile(r"\+*(hydra|executor\.(address|[cg]pu(=|\.setup|\.sbatch)))")


def command_line(overrides: Sequence[str], without: Sequence[str] = _WHERE_IT_RAN) -> str:
    """Leave out where the command ran, which changes no result and can hold a token."""
    kept = []
    for override in overrides:
        key, _, value = override.partition("=")
        if re.split(r"[./]", key.lstrip("+~"))[0] in without:
            continue
        if key in library.FOLDERS:
            value = library.as_given(key, value)
        for secret in _secrets_in(override) if "args" in override else ():
            value = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, value)
        value = value[1:-1] if re.fullmatch(r"'[^'\\]*'", value) else value
        kept.append(scrubbed(f"{key}={value}" if value else key))
    return shlex.join(["python", "-m", "fineweb_lab", *kept])


def own_command_line(overrides: Sequence[str]) -> str | None:
    """Return the whole command, for its user's terminal, unless it may hold a credential."""
    line = command_line(overrides, without=())
    return None if HIDDEN in line or any(map(_FREE_TEXT.match, overrides)) else line


def with_more_seeds(overrides: Sequence[str], most: int) -> list[str]:
    kept = [one for one in overrides if not re.match(r"\+*(max_)?seeds=", one)]
    return [*kept, "seeds=auto", f"max_seeds={most}"]


def public_recipe(recipe: Recipe) -> dict[str, Any]:
    tree = recipe_tree(recipe)
    for rule in tree["rules"].values():
        if "args" in rule:
            rule["args"] = secrets.hidden(rule["args"], lambda *_: HIDDEN)
    return tree


def public_source(source: Source) -> dict[str, Any]:
    usual = asdict(type(source)())
    changed = {"kind": source.kind} | {k: v for k, v in asdict(source).items() if v != usual[k]}
    return dict(_without_credentials(changed))


def public_scale(scale: Scale) -> dict[str, Any]:
    """Name a checkpoint as it was given, and not by where it lies."""
    tree = asdict(scale)
    if isinstance(scale.model, ImportedShape):
        tree["model"]["checkpoint"] = scale.model.checkpoint.content
        tree["tokenizer"]["name"] = scale.model.name
    return tree


def public_variant(variant: Variant) -> dict[str, Any]:
    parts = [
        {"source": public_source(part.source), "recipe": public_recipe(part.recipe)}
        for part in variant.ingredients
    ]
    mix = [part | {"weight": own.weight} for part, own in zip(parts, variant.mix, strict=False)]
    return {"mix": mix} if mix else parts[0]


def config_text(settings: Settings, variants: Mapping[str, Variant], branch: float) -> str:
    keys = ("start_from", "seeds", "max_seeds", "first_seed", "max_epochs", "placebo")
    tree = {
        "scale": public_scale(settings.scale),
        "eval": asdict(settings.eval),
        "branch": branch,
        **{key: getattr(settings, key) for key in keys},
        **({"target": asdict(settings.target)} if settings.target.epochs else {}),
        "language_model": settings.language_model_for(settings.source, settings.recipe),
        "variants": {name: public_variant(variant) for name, variant in variants.items()},
    }
    return as_yaml(tree)


def _secrets_in(override: str) -> list[str]:
    """Return an override's credentials as they are written in it, escapes and all."""
    from hydra.core.override_parser.overrides_parser import OverridesParser

    parsed, found = OverridesParser.create().parse_override(override), []
    tree = {parsed.key_or_group.partition("args.")[2]: parsed.value()}
    secrets.hidden(tree, lambda _, value: found.append(str(value)))
    found = [secret for secret in found if secret and not secret.startswith("${oc.env:")]
    return [secret if secret in override else override.partition("=")[2] for secret in found]


def _without_credentials(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_credentials(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_without_credentials(inner) for inner in value]
    return scrubbed(value) if isinstance(value, str) else value

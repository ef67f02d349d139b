"""Turning the composed config into settings, or into one message about what is wrong."""

import dataclasses
import math
import typing
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from fineweb_lab.config import library
from fineweb_lab.config.library import Tree
from fineweb_lab.config.settings import BASELINE, PLACEBO, Settings
from fineweb_lab.errors import LabError, unknown

FIXED_FOR_ALL_VARIANTS = ("scale", "eval", "devices", "seeds", "max_epochs")


def to_settings(tree: Tree) -> Settings:
    if library.BROKEN in tree:
        raise LabError(tree[library.BROKEN])
    if not isinstance(tree["recipe"], dict) or not isinstance(tree["variants"], dict):
        raise LabError(
            "In an experiment, `recipe` and `variants` hold keys. To start from a named recipe, "
            "write `defaults: [override /recipe: NAME]`."
        )
    variants = {str(name): _variant(tree, name, v) for name, v in tree["variants"].items()}
    resolved = tree | {"recipe": _recipe(tree["recipe"], "recipe"), "variants": variants}
    try:
        return _adapter().validate_python((resolved,))[0]
    except ValidationError as error:
        raise _explain(error) from None


def keys_of(tree: Any, prefix: str = "") -> Iterator[str]:
    """Yield every dotted key of a config."""
    for key, value in tree.items() if isinstance(tree, dict) else ():
        yield f"{prefix}{key}"
        yield from keys_of(value, f"{prefix}{key}.")


@cache
def _adapter() -> TypeAdapter[tuple[Settings]]:
    # In a tuple, because pydantic takes a config for a plain dataclass only from around it.
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    return TypeAdapter(tuple[Settings], config=config)


def _variant(tree: Tree, name: str, changes: Any) -> Tree:
    if name in (BASELINE, PLACEBO):
        raise LabError(f"The name {name!r} is taken. Call the variant something else.")
    if not isinstance(changes, dict):
        raise LabError(f"variants.{name} must hold changes, under `recipe` or `source`.")
    for key in FIXED_FOR_ALL_VARIANTS:
        if key in changes:
            differences = ", ".join(list(keys_of({key: changes[key]}))[-1:])
            raise LabError(
                f"Variant {name!r} changes {differences}. Runs that differ in model, tokenizer, "
                "budget, optimiser or suite cannot be compared; set it for the whole experiment."
            )
    recipe = changes.get("recipe", {})
    if isinstance(recipe, str):
        recipe = {"extends": recipe}
    base = tree["recipe"]
    if isinstance(recipe, dict) and "extends" in recipe:
        recipe = dict(recipe)
        base = library.merge(
            library.catalogue(), library.recipe_changes(str(recipe.pop("extends")))
        )
    source = changes.get("source", {})
    kind = source.get("kind") if isinstance(source, dict) else None
    inherited = tree["source"] if kind in (None, tree["source"]["kind"]) else {}
    return changes | {
        "recipe": _recipe(library.merge(base, recipe), f"variants.{name}.recipe"),
        "source": library.merge(inherited, source),
    }


def _recipe(recipe: Any, place: str) -> Any:
    """Check a recipe's rules, and give each its signal."""
    if not isinstance(recipe, dict) or not isinstance(recipe.get("rules"), dict):
        return recipe  # pydantic says what is wrong.
    from fineweb_lab.corpus.signals.catalogue import SIGNAL_NAMES

    rules = {}
    for name, rule in recipe["rules"].items():
        where = f"{place}.rules.{name}"
        is_new = isinstance(rule, dict) and ("signal" in rule or name in SIGNAL_NAMES)
        if name not in library.catalogue()["rules"] and not is_new:
            raise unknown("rule", name, library.catalogue()["rules"])
        if not isinstance(rule, dict):
            shown = "null" if rule is None else rule
            raise LabError(f"{where} is not a rule. Write {where}.threshold={shown}.")
        rules[name] = {"signal": name} | rule
        if rules[name]["signal"] not in SIGNAL_NAMES:
            raise unknown("signal", rules[name]["signal"], SIGNAL_NAMES)
        if rule.get("threshold") is not None and not _is_number(rule["threshold"]):
            raise LabError(
                f"{where}.threshold is {rule['threshold']!r}, which is not a number. "
                "Give one such as 0.5, or null to turn the rule off."
            )
    return recipe | {"rules": rules}


def _is_number(value: Any) -> bool:
    try:
        return not isinstance(value, bool) and math.isfinite(float(value))
    except (TypeError, ValueError):
        return False


def _explain(error: ValidationError) -> LabError:
    # A misspelt key also leaves the right one missing, and is the better thing to report.
    problems = sorted(error.errors(), key=lambda p: p["type"] != "unexpected_keyword_argument")
    problem = problems[0]
    path, known = _follow(problem["loc"][1:])
    if problem["type"] == "unexpected_keyword_argument":
        prefix = "".join(f"{part}." for part in path)
        return unknown("key", f"{prefix}{problem['loc'][-1]}", [prefix + key for key in known])
    key = ".".join(path)
    if problem["type"] == "missing":
        return LabError(f"{key} is missing. Give it a value.")
    needs = [p["msg"] for p in problems if _follow(p["loc"][1:])[0] == path]
    wanted = " or ".join(dict.fromkeys(n.removeprefix("Input should be ") for n in needs))
    if problem["type"] == "dataclass_type":
        wanted = f"a group of keys ({', '.join(known)})"
    wanted = wanted.replace("valid tuple", "list, such as [a,b]").partition(", unable")[0]
    return LabError(f"{key} is {problem['input']!r}, but must be {wanted}.")


def _follow(location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """Return the part of pydantic's location that is made of keys, and the keys that are there."""
    path: list[str] = []
    kind: Any = Settings
    for part in location:
        if typing.get_origin(kind) is dict:
            kind = typing.get_args(kind)[1]
        elif dataclasses.is_dataclass(kind) and part in (hints := typing.get_type_hints(kind)):
            kind = hints[part]
            if typing.get_origin(kind) is not dict:
                kind = next((k for k in typing.get_args(kind) if dataclasses.is_dataclass(k)), kind)
        else:
            break
        path.append(str(part))
    return path, [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(
        kind
    ) else []

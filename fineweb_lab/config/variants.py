"""Resolving an experiment's variants, which are written as changes, into whole trees."""

import math
from pathlib import Path
from typing import Any

from fineweb_lab.config import library
from fineweb_lab.config.language_files import with_language_file
from fineweb_lab.config.library import Tree, keys_of
from fineweb_lab.corpus.formats.source_file import is_url
from fineweb_lab.corpus.sources.source import kinds
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.io.downloads import without_credentials
from fineweb_lab.validation import checked

PLACEBO = "placebo"
FIXED_FOR_ALL_VARIANTS = (
    "scale",
    "eval",
    "devices",
    "seeds",
    "max_seeds",
    "branch",
    "start_from",
    "max_epochs",
    "target",
)
OWN_SIGNALS = ("function", "filter", "model", "table", "column")


def resolve(tree: Tree) -> Tree:
    if not isinstance(tree["recipe"], dict) or not isinstance(tree["variants"], dict):
        raise LabError(
            "In an experiment, `recipe` and `variants` hold keys. To start from a named recipe, "
            "write `defaults: [override /recipe: NAME]`."
        )
    if tree["compare"] is not None:
        tree = tree | _comparison(tree)
    taken = [PLACEBO]
    for name in map(str, [tree["baseline_name"], *tree["variants"]]):
        if name in taken:
            raise LabError(f"The name {name!r} is taken. Call the variant something else.")
        taken.append(name)
    variants = {str(name): _variant(tree, str(name), v) for name, v in tree["variants"].items()}
    whole = {"recipe": _recipe(tree["recipe"], "recipe"), "variants": variants}
    return with_source(tree | whole)


def with_source(tree: Any, place: str = "source") -> Any:
    """Make the sources of a tree, its variants and their parts objects of their own kinds."""
    if not isinstance(tree, dict):
        return tree  # pydantic says what is wrong, here and below.
    whole = dict(tree)
    if isinstance(source := tree["source"], dict):
        name = str(source.get("kind"))
        if name not in kinds():
            raise unknown("kind of source", name, kinds())
        for hint in filter(None, (other_source(name, key) for key in source)):
            raise hint
        own = {key: value for key, value in source.items() if key != "kind"}
        whole["source"] = checked(kinds()[name], own, place)
    if place == "source" and "variants" in tree:
        named = tree["variants"].items()
        whole["variants"] = {n: with_source(v, f"variants.{n}.source") for n, v in named}
    if isinstance(tree.get("mix"), list):
        whole["mix"] = [with_source(part, place) for part in tree["mix"]]
    return whole


def other_source(kind: str, key: str) -> LabError | None:
    """Return the error for a key that only other kinds of source have."""
    having = [name for name in kinds() if key in library.sources()[name]]
    if not having or kind in having:
        return None
    return LabError(f"source={kind} has no source.{key}. Add source={' or '.join(having)}.")


def chosen(tree: Tree) -> Tree:
    """Give a resolved config the source and the recipe of the variant that `variant=` names."""
    name, known = tree["variant"], {str(tree["baseline_name"]): tree, **tree["variants"]}
    if tree["sweep"]:
        raise LabError("A sweep writes each threshold's recipe to out/variants. Give recipe= one.")
    if name is None and tree["variants"]:
        raise LabError(f"An experiment has several corpora. Add variant=: {', '.join(known)}.")
    if name is None:
        return tree
    if name not in known:
        raise unknown("variant", name, known)
    return tree | {
        key: known[name][key] for key in ("source", "recipe", "mix") if key in known[name]
    }


def _variant(tree: Tree, name: str, changes: Any) -> Tree:
    if not isinstance(changes, dict):
        raise LabError(f"variants.{name} must hold changes, under `recipe`, `source` or `mix`.")
    for key in FIXED_FOR_ALL_VARIANTS:
        if key in changes:
            differences = ", ".join(list(keys_of({key: changes[key]}))[-1:])
            raise LabError(
                f"Variant {name!r} changes {differences}. Runs that differ in model, tokenizer, "
                "budget, optimiser or suite cannot be compared; set it for the whole experiment."
            )
    whole = changed(tree, changes, f"variants.{name}")
    if isinstance(parts := changes.get("mix"), list):
        base, place = _merged(tree, changes), f"variants.{name}.mix"
        whole["mix"] = [changed(base, p, place) if isinstance(p, dict) else p for p in parts]
    return whole


def changed(base: Tree, changes: Tree, place: str) -> Tree:
    whole = _merged(base, changes)
    return whole | {"recipe": _recipe(whole["recipe"], f"{place}.recipe")}


def _merged(base: Tree, changes: Tree) -> Tree:
    recipe, inherited = changes.get("recipe", {}), base["recipe"]
    recipe = {"extends": recipe} if isinstance(recipe, str) else recipe
    if isinstance(recipe, dict) and "extends" in recipe:
        recipe = dict(recipe)
        named = library.resolved(library.recipe_changes(str(recipe.pop("extends"))))
        inherited = library.merge(library.catalogue(), named)
    return changes | {
        "recipe": library.merge(inherited, recipe),
        "source": _source(base["source"], changes.get("source", {})),
    }


def _source(base: Tree, changes: Any) -> Any:
    """A source is a name, a path, or changes to the baseline's."""
    known = library.sources()
    if isinstance(changes, str):
        is_name = changes in known and not Path(changes).exists()
        changes = {"extends": changes} if is_name else {"path": changes}
    if not isinstance(changes, dict):
        return changes
    changes = dict(changes)
    if name := changes.pop("extends", None):
        if name not in known:
            raise unknown("source", name, known)
        base = known[name]
    implied = next((n for n, k in kinds().items() if k.implied_by in changes), base["kind"])
    kind = changes.setdefault("kind", implied)
    return library.merge(base if kind == base["kind"] else {"tokens": base["tokens"]}, changes)


def _comparison(tree: Tree) -> Tree:
    given = tree["compare"] if isinstance(tree["compare"], dict) else {}
    for key in given.keys() - {"paths"}:
        raise unknown("key", f"compare.{key}", ["compare.paths"])
    if tree["source"].get("path") or tree["variants"]:
        raise LabError("A comparison takes all its corpora from compare.paths=. List them there.")
    paths = given.get("paths")
    if not isinstance(paths, list) or len(set(paths := list(map(str, paths)))) < max(len(paths), 2):
        raise LabError("Give two or more different corpora, as in 'compare.paths=[a,b]'.")
    first, *names = _short_names(paths)
    return {
        "baseline_name": first,
        "source": _source(tree["source"], paths[0]),
        "variants": {
            name: {"source": {"extends": "files"} | _source(tree["source"], path)}
            for name, path in zip(names, paths[1:], strict=True)
        },
    }


def _short_names(paths: list[str]) -> list[str]:
    """Name each path by as few of its last parts as tell it from the others."""
    shown = [without_credentials(p) if is_url(p) else str(Path(p).absolute()) for p in paths]
    parts = [path.strip("/").split("/") for path in shown]
    bare = [own[-1].partition(".")[0] for own in parts]
    endings = (["/".join(own[-n:]) for own in parts] for n in range(1, max(map(len, parts)) + 1))
    numbered = [f"{name} {number}" for number, name in enumerate(bare, start=1)]
    return next(
        names
        for names in (bare, *endings, numbered)
        if (len({*names, PLACEBO, ""}) == len(names) + 2 and not any("*" in n[:1] for n in names))
        or names is numbered
    )


def _recipe(recipe: Any, place: str) -> Any:
    """Check a recipe's rules, and give each its signal."""
    if not isinstance(recipe, dict) or not isinstance(recipe.get("rules"), dict):
        return recipe  # pydantic says what is wrong.
    recipe = with_language_file(recipe, place)
    rules = {
        name: _rule(name, rule, f"{place}.rules.{name}") for name, rule in recipe["rules"].items()
    }
    return recipe | {"rules": rules}


def _rule(name: str, rule: Any, where: str) -> Tree:
    built_in = library.catalogue()["rules"]
    is_own = isinstance(rule, dict) and any(rule.get(key) for key in OWN_SIGNALS)
    if not is_own and not (isinstance(rule, dict) and _has_signal(name, rule, built_in)):
        if name not in built_in:
            raise unknown("rule", name, built_in)
        shown = "null" if rule is None else rule
        raise LabError(f"{where} is not a rule. Write {where}.threshold={shown}.")
    if rule.get("threshold") is not None and not _is_number(rule["threshold"]):
        raise LabError(
            f"{where}.threshold is {rule['threshold']!r}, which is not a number. "
            "Give one such as 0.5, or null to turn the rule off."
        )
    decides = rule.get("filter") or "keep" in rule or "drop" in rule
    if is_own and not decides and not rule.keys() & {"threshold", "removes"}:
        raise LabError(f"{where} needs a threshold. Give a number, or null to leave it off.")
    rejects = {"drop_if": ">=", "threshold": 1} if decides else {}
    return {"signal": name} | rejects | dict(rule)


def _has_signal(name: str, rule: Tree, built_in: Tree) -> bool:
    signal = rule.get("signal", name)
    if any(signal == other.get("signal") for other in built_in.values()):
        return True  # Without the imports that the full list costs.
    from fineweb_lab.corpus.signals.catalogue import SIGNAL_NAMES

    if signal not in SIGNAL_NAMES and "signal" in rule:
        raise unknown("signal", signal, SIGNAL_NAMES)
    return signal in SIGNAL_NAMES


def _is_number(value: Any) -> bool:
    try:
        return not isinstance(value, bool) and math.isfinite(float(value))
    except (TypeError, ValueError):
        return False

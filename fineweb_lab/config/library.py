"""The recipes and experiments at hand: the bundled ones, then the current directory's."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fineweb_lab.corpus.recipe import METHODS_USING
from fineweb_lab.corpus.sources.source import kinds
from fineweb_lab.errors import LabError, first_line, unknown

Tree = dict[str, Any]
PACKAGE = Path(__file__).parent.parent
FOLDERS = {"recipe": "recipes", "experiment": "experiments"}
SUFFIXES = (".yaml", ".yml")
_ALWAYS = ("fineweb", "sweep")
"""The default recipe, and one experiment, without which Hydra would know no such group."""
BROKEN = "broken_file"
"""Stands in for a file that cannot be read, so that it stops only the commands that use it."""
_given: dict[str, dict[str, Path]] = {}
_typed: dict[tuple[str, str], str] = {}


def files(group: str) -> dict[str, Path]:
    """Return a group's files by name."""
    folders = [bundled(group), *([Path.cwd() / FOLDERS[group]] if group in FOLDERS else [])]
    return {
        path.stem: path
        for folder in folders
        for path in sorted(folder.glob("[!.]*"))
        if path.suffix.lower() in SUFFIXES
    } | _given.get(group, {})


def names(group: str) -> list[str]:
    return sorted(sources() if group == "source" else files(group))


@cache
def sources() -> dict[str, Tree]:
    """Return the keys of each kind of source, and of each published corpus."""
    own = {name: {"kind": name} | as_tree(kind()) for name, kind in kinds().items()}
    published = {name: load(path) for name, path in files("source").items()}
    return own | {name: merge(own[tree["kind"]], tree) for name, tree in published.items()}


def as_tree(settings: Any) -> Any:
    """Return dataclasses and tuples as the mappings and lists that YAML would give."""
    return json.loads(json.dumps(settings, default=asdict))


def bundled(group: str) -> Path:
    if group not in FOLDERS:
        return PACKAGE / "conf" / group
    # In a wheel the folders are inside the package; in a checkout they are beside it.
    return (PACKAGE if (PACKAGE / "recipes").is_dir() else PACKAGE.parent) / FOLDERS[group]


def forget_files() -> None:
    _given.clear()
    _typed.clear()


def add_file(group: str, location: str) -> str:
    """Offer a file that the command line gives by its path, and return its name."""
    path = Path(location).expanduser().absolute()
    if not path.is_file():
        raise LabError(f"The {group} {path} does not exist. Check its path.")
    name = re.sub(r"[^A-Za-z0-9_]", "_", path.stem)
    while name in files(group) and files(group)[name] != path:
        name += "_"
    _given.setdefault(group, {})[name], _typed[group, name] = path, location
    return name


def as_given(group: str, name: str) -> str:
    """Return the path that a name from `add_file` stands for, or any other name as it is."""
    return _typed.get((group, name), name)


def load(path: Path, as_hydra: bool = True) -> Tree:
    """Other programs' files are plain YAML, in which `${` is only text."""
    try:
        tree = (_parse if as_hydra else yaml.safe_load)(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise LabError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise LabError(f"{path}{line}: {error.problem}. Fix the YAML there.") from None
    except (OSError, yaml.YAMLError, OmegaConfBaseException, AssertionError) as error:
        raise LabError(f"Cannot read {path} as YAML: {first_line(error)}.") from None
    if not isinstance(tree, dict) or not tree:
        raise LabError(f"{path} must hold settings, as lines of `key: value`.")
    return {str(key): value for key, value in tree.items()}


@cache
def _parse(text: str) -> Any:
    """Read YAML as Hydra does, where 1e9 is a number and a repeated key is an error."""
    return OmegaConf.to_container(OmegaConf.create(text))


def merge(base: Any, changes: Any) -> Any:
    """Return `base` with `changes` laid over it, key by key."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    base = _superseded(base, changes)
    return base | {key: merge(base.get(key), value) for key, value in changes.items()}


def _superseded(base: Tree, changes: Tree) -> Tree:
    """Take out of a rule or a step the settings that `changes` replace with others."""
    if "by" in base and changes.get("by", base["by"]) != base["by"]:
        return {}
    if method := changes.get("method"):
        return {k: v for k, v in base.items() if method in METHODS_USING.get(k, (method,))}
    if changes.get("removes") is not None:
        return base | {"threshold": None}
    return base | {"removes": None} if "threshold" in changes and "removes" in base else base


def with_typed_last(tree: Tree, keys: Iterable[str]) -> Tree:
    """Merge the recipe's typed keys again, since Hydra's own merge supersedes nothing."""

    def typed(node: Any, paths: list[list[str]]) -> Any:
        if [] in paths or not isinstance(node, dict):
            return node
        inner = {key: [path[1:] for path in paths if path[0] == key] for key in node}
        return {key: typed(node[key], rest) for key, rest in inner.items() if rest}

    return dict(merge(tree, typed(tree, [k.split(".") for k in keys if k.startswith("recipe.")])))


def resolved(tree: Tree) -> Any:
    """Return a tree with the values of its interpolations, such as `${oc.env:KEY}`."""
    return (
        OmegaConf.to_container(OmegaConf.create(tree), resolve=True) if "${" in str(tree) else tree
    )


def keys_of(tree: Any, prefix: str = "") -> Iterator[str]:
    """Yield every dotted key of a config."""
    for key, value in tree.items() if isinstance(tree, dict) else ():
        yield f"{prefix}{key}"
        yield from keys_of(value, f"{prefix}{key}.")


@cache
def catalogue() -> Tree:
    """Every built-in rule, turned off. Recipes merge onto this."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return dict(yaml.load((PACKAGE / "conf" / "catalogue.yaml").read_bytes(), loader))


def recipe_changes(name: str, within: tuple[str, ...] = ()) -> Tree:
    """Return how a recipe differs from the catalogue, with whatever it `extends`."""
    known = files("recipe")
    if name not in known:
        raise unknown("recipe", name, known)
    if name in within:
        raise LabError(f"{known[name]} extends itself. Give it another name than its parent's.")
    tree = load(known[name])
    parent = tree.pop("extends", None)
    return dict(merge(recipe_changes(str(parent), (*within, name)), tree)) if parent else tree


def register(overrides: Sequence[str]) -> None:
    """Offer Hydra each recipe, experiment and kind of source."""
    # Reading every file would take longer than `status` does. Users' own may name any other.
    mentioned, ours = " ".join([*overrides, *_ALWAYS, ""]), bundled("experiment")
    for name, path in sorted(files("experiment").items(), key=lambda p: p[1].parent == ours):
        if path.is_file() and (name in mentioned or path.parent != ours or "glob(" in mentioned):
            mentioned += path.read_text("utf-8", "replace")
    store = ConfigStore.instance()
    for name in kinds():
        store.store(name=name, node=sources()[name], group="source", replace=True)
    for group in FOLDERS:
        for name, path in files(group).items():
            if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)|glob\(", mentioned):
                continue
            try:
                tree = recipe_changes(name) if group == "recipe" else {"name": name} | load(path)
                package = group if group == "recipe" else "_global_"
            except LabError as error:
                tree, package = {BROKEN: str(error).replace("${", r"\${")}, "_global_"
            store.store(name=name, node=tree, group=group, package=package, replace=True)

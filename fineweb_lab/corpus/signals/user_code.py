"""Users' Python files: known by their content, and loaded in whichever worker needs them."""

import ast
import hashlib
import importlib
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from fineweb_lab.errors import LabError, first_line, unknown
from fineweb_lab.keys import Asset, file_digest
from fineweb_lab.store import Store

_active: list[Asset] = []


@dataclass(frozen=True)
class UserCode:
    """A name in a file, with the neighbours that it imports and the files that it declares."""

    name: str
    modules: tuple[Asset, ...]
    """The file itself comes first."""
    data: tuple[Asset, ...]
    shown: str = field(compare=False)

    def load(self) -> Any:
        _activate(self.modules)
        try:
            module = _execute(self.modules, self.data)
        except LabError:
            raise
        except (Exception, SystemExit) as error:
            raise LabError(f"Loading {self.shown} {self.describe(error)}. Fix it.") from None
        if not callable(found := getattr(module, self.name, None)):
            names = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            raise unknown(f"function in {self.modules[0].path.name}", self.name, names)
        return found

    def describe(self, error: BaseException) -> str:
        """Say what was raised, and at which of the user's own lines."""
        own = {str(module.path) for module in self.modules}
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own]
        line = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        return f"raised {type(error).__name__}{line} ({first_line(error)})"


def locate_code(store: Store, reference: str, files: Sequence[str] = ()) -> UserCode:
    """Resolve `file.py:name`, without running any of it."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise LabError(f"{reference!r} must be a file and a name in it, as in mine.py:my_signal.")
    paths = [_existing(file, reference)]
    declared = [_existing(path, reference) for path in files]
    for path in paths:  # The list grows as imports are found.
        tree = _parse(path)
        paths += sorted(_neighbours(tree, paths[0].parent) - set(paths))
        declared += [_existing(path.parent / name, reference) for name in _declared(tree, path)]
    modules = tuple(store.asset(path) for path in paths)
    return UserCode(name, modules, declared_assets(store, declared, reference), reference)


def declared_assets(store: Store, paths: Sequence[Path | str], user: str) -> tuple[Asset, ...]:
    """Identify files, and everything in folders."""
    roots = [_existing(path, user) for path in paths]
    found = (file for root in roots for file in (root, *sorted(root.rglob("*"))))
    return tuple(store.asset(file) for file in found if file.is_file())


def _existing(name: Path | str, user: str) -> Path:
    path = Path(name).expanduser().absolute()
    if not path.exists():
        raise LabError(f"{user} needs {path}, which does not exist. Check the path.")
    return path


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        raise LabError(f"{path}, line {line}: {getattr(error, 'msg', error)}. Fix it.") from None


def _neighbours(tree: ast.Module, folder: Path) -> set[Path]:
    """Return the files beside the user's that an import can reach. A package counts whole."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module.partition(".")[0])
    return {
        path for n in names for glob in (f"{n}.py", f"{n}/**/*.py") for path in folder.glob(glob)
    }


def _declared(tree: ast.Module, path: Path) -> list[str]:
    for node in tree.body:
        if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
            continue
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if isinstance(target, ast.Name) and target.id == "FILES":
            try:
                value = ast.literal_eval(node.value)
                return [str(name) for name in ([value] if isinstance(value, str) else value)]
            except (ValueError, TypeError):
                raise LabError(
                    f'{path}, line {node.lineno}: write FILES as plain text, as in ["model.bin"].'
                ) from None
    return []


def _activate(modules: tuple[Asset, ...]) -> None:
    """Make imports find these neighbours, and not another folder's or an older copy."""
    if list(modules) == _active:
        return
    stale = {str(module.path) for module in (*_active, *modules)}
    for name, loaded in list(sys.modules.items()):
        if getattr(loaded, "__dict__", {}).get("__file__") in stale:
            del sys.modules[name]
    for folder in [module.path.parent for module in _active[:1]]:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(modules[0].path.parent))
    sys.dont_write_bytecode = True  # Bytecode misses an edit of the same size in the same second.
    importlib.invalidate_caches()
    _active[:] = modules


@cache
def _execute(modules: tuple[Asset, ...], data: tuple[Asset, ...]) -> ModuleType:
    for module in modules:
        if file_digest(module.path) != module.content:
            raise LabError(f"{module.path} changed while the command ran. Run it again.")
    path = modules[0].path
    main = ModuleType(f"user_{hashlib.sha1(bytes(path)).hexdigest()[:8]}")
    main.__file__, sys.modules[main.__name__] = str(path), main
    exec(compile(path.read_bytes(), path, "exec"), vars(main))
    return main

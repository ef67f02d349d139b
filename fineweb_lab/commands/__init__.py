"""One module or package per command, which is found by its file.

Its docstring is its help. It has a dataclass `Options`, and `run(options)`, which does the work,
prints what it found and returns that.
"""

import ast
import importlib.util
import pkgutil
from pathlib import Path
from types import ModuleType

from fineweb_lab.errors import unknown

DEFAULT = "experiment"


def names() -> list[str]:
    found = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(found, key=lambda name: (name != DEFAULT, name))


def load(name: str) -> ModuleType:
    """Each command loads only the libraries that it needs."""
    if name not in names():
        raise unknown("command", name, names())
    return importlib.import_module(f"{__name__}.{name}")


def description(name: str) -> str:
    """Return a command's docstring, without waiting for its imports."""
    found = importlib.util.find_spec(f"{__name__}.{name}")
    assert found and found.origin
    return ast.get_docstring(ast.parse(Path(found.origin).read_bytes())) or ""

"""Keeping a library from importing another that it would never use here."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def standing_in(modules: Mapping[str, Any]) -> Iterator[None]:
    """Have these answer for modules that are not loaded yet. None makes one seem absent."""
    ours = {name: module for name, module in modules.items() if name not in sys.modules}
    sys.modules.update(ours)
    try:
        yield
    finally:
        for name in ours:
            del sys.modules[name]

"""spaCy, imported without torch."""

import sys
from types import ModuleType


def import_spacy() -> ModuleType:
    """Import spaCy for its tokenizer alone.

    thinc imports torch whenever it is installed, which costs each worker a second and 200 MB.
    """
    hide = "torch" not in sys.modules
    if hide:
        sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import spacy
    finally:
        if hide:
            del sys.modules["torch"]
    return spacy
